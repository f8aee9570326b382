"""Lines of text as masks, put together from glyphs that are rendered once."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ImageFont

from ..data import Pixels
from ..files import InputError, files_under
from .words import Word, corners_of

CAP_HEIGHT, BASELINE, LINE_HEIGHT = 40, 56, 80  # Of a mask, in pixels.
_MARGIN = 6  # Between the ink and a word's box.

HELD_OUT = re.compile("Cabin|Caladea|Clear Sans|Inconsolata|Karla|Oxygen|PT Serif|Sora|Vollkorn")
"""Families that are never trained on."""
_NOT_PLAIN_LETTERS = re.compile("Math|Symbol|D050000L|Dingbat|Keyboard|Initials|[Cc]aps|SC$|Emoji|Beteckna|Tamil")
_EVERYDAY = re.compile("Liberation|Nimbus|Roboto|Open Sans|DejaVu|Inter|Lato|URW|Gillius|Roadgeek")
_RARE_STYLE = re.compile("Italic|Oblique|Slanted|Light")
_TOO_FAINT = re.compile("Thin|Hairline|Extra ?Light")


class Glyph(NamedTuple):
    mask: Pixels
    left: int
    top: int
    advance: float


class Font:
    def __init__(self, path: Path) -> None:
        probe = ImageFont.truetype(path, 100, layout_engine=ImageFont.Layout.BASIC)
        self.family, self.style = (name or "" for name in probe.getname())
        capital, small = (-probe.getbbox(letter, anchor="ls")[1] for letter in "Hx")
        self.capitals_only = small > 0.93 * capital
        self._face = probe.font_variant(size=round(100 * CAP_HEIGHT / max(capital, 50)))
        self.space = self._face.getlength(" ")
        self._absent = self._rendered("\U0010ffff").mask
        self._glyphs: dict[str, Glyph | None] = {}

    def _rendered(self, character: str) -> Glyph:
        core, (left, top) = self._face.getmask2(character, "L", anchor="ls")
        mask = np.frombuffer(bytes(core), np.uint8).reshape(core.size[::-1])
        top += BASELINE
        return Glyph(mask[max(0, -top) : LINE_HEIGHT - top], left, max(0, top), self._face.getlength(character))

    def glyph(self, character: str) -> Glyph | None:
        if character not in self._glyphs:
            glyph = self._rendered(character)
            present = glyph.mask.any() and not np.array_equal(glyph.mask, self._absent)
            self._glyphs[character] = glyph if present else None
        return self._glyphs[character]

    def line(self, texts: Iterable[str], room: float, tracking: float, gap: float) -> tuple[Pixels, list[Word]]:
        """Those of `texts` that the font can draw and that fit in `room` pixels. `gap` is in spaces."""
        mask = np.zeros((LINE_HEIGHT, int(room)), np.uint8)
        words, pen, end = [], 2.0 * _MARGIN, 0
        for text in texts:
            glyphs = [glyph for glyph in map(self.glyph, text) if glyph]
            if len(glyphs) < len(text):
                continue
            pens = np.cumsum([pen] + [glyph.advance + tracking for glyph in glyphs])
            placed = [(max(0, round(x) + glyph.left), glyph) for x, glyph in zip(pens.tolist(), glyphs, strict=False)]
            right = max(x + glyph.mask.shape[1] for x, glyph in placed)
            if right + _MARGIN >= room:
                continue
            for x, glyph in placed:
                under = mask[glyph.top : glyph.top + len(glyph.mask), x : x + glyph.mask.shape[1]]
                np.maximum(under, glyph.mask, out=under)
            top = min(BASELINE - CAP_HEIGHT, *(glyph.top for glyph in glyphs))
            bottom = max(BASELINE, *(glyph.top + len(glyph.mask) for glyph in glyphs))
            quad = corners_of(placed[0][0] - _MARGIN, top - _MARGIN, right + _MARGIN, bottom + _MARGIN)
            cuts = np.stack([pens - tracking / 2, np.full(len(pens), (top + bottom) / 2)], 1)
            words.append(Word(quad, text, cuts))
            pen, end = pens[-1] + gap * max(self.space, 12) + max(tracking, 0), right + _MARGIN
        return mask[:, :end], words


class FontBook:
    """The fonts under some folders: either those for training or those held out from it."""

    def __init__(self, folders: Iterable[Path], alphabet: str, held_out: bool = False) -> None:
        self.fonts = []
        letters = [character for character in alphabet if character.isalnum()] or list(alphabet)
        for path in (path for folder in folders for path in files_under(folder, {".ttf", ".otf", ".ttc"})):
            try:
                font = Font(path)
            except OSError:  # Bitmap and colour fonts have no outlines to scale.
                continue
            plain = not _NOT_PLAIN_LETTERS.search(font.family) and not _TOO_FAINT.search(font.family + font.style)
            if plain and bool(HELD_OUT.match(font.family)) == held_out and any(map(font.glyph, letters[::8])):
                self.fonts.append(font)
        if not self.fonts:
            wanted = f"of the held-out families ({HELD_OUT.pattern.replace('|', ', ')})" if held_out else "to train on"
            raise InputError(f"found no font {wanted} that draws the alphabet; install some, or name --fonts")
        # A family with thirty styles is no commoner in the street than one with two.
        clans = [font.family.partition(" ")[0] for font in self.fonts]
        shares = [0.15 if _RARE_STYLE.search(font.family + font.style) else 1.0 for font in self.fonts]
        totals: Counter[str] = Counter()
        for clan, share in zip(clans, shares, strict=True):
            totals[clan] += round(100 * share)
        self._odds = np.cumsum(
            [
                share / totals[clan] * (4 if _EVERYDAY.match(font.family) else 1)
                for font, clan, share in zip(self.fonts, clans, shares, strict=True)
            ]
        )

    def pick(self, rng: np.random.Generator) -> Font:
        return self.fonts[int(np.searchsorted(self._odds, rng.random() * self._odds[-1]))]
