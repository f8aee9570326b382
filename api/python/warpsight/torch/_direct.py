"""Shortcuts for calls whose kernel takes a few microseconds, far less than PyTorch's dispatcher or cffi's structs."""

import struct
import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .._native import ffi, lib
from ._call import C_TYPES, c_device, enqueue

_SCRATCH_BYTES = 1 << 18
_MOST_TENSORS = 8
_TENSOR_HEAD = "Pi4xi4x"  # ws_tensor up to its sizes.
assert ffi.offsetof("ws_tensor", "shape", "sizes") == struct.calcsize(_TENSOR_HEAD)
_PACK_TENSOR = {rank: struct.Struct(f"{_TENSOR_HEAD}{rank}q").pack_into for rank in range(lib.WS_MAX_RANK + 1)}
_PACK_VECTOR = _PACK_TENSOR[1]  # Most tensors are vectors, and unpacking a shape is slow.
_CPU = torch.device("cpu")
_NULL = ffi.NULL
# PyTorch has no public form of these that is quick enough.
_dispatch_modes, _has_function_mode = torch._C._len_torch_dispatch_stack, torch._C._is_torch_function_mode_enabled
_has_transforms, _is_tracing = torch._C._are_functorch_transforms_active, torch._C._is_tracing


def is_plain_call(*tensors: Tensor | None) -> bool:
    """Whether nothing traces or intercepts this call, so that an operator's function may run without the dispatcher."""
    if torch.compiler.is_compiling():
        return False
    for tensor in tensors:
        if tensor is not None and (type(tensor) is not Tensor or tensor.is_meta):
            return False
    return not (_dispatch_modes() or _has_function_mode() or _has_transforms() or _is_tracing())


class _Frame:
    """The structs and the scratch of one thread's calls on the CPU."""

    def __init__(self) -> None:
        self.tensors = ffi.new("ws_tensor[]", _MOST_TENSORS)
        self.slots = [
            (ffi.buffer(self.tensors + i, ffi.sizeof("ws_tensor")), self.tensors + i) for i in range(_MOST_TENSORS)
        ]
        self.scratch = torch.empty(_SCRATCH_BYTES, dtype=torch.uint8, device=_CPU)
        scratch = ffi.cast("void*", self.scratch.data_ptr())
        self.queue = ffi.new("ws_queue*", {"scratch": scratch, "scratch_bytes": _SCRATCH_BYTES})
        self.threads = 0

    def attempt(self, function: Any, arguments: tuple[Any, ...]) -> bool:
        if self.threads != torch.get_num_threads():
            self.threads, self.queue.device = torch.get_num_threads(), c_device(_CPU)
        converted, slots = [], iter(self.slots)
        for argument in arguments:
            if type(argument) is not Tensor:
                converted.append(_NULL if argument is None else argument)
                continue
            if not argument.is_cpu:
                return False
            memory, pointer = next(slots)
            rank = argument.ndim
            if rank == 1:
                _PACK_VECTOR(memory, 0, argument.data_ptr(), C_TYPES[argument.dtype], 1, argument.numel())
            else:
                _PACK_TENSOR[rank](memory, 0, argument.data_ptr(), C_TYPES[argument.dtype], rank, *argument.shape)
            converted.append(pointer)
        return not function(*converted, self.queue)


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.frame = _Frame()


_per_thread = _PerThread()


def enqueue_quickly(function: Any, scratch: Callable[[], int], *arguments: Any) -> None:
    """As enqueue, but a call on the CPU first tries this thread's frame. The library refuses before it does any work.

    Whatever does not fit the frame, and whatever is wrong, takes the usual way, which reports it.
    """
    try:
        if _per_thread.frame.attempt(function, arguments):
            return
    except (KeyError, TypeError):  # A type or rank that C lacks, or a subclass of Tensor.
        pass
    enqueue(function, *arguments, scratch=scratch())
