"""Calls the C API on PyTorch's tensors: on their device and current stream, with scratch from PyTorch's allocator."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from .._native import Error, check, ffi, lib, result_of, shape_fields

C_TYPES = {
    torch.float32: lib.WS_F32,
    torch.float16: lib.WS_F16,
    torch.bfloat16: lib.WS_BF16,
    torch.uint8: lib.WS_U8,
    torch.int64: lib.WS_I64,
}


@functools.cache
def _open_device(name: str, threads: int) -> Any:
    return result_of("ws_device*", lib.ws_device_open, name.encode(), threads)


def c_device(device: torch.device) -> Any:
    return _open_device("cpu", torch.get_num_threads()) if device.type == "cpu" else _open_device(str(device), 0)


def c_shape(sizes: Sequence[int]) -> Any:
    return ffi.new("ws_shape*", shape_fields(tuple(sizes)))


def c_tensor(tensor: torch.Tensor) -> Any:
    if tensor.dtype not in C_TYPES:
        raise Error(f"a tensor is {tensor.dtype}, expected float32, float16 or bfloat16")
    assert tensor.is_contiguous()
    return ffi.new(
        "ws_tensor*", (ffi.cast("void*", tensor.data_ptr()), C_TYPES[tensor.dtype], shape_fields(tensor.shape))
    )


def scratch_bytes(function: Any, device: torch.device, *arguments: Any) -> int:
    """Calls function(device, *arguments, &bytes)."""
    return int(result_of("size_t", function, c_device(device), *arguments))


def enqueue(function: Any, *arguments: Any, scratch: int | torch.Tensor = 0) -> None:
    """Calls function(*arguments, queue). A tensor, which must be contiguous, becomes a ws_tensor, and None a null.

    `scratch` is a size in bytes, or a tensor of bytes to use again.
    """
    devices = {argument.device for argument in arguments if isinstance(argument, torch.Tensor)}
    if len(devices) != 1:
        raise Error(f"the tensors are on {' and '.join(sorted(map(str, devices)))}, expected one device")
    device = devices.pop()
    memory = torch.empty(scratch, dtype=torch.uint8, device=device) if isinstance(scratch, int) else scratch
    stream = torch.cuda.current_stream(device).cuda_stream if device.type == "cuda" else 0
    # f16 overflows to infinity, as in PyTorch's own operators: GradScaler depends on that.
    queue = ffi.new(
        "ws_queue*",
        (
            c_device(device),
            ffi.cast("void*", stream),
            ffi.cast("void*", memory.data_ptr()),
            memory.numel(),
            ffi.NULL,
            1,
        ),
    )
    converted = (c_tensor(a) if isinstance(a, torch.Tensor) else ffi.NULL if a is None else a for a in arguments)
    check(function(*converted, queue))


def is_channels_last(tensor: torch.Tensor) -> bool:
    return not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last)


def to_channels_last(tensor: torch.Tensor) -> torch.Tensor:
    """[N, C, H, W] in any memory layout to a contiguous [N, H, W, C], which is a view where that is possible."""
    if tensor.dim() != 4:
        raise Error(f"a tensor is {list(tensor.shape)}, expected [batch, channels, height, width]")
    view = tensor.permute(0, 2, 3, 1)
    if view.is_contiguous() or not tensor.is_contiguous():
        return view.contiguous()
    result = tensor.new_empty(view.shape)
    enqueue(lib.ws_to_channels_last_enqueue, tensor, result)
    return result
