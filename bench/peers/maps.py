from collections.abc import Iterator

import torch
from torch.nn import functional

from . import Case, Contender


def max_pool(case: Case) -> Iterator[Contender]:
    image = case.nchw("input")
    yield Contender("PyTorch", lambda: functional.max_pool2d(image, 3, 2, 1), case.nchw("output"))


def to_channels_last(case: Case) -> Iterator[Contender]:
    image = case.tensors["input"]
    yield Contender("PyTorch", lambda: image.contiguous(memory_format=torch.channels_last), case.nchw("output"))


def upsample(case: Case) -> Iterator[Contender]:
    image = case.nchw("input")
    yield Contender(
        "PyTorch", lambda: functional.interpolate(image, scale_factor=2, mode="bilinear"), case.nchw("output")
    )


def add_relu(case: Case) -> Iterator[Contender]:
    image = case.tensors["input"]
    yield Contender("PyTorch", lambda: (image + image).relu_(), case.tensors["output"])


def preprocess(case: Case) -> Iterator[Contender]:
    pixels, expected = case.nchw("input"), case.nchw("output")

    def run() -> torch.Tensor:
        # On the CPU, resizing the bytes themselves is much the fastest, at the price of rounding them.
        image = pixels.float() if case.on_gpu else pixels
        if image.shape != expected.shape:
            image = functional.interpolate(image, expected.shape[2:], mode="bilinear", antialias=True)
        return image.to(expected.dtype).mul_(4 / 255).sub_(2)

    yield Contender("PyTorch", run, expected, tolerance=1e-2)
