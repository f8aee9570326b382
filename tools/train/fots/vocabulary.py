"""What synthetic text says: words, numbers, addresses and random strings, with punctuation."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..files import read_lines

_SCOWL = Path("/usr/share/dict/scowl")
_SCOWL_GROUPS = ["words.10", "words.10", "words.20", "words.35", "words.[45]0", "[up][pr]*.[345]?"]  # Equally likely.
_COMMONEST = "the the the of of and and to to a a in in is it I for on as at by or be an if we all that with this"
_NUMBERS = "# ## ## ### #### 20## 19## #.## ##.## $# $## $#.## $##.## ##% ##% #,### ##:## ##/##/## ###-#### #-# +##"
_COMPOUNDS = "{}-{} {}-{} {}/{} {}_{} {}.{} www.{}.com {}@{}.org {}'s {}'s {}&{} {}={} {}()"
_PUNCTUATED = '{}, {}, {}, {}, {}. {}. {}. {}. {}: {}: {}; {}! {}? ({}) ({} {}) "{}" "{} {}" [{}] {}* #{} {}...'
Item = TypeVar("Item")


def pick(rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.random() * len(items))]


def system_word_lists() -> list[list[str]]:
    """Debian's `scowl`, in groups by how common the words are, or nothing if it is not installed."""
    groups = [
        sorted(_SCOWL.glob(f"english-{name}")) + sorted(_SCOWL.glob(f"american-{name}")) for name in _SCOWL_GROUPS
    ]
    return [[word for path in paths for word in read_lines(path) if "'" not in word] for paths in groups if paths]


class Vocabulary:
    def __init__(self, alphabet: str, word_lists: Sequence[Sequence[str]]) -> None:
        self._alphabet, self._known = alphabet, set(alphabet)
        self._letters = [character for character in alphabet if character.isalnum()] or list(alphabet)
        usable = ([word for word in words if word and self._spelt(word)] for words in word_lists)
        self._lists = [words for words in usable if words]

    def _spelt(self, text: str) -> str | None:
        """`text` in a case that the alphabet has."""
        return next((form for form in (text, text.upper(), text.lower()) if self._known.issuperset(form)), None)

    def _random(self, rng: np.random.Generator, characters: Sequence[str]) -> str:
        return "".join(pick(rng, characters) for _ in range(rng.integers(1, 9)))

    def _word(self, rng: np.random.Generator) -> str:
        if not self._lists:
            return self._random(rng, self._letters)
        words = pick(rng, self._lists)
        # Short words are used more than lists suggest.
        return min((pick(rng, words) for _ in range(rng.integers(1, 3))), key=len)

    def draw(self, rng: np.random.Generator, case: str, prose: bool) -> str:
        """`case` is upper, title or any. Prose has more little words and more punctuation than signs have."""
        kind = rng.random()
        if kind < 0.08:
            text = "".join(str(rng.integers(10)) if mark == "#" else mark for mark in pick(rng, _NUMBERS.split()))
        elif kind < 0.13:
            text = self._random(rng, self._letters)
        elif kind < 0.15:
            text = self._random(rng, self._alphabet)
        elif kind < 0.18:
            text = pick(rng, _COMPOUNDS.split()).format(self._word(rng), self._word(rng))
        elif kind < 0.24:  # Two halves, like the names of shops, which no dictionary foresees.
            text = self._word(rng)[: rng.integers(2, 5)] + self._word(rng)[-rng.integers(1, 5) :].lower()
        elif kind < 0.26:
            text = pick(rng, "&&&--=+<>$/@#%{}")
        elif kind < (0.45 if prose else 0.3):
            text = pick(rng, _COMMONEST.split())
        else:
            text = self._word(rng)
        if case == "upper":
            text = text.upper()
        elif case == "title" or rng.random() < 0.1:
            text = text.capitalize()
        if rng.random() < (0.2 if prose else 0.05):
            text = self._spelt(pick(rng, _PUNCTUATED.split()).format(text)) or text
        return self._spelt(text) or self._random(rng, self._alphabet)
