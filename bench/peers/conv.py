from collections.abc import Iterator

import torch

from . import Case, Contender


def conv(case: Case) -> Iterator[Contender]:
    image, bias, expected = case.nchw("input"), case.tensors["bias"], case.nchw("output")
    weight = case.tensors["weight"].contiguous(memory_format=torch.channels_last)
    stride, padding, dilation = ([case.integer(name)] * 2 for name in ("stride", "padding", "dilation"))
    groups = case.integer("groups")
    yield Contender(
        "PyTorch", lambda: torch.conv2d(image, weight, bias, stride, padding, dilation, groups).relu_(), expected
    )
    if case.on_gpu:
        yield Contender(
            "PyTorch fused",
            lambda: torch.cudnn_convolution_relu(image, weight, bias, stride, padding, dilation, groups),
            expected,
        )
    else:  # What torch.compile emits: oneDNN with weights packed beforehand and ReLU fused.
        packed = torch.ops.mkldnn._reorder_convolution_weight(
            weight, padding, stride, dilation, groups, list(image.shape)
        )
        fused = torch.ops.mkldnn._convolution_pointwise
        yield Contender(
            "oneDNN", lambda: fused(image, packed, bias, padding, stride, dilation, groups, "relu", [], ""), expected
        )
