"""The three networks in PyTorch. The names of the parameters are those that `warpsight convert` reads."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from warpsight.torch import deform_ps_roi_pool, nms_padded

from ..detection.boxes import anchor_grid, clipped, decode
from ..files import InputError
from ..weights import load_weights, read_weights
from .trunk import FORMS, STRIDE, DilatedTrunk, Form

BINS = 7
CODE_UNITS = 0.1, 0.1, 0.2, 0.2  # Of the box codes that a head predicts.
PAPER_ANCHORS = tuple((w * scale, h * scale) for w, h in ((23, 12), (16, 16), (11, 22)) for scale in (8, 16, 32))
_Layer = TypeVar("_Layer", nn.Conv2d, nn.Linear)


@dataclass(frozen=True)
class Design:
    """All that an export says beside its weights. The defaults are the paper's."""

    net: str
    classes: tuple[str, ...]  # A detector's leave out the background.
    form: str = "resnet101"
    deformable: bool = True
    short_side: int = 600
    long_side: int = 1000
    anchors: tuple[tuple[int, int], ...] = PAPER_ANCHORS
    candidates: int = 6000
    proposal_nms: float = 0.7
    proposals: int = 300
    nms: float = 0.3
    detections: int = 300

    def metadata(self) -> dict[str, str]:
        return {
            key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for key, value in asdict(self).items()
        }

    @staticmethod
    def from_metadata(metadata: Mapping[str, str]) -> "Design":
        values: dict[str, Any] = {
            field.name: metadata[field.name] if field.type is str else json.loads(metadata[field.name])
            for field in fields(Design)
        }
        values["classes"], values["anchors"] = tuple(values["classes"]), tuple(map(tuple, values["anchors"]))
        return Design(**values)

    def scale(self, height: int, width: int) -> float:
        """By which a photo is resized."""
        return min(self.short_side / min(height, width), self.long_side / max(height, width))


def _output(layer: _Layer, deviation: float = 0.01) -> _Layer:
    assert layer.bias is not None
    nn.init.normal_(layer.weight, std=deviation)
    nn.init.zeros_(layer.bias)
    return layer


def _pool(features: Tensor, rois: Tensor, offsets: Tensor | None, groups: int = BINS) -> Tensor:
    inclusive = rois - rois.new_tensor([0, 0, 0, 1, 1])
    return deform_ps_roi_pool(features, inclusive, offsets, BINS, 1 / STRIDE, group_size=groups)


def as_rois(boxes: list[Tensor]) -> Tensor:
    """[K, 5], with the image first, from each image's boxes."""
    return torch.cat([functional.pad(group, (1, 0), value=image) for image, group in enumerate(boxes)])


class ProposalHead(nn.Module):
    def __init__(self, inputs: int, width: int, anchors: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, width, 3, padding=1)
        self.scores, self.boxes = _output(nn.Conv2d(width, anchors, 1)), _output(nn.Conv2d(width, 4 * anchors, 1))

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Object logits [N, anchors] and box codes [N, anchors, 4], in the order of `anchor_grid`."""
        hidden = torch.relu_(self.conv(features))
        logits, codes = (layer(hidden).permute(0, 2, 3, 1).flatten(1).float() for layer in (self.scores, self.boxes))
        return logits, codes.unflatten(1, (-1, 4))


class RfcnHead(nn.Module):
    def __init__(self, inputs: int, form: Form, labels: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(inputs, form.head_width, 1)
        self.scores = _output(nn.Conv2d(form.head_width, labels * BINS**2, 1))
        self.boxes = _output(nn.Conv2d(form.head_width, 4 * BINS**2, 1))
        self.score_offsets: nn.Conv2d | None = None
        self.box_offsets: nn.Conv2d | None = None

    def deform(self) -> None:
        self.score_offsets = _output(nn.Conv2d(self.scores.in_channels, 2 * self.scores.out_channels, 1), 0)
        self.box_offsets = _output(nn.Conv2d(self.scores.in_channels, 2 * BINS**2, 1), 0)

    def forward(self, features: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [K, labels], background first, and box codes [K, classes, 4], which are alike for all classes."""
        hidden = torch.relu_(self.reduce(features))

        def vote(layer: nn.Conv2d, offset_layer: nn.Conv2d | None) -> Tensor:
            offsets = None if offset_layer is None else _pool(offset_layer(hidden).float(), rois, None)
            return _pool(layer(hidden).float(), rois, offsets).mean((2, 3))

        logits, codes = vote(self.scores, self.score_offsets), vote(self.boxes, self.box_offsets)
        return logits, codes[:, None].expand(-1, logits.shape[1] - 1, -1)


class FasterRcnnHead(nn.Module):
    def __init__(self, inputs: int, form: Form, labels: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(inputs, form.pooled_width, 1)
        self.fc1 = nn.Linear(form.pooled_width * BINS**2, form.head_width)
        self.fc2 = nn.Linear(form.head_width, form.head_width)
        self.scores = _output(nn.Linear(form.head_width, labels))
        self.boxes = _output(nn.Linear(form.head_width, 4 * (labels - 1)))
        self.offsets: nn.Linear | None = None

    def deform(self) -> None:
        self.offsets = _output(nn.Linear(self.fc1.in_features, 2 * BINS**2), 0)

    def forward(self, features: Tensor, rois: Tensor) -> tuple[Tensor, Tensor]:
        """Logits [K, labels], background first, and box codes [K, classes, 4]."""
        hidden = torch.relu_(self.reduce(features))
        pooled = _pool(hidden, rois, None, 1).flatten(1)
        if self.offsets is not None:
            pooled = _pool(hidden, rois, self.offsets(pooled).unflatten(1, (2, BINS, BINS)), 1).flatten(1)
        x = torch.relu_(self.fc2(torch.relu_(self.fc1(pooled))))
        return self.scores(x).float(), self.boxes(x).float().unflatten(1, (-1, 4))


class Detector(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, form = design, FORMS[design.form]
        self.trunk = DilatedTrunk(form)
        self.rpn = ProposalHead(self.trunk.widths[2], form.proposal_width, len(design.anchors))
        arguments = self.trunk.widths[3], form, len(design.classes) + 1
        self.head = RfcnHead(*arguments) if design.net == "rfcn" else FasterRcnnHead(*arguments)
        if design.deformable:  # Last, so that one seed starts the plain and the deformable form alike.
            self.trunk.deform(offset_groups=4, dilated_offsets=True)
            self.head.deform()

    def anchors(self, features: Tensor) -> Tensor:
        sizes = torch.tensor(self.design.anchors, device=features.device)
        return anchor_grid(sizes, features.shape[2], features.shape[3], STRIDE)

    @torch.no_grad()
    def propose(self, logits: Tensor, codes: Tensor, anchors: Tensor, height: int, width: int) -> Tensor:
        """One image's proposals, best first."""
        best = logits.argsort(descending=True, stable=True)[: self.design.candidates]
        boxes = clipped(decode(codes[best], anchors[best]), height, width)
        kept, count = nms_padded(boxes, logits[best], self.design.proposal_nms, self.design.proposals)
        return boxes[kept[: int(count)]]

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Every stage for normalised pixels [N, 3, H, W], up to each proposal's scores and boxes for each class."""
        height, width = pixels.shape[2:]
        *_, layer3, layer4 = self.trunk(pixels)
        rpn_logits, rpn_codes = self.rpn(layer3)
        anchors = self.anchors(layer3)
        rois = as_rois([self.propose(*one, anchors, height, width) for one in zip(rpn_logits, rpn_codes, strict=True)])
        logits, codes = self.head(layer4, rois)
        boxes = clipped(decode(codes * codes.new_tensor(CODE_UNITS), rois[:, None, 1:]), height, width)
        maps = {"layer3": layer3, "layer4": layer4, "rpn_logits": rpn_logits, "rpn_codes": rpn_codes}
        return maps | {"rois": rois, "logits": logits, "codes": codes, "scores": logits.softmax(1), "boxes": boxes}


class DeepLab(nn.Module):
    def __init__(self, design: Design) -> None:
        super().__init__()
        self.design, form = design, FORMS[design.form]
        self.trunk = DilatedTrunk(form)
        reduce = nn.Conv2d(self.trunk.widths[3], form.head_width, 1)
        scores = _output(nn.Conv2d(form.head_width, len(design.classes), 1))
        self.head = nn.ModuleDict({"reduce": reduce, "scores": scores})
        if design.deformable:
            self.trunk.deform(offset_groups=1, dilated_offsets=False)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Every stage for normalised pixels [N, 3, H, W], up to the logits of each cell [N, classes, rows, columns]."""
        *_, layer3, layer4 = self.trunk(pixels)
        logits = self.head["scores"](torch.relu_(self.head["reduce"](layer4)))
        return {"layer3": layer3, "layer4": layer4, "logits": logits.float()}


NETS: dict[str, type[Detector | DeepLab]] = {"rfcn": Detector, "faster-rcnn": Detector, "deeplab": DeepLab}


def build(design: Design) -> Detector | DeepLab:
    return NETS[design.net](design)


def load(path: Path) -> Detector | DeepLab:
    """An export, ready for inference."""
    tensors, metadata = read_weights(path)
    try:
        model = build(Design.from_metadata(metadata))
    except (KeyError, ValueError, TypeError):
        raise InputError(f"{path}: expected an export of {', '.join(NETS)}") from None
    load_weights(model, tensors, path)
    return model.eval()
