"""The losses of the detectors, whose two stages train together, and of DeepLab."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..data import Batch
from ..detection.augment import UNLABELLED
from ..detection.boxes import BACKGROUND, IGNORED, clipped, decode, encode, match, sample
from ..resnet import normalised
from .model import CODE_UNITS, DeepLab, Detector, as_rois
from .trunk import STRIDE

_ANCHORS_PER_IMAGE = 256
_JITTER = 0.12  # Of the copies of true boxes that join the proposals, as a box code.
_Truth = tuple[Tensor, Tensor]  # One image's boxes and labels.


def _joined(parts: list[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.cat(column) for column in zip(*parts, strict=True)]


def _proposal_losses(logits: Tensor, codes: Tensor, anchors: Tensor, truths: list[_Truth]) -> dict[str, Tensor]:
    parts: list[tuple[Tensor, ...]] = []
    for image, (boxes, labels) in enumerate(truths):
        found, goals = match(anchors, boxes, labels, 0.3, 0.7, claim_best=True)
        chosen = sample(found, _ANCHORS_PER_IMAGE, 0.5)
        objects = chosen[found[chosen] > BACKGROUND]
        errors = codes[image, objects] - encode(goals[objects], anchors[objects])
        parts.append((logits[image, chosen], (found[chosen] > BACKGROUND).float(), errors))
    scores, wanted, errors = _joined(parts)
    score = functional.binary_cross_entropy_with_logits(scores, wanted, reduction="sum")
    box = functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="sum", beta=1 / 9)
    return {"proposal_score": score / max(1, len(scores)), "proposal_box": box / max(1, len(errors))}


def _head_losses(
    model: Detector, features: Tensor, rois: Tensor, labels: Tensor, goals: Tensor
) -> tuple[Tensor, Tensor]:
    """The class loss and the box loss of each RoI."""
    logits, codes = model.head(features, rois)
    own = codes[torch.arange(len(rois), device=rois.device), (labels - 1).clamp(min=0)]
    wanted = encode(goals, rois[:, 1:]) / goals.new_tensor(CODE_UNITS)
    box = functional.smooth_l1_loss(own, wanted, reduction="none").sum(1) * (labels > BACKGROUND)
    return functional.cross_entropy(logits, labels, reduction="none"), box


class DetectorCriterion(nn.Module):
    def __init__(self, rois: int, hardest: bool) -> None:
        """The head learns from `rois` boxes of each image: random ones, or those of highest loss."""
        super().__init__()
        self.rois, self.hardest = rois, hardest

    def _chosen(self, model: Detector, features: Tensor, boxes: Tensor, labels: Tensor, goals: Tensor) -> Tensor:
        if not self.hardest:
            return sample(labels, self.rois, 0.5)
        usable = (labels != IGNORED).nonzero()[:, 0]
        with torch.no_grad():
            score, box = _head_losses(model, features, as_rois([boxes[usable]]), labels[usable], goals[usable])
        torch.clear_autocast_cache()  # Or the weights that were just cast would be used again, without gradients.
        return usable[(score + box).argsort(descending=True, stable=True)[: self.rois]]

    def forward(self, model: Detector, batch: Batch) -> dict[str, Tensor]:
        count, height, width, _ = batch["images"].shape
        truths = [(batch["boxes"][own], batch["labels"][own]) for own in (batch["owners"] == i for i in range(count))]
        *_, layer3, layer4 = model.trunk(normalised(batch["images"]))
        logits, codes = model.rpn(layer3)
        anchors = model.anchors(layer3)
        chosen_boxes = []
        targets: list[tuple[Tensor, ...]] = []
        for image, (boxes, labels) in enumerate(truths):
            # Without the copies, the head would have few objects to learn from until the proposals are good.
            copies = boxes[labels > BACKGROUND].repeat(3, 1)
            copies = clipped(decode(_JITTER * torch.randn_like(copies), copies), height, width)
            candidates = torch.cat([model.propose(logits[image], codes[image], anchors, height, width), copies])
            candidates = candidates[(candidates[:, 2:] > candidates[:, :2]).all(1)]
            found, goals = match(candidates, boxes, labels, 0.5, 0.5)
            chosen = self._chosen(model, layer4[image, None], candidates, found, goals)
            chosen_boxes.append(candidates[chosen])
            targets.append((found[chosen], goals[chosen]))
        score, box = _head_losses(model, layer4, as_rois(chosen_boxes), *_joined(targets))
        head = {"score": score.sum() / (count * self.rois), "box": box.sum() / (count * self.rois)}
        return _proposal_losses(logits, codes, anchors, truths) | head


class SegmentationCriterion(nn.Module):
    def forward(self, model: DeepLab, batch: Batch) -> dict[str, Tensor]:
        masks = batch["masks"].long()
        cells = model(normalised(batch["images"]))["logits"].contiguous()
        logits = functional.interpolate(cells, scale_factor=STRIDE, mode="bilinear")
        logits = logits[:, :, : masks.shape[1], : masks.shape[2]]
        total = functional.cross_entropy(logits, masks, ignore_index=UNLABELLED, reduction="sum")
        return {"pixels": total / (masks != UNLABELLED).sum().clamp(min=1)}
