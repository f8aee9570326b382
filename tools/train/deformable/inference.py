"""From a photo to results, step for step as the runtime does it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from warpsight.torch import nms_padded

from ..data import Pixels
from ..resnet import normalised
from .model import DeepLab, Design, Detector
from .trunk import STRIDE


class Detections(NamedTuple):
    """Best first. Boxes are in the photo's pixels, and classes index those of the design."""

    boxes: Tensor
    scores: Tensor
    classes: Tensor


def network_input(design: Design, photo: Pixels) -> Tensor:
    """[1, 3, H, W]: resized and normalised."""
    scale = design.scale(*photo.shape[:2])
    size = [max(1, int(side * scale + 0.5)) for side in photo.shape[:2]]
    return functional.interpolate(normalised(torch.tensor(photo)[None]), size, mode="bilinear", antialias=True)


@torch.no_grad()
def detect(model: Detector, photo: Pixels, min_score: float = 0.001) -> Detections:
    design, pixels = model.design, network_input(model.design, photo)
    stages = model(pixels.to(model.rpn.conv.weight.device))
    boxes, scores = stages["boxes"].flatten(0, 1), stages["scores"][:, 1:].flatten()
    classes = torch.arange(len(scores), device=scores.device) % len(design.classes)
    kept, count = nms_padded(boxes, scores, design.nms, design.detections, classes, score_threshold=min_score)
    kept = kept[: int(count)]
    ratios = boxes.new_tensor([photo.shape[1] / pixels.shape[3], photo.shape[0] / pixels.shape[2]] * 2)
    return Detections(boxes[kept] * ratios, scores[kept], classes[kept])


@torch.no_grad()
def segment(model: DeepLab, photo: Pixels) -> Tensor:
    """The class of each of the photo's pixels, from the logits interpolated at its centre."""
    pixels = network_input(model.design, photo)
    logits = model(pixels.to(next(model.parameters()).device))["logits"]
    ys, xs = (
        (torch.arange(side, device=logits.device) + 0.5) * (resized / side / (STRIDE * cells)) * 2 - 1
        for side, resized, cells in zip(photo.shape[:2], pixels.shape[2:], logits.shape[2:], strict=True)
    )
    grid = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), 2)[None]
    return functional.grid_sample(logits, grid, padding_mode="border", align_corners=False)[0].argmax(0)
