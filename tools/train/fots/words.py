"""Labelled words, their rectangles, and ICDAR 2015's label files."""

import math
import unicodedata
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..data import Pixels
from ..files import PHOTO_SUFFIXES, InputError, files_under, read_lines

Points = NDArray[np.floating[Any]]
UNREADABLE = "###"


def transformed(points: Points, matrix: Points) -> Points:
    """Points [n, 2] through a 3x3 homography."""
    mapped = points @ matrix[:, :2].T + matrix[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def corners_of(left: float, top: float, right: float, bottom: float) -> Points:
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float64)


def shift(x: float, y: float) -> Points:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def rotation(angle_rad: float) -> Points:
    cosine, sine = math.cos(angle_rad), math.sin(angle_rad)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]], np.float64)


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    angle_rad: float  # Clockwise on the screen.

    @property
    def along(self) -> Points:
        return np.array([math.cos(self.angle_rad), math.sin(self.angle_rad)])

    @staticmethod
    def of(quad: Points) -> "Box":
        """The rectangle that follows the top and bottom edges and passes through the middle of each side."""
        (x0, y0), (x1, y1), (x2, y2), (x3, y3) = quad.tolist()
        run, rise = (x1 + x2 - x0 - x3) / 2, (y1 + y2 - y0 - y3) / 2
        angle = math.atan2(rise, run)
        height = ((y2 + y3 - y0 - y1) * math.cos(angle) - (x2 + x3 - x0 - x1) * math.sin(angle)) / 2
        return Box((x0 + x1 + x2 + x3) / 4, (y0 + y1 + y2 + y3) / 4, math.hypot(run, rise), height, angle)


@dataclass(frozen=True)
class Word:
    quad: Points
    """[4, 2], clockwise from the text's top left. Pixel (0, 0) covers the square from (0, 0) to (1, 1)."""
    text: str
    cuts: Points | None = None
    """[len(text) + 1, 2]: where characters begin and end, which only the generator knows."""

    def through(self, matrix: Points) -> "Word":
        cuts = None if self.cuts is None else transformed(self.cuts, matrix)
        return Word(transformed(self.quad, matrix), self.text, cuts)


class Scene(NamedTuple):
    pixels: Pixels
    words: list[Word]

    def warped(self, matrix: Points, width: int, height: int) -> "Scene":
        """Through a homography, black beyond the picture. Words that the new frame cuts become unreadable."""
        centred = shift(-0.5, -0.5) @ matrix @ shift(0.5, 0.5)
        pixels = np.asarray(cv2.warpPerspective(self.pixels, centred, (width, height)), np.uint8)
        words = []
        for word in (word.through(matrix) for word in self.words):
            (left, top), (right, bottom) = word.quad.min(0).tolist(), word.quad.max(0).tolist()
            if right > 0 and bottom > 0 and left < width and top < height:
                whole = min(left, top, width - right, height - bottom) > -3
                words.append(word if whole else Word(word.quad, UNREADABLE))
        return Scene(pixels, words)


class Photo(NamedTuple):
    path: Path
    words: list[Word]


def _parsed(line: str) -> Word:
    *numbers, text = line.split(",", 8)
    if len(numbers) < 8:
        raise ValueError(f"expected x1,y1,x2,y2,x3,y3,x4,y4,text, got {line[:80]!r}")
    try:
        quad = np.array([float(number) for number in numbers]).reshape(4, 2)
    except ValueError:
        raise ValueError(f"expected eight numbers, got {','.join(numbers)[:80]!r}") from None
    if not (np.abs(quad) < 1e6).all():
        raise ValueError(f"expected coordinates in pixels, got {','.join(numbers)[:80]!r}")
    text = unicodedata.normalize("NFC", text.strip())
    if not text:
        raise ValueError(f"expected the word's text, or {UNREADABLE}, after the last corner")
    if text != UNREADABLE and min(Box.of(quad)[2:4]) <= 0:
        raise ValueError("expected corners that go clockwise round an area")
    return Word(quad, text)


def read_labels(path: Path) -> list[Word]:
    words = []
    for number, line in enumerate(read_lines(path), 1):
        try:
            words += [_parsed(line)] if line.strip() else []
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
    return words


def label_lines(words: list[Word]) -> str:
    return "".join(f"{','.join(str(round(value)) for value in word.quad.flat)},{word.text}\n" for word in words)


def read_folder(folder: Path) -> list[Photo]:
    """Every photo NAME.jpg under `folder`, with the words of gt_NAME.txt, NAME.txt or NAME.jpg.txt."""
    labels: dict[str, list[Path]] = {}
    for path in files_under(folder, {".txt"}):
        labels.setdefault(path.stem, []).append(path)
    photos: dict[Path, Photo] = {}
    for path in files_under(folder, PHOTO_SUFFIXES):
        found = [label for stem in (f"gt_{path.stem}", path.stem, path.name) for label in labels.get(stem, [])]
        if len(found) != 1:
            names = ", ".join(map(str, found)) or "none (a photo without text needs an empty one)"
            raise InputError(f"{path}: expected one label file such as gt_{path.stem}.txt, found {names}")
        if found[0] in photos:
            raise InputError(f"{found[0]}: fits both {photos[found[0]].path} and {path}")
        photos[found[0]] = Photo(path, read_labels(found[0]))
    if not photos:
        raise InputError(f"{folder}: expected photos ({' '.join(sorted(PHOTO_SUFFIXES))}), found none")
    for stem, paths in labels.items():
        if stem.startswith("gt_") and paths[0] not in photos:
            raise InputError(f"{paths[0]}: expected a photo such as {stem[3:]}.jpg, found none")
    return list(photos.values())
