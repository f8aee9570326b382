"""From labelled pictures to the tensors that the losses compare with."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray

from ..data import Batch
from .crops import MOSAIC_SIZE, PAPER_SIZE, Photos, Tile, synthetic_mosaic
from .model import END_MARGIN, MAX_WORD_COLUMNS, STRIDE, WORD_ROWS
from .synthetic import Generator
from .words import UNREADABLE, Box, Word, shift

BACKGROUND, TEXT, IGNORED = 0, 1, 2
UNKNOWN = -100  # A column whose character is not known.
_SHRINK = 0.3
_WORDS_READ = 28  # For each 100,000 pixels of a batch: about where both branches cost the same.


def _level(box: Box) -> Box:
    """The same rectangle with an angle that the detector can give, within 45 degrees."""
    turns = round(box.angle_rad / (math.pi / 2))
    width, height = (box.height, box.width) if turns % 2 else (box.width, box.height)
    return Box(box.x, box.y, width, height, box.angle_rad - turns * math.pi / 2)


def mark(word: Word, rim: float, kinds: NDArray[np.uint8], geometry: NDArray[np.float32]) -> None:
    """Draws a word into `kinds` [H, W] and `geometry` [H, W, 6]: top, bottom, left, right, angle and weight.

    The outer `rim` of a word, as a share of its shorter side, stays background. The paper has none.
    """
    (left, top), (right, bottom) = (word.quad.min(0) / STRIDE).tolist(), (word.quad.max(0) / STRIDE).tolist()
    window = np.s_[max(0, int(top)) : max(0, int(bottom) + 1), max(0, int(left)) : max(0, int(right) + 1)]
    kinds, geometry = kinds[window], geometry[window]
    y = STRIDE * (window[0].start + np.arange(kinds.shape[0]))[:, None]
    x = STRIDE * (window[1].start + np.arange(kinds.shape[1]))
    box = _level(Box.of(word.quad))
    if word.text == UNREADABLE or not kinds.size:
        kinds[kinds == BACKGROUND] = IGNORED
        return
    depth = np.full(kinds.shape, np.inf)
    corners = word.quad.tolist()
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        if length := math.hypot(x1 - x0, y1 - y0):
            depth = np.minimum(depth, (y - y0) * ((x1 - x0) / length) - (x - x0) * ((y1 - y0) / length))
    shorter, deepest = min(box.width, box.height), depth.max()
    if deepest <= 0:
        return
    core = depth >= min(_SHRINK * shorter, 0.99 * deepest)  # Even a word that falls between cells gets one.
    inside = core | (depth > rim * shorter)
    kinds[inside & (kinds == BACKGROUND)] = IGNORED
    kinds[core] = TEXT
    cosine, sine = box.along
    along, down = (x - box.x) * cosine + (y - box.y) * sine, (y - box.y) * cosine - (x - box.x) * sine
    regressed = inside if rim else core
    along, down = along[regressed], down[regressed]
    values = np.empty((len(along), 6))
    values[:, :4] = np.stack([down, -down, along, -along], 1) + np.repeat([box.height / 2, box.width / 2], 2)
    values[:, :4] = values[:, :4].clip(0)
    values[:, 4:] = box.angle_rad, len(along) ** -0.5 if rim else 1  # Large words must not drown small ones.
    geometry[regressed] = values


def _jittered(rng: np.random.Generator, box: Box) -> Box:
    """With errors like the detector's."""
    start, end, top, bottom = rng.normal(0, (0.09, 0.09, 0.07, 0.07)).clip(-0.2, 0.2) * min(box.height, box.width)
    # Now and then a box takes in part of the next word, which the reader must learn to leave out.
    start, end = (start, end) + (rng.random(2) < 0.15) * rng.uniform(0, 0.4, 2) * box.height
    (cosine, sine), along, down = box.along, (end - start) / 2, (bottom - top) / 2
    x, y = box.x + along * cosine - down * sine, box.y + along * sine + down * cosine
    angle = box.angle_rad + rng.normal(0, 0.1) * box.height / max(box.width, 2 * box.height)
    return Box(x, y, box.width + start + end, box.height + top + bottom, angle)


def _column_labels(word: Word, box: Box, labels: list[int]) -> NDArray[np.int64]:
    """The character at each of MAX_WORD_COLUMNS places along the crop that is read."""
    if word.cuts is None:
        return np.full(MAX_WORD_COLUMNS, UNKNOWN)
    places = ((np.arange(MAX_WORD_COLUMNS) + 0.5) / MAX_WORD_COLUMNS - 0.5) * (box.width + 2 * END_MARGIN * box.height)
    return np.array([0, *labels, 0])[np.searchsorted((word.cuts - (box.x, box.y)) @ box.along, places)]


@dataclass(frozen=True)
class Batcher:
    photos: Photos
    generator: Generator | None
    alphabet: str
    mosaics: bool
    real: int
    synthetic: int
    """Pictures of each kind in a batch."""

    def _pictures(self, rng: np.random.Generator, width: int, height: int) -> Iterable[Iterable[Tile]]:
        for _ in range(self.real):
            yield self.photos.mosaic(rng) if self.mosaics else [(0, 0, self.photos.paper_crop(rng))]
        if self.generator:
            yield from (synthetic_mosaic(rng, self.generator, width, height) for _ in range(self.synthetic))

    def _reading(self, rng: np.random.Generator, words: list[tuple[int, Word]], most: int) -> Batch:
        """Up to `most` words to read, real ones first, in order of width."""
        chosen = []
        for index in sorted(rng.permutation(len(words)).tolist(), key=lambda index: words[index][1].cuts is not None):
            picture, word = words[index]
            labels = [self.alphabet.find(character) + 1 for character in word.text]
            box = _jittered(rng, Box.of(word.quad))
            fits = len(labels) <= min(WORD_ROWS * (box.width / box.height + 2 * END_MARGIN), MAX_WORD_COLUMNS)
            if all(labels) and fits and abs(box.angle_rad) < 0.9:
                chosen.append((box.width / box.height, (picture, *box), labels, _column_labels(word, box, labels)))
            if len(chosen) == most:
                break
        if not chosen:
            return {}
        _, boxes, texts, columns = zip(*sorted(chosen, key=lambda entry: entry[0]), strict=True)
        longest = max(map(len, texts))
        return {
            "boxes": torch.tensor(boxes, dtype=torch.float32),
            "labels": torch.tensor([labels + [0] * (longest - len(labels)) for labels in texts]),
            "column_labels": torch.from_numpy(np.stack(columns)),
        }

    def __call__(self, rng: np.random.Generator) -> Batch:
        width, height = MOSAIC_SIZE if self.mosaics else PAPER_SIZE
        count = self.real + self.synthetic
        images = np.zeros((count, height, width, 3), np.uint8)
        kinds = np.zeros((count, height // STRIDE, width // STRIDE), np.uint8)
        geometry = np.zeros((*kinds.shape, 6), np.float32)
        readable = []
        for picture, tiles in enumerate(self._pictures(rng, width, height)):
            for left, top, (pixels, words) in tiles:
                bottom, right = top + pixels.shape[0], left + pixels.shape[1]
                images[picture, top:bottom, left:right] = pixels
                cells = np.s_[picture, top // STRIDE : bottom // STRIDE, left // STRIDE : right // STRIDE]
                for word in words:
                    # Lines of print touch, so without a rim no cell between them would learn to stay quiet.
                    mark(word, 0.17 if self.mosaics else 0, kinds[cells], geometry[cells])
                    if word.text != UNREADABLE:
                        readable.append((picture, word.through(shift(left, top))))
        maps = {"images": images, "kinds": kinds, "geometry": geometry}
        most = _WORDS_READ * count * width * height // 100_000
        return {name: torch.from_numpy(array) for name, array in maps.items()} | self._reading(rng, readable, most)
