"""The one custom operator behind every RoI function, and its backward pass."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .._native import Error, check, ffi, lib, options, shape_fields
from ._call import C_TYPES, c_device, enqueue, is_channels_last

__all__ = ["RoiSettings", "run_roi"]


class RoiSettings(NamedTuple):
    """The fields of ws_roi_options, with the operator by its name after WS_ROI_."""

    op: str
    height: int
    width: int
    spatial_scale: float
    sampling_ratio: int = 0
    unaligned: bool = False
    group_size: int = 0
    offset_scale: float = 0.1
    clockwise: bool = False


_SETTINGS_SCHEMA = (
    "str op, int height, int width, float spatial_scale, int sampling_ratio, bool unaligned, int group_size, "
    "float offset_scale, bool clockwise"
)


def _c_options(settings: RoiSettings, features_last: bool, result_last: bool) -> Any:
    fields = settings._asdict() | {"op": getattr(lib, f"WS_ROI_{settings.op.upper()}")}
    return options(
        "ws_roi_options",
        **fields,
        deterministic=torch.are_deterministic_algorithms_enabled(),
        feature_layout=lib.WS_CHANNELS_LAST if features_last else lib.WS_CHANNELS_FIRST,
        result_layout=lib.WS_CHANNELS_LAST if result_last else lib.WS_CHANNELS_FIRST,
        offset_layout=lib.WS_CHANNELS_FIRST,
    )


def _stored(tensor: torch.Tensor, channels_last: bool) -> torch.Tensor:
    """[N, C, H, W] with its axes in the order of a dense layout. It is a view if the tensor has that layout."""
    return (tensor.permute(0, 2, 3, 1) if channels_last else tensor).contiguous()


def _empty(like: torch.Tensor, shape: Sequence[int], channels_last: bool) -> torch.Tensor:
    layout = torch.channels_last if channels_last else torch.contiguous_format
    return torch.empty(shape, dtype=like.dtype, device=like.device, memory_format=layout)


def _outline(like: torch.Tensor, shape: Sequence[int]) -> Any:
    """A ws_tensor without data."""
    return ffi.new("ws_tensor*", (ffi.NULL, C_TYPES[like.dtype], shape_fields(shape)))


def _scratch_bytes(c_options: Any, device: torch.device, features: Any, rois: torch.Tensor) -> tuple[int, int]:
    """Of the forward pass, and of the backward pass."""
    sizes = ffi.new("size_t[2]")
    check(lib.ws_roi_measure(c_device(device), c_options, features, len(rois), ffi.NULL, sizes, sizes + 1))
    return sizes[0], sizes[1]


def _results(
    features: torch.Tensor, rois: torch.Tensor, offsets: torch.Tensor | None, *fields: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    settings = RoiSettings(*fields)
    channels = features.shape[1]
    if "ps_" in settings.op:
        channels //= settings.group_size**2 or settings.height * settings.width
    shape = (rois.shape[0], channels, settings.height, settings.width)
    # Contiguous whatever the features are, as torchvision's results, on which box heads call view().
    return features.new_empty(shape), rois.new_empty(shape[:1], dtype=torch.int64)


def _forward(
    features: torch.Tensor, rois: torch.Tensor, offsets: torch.Tensor | None, *fields: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    last = is_channels_last(features)
    c_options, pixels = _c_options(RoiSettings(*fields), last, False), _stored(features, last)
    scratch, _ = _scratch_bytes(c_options, features.device, _outline(pixels, pixels.shape), rois)
    result, widths = _results(features, rois, offsets, *fields)
    inputs = (pixels, rois.contiguous(), None if offsets is None else offsets.contiguous())
    enqueue(lib.ws_roi_enqueue, c_options, *inputs, result, widths, scratch=scratch)
    return result, widths


def _gradients(
    incoming: torch.Tensor,
    features: torch.Tensor | None,
    rois: torch.Tensor,
    offsets: torch.Tensor | None,
    shape: Sequence[int],
    features_last: bool,
    wanted: Sequence[bool],
    *fields: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Of the features and of the offsets. One that is not `wanted` is empty."""
    return (
        _empty(incoming, shape, features_last) if wanted[0] else incoming.new_empty(0),
        offsets.new_empty(offsets.shape) if offsets is not None and wanted[1] else incoming.new_empty(0),
    )


def _backward(
    incoming: torch.Tensor,
    features: torch.Tensor | None,
    rois: torch.Tensor,
    offsets: torch.Tensor | None,
    shape: Sequence[int],
    features_last: bool,
    wanted: Sequence[bool],
    *fields: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    incoming_last = is_channels_last(incoming)
    c_options = _c_options(RoiSettings(*fields), features_last, incoming_last)
    outline = _outline(incoming, [shape[0], *shape[2:], shape[1]] if features_last else shape)
    of_features, of_offsets = _gradients(incoming, features, rois, offsets, shape, features_last, wanted)
    enqueue(
        lib.ws_roi_backward_enqueue,
        c_options,
        outline if features is None else _stored(features, features_last),
        rois.contiguous(),
        None if offsets is None else offsets.contiguous(),
        _stored(incoming, incoming_last),
        _stored(of_features, features_last) if wanted[0] else None,
        of_offsets if wanted[1] else None,
        scratch=_scratch_bytes(c_options, incoming.device, outline, rois)[1],
    )
    return of_features, of_offsets


_roi = torch.library.custom_op(
    "warpsight::roi",
    _forward,
    mutates_args=(),
    schema=f"(Tensor features, Tensor rois, Tensor? offsets, {_SETTINGS_SCHEMA}) -> (Tensor, Tensor)",
)
_roi_backward = torch.library.custom_op(
    "warpsight::roi_backward",
    _backward,
    mutates_args=(),
    schema="(Tensor incoming, Tensor? features, Tensor rois, Tensor? offsets, SymInt[] shape, bool features_last, "
    f"bool[] wanted, {_SETTINGS_SCHEMA}) -> (Tensor, Tensor)",
)


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    features, rois, offsets, *ctx.fields = inputs
    ctx.shape, ctx.features_last = features.shape, is_channels_last(features)
    ctx.wanted = [features.requires_grad, offsets is not None and offsets.requires_grad]
    # Most gradients do not depend on the features, which may then be freed or changed in place.
    reads_features = ctx.wanted[1] or RoiSettings(*ctx.fields).op.startswith("max_pool")
    ctx.save_for_backward(features if reads_features else None, rois, offsets)


def _differentiate(ctx: Any, incoming: torch.Tensor, _: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
    gradients = _roi_backward(incoming, *ctx.saved_tensors, ctx.shape, ctx.features_last, ctx.wanted, *ctx.fields)
    of_features, of_offsets = (g if wanted else None for g, wanted in zip(gradients, ctx.wanted, strict=True))
    return of_features, None, of_offsets, *[None] * len(ctx.fields)


_roi.register_fake(_results)
_roi_backward.register_fake(_gradients)
_roi.register_autograd(_differentiate, setup_context=_save)


def run_roi(
    features: torch.Tensor, rois: torch.Tensor, settings: RoiSettings, offsets: torch.Tensor | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """The result, and the columns that each RoI fills. RoIs and offsets of any type are used as float32."""
    if features.dim() != 4:
        raise Error(f"the input is {list(features.shape)}, expected [batch, channels, height, width]")
    if features.dtype not in (torch.float32, torch.float16, torch.bfloat16):
        raise Error(f"the input is {features.dtype}, expected float32, float16 or bfloat16")
    # The C API would take these zeros for its defaults.
    if settings.height < 1 or settings.width < 1:
        raise Error(f"the output size is {settings.height} x {settings.width}, expected at least 1 x 1")
    if settings.spatial_scale == 0:
        raise Error("spatial_scale is 0, expected a positive number")
    if offsets is not None:
        offsets = offsets.float() * 0 if settings.offset_scale == 0 else offsets.float()
    results: tuple[torch.Tensor, torch.Tensor] = _roi(features, rois.detach().float(), offsets, *settings)
    return results
