"""Random square crops of photos, with their boxes or masks: scaled, mirrored, turned and recoloured."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ..data import Pixels, log_uniform
from ..resnet import MEAN

Scale = Callable[[int, int], float]
"""By which inference resizes a photo of this height and width."""
UNLABELLED = 255
_STRETCH = 1.1
_THINNEST_BOX = 0.5  # Pixels.


@dataclass(frozen=True)
class Crop:
    side: int
    window: tuple[int, int, int, int]  # In the photo.
    size: tuple[int, int]  # Of the window in the crop, at its top left until it is flipped. The rest is padding.
    flip_x: bool = False
    flip_y: bool = False
    transpose: bool = False

    def _resized(self, array: Pixels, filter: Image.Resampling) -> Pixels:
        x1, y1, x2, y2 = self.window
        return np.asarray(Image.fromarray(array[y1:y2, x1:x2]).resize(self.size, filter))

    def _placed(self, part: Pixels, padding: int | Sequence[int]) -> Pixels:
        square = np.full((self.side, self.side, *part.shape[2:]), padding, np.uint8)
        square[: part.shape[0], : part.shape[1]] = part
        square = square[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        return square.swapaxes(0, 1) if self.transpose else square

    def pixels(self, photo: Pixels, rng: np.random.Generator) -> Pixels:
        part = _recoloured(self._resized(photo, Image.Resampling.BILINEAR), rng)
        return self._placed(part, [round(255 * mean) for mean in MEAN])

    def mask(self, mask: Pixels) -> Pixels:
        return self._placed(self._resized(mask, Image.Resampling.NEAREST), UNLABELLED)

    def boxes(self, boxes: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Boxes [n, 4] cut to the crop, and the share of each that is in it."""
        low, high = np.reshape(self.window, (2, 2))
        whole = (boxes.reshape(-1, 2, 2) - low) * self.size / (high - low)
        corners = whole.clip(0, self.size)
        sides = corners[:, 1] - corners[:, 0]
        visible = (sides / (whole[:, 1] - whole[:, 0])).prod(1) * (sides >= _THINNEST_BOX).all(1)
        corners = np.where([self.flip_x, self.flip_y], self.side - corners[:, ::-1], corners)
        return corners[:, :, :: -1 if self.transpose else 1].reshape(-1, 4), visible


def _recoloured(pixels: Pixels, rng: np.random.Generator) -> Pixels:
    saturation, contrast = log_uniform(rng, 0.7, 1.4), log_uniform(rng, 0.75, 1.33)
    gains = log_uniform(rng, 0.85, 1.15) * rng.uniform(0.95, 1.05, (3, 1))
    mixing = contrast * (saturation * np.eye(3) + (1 - saturation) / 3)
    shift = np.full((3, 1), (1 - contrast) * pixels[::8, ::8].mean())
    return np.asarray(cv2.transform(pixels, gains * np.hstack([mixing, shift])), np.uint8)


@dataclass(frozen=True)
class Augmentation:
    side: int
    scale: Scale
    zoom: float = 1.25  # The scale varies by this factor each way.
    flips: str = "mirror"  # Or none, or all: the eight ways to lay a square down.

    def crop(self, rng: np.random.Generator, height: int, width: int, aim: Sequence[float] | None = None) -> Crop:
        """One that holds the box `aim`, or as much of it as fits."""
        scale = self.scale(height, width) * log_uniform(rng, 1 / self.zoom, self.zoom)
        stretch = log_uniform(rng, 1 / _STRETCH, _STRETCH) ** 0.5
        scales, extent = np.array([scale * stretch, scale / stretch]), np.array([width, height])
        span = (self.side / scales).round().clip(1, extent)
        # Without an aim, windows overshoot and are pushed back, so that a photo's edges are seen enough.
        first, last = (-span / 4, extent - span * 3 / 4) if aim is None else (aim[2:] - span, np.array(aim[:2]))
        low = (first + rng.random(2) * (last - first)).round().clip(0, extent - span)
        x1, y1, x2, y2, columns, rows = map(int, [*low, *(low + span), *(span * scales).round().clip(1, self.side)])
        allowed = {"none": 0, "mirror": 1, "all": 3}[self.flips]
        return Crop(self.side, (x1, y1, x2, y2), (columns, rows), *(rng.random() < 0.5 for _ in range(allowed)))
