"""The paper's three losses with its hard-example mining, and one that tells the reader where characters are."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from warpsight.torch import ctc_loss

from ..data import Batch
from ..resnet import normalised
from .model import FORMS, MAX_WORD_COLUMNS, Fots, word_crops
from .targets import BACKGROUND, TEXT, UNKNOWN

_ANGLE_WEIGHT, _END_WEIGHT = 10, 2
_NEGATIVES = 512, 512  # The hardest of a picture, and random ones.
_WIDTH_GROUPS = 0.0, 0.6, 0.9, 1.0  # Words go through the LSTM with others of about their width.


def mined(losses: Tensor, candidates: Tensor, hardest: int, random: int) -> Tensor:
    """Of each picture's `candidates` [N, H, W], those of greatest loss and a random choice of the others."""
    pool = candidates.flatten(1)
    chosen = torch.zeros_like(pool)
    for keys, count in (losses.detach().flatten(1), hardest), (torch.rand(pool.shape, device=pool.device), random):
        best = keys.masked_fill(~pool | chosen, -1).topk(min(count, pool.shape[1]), sorted=False).indices
        chosen = chosen.scatter(1, best, True)
    return (chosen & pool).view_as(candidates)


def box_losses(distances: Tensor, angles: Tensor, truth: Tensor) -> Tensor:
    """Of each cell. Distances are to the top, bottom, left and right."""

    def area(sides: Tensor) -> Tensor:
        return (sides[..., 0] + sides[..., 1]) * (sides[..., 2] + sides[..., 3])

    shared = area(torch.minimum(distances, truth[..., :4]))
    union = area(distances) + area(truth) - shared
    return torch.log((union + 1) / (shared + 1)) + _ANGLE_WEIGHT * (1 - torch.cos(angles - truth[..., 4]))


def end_losses(distances: Tensor, truth: Tensor) -> Tensor:
    """Of each cell: how far off, in word heights, are the ends that it is near. The decoder takes an end from such
    cells, and IoU hardly notices when a long word loses a letter."""
    height = (truth[..., :1] + truth[..., 1:2]).clamp(min=1)
    ends = truth[..., 2:4]
    return (torch.exp(-ends / (1.5 * height)) * torch.log1p((distances[..., 2:] - ends).abs() / height)).sum(-1)


def _mean(losses: Tensor, weights: Tensor) -> Tensor:
    return (losses * weights).sum() / weights.sum().clamp(min=1e-6)


class Criterion(nn.Module):
    def __init__(self, model: Fots, mosaics: bool) -> None:
        super().__init__()
        self._mosaics = mosaics
        self._positives = 128, 2048 if mosaics else 128  # A mosaic holds ten times the words of a crop.
        # With the paper's weights of 1, reading would take nearly all of a small trunk.
        self._score_weight, self._ctc_weight = (2.0, 0.2) if mosaics else (1.0, 1.0)
        # CTC alone spends its first thousands of steps finding out which column shows which character.
        self.characters = nn.Linear(FORMS[model.form].reader_widths[-1], len(model.alphabet) + 1)

    def _reading(self, model: Fots, features: Tensor, batch: Batch) -> dict[str, Tensor]:
        crops, widths = word_crops(features, batch["boxes"])
        columns = model.reader.columns(crops, widths)
        starts, labels = functional.pad(widths.cumsum(0), (1, 0)), batch["labels"]
        bounds = sorted({round(share * len(widths)) for share in _WIDTH_GROUPS})
        per_word = []
        for first, last in pairwise(bounds):
            logits = model.reader.logits(columns[starts[first] : starts[last]], widths[first:last]).float()
            truth = labels[first:last]
            lengths = widths[first:last], truth.count_nonzero(1)
            per_word.append(ctc_loss(logits, truth, *lengths, reduction="none", zero_infinity=True, logits=True))
        word = torch.repeat_interleave(widths)
        place = (torch.arange(len(word), device=word.device) - starts[word] + 0.5) / widths[word]
        shown = batch["column_labels"][word, (place * MAX_WORD_COLUMNS).long()]
        characters = functional.cross_entropy(self.characters(columns).float(), shown, reduction="none")
        return {
            "ctc": self._ctc_weight * torch.cat(per_word).mean(),
            "characters": 0.5 * _mean(characters, shown != UNKNOWN),
        }

    def forward(self, model: Fots, batch: Batch) -> dict[str, Tensor]:
        features = model.features(normalised(batch["images"]))
        logits, distances, angles = model.geometry(features)
        text, weights = batch["kinds"] == TEXT, batch["geometry"][..., 5]
        scores = functional.binary_cross_entropy_with_logits(logits, text.float(), reduction="none")
        boxes = box_losses(distances, angles, batch["geometry"])
        if self._mosaics:
            boxes = boxes + _END_WEIGHT * end_losses(distances, batch["geometry"])
        losses = {
            "score": self._score_weight
            * _mean(scores, text | mined(scores, batch["kinds"] == BACKGROUND, *_NEGATIVES)),
            "box": _mean(boxes, weights * mined(boxes, weights > 0, *self._positives)),
        }
        return losses | self._reading(model, features, batch) if "boxes" in batch else losses
