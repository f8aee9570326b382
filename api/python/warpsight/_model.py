import logging
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._detect import DetectedObject, Detector, Segmenter
from ._image import ImageLike
from ._native import Error, c_path, check, ffi, lib, options, result_of, shape_fields, text
from ._spot import Lexicon, Spotter, Word, WordList

_PRECISIONS = {
    None: lib.WS_PRECISION_AUTO,
    "f32": lib.WS_PRECISION_F32,
    "f16": lib.WS_PRECISION_F16,
    "bf16": lib.WS_PRECISION_BF16,
}
_NUMPY_TYPES: dict[int, np.dtype[Any]] = {
    lib.WS_F32: np.dtype(np.float32),
    lib.WS_F16: np.dtype(np.float16),
    lib.WS_U8: np.dtype(np.uint8),
    lib.WS_I64: np.dtype(np.int64),
}
_C_TYPES = {dtype: code for code, dtype in _NUMPY_TYPES.items()}
_log = ffi.callback("ws_log_function", lambda _, message: logging.getLogger("warpsight").warning(text(message)))


def _host_array(name: str, value: ArrayLike) -> NDArray[Any]:
    if type(value) is np.ndarray and value.dtype in _C_TYPES and value.flags.carray:
        return value
    try:
        is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)  # type: ignore[arg-type]
        usual = {"f": np.float32, "i": np.int64, "b": np.int64}.get(array.dtype.kind)
        array = np.require(array, array.dtype if array.dtype in _C_TYPES else usual, ["C", "A"])
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input {name} cannot be read as a NumPy array: {error}") from None
    if array.dtype not in _C_TYPES:
        raise Error(f"input {name} is {array.dtype}, expected numbers")
    return array


def _shape(tensor: Any) -> list[int]:
    return list(tensor.shape.sizes)[: tensor.shape.rank]


def _tensors(arrays: list[NDArray[Any]]) -> Any:
    return ffi.new("ws_tensor[]", [(ffi.from_buffer(a), _C_TYPES[a.dtype], shape_fields(a.shape)) for a in arrays])


class _Call:
    """The C arguments for inputs of these shapes and types. A small model runs in less time than making them takes."""

    def __init__(self, context: Any, arrays: list[NDArray[Any]], output_count: int) -> None:
        self.inputs = _tensors(arrays)
        self.outputs = ffi.new("ws_tensor[]", output_count)
        check(lib.ws_measure_outputs(context, self.inputs, len(arrays), self.outputs, output_count))
        self.arguments = (context, self.inputs, len(arrays), self.outputs, output_count)
        self.results = [(_shape(output), _NUMPY_TYPES[output.dtype]) for output in self.outputs]
        self.tensors = [*self.inputs, *self.outputs]

    def run(self, arrays: list[NDArray[Any]]) -> list[NDArray[Any]]:
        results = [np.empty(shape, dtype) for shape, dtype in self.results]
        for tensor, array in zip(self.tensors, arrays + results, strict=True):
            tensor.data = ffi.from_buffer(array)
        check(lib.ws_run(*self.arguments))
        return results


def _run_varying(context: Any, arrays: list[NDArray[Any]], output_count: int) -> list[NDArray[Any]]:
    outputs = ffi.new("ws_tensor[]", output_count)
    check(lib.ws_run_varying(context, _tensors(arrays), len(arrays), outputs, output_count))
    results = [np.empty(_shape(output), _NUMPY_TYPES[output.dtype]) for output in outputs]
    for result, output in zip(results, outputs, strict=True):
        ffi.memmove(result, output.data, result.nbytes)
    return results


class Model:
    """A .wsm model on one device. Threads may share it; their runs take turns."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        device: str = "auto",
        precision: Literal["f32", "f16", "bf16"] | None = None,
        threads: int = 0,
    ) -> None:
        if precision not in _PRECISIONS:
            raise Error(f"precision is {precision!r}, expected 'f32', 'f16', 'bf16' or None")
        name = ffi.new("char[]", str(device).encode())
        settings = options("ws_model_options", device=name, precision=_PRECISIONS[precision], threads=threads, log=_log)
        model = ffi.gc(result_of("ws_model*", lib.ws_model_load, c_path(path), settings), lib.ws_model_free)
        info = result_of("const ws_model_info*", lib.ws_model_get_info, model)
        self.device: str = text(info.device)
        self.inputs: list[str] = [text(info.input_names[i]) for i in range(info.input_count)]
        self.outputs: list[str] = [text(info.output_names[i]) for i in range(info.output_count)]
        self.labels: list[str] = [text(info.labels[i]) for i in range(info.label_count)]
        self._context = ffi.gc(result_of("ws_context*", lib.ws_context_create, model, ffi.NULL), lib.ws_context_free)
        self._lock = threading.Lock()
        self._sizes_vary = bool(info.sizes_vary)
        self._names = set(self.inputs)
        self._last: tuple[object, _Call] | None = None
        self._handle, self._spotter = model, Spotter(model)
        self._detector, self._segmenter = Detector(model, self.labels), Segmenter(model)

    def lexicon(self, words: WordList) -> Lexicon:
        """From a file's path or from the words themselves, for many calls of `spot`."""
        return Lexicon(self._handle, words)

    def spot(
        self,
        image: ImageLike,
        lexicon: Lexicon | WordList | None = None,
        *,
        scales: Sequence[float] = (),
        min_score: float | None = None,
        text_threshold: float | None = None,
    ) -> list[Word]:
        """The words in an image, in reading order: a path, a Pillow image, or uint8 RGB or grey pixels."""
        return self._spotter.spot(image, lexicon, scales, min_score, text_threshold)

    def detect(self, image: ImageLike, min_score: float = 0.5) -> list[DetectedObject]:
        """The objects that score above `min_score`, best first. The image is as for `spot`."""
        return self.detect_batch([image], min_score)[0]

    def detect_batch(self, images: Iterable[ImageLike], min_score: float = 0.5) -> list[list[DetectedObject]]:
        """As `detect` on each. A GPU takes neighbours of the same proportions together."""
        return self._detector.detect(images, min_score)

    def segment(self, image: ImageLike) -> NDArray[np.uint8]:
        """[height, width]: each pixel's class among `labels`."""
        return self.segment_batch([image])[0]

    def segment_batch(self, images: Iterable[ImageLike]) -> list[NDArray[np.uint8]]:
        return self._segmenter.segment(images)

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Takes NumPy arrays, or anything in host memory that speaks DLPack, in the source model's layout."""
        if not isinstance(inputs, (dict, Mapping)):
            raise Error(f"the inputs are a {type(inputs).__name__}, expected a dict with the keys {self.inputs}")
        if inputs.keys() != self._names:
            raise Error(f"the inputs are {sorted(inputs)}, expected {self.inputs}")
        arrays = [_host_array(name, inputs[name]) for name in self.inputs]
        types = [(array.shape, array.dtype) for array in arrays]
        with self._lock:
            if self._sizes_vary:
                return dict(zip(self.outputs, _run_varying(self._context, arrays, len(self.outputs)), strict=True))
            if self._last is None or self._last[0] != types:
                self._last = types, _Call(self._context, arrays, len(self.outputs))
            return dict(zip(self.outputs, self._last[1].run(arrays), strict=True))
