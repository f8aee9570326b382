"""Box coding and matching. A box is (x1, y1, x2, y2), and pixel i covers [i, i + 1)."""

import math

import torch
from torch import Tensor
from torchvision.ops import box_area

IGNORED, BACKGROUND = -1, 0  # Labels. Those of objects start at 1.
_LARGEST_GROWTH = math.log(1000 / 16)


def _centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    sizes = boxes[..., 2:] - boxes[..., :2]
    return boxes[..., :2] + sizes / 2, sizes


def encode(boxes: Tensor, references: Tensor) -> Tensor:
    """The shift of each centre in units of its reference's sides, and the logarithms of the sides' ratios."""
    (centres, sizes), (origins, units) = _centres_and_sizes(boxes), _centres_and_sizes(references)
    return torch.cat([(centres - origins) / units, (sizes / units).log()], -1)


def decode(codes: Tensor, references: Tensor) -> Tensor:
    origins, units = _centres_and_sizes(references)
    centres = origins + codes[..., :2] * units
    halves = codes[..., 2:].clamp(max=_LARGEST_GROWTH).exp() * units / 2
    return torch.cat([centres - halves, centres + halves], -1)


def clipped(boxes: Tensor, height: int, width: int) -> Tensor:
    """A box that lies outside keeps the nearest row or column of pixels."""
    return boxes.clamp(boxes.new_tensor([0, 0, 1, 1]), boxes.new_tensor([width - 1, height - 1, width, height]))


def anchor_grid(sizes: Tensor, rows: int, columns: int, stride: float) -> Tensor:
    """[rows * columns * A, 4]: boxes of sizes [A, 2], width first, around the centre of each cell."""
    xs, ys = ((torch.arange(count, device=sizes.device) + 0.5) * stride for count in (columns, rows))
    centres = torch.cartesian_prod(ys, xs).flip(1)[:, None]
    return torch.cat([centres - sizes / 2, centres + sizes / 2], 2).flatten(0, 1)


def fitted_sizes(sizes: Tensor, labels: Tensor, count: int) -> list[tuple[int, int]]:
    """Up to `count` typical sizes among [n, 2], by k-means on their logarithms. Every class weighs the same."""
    order = sizes.prod(1).argsort(stable=True)
    points, weights = sizes[order].double().log(), 1 / labels.bincount()[labels[order]].double()
    means = points[torch.searchsorted(weights.cumsum(0) / weights.sum(), (torch.arange(count) + 0.5) / count)]
    for _ in range(30):
        nearest = torch.cdist(points, means).argmin(1)
        mass = nearest.bincount(weights, count)[:, None]
        sums = torch.zeros_like(means).index_add_(0, nearest, points * weights[:, None])
        means = torch.where(mass > 0, sums / mass, means)
    return sorted({(width, height) for width, height in means.exp().round().clamp(min=1).long().tolist()})


def match(
    candidates: Tensor, boxes: Tensor, labels: Tensor, low: float, high: float, claim_best: bool = False
) -> tuple[Tensor, Tensor]:
    """The label and the box that each candidate should predict.

    From an IoU of `high` it takes its best object's, and below `low` it is background, unless most of it lies in an
    IGNORED box. With `claim_best`, each object also gets the candidate that fits it best, however badly.
    """
    sides = torch.minimum(candidates[:, None, 2:], boxes[:, 2:]) - torch.maximum(candidates[:, None, :2], boxes[:, :2])
    shared, areas, real = sides.clamp(min=0).prod(2), box_area(candidates)[:, None], labels > BACKGROUND
    found = torch.where((2 * shared[:, ~real] > areas).any(1), IGNORED, BACKGROUND)
    boxes, labels, shared = boxes[real], labels[real], shared[:, real]
    if len(boxes) == 0 or len(candidates) == 0:
        return found, candidates
    overlaps = shared / (areas + box_area(boxes) - shared)
    best, nearest = overlaps.max(1)
    if claim_best:
        fits, chosen = overlaps.max(0)
        claimants = fits.nonzero()[:, 0]
        best[chosen[claimants]] = 1
        nearest.scatter_reduce_(0, chosen[claimants], claimants, "amax", include_self=False)
    return torch.where(best >= high, labels[nearest], torch.where(best >= low, IGNORED, found)), boxes[nearest]


def sample(labels: Tensor, count: int, object_share: float) -> Tensor:
    """Random indices: objects up to their share of `count`, and background for the rest."""
    order = torch.randperm(len(labels), device=labels.device)
    objects = order[labels[order] > BACKGROUND][: math.ceil(count * object_share)]
    return torch.cat([objects, order[labels[order] == BACKGROUND][: count - len(objects)]])
