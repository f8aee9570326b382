"""The RoI operators. Features are [N, C, H, W] in either memory layout, and results follow that layout.

Boxes are a tensor whose first column is the image, or a list with a tensor for each image. They get no gradient. A box
that is not finite, or whose image is negative, gives zeros.
"""

from collections.abc import Sequence
from typing import Literal

import torch

from .._native import Error
from ._roi_op import RoiSettings, run_roi

Boxes = torch.Tensor | Sequence[torch.Tensor]
Size = int | Sequence[int]


def as_pair(size: Size) -> tuple[int, int]:
    if getattr(size, "ndim", None) is not None:  # From NumPy.
        size = size.tolist()  # type: ignore[union-attr]
    if not isinstance(size, (tuple, list)):
        return size, size  # type: ignore[return-value]
    if len(size) != 2:
        raise Error(f"output_size is {size}, expected a number or (height, width)")
    return size[0], size[1]


def as_rois(features: torch.Tensor, boxes: Boxes, coordinates: int = 4) -> torch.Tensor:
    """Image numbers are made in float32, since a half-precision type cannot count far."""
    if isinstance(boxes, torch.Tensor):
        if boxes.dim() != 2 or boxes.shape[1] != coordinates + 1:
            raise Error(f"boxes is {list(boxes.shape)}, expected [K, {coordinates + 1}] with the image first")
        return boxes
    rows = []
    for image, group in enumerate(boxes):
        if group.dim() != 2 or group.shape[1] != coordinates:
            raise Error(f"boxes[{image}] is {list(group.shape)}, expected [L, {coordinates}]")
        rows.append(torch.nn.functional.pad(group.float(), (1, 0), value=image))
    return torch.cat(rows) if rows else features.new_empty((0, coordinates + 1), dtype=torch.float32)


def _chosen(name: str, choice: str, ops: dict[str, str]) -> str:
    if choice not in ops:
        raise Error(f"{name} is {choice!r}, expected one of {list(ops)}")
    return ops[choice]


def roi_pool(
    input: torch.Tensor,
    boxes: Boxes,
    output_size: Size,
    spatial_scale: float = 1.0,
    *,
    rule: Literal["torchvision", "mmcv"] = "torchvision",
) -> torch.Tensor:
    """The maximum of each bin. mmcv's rule does not round the box."""
    op = _chosen("rule", rule, {"torchvision": "max_pool", "mmcv": "max_pool_mmcv"})
    return run_roi(input, as_rois(input, boxes), RoiSettings(op, *as_pair(output_size), spatial_scale))[0]


def roi_align(
    input: torch.Tensor,
    boxes: Boxes,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = False,
    *,
    mode: Literal["avg", "max", "onnx_max"] = "avg",
) -> torch.Tensor:
    """The mean of each bin's samples; or, with no gradient, their maximum (mmcv) or their largest weighted corner."""
    op = _chosen("mode", mode, {"avg": "align", "max": "align_max", "onnx_max": "align_max_corner"})
    settings = RoiSettings(op, *as_pair(output_size), spatial_scale, sampling_ratio, not aligned)
    return run_roi(input, as_rois(input, boxes), settings)[0]


def ps_roi_pool(
    input: torch.Tensor,
    boxes: Boxes,
    output_size: Size,
    spatial_scale: float = 1.0,
    *,
    rule: Literal["torchvision", "rfcn"] = "torchvision",
    group_size: int = 0,
) -> torch.Tensor:
    """The mean of each bin, from that bin's own channels; with `group_size`, from those of its group of bins.

    torchvision's rule never reads the last row or column, so unlike torchvision we give them no gradient.
    """
    op = _chosen("rule", rule, {"torchvision": "ps_pool_torchvision", "rfcn": "ps_pool"})
    settings = RoiSettings(op, *as_pair(output_size), spatial_scale, group_size=group_size)
    return run_roi(input, as_rois(input, boxes), settings)[0]


def ps_roi_align(
    input: torch.Tensor, boxes: Boxes, output_size: Size, spatial_scale: float = 1.0, sampling_ratio: int = -1
) -> torch.Tensor:
    """Aligned RoIAlign from each bin's own channels. A box with no samples gives 0, where torchvision gives NaN."""
    settings = RoiSettings("ps_align", *as_pair(output_size), spatial_scale, sampling_ratio)
    return run_roi(input, as_rois(input, boxes), settings)[0]


def deform_roi_pool(
    input: torch.Tensor,
    boxes: Boxes,
    offset: torch.Tensor | None,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    gamma: float = 0.1,
) -> torch.Tensor:
    """mmcv's: aligned RoIAlign with bins moved by gamma * box size * offset, [K, 2, height, width], x first."""
    settings = RoiSettings("deform_pool", *as_pair(output_size), spatial_scale, sampling_ratio, offset_scale=gamma)
    return run_roi(input, as_rois(input, boxes), settings, offset)[0]


def deform_ps_roi_pool(
    input: torch.Tensor,
    boxes: Boxes,
    offset: torch.Tensor | None,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 4,
    gamma: float = 0.1,
    group_size: int = 0,
) -> torch.Tensor:
    """Dai et al.'s, with the defaults of their models. `offset` is [K, 2 * classes, parts, parts], x first.

    `group_size` is by default the output size; 1 gives their plain deformable RoI pooling.
    """
    settings = RoiSettings(
        "deform_ps_pool", *as_pair(output_size), spatial_scale, sampling_ratio, False, group_size, gamma
    )
    return run_roi(input, as_rois(input, boxes), settings, offset)[0]


def roi_align_rotated(
    input: torch.Tensor,
    boxes: Boxes,
    output_size: Size,
    spatial_scale: float = 1.0,
    sampling_ratio: int = 0,
    aligned: bool = True,
    clockwise: bool = False,
) -> torch.Tensor:
    """RoIAlign of boxes (cx, cy, w, h, angle in radians), with mmcv's arguments and defaults."""
    settings = RoiSettings(
        "align_rotated", *as_pair(output_size), spatial_scale, sampling_ratio, not aligned, clockwise=clockwise
    )
    return run_roi(input, as_rois(input, boxes, 5), settings)[0]


def roi_rotate(
    input: torch.Tensor, boxes: Boxes, output_size: Size, spatial_scale: float = 1.0, clockwise: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    """Boxes (cx, cy, w, h, angle in radians) set upright at their own aspect ratio, and their widths as int64 [K].

    `output_size` is (height, largest width). Narrower crops are padded with zeros, and wider ones squeezed.
    """
    settings = RoiSettings("rotate", *as_pair(output_size), spatial_scale, clockwise=clockwise)
    return run_roi(input, as_rois(input, boxes, 5), settings)
