"""Non-maximum suppression. With a capacity, nothing waits for the device, so a call fits in a CUDA graph."""

import functools
from typing import Any, Literal

import torch

from .._native import Error, lib, options
from ._call import scratch_bytes
from ._direct import enqueue_quickly, is_plain_call

BoxForm = Literal["corners", "inclusive_corners", "unordered_corners", "rotated", "rotated_clockwise", "quadrilateral"]


@functools.lru_cache(maxsize=64)
def _nms_options(form: str, score_threshold: float | None) -> Any:
    c_form = getattr(lib, f"WS_BOX_{form.upper()}", None)
    if c_form is None:
        raise Error(f"form is {form!r}, expected corners, rotated, quadrilateral or one of their variants")
    return options(
        "ws_nms_options", form=c_form, filter_scores=score_threshold is not None, score_threshold=score_threshold or 0
    )


def _count_for(scores: torch.Tensor) -> torch.Tensor:
    return scores.new_empty(1, dtype=torch.int64)


def _fake_size(capacity: int | None) -> int | torch.SymInt:
    return torch.library.get_ctx().new_dynamic_size() if capacity is None else capacity


# In both operators, a capacity of None cuts the results to their count.
def _class_ids(classes: torch.Tensor) -> torch.Tensor:
    """Floats are told apart by their bits; adding zero makes the two zeros one."""
    return (classes.double() + 0).view(torch.int64) if classes.is_floating_point() else classes.long()


def _run_nms(
    boxes: torch.Tensor,
    scores: torch.Tensor,
    classes: torch.Tensor | None,
    form: str,
    iou_threshold: float,
    score_threshold: float | None,
    capacity: int | None,
) -> tuple[torch.Tensor, torch.Tensor]:
    size, settings = scores.numel(), _nms_options(form, score_threshold)
    kept = scores.new_empty(size if capacity is None else capacity, dtype=torch.int64)
    count = kept.new_empty(1)
    enqueue_quickly(
        lib.ws_nms_enqueue,
        lambda: scratch_bytes(lib.ws_nms_scratch_bytes, boxes.device, size, settings),
        boxes.contiguous(),
        scores.contiguous(),
        None if classes is None else _class_ids(classes).contiguous(),
        float(iou_threshold),
        settings,
        kept,
        count,
    )
    return kept.resize_(int(count)) if capacity is None else kept, count


_nms = torch.library.custom_op("warpsight::nms", _run_nms, mutates_args=())


@_nms.register_fake
def _(boxes: torch.Tensor, scores: torch.Tensor, *settings: Any) -> tuple[torch.Tensor, torch.Tensor]:
    return scores.new_empty(_fake_size(settings[-1]), dtype=torch.int64), _count_for(scores)


def _locality_results(
    scores: torch.Tensor, size: int | torch.SymInt
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return (
        scores.new_empty((size, 8), dtype=torch.float32),
        scores.new_empty(size, dtype=torch.float32),
        _count_for(scores),
    )


@torch.library.custom_op("warpsight::nms_locality_aware", mutates_args=())
def _nms_locality_aware(
    quads: torch.Tensor, scores: torch.Tensor, iou_threshold: float, score_threshold: float, capacity: int | None
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    results = kept, sums, count = _locality_results(scores, scores.numel() if capacity is None else capacity)
    settings = options("ws_locality_nms_options", score_threshold=score_threshold)
    arguments = quads.contiguous(), scores.contiguous(), iou_threshold, settings, *results
    enqueue_quickly(
        lib.ws_locality_nms_enqueue,
        lambda: scratch_bytes(lib.ws_locality_nms_scratch_bytes, quads.device, scores.numel()),
        *arguments,
    )
    if capacity is not None:
        return results
    size = int(count)
    return kept[:size].clone(), sums[:size].clone(), count


@_nms_locality_aware.register_fake
def _(quads: torch.Tensor, scores: torch.Tensor, *settings: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return _locality_results(scores, _fake_size(settings[-1]))


def _kept(
    boxes: torch.Tensor, scores: torch.Tensor, classes: torch.Tensor | None, form: BoxForm, iou_threshold: float
) -> torch.Tensor:
    if (
        boxes.dim() == 1 and boxes.numel() == scores.numel() == 0
    ):  # What torch.tensor([]) gives for an image without detections.
        return boxes.new_empty(0, dtype=torch.int64)
    run = _run_nms if is_plain_call(boxes, scores, classes) else _nms
    kept: torch.Tensor = run(boxes, scores, classes, form, iou_threshold, None, None)[0]
    return kept


def nms(boxes: torch.Tensor, scores: torch.Tensor, iou_threshold: float) -> torch.Tensor:
    """As torchvision.ops.nms: the indices of the kept boxes [n, 4], best first. NaN scores come last."""
    return _kept(boxes, scores, None, "corners", iou_threshold)


def batched_nms(boxes: torch.Tensor, scores: torch.Tensor, idxs: torch.Tensor, iou_threshold: float) -> torch.Tensor:
    """As torchvision.ops.batched_nms: only boxes with the same entry in `idxs` suppress each other."""
    return _kept(boxes, scores, idxs, "corners", iou_threshold)


def nms_rotated(
    boxes: torch.Tensor,
    scores: torch.Tensor,
    iou_threshold: float,
    idxs: torch.Tensor | None = None,
    clockwise: bool = False,
) -> torch.Tensor:
    """nms of boxes [n, 5]: centre x and y, width, height, and radians counter-clockwise on the screen."""
    return _kept(boxes, scores, idxs, "rotated_clockwise" if clockwise else "rotated", iou_threshold)


def nms_quadrilateral(
    quads: torch.Tensor, scores: torch.Tensor, iou_threshold: float, idxs: torch.Tensor | None = None
) -> torch.Tensor:
    """nms of quads [n, 8]: x1, y1, ..., x4, y4 in either winding. One whose edges cross overlaps nothing."""
    return _kept(quads, scores, idxs, "quadrilateral", iou_threshold)


def nms_padded(
    boxes: torch.Tensor,
    scores: torch.Tensor,
    iou_threshold: float,
    capacity: int,
    idxs: torch.Tensor | None = None,
    form: BoxForm = "corners",
    score_threshold: float | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """The best `capacity` kept indices, padded with -1, and their count [1]. Scores must be above `score_threshold`."""
    run = _run_nms if is_plain_call(boxes, scores, idxs) else _nms
    kept, count = run(boxes, scores, idxs, form, iou_threshold, score_threshold, capacity)
    return kept, count


def nms_locality_aware(
    quads: torch.Tensor, scores: torch.Tensor, iou_threshold: float = 0.3, score_threshold: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor]:
    """EAST's NMS of quads [n, 8] in raster order: merged f32 quads, best first, and their summed scores."""
    kept, sums, _ = _nms_locality_aware(quads.detach(), scores.detach(), iou_threshold, score_threshold, None)
    return kept, sums


def nms_locality_aware_padded(
    quads: torch.Tensor, scores: torch.Tensor, iou_threshold: float, capacity: int, score_threshold: float = 0.0
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The best `capacity` results of nms_locality_aware, padded with zeros, and their count [1]."""
    kept, sums, count = _nms_locality_aware(quads.detach(), scores.detach(), iou_threshold, score_threshold, capacity)
    return kept, sums, count
