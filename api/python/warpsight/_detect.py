import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._image import ImageLike, c_images, pixels_of
from ._native import Error, check, ffi, lib, options, result_of
from ._task import TaskContext


@dataclass(frozen=True)
class DetectedObject:
    label: str
    score: float
    box: tuple[float, ...]  # x1, y1, x2, y2 in the image's pixels.
    class_index: int  # Among the model's labels.


def _batch(images: Iterable[ImageLike]) -> list[NDArray[np.uint8]]:
    # The rows of one colour image would pass for grey images.
    if isinstance(images, str | os.PathLike) or getattr(images, "ndim", 4) != 4:
        raise Error("expected a list of images, or an array [count, height, width, channels]")
    return [pixels_of(image) for image in images]


class Detector:
    def __init__(self, model: Any, labels: Sequence[str]) -> None:
        self._context, self._labels = TaskContext(model, lib.WS_TASK_DETECT), labels

    def detect(self, images: Iterable[ImageLike], min_score: float) -> list[list[DetectedObject]]:
        batch, settings = _batch(images), options("ws_detect_options", min_score=min_score or -1)
        with self._context.held() as context:
            handle = result_of("ws_objects*", lib.ws_detect, context, c_images(batch), len(batch), settings)
        objects: list[list[DetectedObject]] = [[] for _ in batch]
        with ffi.gc(handle, lib.ws_objects_free) as found:
            for row in (found.objects[i] for i in range(found.count)):
                objects[row.image].append(DetectedObject(self._labels[row.label], row.score, tuple(row.box), row.label))
        return objects


class Segmenter:
    def __init__(self, model: Any) -> None:
        self._context = TaskContext(model, lib.WS_TASK_SEGMENT)

    def segment(self, images: Iterable[ImageLike]) -> list[NDArray[np.uint8]]:
        batch = _batch(images)
        masks = [np.empty(pixels.shape[:2], np.uint8) for pixels in batch]
        targets = [ffi.from_buffer("uint8_t[]", mask) for mask in masks]
        with self._context.held() as context:
            check(lib.ws_segment(context, c_images(batch), len(batch), targets))
        return masks
