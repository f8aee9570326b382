from collections.abc import Iterator

import torch

from . import Case, Contender, onnx_runtime


def lstm(case: Case) -> Iterator[Contender]:
    steps, recurrent, ours = case.tensors["input"][0], case.tensors["recurrent"], case.tensors["output"][0]
    directions, _, hidden = recurrent.shape
    module = torch.nn.LSTM(hidden, hidden, bias=False, bidirectional=directions == 2)
    weights: dict[str, torch.Tensor] = {}
    for kind, tensor in (("ih", case.tensors["projection"]), ("hh", recurrent)):
        reordered = tensor.reshape(directions, 4, hidden, hidden)[:, [0, 2, 3, 1]].flatten(1, 2)
        weights |= dict(zip((f"weight_{kind}_l0", f"weight_{kind}_l0_reverse"), reordered, strict=False))
    module.load_state_dict(weights)
    module.to(steps).eval().requires_grad_(False)
    yield Contender("PyTorch", lambda: module(steps)[0], ours)
    if not case.on_gpu:
        yield Contender("ONNX Runtime", onnx_runtime.exported(module, steps), ours)
