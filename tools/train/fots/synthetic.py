"""Synthetic text. Rows are laid out upright on a sheet, and the sheet is then seen at an angle, so that a picture
is dense with words however they slope."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from ..data import Pixels, log_uniform
from . import camera
from .fonts import BASELINE, CAP_HEIGHT, LINE_HEIGHT, Font, FontBook
from .vocabulary import Vocabulary, pick
from .words import Points, Scene, Word, corners_of, rotation, shift, transformed

Backdrop = Callable[[np.random.Generator, int, int], Pixels]
"""A picture without text, of a given width and height."""

_LUMA = np.array([0.3, 0.59, 0.11])


@dataclass(frozen=True)
class Look:
    cap_heights: tuple[float, float]  # Pixels.
    stretches: tuple[float, float]
    tilt_rad: float  # Deviation of the angle.
    blur: float  # Most, as a share of the capitals' height.
    least_contrast: float
    noise: float
    cases: tuple[str, ...]
    prose: bool = False


STREET = Look((8.5, 22), (0.5, 1.15), 0.17, 0.11, 32, 6, ("upper", "upper", "upper", "title", "title", "any"))
SIGN = Look((12, 95), (0.7, 1.25), 0.33, 0.03, 60, 5, ("upper", "title", "any"))
POSTER = replace(SIGN, cap_heights=(12, 36), tilt_rad=0.4, blur=0.05)
PAGE = Look((7, 22), (0.9, 1.1), 0.02, 0.055, 90, 5, ("any",) * 6 + ("title", "upper"), prose=True)
VALIDATION = Look((14, 44), (0.8, 1.2), 0.33, 0.04, 60, 5, ("upper", "title", "any"))


class _Style(NamedTuple):
    font: Font
    cap_height: float
    stretch: float
    tracking: float
    case: str


class _Phrase(NamedTuple):
    x: int
    y: int
    mask: Pixels
    words: list[Word]
    cap_height: float


def _colour(rng: np.random.Generator, luma: float) -> Points:
    tint = rng.normal(0, pick(rng, (3, 15, 60)), 3)
    colour: Points = (luma + tint - tint @ _LUMA).clip(0, 255)
    return colour


def _paint(area: Pixels, mask: Pixels, colour: Points) -> None:
    cover = mask.astype(np.float32) * (1 / 255)
    paint = np.empty_like(area)
    cv2.rectangle(paint, (0, 0), mask.shape[::-1], colour.tolist(), -1)
    area[:] = cv2.blendLinear(paint, area, cover, 1 - cover)


def _span(outline: Points, top: float, bottom: float) -> tuple[float, float]:
    """The stretch of x over which a row lies within a convex, clockwise outline."""
    left, right = -math.inf, math.inf
    corners = outline.tolist()
    for (x0, y0), (x1, y1) in zip(corners, corners[1:] + corners[:1], strict=True):
        if abs(y1 - y0) > 1e-6:
            crossings = [x0 + (y - y0) * (x1 - x0) / (y1 - y0) for y in (top, bottom)]
            left, right = (left, min(right, *crossings)) if y1 > y0 else (max(left, *crossings), right)
    return left, right


def _view(rng: np.random.Generator, look: Look, width: int, height: int) -> Points:
    """From the picture to the sheet."""
    if look.prose and rng.random() < 0.6:
        return np.eye(3)
    angle = (rng.normal(0, look.tilt_rad) + 0.72) % 1.44 - 0.72
    lens = np.eye(3)
    if not look.prose:
        # A sign seen from one side slopes while its letters stay upright.
        lens[0, 1] = rng.normal(0, 0.07) - (math.tan(angle) if abs(angle) < 0.45 and rng.random() < 0.5 else 0)
        lens[2, :2] = rng.uniform(-0.25, 0.25, 2) / max(width, height)
    return lens @ rotation(-angle) @ shift(-width / 2, -height / 2)


class Generator:
    def __init__(self, fonts: FontBook, vocabulary: Vocabulary, backdrop: Backdrop) -> None:
        self._fonts, self._vocabulary, self._backdrop = fonts, vocabulary, backdrop

    def _style(self, rng: np.random.Generator, look: Look, cap_height: float) -> _Style:
        font = self._fonts.pick(rng)
        spread = not look.prose and rng.random() < 0.12
        tracking = rng.uniform(4, 16) if spread else rng.uniform(-1, 1.5 if look.prose else 4)
        case = "upper" if font.capitals_only else pick(rng, look.cases)
        stretch = log_uniform(rng, *look.stretches)
        narrow = (glyph := font.glyph("H")) is not None and glyph.advance < 0.8 * CAP_HEIGHT
        return _Style(font, cap_height, max(stretch, 0.85) if narrow else stretch, tracking, case)

    def _phrase(self, rng: np.random.Generator, look: Look, style: _Style, x: float, y: float, room: float) -> _Phrase:
        """Words that start at x and whose capitals have their top at y."""
        scale = style.cap_height / CAP_HEIGHT
        count = 2 + int(room / (3.5 * style.cap_height)) if look.prose and rng.random() < 0.8 else rng.integers(1, 5)
        texts = [self._vocabulary.draw(rng, style.case, look.prose) for _ in range(count)]
        if style.font.capitals_only:
            texts = [text for text in texts if text == text.upper()]
        mask, words = style.font.line(
            texts, room / (scale * style.stretch), style.tracking, log_uniform(rng, 0.85, 1.5)
        )
        if not words:
            return _Phrase(0, 0, mask, [], 0)
        if not look.prose and rng.random() < 0.25:
            mask = np.asarray(cv2.dilate(mask, np.ones((3, 3), np.uint8)), np.uint8)
        width, height = max(1, round(mask.shape[1] * scale * style.stretch)), round(LINE_HEIGHT * scale)
        left, top = round(x), round(y - (BASELINE - CAP_HEIGHT) * scale)
        matrix = shift(left, top) @ np.diag([width / mask.shape[1], height / LINE_HEIGHT, 1])
        small = cv2.resize(mask, (width, height), interpolation=cv2.INTER_AREA if scale < 0.8 else cv2.INTER_LINEAR)
        return _Phrase(
            left, top, np.asarray(small, np.uint8), [word.through(matrix) for word in words], style.cap_height
        )

    def _rows(self, rng: np.random.Generator, look: Look, outline: Points, size: float) -> Iterator[_Phrase]:
        y, end = outline[:, 1].min() + rng.uniform(0.3, 1) * min(size, 30), outline[:, 1].max()
        style = None
        while y + size < end:
            if style is None or rng.random() < (0.3 if look.prose else 0.8):
                style = self._style(rng, look, size * (log_uniform(rng, 1, 1.6) if rng.random() < 0.3 else 1))
            height = style.cap_height
            x, right = _span(outline, y - 0.2 * height, y + 1.35 * height)
            filled = False
            x += rng.uniform(0, 1.5) * min(height, 20)
            for _ in range(8 if y + 1.35 * height < end else 0):
                if right - x < 2.5 * height:
                    break
                phrase = self._phrase(rng, look, style, x, y, right - x)
                if phrase.words:
                    yield phrase
                    x, filled = x + phrase.mask.shape[1] + rng.uniform(0.5, 2.5) * height, True
                    style = style if look.prose else self._style(rng, look, height)
            y += height * (rng.uniform(1.5, 2.3) if filled else 0.4)

    def _sheet(self, rng: np.random.Generator, look: Look, width: int, height: int, phrases: list[_Phrase]) -> Pixels:
        """The background, with plates behind most phrases and a few marks that are not text."""
        if look.prose:
            paper = rng.uniform(205, 270) if rng.random() < 0.75 else rng.uniform(0, 70)
            sheet = np.empty((height, width, 3), np.uint8)
            cv2.rectangle(sheet, (0, 0), (width, height), (0.7 * paper + 0.3 * _colour(rng, paper)).tolist(), -1)
        else:
            sheet = self._backdrop(rng, width, height)
        for _ in range(rng.integers(4)):
            (x, y), reach = rng.integers((width, height)).tolist(), int(rng.integers(4, 20))
            colour, stroke = _colour(rng, rng.uniform(0, 255)).tolist(), pick(rng, (-1, 1, 2))
            if rng.random() < 0.3:
                cv2.circle(sheet, (x, y), reach, colour, stroke, cv2.LINE_AA)
            else:
                cv2.rectangle(
                    sheet, (x, y), (x + reach * pick(rng, (1, 30)), y + reach * pick(rng, (0, 1))), colour, stroke
                )
        for phrase in phrases:
            rows, columns = phrase.mask.shape
            beside, above = (rng.uniform(0, most) * phrase.cap_height for most in (1.0, 0.3))
            plate = sheet[
                max(0, int(phrase.y - above + 0.1 * rows)) : int(phrase.y + 0.9 * rows + above),
                max(0, int(phrase.x - beside)) : int(phrase.x + columns + beside),
            ]
            mean, deviation = cv2.meanStdDev(plate)
            coloured = rng.random() < (0.08 if look.prose else 0.5)
            colour = _colour(rng, rng.uniform(0, 255)) if coloured else mean.ravel()
            kept = min(1, rng.uniform(0, 0.3 * look.least_contrast) / (deviation.max() + 1e-3))
            plate[:] = cv2.transform(plate, np.column_stack([kept * np.eye(3), colour - kept * mean.ravel()]))
            if rng.random() < 0.08:
                frame = (plate.shape[1] - 1, plate.shape[0] - 1)
                cv2.rectangle(plate, (0, pick(rng, (0, frame[1]))), frame, _colour(rng, rng.uniform(0, 255)).tolist())
        return sheet

    def _write(self, rng: np.random.Generator, look: Look, sheet: Pixels, phrase: _Phrase) -> None:
        area = sheet[phrase.y : phrase.y + phrase.mask.shape[0], phrase.x : phrase.x + phrase.mask.shape[1]]
        mask = phrase.mask[: area.shape[0], : area.shape[1]]
        behind = float(np.array(cv2.mean(area, mask)[:3]) @ _LUMA)
        lighter = rng.uniform(70, 185) > behind
        most = 255 - behind if lighter else behind
        contrast = rng.uniform(min(look.least_contrast, most), most + 0.3 * most * look.prose)
        if not look.prose and rng.random() < 0.15:  # A shadow, an outline or a glow.
            reach = max(1, round(0.06 * phrase.cap_height))
            edge = cv2.dilate(
                mask, np.ones((2 * reach + 1,) * 2, np.uint8), anchor=(pick(rng, (reach, 2 * reach)),) * 2
            )
            _paint(
                area,
                np.asarray(edge, np.uint8),
                _colour(rng, behind + rng.uniform(-0.3, 0.8) * (-1) ** lighter * contrast),
            )
        _paint(area, mask, _colour(rng, behind + (contrast if lighter else -contrast)))

    def scene(self, rng: np.random.Generator, look: Look, width: int, height: int) -> Scene:
        smallest, largest = look.cap_heights
        size = log_uniform(rng, smallest, max(smallest, min(largest, height / 2.2, width / 4)))
        view = _view(rng, look, width, height)
        frame = corners_of(0, 0, width, height)
        border = math.ceil(size)  # Room for the blank rows of the masks.
        view = shift(*(border - transformed(frame, view).min(0))) @ view
        outline = transformed(frame, view)
        phrases = list(self._rows(rng, look, outline, size))
        sheet_width, sheet_height = (outline.max(0) + border).astype(int).tolist()
        sheet = self._sheet(rng, look, sheet_width, sheet_height, phrases)
        for phrase in phrases:
            self._write(rng, look, sheet, phrase)
        words = [word for phrase in phrases for word in phrase.words]
        pixels, words = Scene(sheet, words).warped(np.linalg.inv(view), width, height)
        if not look.prose or rng.random() < 0.55:  # The rest are screenshots.
            pixels = camera.recorded(
                rng, camera.blurred(rng, pixels, rng.uniform(0.1, 1) * look.blur * size), look.noise
            )
        return Scene(pixels, words)
