import logging
import os
import threading
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Error, c_path, check, ffi, lib, options, result_of, shape_fields, text

_PRECISIONS = {
    None: lib.WS_PRECISION_AUTO,
    "f32": lib.WS_PRECISION_F32,
    "f16": lib.WS_PRECISION_F16,
    "bf16": lib.WS_PRECISION_BF16,
}
_C_TYPES = {"float32": lib.WS_F32, "float16": lib.WS_F16, "uint8": lib.WS_U8, "int64": lib.WS_I64}
_log = ffi.callback("ws_log_function", lambda _, message: logging.getLogger("warpsight").warning(text(message)))


def _host_array(name: str, value: ArrayLike) -> NDArray[Any]:
    try:
        is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
        array = np.from_dlpack(value) if is_foreign else np.asarray(value)  # type: ignore[arg-type]
        usual = {"f": np.float32, "i": np.int64}.get(array.dtype.kind)
        array = np.require(array, array.dtype.name if array.dtype.name in _C_TYPES else usual, ["C", "A"])
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise Error(f"input {name} cannot be read as a NumPy array: {error}") from None
    if array.dtype.name not in _C_TYPES:
        raise Error(f"input {name} is {array.dtype}, expected numbers")
    return array


def _tensors(arrays: list[NDArray[Any]]) -> Any:
    return ffi.new(
        "ws_tensor[]",
        [(ffi.cast("void*", a.ctypes.data), _C_TYPES[a.dtype.name], shape_fields(a.shape)) for a in arrays],
    )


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
        self._context = ffi.gc(result_of("ws_context*", lib.ws_context_create, model, ffi.NULL), lib.ws_context_free)
        self._lock = threading.Lock()

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]:
        """Takes NumPy arrays, or anything in host memory that speaks DLPack, in the source model's layout."""
        if not isinstance(inputs, Mapping):
            raise Error(f"the inputs are a {type(inputs).__name__}, expected a dict with the keys {self.inputs}")
        if set(inputs) != set(self.inputs):
            raise Error(f"the inputs are {sorted(inputs)}, expected {self.inputs}")
        arrays = [_host_array(name, inputs[name]) for name in self.inputs]
        given, outputs = _tensors(arrays), ffi.new("ws_tensor[]", len(self.outputs))
        with self._lock:
            check(lib.ws_measure_outputs(self._context, given, len(given), outputs, len(outputs)))
            results = [
                np.empty(
                    list(output.shape.sizes)[: output.shape.rank],
                    np.int64 if output.dtype == lib.WS_I64 else np.float32,
                )
                for output in outputs
            ]
            check(lib.ws_run(self._context, given, len(given), _tensors(results), len(results)))
        return dict(zip(self.outputs, results, strict=True))
