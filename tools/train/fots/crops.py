"""Training pictures: crops of photos as the paper makes them, or mosaics in which few pixels are without text."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ..data import PhotoCache, Pixels, log_uniform
from . import camera
from .synthetic import PAGE, POSTER, SIGN, STREET, Generator
from .vocabulary import pick
from .words import UNREADABLE, Box, Photo, Points, Scene, corners_of, rotation, shift, transformed

Tile = tuple[int, int, Scene]
"""A scene and its left and top in a picture. Places and sizes are multiples of the shared map's stride."""

PAPER_SIZE = 640, 640
MOSAIC_SIZE = 448, 224
_SHELVES = (224,), (112, 112), (64, 160), (64, 64, 96), (96, 128), (48, 80, 96)  # Heights that fill a mosaic.
_USUAL_WORD_HEIGHTS = 12, 130


class Photos:
    def __init__(self, photos: Sequence[Photo], cache: PhotoCache) -> None:
        self._photos, self._cache = photos, cache
        self._readable = [(photo, word) for photo in photos for word in photo.words if word.text != UNREADABLE]

    def _seen(self, photo: Photo, matrix: Points, width: int, height: int) -> Scene:
        """Through an affine map. A photo that shrinks much is averaged first, since a warp only samples it."""
        scene = Scene(self._cache[photo.path], photo.words)
        scale = math.sqrt(abs(np.linalg.det(matrix)))
        if scale < 0.7:
            source = transformed(corners_of(0, 0, width, height), np.linalg.inv(matrix))
            (left, top), (right, bottom) = (end.clip(0).astype(int) for end in (source.min(0), source.max(0) + 2))
            part = scene.pixels[top:bottom, left:right]
            if min(part.shape[:2]) * scale >= 1:
                small = cv2.resize(part, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
                shrink = np.diag([scale, scale, 1]) @ shift(-left, -top)
                scene = Scene(np.asarray(small, np.uint8), [word.through(shrink) for word in photo.words])
                matrix = matrix @ np.linalg.inv(shrink)
        return scene.warped(matrix, width, height)

    def backdrop(self, rng: np.random.Generator, width: int, height: int) -> Pixels:
        """Part of a photo, with its own words painted out."""
        photo = pick(rng, self._photos)
        pixels = self._cache[photo.path]
        scale = max(log_uniform(rng, 0.8, 2), width / pixels.shape[1], height / pixels.shape[0])
        columns, rows = max(1, int(width / scale)), max(1, int(height / scale))
        left, top = rng.integers((pixels.shape[1] - columns + 1, pixels.shape[0] - rows + 1)).tolist()
        part = pixels[top : top + rows, left : left + columns].copy()
        for word in photo.words:
            x0, y0, x1, y1 = (np.r_[word.quad.min(0) - 2, word.quad.max(0) + 3] - (left, top) * 2).clip(0).astype(int)
            if (area := part[y0:y1, x0:x1]).size:
                area[:] = cv2.mean(area)[:3]
        return np.asarray(cv2.resize(part, (width, height)), np.uint8)

    def paper_crop(self, rng: np.random.Generator) -> Scene:
        photo = pick(rng, self._photos)
        rows, columns = self._cache[photo.path].shape[:2]
        scale = rng.uniform(640, 2560) / max(rows, columns)
        turn = rotation(math.radians(rng.uniform(-10, 10)))
        matrix = np.diag([scale, scale * rng.uniform(0.8, 1.2), 1]) @ turn
        outline = transformed(corners_of(0, 0, columns, rows), matrix)
        origin = outline.min(0) + rng.random(2) * (np.ptp(outline, axis=0) - PAPER_SIZE)
        return self._seen(photo, shift(*-origin) @ matrix, *PAPER_SIZE)

    def _distortion(self, rng: np.random.Generator) -> Points:
        scale, stretch = log_uniform(rng, 0.75, 1.6), log_uniform(rng, 0.85, 1.2)
        lens = np.array([[scale * stretch, rng.normal(0, 0.08), 0], [0, scale / stretch, 0], [0, 0, 1]])
        distortion: Points = rotation(rng.normal(0, 0.1)) @ lens
        return distortion

    def _around_word(self, rng: np.random.Generator, room: int, height: int) -> Scene | None:
        for _ in range(6 if self._readable else 0):
            photo, word = pick(rng, self._readable)
            tall = Box.of(word.quad).height
            matrix = self._distortion(rng)
            matrix[:2] *= np.clip(tall, *_USUAL_WORD_HEIGHTS) / tall
            extent = np.ptp(transformed(word.quad, matrix), axis=0)
            fit = min(1, (room - 8) / extent[0], (height - 8) / extent[1])
            if fit > 0.7 and fit * tall > 11:
                matrix[:2] *= fit
                quad = transformed(word.quad, matrix)
                width = 4 * math.ceil((fit * extent[0] + rng.uniform(16, 32 + height)) / 4)
                width = room if width > room - 48 else width
                origin = quad.min(0) - rng.uniform(0.15, 0.85, 2) * ((width, height) - fit * extent)
                return self._seen(photo, shift(*-origin) @ matrix, width, height)
        return None

    def _anywhere(self, rng: np.random.Generator, width: int, height: int) -> Scene:
        """The busiest of a few places, since floors and ceilings raise no false alarms."""
        photo = pick(rng, self._photos)
        pixels = self._cache[photo.path]
        places = rng.integers(pixels.shape[1::-1], size=(4, 2)).tolist()

        def busyness(place: list[int]) -> float:
            patch = pixels[max(0, place[1] - 40) : place[1] + 40 : 2, max(0, place[0] - 60) : place[0] + 60 : 2, 1]
            return float(np.abs(np.diff(patch.astype(np.int16))).sum())

        x, y = max(places, key=busyness)
        return self._seen(photo, shift(width / 2, height / 2) @ self._distortion(rng) @ shift(-x, -y), width, height)

    def mosaic(self, rng: np.random.Generator) -> Iterator[Tile]:
        """Words in their surroundings, and some places chosen without regard to text."""
        top = 0
        for height in pick(rng, _SHELVES):
            left = 0
            while room := MOSAIC_SIZE[0] - left:
                scene = self._around_word(rng, room, height) if rng.random() < 0.72 else None
                pixels, words = scene or self._anywhere(rng, room if room < 208 else 160, height)
                if rng.random() < 0.85:
                    pixels = camera.recoloured(rng, pixels)
                if rng.random() < 0.3:
                    pixels = camera.recorded(rng, camera.blurred(rng, pixels, rng.uniform(0, 0.9)), 4)
                yield left, top, Scene(pixels, words)
                left += pixels.shape[1]
            top += height


def synthetic_mosaic(rng: np.random.Generator, generator: Generator, width: int, height: int) -> Iterator[Tile]:
    if rng.random() < 0.36:  # Long words, and steep ones, need the whole picture.
        yield 0, 0, generator.scene(rng, pick(rng, (SIGN, POSTER)), width, height)
        return
    half = height // 2
    for top in 0, half:
        left = 0
        for part in (width,) if rng.random() < 0.65 else (width // 2,) * 2:
            yield left, top, generator.scene(rng, pick(rng, (STREET, STREET, PAGE)), part, half)
            left += part
