"""torchvision's RoI operators, and grid_sample for the rotated ones. Our binding runs on the CPU, in both layouts."""

from collections.abc import Callable, Iterator

import torch
from torch.nn import functional

from . import Case, Contender

Pooling = Callable[[torch.Tensor], torch.Tensor]
LAYOUTS = {"NCHW": torch.contiguous_format, "channels last": torch.channels_last}


def contender(case: Case, name: str, pool: Pooling, layout: str, tolerance: float | None = None) -> Contender:
    features = case.nchw("input").contiguous(memory_format=LAYOUTS[layout])
    if "output_gradient" not in case.tensors:
        return Contender(name, lambda: pool(features), case.nchw("output"), tolerance)
    features = features.detach().requires_grad_()
    incoming = case.nchw("output_gradient").contiguous(memory_format=LAYOUTS[layout])
    return Contender(
        name,
        lambda: torch.autograd.grad(pool(features), features, incoming)[0],
        case.nchw("input_gradient"),
        tolerance,
        capturable=False,
    )


def binding(case: Case, name: str, *arguments: object) -> Iterator[Contender]:
    if case.on_gpu:
        return
    import warpsight.torch as ops

    def pool(features: torch.Tensor) -> torch.Tensor:
        result = getattr(ops, name)(features, case.tensors["rois"], *arguments)
        pooled: torch.Tensor = result[0] if name == "roi_rotate" else result
        return pooled

    for layout in LAYOUTS:
        yield contender(case, f"warpsight {layout}", pool, layout)


def geometry(case: Case) -> tuple[tuple[int, ...], float]:
    return tuple(case.tensors["output"].shape[1:3]), case.params["spatial_scale"]


def namesakes(case: Case, name: str, *arguments: object) -> Iterator[Contender]:
    """torchvision gets NCHW, its faster layout, and as under autocast f32: in f16 it would round the boxes."""
    import torchvision.ops

    def pool(features: torch.Tensor) -> torch.Tensor:
        result: torch.Tensor = getattr(torchvision.ops, name)(features, case.tensors["rois"], *arguments)
        return result

    widened = Case(case.params, {role: tensor.float() for role, tensor in case.tensors.items()}, case.use_compiler)
    peer = contender(widened, "torchvision f32" if case.on_gpu else "torchvision", pool, "NCHW", 1e-2 * case.on_gpu)
    if name == "ps_roi_pool" and "output_gradient" in case.tensors:
        # Its gradient is wrong in bins that reach the last row or column, which are at most 5 pixels long here.
        whole = peer.run
        peer.run, peer.expected = lambda: whole()[:, :, :-6, :-6], peer.expected[:, :, :-6, :-6]
    yield peer
    yield from binding(case, name, *arguments)


def align(case: Case) -> Iterator[Contender]:
    return namesakes(case, "roi_align", *geometry(case), case.integer("sampling_ratio"), True)


def max_pool(case: Case) -> Iterator[Contender]:
    return namesakes(case, "roi_pool", *geometry(case))


def ps_pool_torchvision(case: Case) -> Iterator[Contender]:
    return namesakes(case, "ps_roi_pool", *geometry(case))


def ps_align(case: Case) -> Iterator[Contender]:
    return namesakes(case, "ps_roi_align", *geometry(case), case.integer("sampling_ratio"))


def deform_pool(case: Case) -> Iterator[Contender]:
    return binding(case, "deform_roi_pool", case.nchw("offsets"), *geometry(case), case.integer("sampling_ratio"))


def deform_ps_pool(case: Case) -> Iterator[Contender]:
    offsets = case.nchw("offsets").detach().requires_grad_("output_gradient" in case.tensors)
    return binding(case, "deform_ps_roi_pool", offsets, *geometry(case), case.integer("sampling_ratio"))


def align_rotated(case: Case) -> Iterator[Contender]:
    return binding(case, "roi_align_rotated", *geometry(case), case.integer("sampling_ratio"))


def rotate(case: Case) -> Iterator[Contender]:
    (height, width), scale = geometry(case)

    def crops(features: torch.Tensor) -> torch.Tensor:
        """All boxes are in one image, so their grids are stacked into one call."""
        cx, cy, w, h, angle = case.tensors["rois"][:, 1:, None, None].unbind(1)
        widths = (height * w / h).ceil().clamp(1, width)
        columns = torch.arange(width, device=features.device) + 0.5
        rows = torch.arange(height, device=features.device)[:, None] + 0.5
        across, down = (columns / widths - 0.5) * w, (rows / height - 0.5) * h
        x = (cx + across * angle.cos() + down * angle.sin()) * (2 * scale / features.shape[3]) - 1
        y = (cy - across * angle.sin() + down * angle.cos()) * (2 * scale / features.shape[2]) - 1
        grid = torch.stack([torch.where(columns < widths, x, -2), y], 3).flatten(0, 1)
        sampled = functional.grid_sample(features.float(), grid[None], align_corners=False)
        return sampled.reshape(features.shape[1], -1, height, width).transpose(0, 1).to(features.dtype)

    yield contender(case, "grid_sample", crops, "NCHW")
    yield from binding(case, "roi_rotate", *geometry(case))
