from collections.abc import Iterator

import torch
from torch.nn import functional

from . import Case, Contender


def crow_pool(features: torch.Tensor) -> torch.Tensor:
    """[batch, height, width, channels] to f32 [batch, channels]."""
    pixels = features.flatten(1, 2)
    response = pixels.sum(2, dtype=torch.float32)
    spatial = functional.normalize(response, dim=1).sqrt()
    counts = (pixels > 0).sum(1, dtype=torch.float32)
    channel = torch.where(counts > 0, (counts.sum(1, keepdim=True) / counts).log(), 0)
    return (spatial.to(pixels.dtype).unsqueeze(1) @ pixels).squeeze(1) * channel


def crow(case: Case) -> Iterator[Contender]:
    yield Contender("PyTorch", lambda: crow_pool(case.tensors["input"]), case.tensors["output"], tolerance=1e-2)


def sum_pool(case: Case) -> Iterator[Contender]:
    yield Contender("PyTorch", lambda: case.tensors["input"].sum((1, 2), dtype=torch.float32), case.tensors["output"])


def l2_normalize(case: Case) -> Iterator[Contender]:
    yield Contender("PyTorch", lambda: functional.normalize(case.tensors["input"]), case.tensors["output"])


def whiten(case: Case) -> Iterator[Contender]:
    rows, projection = case.tensors["input"], case.tensors["projection"]
    bias = -projection @ case.tensors["mean"]
    yield Contender(
        "PyTorch", lambda: functional.normalize(functional.linear(rows, projection, bias)), case.tensors["output"]
    )


def score(case: Case) -> Iterator[Contender]:
    query, database, expected = case.tensors["query"][0], case.tensors["database"], case.tensors["output"][0]
    half, widened = query.half(), database.float()
    yield Contender("PyTorch f16", lambda: database @ half, expected)
    yield Contender("PyTorch f32", lambda: widened @ query, expected)


def top_k(case: Case) -> Iterator[Contender]:
    expected = case.tensors["output"]
    yield Contender("PyTorch", lambda: case.tensors["input"].topk(expected.shape[1]).values, expected)
