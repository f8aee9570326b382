import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._image import ImageLike, c_images, pixels_of
from ._native import Error, c_path, ffi, lib, options, result_of, text
from ._task import TaskContext

WordList = str | os.PathLike[str] | Iterable[str]


@dataclass(frozen=True)
class Word:
    text: str
    score: float
    quad: tuple[float, ...]  # x1, y1, ..., x4, y4: clockwise from the start of the text's top edge.
    line: int
    in_lexicon: bool


class Lexicon:
    """The words that an image may hold, from `Model.lexicon`."""

    def __init__(self, model: Any, words: WordList) -> None:
        if isinstance(words, str | os.PathLike):
            handle = result_of("ws_lexicon*", lib.ws_lexicon_load, model, c_path(words))
        else:
            given = list(words)
            if not all(isinstance(word, str) and "\0" not in word for word in given):
                raise Error("a lexicon's words must be text, with no zero character")
            strings = [ffi.new("char[]", word.encode(errors="surrogatepass")) for word in given]
            handle = result_of("ws_lexicon*", lib.ws_lexicon_create, model, strings, len(strings))
        self._handle = ffi.gc(handle, lib.ws_lexicon_free)


class Spotter:
    def __init__(self, model: Any) -> None:
        self._model, self._context = model, TaskContext(model, lib.WS_TASK_SPOT)

    def spot(
        self,
        image: ImageLike,
        lexicon: Lexicon | WordList | None,
        scales: Sequence[float],
        min_score: float | None,
        text_threshold: float | None,
    ) -> list[Word]:
        pixels, c_scales = pixels_of(image), ffi.new("float[]", np.ravel(scales).tolist())
        if not (lexicon is None or isinstance(lexicon, Lexicon)):
            lexicon = Lexicon(self._model, lexicon)
        if text_threshold == 0:
            raise Error("the text threshold is 0, expected a number between 0 and 1")
        settings = options(
            "ws_spot_options",
            lexicon=lexicon._handle if lexicon else ffi.NULL,
            scales=c_scales,
            scale_count=len(c_scales),
            min_score=0 if min_score is None else min_score or -1,
            text_threshold=text_threshold or 0,
        )
        with self._context.held() as context:
            handle = result_of("ws_words*", lib.ws_spot, context, c_images([pixels]), settings)
        with ffi.gc(handle, lib.ws_words_free) as found:
            if found.unsure:
                logging.getLogger("warpsight").info("left out %d readings under min_score", found.unsure)
            rows = (found.words[i] for i in range(found.count))
            return [Word(text(row.text), row.score, tuple(row.quad), row.line, bool(row.in_lexicon)) for row in rows]
