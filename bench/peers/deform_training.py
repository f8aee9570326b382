from collections.abc import Callable, Iterator
from functools import partial

import torch
import torchvision

from . import Case, Contender

Operator = Callable[..., torch.Tensor]
NAMES = ("input", "offsets", "weight", "bias", "mask")


def operators(case: Case) -> Iterator[tuple[str, Operator, torch.memory_format, float | None]]:
    # In f16, torchvision rounds positions to f16 too.
    yield "torchvision", torchvision.ops.deform_conv2d, torch.contiguous_format, 0.2 if case.on_gpu else None
    from warpsight.torch import deform_conv2d

    yield "warpsight NCHW", deform_conv2d, torch.contiguous_format, None
    yield "warpsight channels last", deform_conv2d, torch.channels_last, None


def arguments(case: Case, layout: torch.memory_format) -> list[torch.Tensor]:
    return [
        case.tensors[name] if name in ("weight", "bias") else case.nchw(name).contiguous(memory_format=layout)
        for name in NAMES
    ]


def convolve(operator: Operator, tensors: list[torch.Tensor]) -> torch.Tensor:
    return operator(*tensors[:4], padding=1, mask=tensors[4])


def forward(case: Case) -> Iterator[Contender]:
    for name, operator, layout, tolerance in operators(case):
        yield Contender(name, partial(convolve, operator, arguments(case, layout)), case.nchw("output"), tolerance)


def all_gradients(output: torch.Tensor, leaves: list[torch.Tensor], pull: torch.Tensor) -> torch.Tensor:
    return torch.autograd.grad(output, leaves, pull, retain_graph=True)[0]


def backward(case: Case) -> Iterator[Contender]:
    for name, operator, layout, tolerance in operators(case):
        leaves = [tensor.detach().requires_grad_() for tensor in arguments(case, layout)]
        pull = case.nchw("output").contiguous(memory_format=layout)
        run = partial(all_gradients, convolve(operator, leaves), leaves, pull)
        yield Contender(name, run, case.nchw("input_gradient"), tolerance, capturable=False)


grouped_forward, grouped_backward = forward, backward
