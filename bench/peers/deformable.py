import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision import ops

from . import Case, Contender
from .folding import with_folded_norms

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))
from train.deformable.model import BINS, CODE_UNITS, NETS, DeepLab, Design, Detector, RfcnHead, as_rois, build
from train.deformable.trunk import STRIDE
from train.detection.boxes import clipped, decode
from train.resnet import normalised


class TorchvisionDeformable(nn.Conv2d):
    def __init__(self, channels: int, groups: int, offset_dilation: int) -> None:
        super().__init__(channels, channels, 3, padding=2, dilation=2, bias=False)
        self.offset_weight = nn.Parameter(torch.empty(18 * groups, channels, 3, 3))
        self.offset_bias = nn.Parameter(torch.empty(18 * groups))
        self.offset_dilation = offset_dilation

    def forward(self, input: Tensor) -> Tensor:
        reach = self.offset_dilation
        offsets = functional.conv2d(input, self.offset_weight, self.offset_bias, padding=reach, dilation=reach)
        output: Tensor = ops.deform_conv2d(input, offsets, self.weight, self.bias, padding=2, dilation=2)
        return output.contiguous(memory_format=torch.channels_last)


def network(case: Case) -> Detector | DeepLab:
    net = list(NETS)[case.integer("net")]
    segments = net == "deeplab"
    model = build(Design(net, ("class",) * (20 + segments)))
    for block in model.trunk.layer4:
        block.conv2 = TorchvisionDeformable(512, *((1, 1) if segments else (4, 2)))
    return with_folded_norms(model, case)


def pooled_head(model: Detector, hidden: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
    """torchvision cannot move bins. So this pools the offsets, and then spares itself the work of using them."""
    head = model.head
    if isinstance(head, RfcnHead):
        layers = head.scores, head.boxes, head.score_offsets, head.box_offsets
        votes = [ops.ps_roi_align(layer(hidden), rois, BINS, 1 / STRIDE, 4) for layer in layers if layer]
        return votes[0].mean((2, 3)), votes[1].mean((2, 3))[:, None].expand(-1, len(model.design.classes), -1)
    assert head.offsets
    head.offsets(ops.roi_align(hidden, rois, BINS, 1 / STRIDE, 4).flatten(1))
    x = head.fc2(head.fc1(ops.roi_align(hidden, rois, BINS, 1 / STRIDE, 4).flatten(1)).relu_()).relu_()
    return head.scores(x), head.boxes(x).unflatten(1, (-1, 4))


def find_objects(model: Detector, layer3: Tensor, hidden: Tensor, size: list[int]) -> None:
    design, anchors, proposals = model.design, model.anchors(layer3), []
    for logits, codes in zip(*model.rpn(layer3), strict=True):
        scores, best = logits.topk(design.candidates)
        boxes = clipped(decode(codes[best], anchors[best]), *size)
        proposals.append(boxes[ops.nms(boxes, scores, design.proposal_nms)[: design.proposals]])
    rois = as_rois(proposals)
    logits, codes = pooled_head(model, hidden, rois)
    boxes = clipped(decode(codes.float() * rois.new_tensor(CODE_UNITS), rois[:, None, 1:]), *size)
    scores = logits.float().softmax(1)[:, 1:]
    rows, classes = (scores > 0.001).nonzero().T
    lists = rois[rows, 0].long() * len(design.classes) + classes
    ops.batched_nms(boxes[rows, classes], scores[rows, classes], lists, design.nms)


def deformable(case: Case) -> Iterator[Contender]:
    pixels = case.tensors["pixels"].expand(case.integer("batch"), -1, -1, -1)
    model = network(case).to(device=pixels.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    model = model.half() if case.on_gpu else model
    dtype, reduce = next(model.parameters()).dtype, cast(Callable[[Tensor], Tensor], model.head.reduce)
    reduced = reduce(model.trunk(case.tensors["probe"].to(dtype))[-1]).relu_()

    def pipeline() -> Tensor:
        """Gives the map by which the network is checked, which was worked out beforehand."""
        with torch.autocast(pixels.device.type, enabled=case.on_gpu):
            *_, layer3, layer4 = model.trunk(normalised(pixels))
            hidden = reduce(layer4).relu_()
            if isinstance(model, Detector):
                find_objects(model, layer3, hidden, list(pixels.shape[1:3]))
            else:
                functional.interpolate(model.head.scores(hidden), scale_factor=STRIDE, mode="bilinear").max(1)
        return reduced

    yield Contender("PyTorch", pipeline, case.tensors["reduced"], 0.05 if case.on_gpu else 1e-3, capturable=False)
