"""The C API, declared from its own header."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cffi

_FOLDER = Path(__file__).parent


class Error(ValueError, RuntimeError):
    """Every refusal. It is caught by handlers written for either of the errors that PyTorch raises."""


def _declarations(header: str) -> str:
    header = re.sub(r"#ifdef __cplusplus.*?#endif", "", header, flags=re.DOTALL)
    return re.sub(r"^#(?!define \w+ \d+$).*|WS_API ", "", header, flags=re.MULTILINE)


ffi: Any = cffi.FFI()
ffi.cdef(_declarations((_FOLDER / "warpsight.h").read_text()))
lib: Any = ffi.dlopen(str(_FOLDER / "libwarpsight.so"))


def text(pointer: Any) -> str:
    return str(ffi.string(pointer), errors="replace")


def c_path(path: str | os.PathLike[str]) -> bytes:
    if b"\0" in (encoded := os.fsencode(path)):
        raise Error(f"the path {path!r} holds a zero byte")
    return encoded


def check(status: int) -> None:
    if status != lib.WS_OK:
        raise Error(text(lib.ws_last_error()))


def result_of(c_type: str, function: Any, *arguments: Any) -> Any:
    """Calls a function whose last parameter points to its result."""
    result = ffi.new(f"{c_type}*")
    check(function(*arguments, result))
    return result[0]


def options(c_type: str, **fields: Any) -> Any:
    """An options struct with its size filled in. The caller keeps alive whatever the fields point to."""
    try:
        return ffi.new(f"{c_type}*", {"struct_size": ffi.sizeof(c_type), **fields})
    except OverflowError as error:
        raise Error(f"an option is out of range: {error}") from None


def shape_fields(sizes: Sequence[int]) -> tuple[int, Sequence[int]]:
    """What initialises a ws_shape."""
    if len(sizes) > lib.WS_MAX_RANK:
        raise Error(f"a tensor has {len(sizes)} dimensions, expected at most {lib.WS_MAX_RANK}")
    return len(sizes), sizes
