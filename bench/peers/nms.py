"""torchvision has upright boxes only. Results of their true length wait for the GPU, so they cannot be captured."""

from collections.abc import Callable, Iterator

import torch

from . import Case, Contender


def contender(name: str, function: Callable[..., torch.Tensor], case: Case) -> Contender:
    inputs = [case.tensors[role] for role in ("boxes", "scores", "classes") if role in case.tensors]
    kept, threshold = case.tensors["kept"], case.params["threshold"]
    return Contender(name, lambda: function(*inputs, threshold), kept[kept >= 0], tolerance=1e-9, capturable=False)


def binding(name: str, case: Case) -> Contender:
    import warpsight.torch as ops

    return contender("warpsight.torch", getattr(ops, name), case)


def beside_torchvision(name: str, case: Case) -> Iterator[Contender]:
    import torchvision

    yield contender("torchvision", getattr(torchvision.ops, name), case)
    yield binding(name, case)


def nms(case: Case) -> Iterator[Contender]:
    return beside_torchvision("nms", case)


def batched_nms(case: Case) -> Iterator[Contender]:
    return beside_torchvision("batched_nms", case)


def nms_rotated(case: Case) -> Iterator[Contender]:
    yield binding("nms_rotated", case)


def nms_quadrilateral(case: Case) -> Iterator[Contender]:
    yield binding("nms_quadrilateral", case)


def nms_locality_aware(case: Case) -> Iterator[Contender]:
    import warpsight.torch as ops

    quads, scores, kept = (case.tensors[role] for role in ("quads", "scores", "kept"))
    yield Contender("warpsight.torch", lambda: ops.nms_locality_aware_padded(quads, scores, 0.3, len(kept))[0], kept)
