from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.nn import functional

from . import Case, Contender

# PyTorch adds f32 logarithms, whose rounding reaches a percent of the gradient once the loss is in the thousands.
PEER_TOLERANCE = 5e-2


def gradient_contenders(case: Case, logits: bool) -> Iterator[Contender]:
    scores, labels, ours = case.tensors["scores"].requires_grad_(), case.tensors["labels"], case.tensors["gradient"]
    lengths = torch.full((len(labels),), len(scores)), torch.full((len(labels),), labels.shape[1])

    def gradient(loss: Callable[..., torch.Tensor], *rest: torch.Tensor) -> Callable[[], torch.Tensor]:
        return lambda: torch.autograd.grad(loss(scores, *rest), scores)[0]

    def pytorch(
        values: torch.Tensor, targets: torch.Tensor, frames: torch.Tensor, counts: torch.Tensor
    ) -> torch.Tensor:
        log_probs = values.log_softmax(2, dtype=torch.float32) if logits else values
        return functional.ctc_loss(log_probs, targets, frames, counts)

    ours = ours / labels.numel()  # Both functions take the mean by default.
    # Given log-probabilities, PyTorch returns the gradient for logits.
    theirs = ours if logits else ours + scores.detach().exp() / labels.numel()
    yield Contender("PyTorch", gradient(pytorch, labels, *lengths), theirs, PEER_TOLERANCE, capturable=False)
    # PyTorch hands a call to cuDNN if its targets are concatenated, short, 32-bit and on the host.
    if case.on_gpu and labels.shape[1] < 256:
        for_cudnn = (tensor.flatten().int().cpu() for tensor in (labels, *lengths))
        yield Contender("cuDNN", gradient(pytorch, *for_cudnn), theirs, PEER_TOLERANCE, capturable=False)

    import warpsight.torch as ops

    run = gradient(partial(ops.ctc_loss, logits=logits), labels, *(each.to(scores.device) for each in lengths))
    yield Contender("warpsight.torch", run, ours, capturable=False)


def ctc_loss(case: Case) -> Iterator[Contender]:
    return gradient_contenders(case, logits=False)


def ctc_logits(case: Case) -> Iterator[Contender]:
    return gradient_contenders(case, logits=True)


def collapsed_best_paths(scores: torch.Tensor) -> torch.Tensor:
    path = scores.argmax(2).t()
    is_new = (path != 0) & (path != functional.pad(path, (1, -1)))
    # Dropped frames go to a column 0, which is then cut off.
    return path.new_full((len(path), len(scores) + 1), -1).scatter_(1, is_new.cumsum(1) * is_new, path)[:, 1:]


def ctc_greedy(case: Case) -> Iterator[Contender]:
    scores, labels = case.tensors["scores"], case.tensors["labels"]
    yield Contender("PyTorch", lambda: collapsed_best_paths(scores), labels)

    import warpsight.torch as ops

    yield Contender("warpsight.torch", lambda: ops.ctc_greedy_decode(scores).labels, labels)


def ctc_beam(case: Case) -> Iterator[Contender]:
    import warpsight.torch as ops

    scores, labels, width = case.tensors["scores"], case.tensors["labels"], case.integer("width")
    yield Contender("warpsight.torch", lambda: ops.ctc_beam_decode(scores, beam_width=width).labels, labels)
