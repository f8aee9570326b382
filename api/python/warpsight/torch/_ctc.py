"""The CTC loss and decoders, on scores [frames, batch, classes]. Transposed [batch, frames, classes] is not copied."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from .._native import Error, lib, options
from ._call import c_shape, enqueue, scratch_bytes

__all__ = ["CtcDecoded", "ctc_beam_decode", "ctc_greedy_decode", "ctc_loss"]

Lengths = torch.Tensor | Sequence[int] | int

_OCCUPANCY_EXTRA: int = lib.WS_CTC_OCCUPANCY_EXTRA


def _is_batch_first(scores: torch.Tensor) -> bool:
    if scores.dim() != 3:
        raise Error(f"the scores are {list(scores.shape)}, expected [frames, batch, classes]")
    return not scores.is_contiguous() and scores.transpose(0, 1).is_contiguous()


@functools.lru_cache(maxsize=64)
def _options(blank: int, logits: bool, batch_first: bool, zero_infinity: bool) -> Any:
    return options(
        "ws_ctc_options",
        scores=lib.WS_CTC_LOGITS if logits else lib.WS_CTC_LOG_PROBABILITIES,
        layout=lib.WS_CTC_BATCH_FIRST if batch_first else lib.WS_CTC_FRAMES_FIRST,
        blank=blank,
        zero_infinity=zero_infinity,
    )


def _dense(scores: torch.Tensor, blank: int, logits: bool, zero_infinity: bool = False) -> tuple[torch.Tensor, Any]:
    """The scores in the order of their memory, and the options that say so."""
    batch_first = _is_batch_first(scores)
    dense = scores.transpose(0, 1) if batch_first else scores.contiguous()
    return dense, _options(blank, logits, batch_first, zero_infinity)


def _indices_on(device: torch.device, name: str, values: torch.Tensor) -> torch.Tensor:
    if values.is_floating_point() and name != "targets":  # PyTorch too takes float targets, but not float lengths.
        raise Error(f"{name} is {values.dtype}, expected integers")
    return values.to(device, torch.int64).contiguous()


def _lengths_tensor(lengths: Lengths) -> torch.Tensor:
    tensor = lengths if isinstance(lengths, torch.Tensor) else torch.tensor(lengths, dtype=torch.int64)
    return tensor if tensor.dim() == 1 else tensor.reshape(-1)


def _label_arguments(
    device: torch.device, input_lengths: torch.Tensor, targets: torch.Tensor, target_lengths: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    return (
        _indices_on(device, "input_lengths", input_lengths),
        _indices_on(device, "targets", targets),
        _indices_on(device, "target_lengths", target_lengths),
    )


def _loss_results(
    scores: torch.Tensor, columns: int | torch.SymInt, for_gradient: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    frames, batch = scores.shape[:2]
    occupancy = (batch, frames, columns) if for_gradient else (0,)
    return scores.new_empty(batch, dtype=torch.float32), scores.new_empty(occupancy, dtype=torch.float32)


@torch.library.custom_op("warpsight::ctc_loss", mutates_args=())
def _ctc_loss(
    scores: torch.Tensor,
    input_lengths: torch.Tensor,
    targets: torch.Tensor,
    target_lengths: torch.Tensor,
    blank: int,
    logits: bool,
    zero_infinity: bool,
    for_gradient: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    dense, settings = _dense(scores, blank, logits, zero_infinity)
    labels = _label_arguments(scores.device, input_lengths, targets, target_lengths)
    # Concatenated targets do not show the longest, so lengths on a GPU must then be waited for.
    longest = targets.shape[1] if targets.dim() == 2 else min(max([0, *target_lengths.tolist()]), targets.numel())
    losses, occupancy = _loss_results(scores, longest + _OCCUPANCY_EXTRA, for_gradient)
    scratch = scratch_bytes(lib.ws_ctc_loss_scratch_bytes, scores.device, c_shape(dense.shape), longest, settings)
    results = losses, occupancy if for_gradient else None
    enqueue(lib.ws_ctc_loss_enqueue, dense, *labels, longest, settings, *results, scratch=scratch)
    return losses, occupancy


@_ctc_loss.register_fake
def _(
    scores: torch.Tensor, input_lengths: torch.Tensor, targets: torch.Tensor, *rest: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    for_gradient = rest[-1]
    if targets.dim() == 2 or not for_gradient:
        return _loss_results(scores, targets.shape[-1] + _OCCUPANCY_EXTRA, for_gradient)
    return _loss_results(scores, torch.library.get_ctx().new_dynamic_size(min=_OCCUPANCY_EXTRA), for_gradient)


def _gradient_result(scores: torch.Tensor, *rest: Any) -> torch.Tensor:
    if _is_batch_first(scores):
        return scores.new_empty_strided(scores.shape, scores.stride())
    return scores.new_empty(scores.shape)


@torch.library.custom_op("warpsight::ctc_gradient", mutates_args=())
def _ctc_gradient(
    scores: torch.Tensor,
    input_lengths: torch.Tensor,
    targets: torch.Tensor,
    target_lengths: torch.Tensor,
    occupancy: torch.Tensor,
    weights: torch.Tensor,
    blank: int,
    logits: bool,
) -> torch.Tensor:
    dense, settings = _dense(scores, blank, logits)
    labels = _label_arguments(scores.device, input_lengths, targets, target_lengths)
    gradient = _gradient_result(scores)
    tensors = occupancy.contiguous(), weights.contiguous(), _dense(gradient, blank, logits)[0]
    scratch = scratch_bytes(lib.ws_ctc_gradient_scratch_bytes, scores.device, c_shape(dense.shape), settings)
    longest = occupancy.shape[-1] - _OCCUPANCY_EXTRA
    enqueue(lib.ws_ctc_gradient_enqueue, dense, *labels, longest, settings, *tensors, scratch=scratch)
    return gradient


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(*inputs[:4], output[1])
    ctx.blank, ctx.logits = inputs[4:6]
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, weights: torch.Tensor | None, _: None) -> tuple[torch.Tensor | None, ...]:
    gradient = None if weights is None else _ctc_gradient(*ctx.saved_tensors, weights, ctx.blank, ctx.logits)
    return (gradient, *[None] * 7)


_ctc_gradient.register_fake(_gradient_result)
_ctc_loss.register_autograd(_backward, setup_context=_save)


def ctc_loss(
    log_probs: torch.Tensor,
    targets: torch.Tensor,
    input_lengths: Lengths,
    target_lengths: Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
    *,
    logits: bool = False,
) -> torch.Tensor:
    """As torch.nn.functional.ctc_loss, in f32 and with the true gradient. With `logits` it includes the log-softmax."""
    if reduction not in ("none", "mean", "sum"):
        raise Error(f"reduction is {reduction!r}, expected 'none', 'mean' or 'sum'")
    is_single = log_probs.dim() == 2
    if is_single:
        log_probs, targets = log_probs.unsqueeze(1), targets.reshape(1, -1)
    label_counts = _lengths_tensor(target_lengths)
    for_gradient = log_probs.requires_grad and torch.is_grad_enabled()
    losses: torch.Tensor = _ctc_loss(
        log_probs, _lengths_tensor(input_lengths), targets, label_counts, blank, logits, zero_infinity, for_gradient
    )[0]
    if reduction == "mean":
        return (losses / label_counts.to(losses.device).clamp(min=1)).mean()
    return losses.sum() if reduction == "sum" or is_single else losses


class CtcDecoded(NamedTuple):
    labels: torch.Tensor
    """Padded with -1 to the number of frames."""
    lengths: torch.Tensor
    log_probs: torch.Tensor


def _decode_results(scores: torch.Tensor, *rest: Any) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    beam_width, best = rest[-2:]
    each = (scores.shape[1],) if beam_width is None else (scores.shape[1], best)
    return (
        scores.new_empty((*each, scores.shape[0]), dtype=torch.int64),
        scores.new_empty(each, dtype=torch.int64),
        scores.new_empty(each, dtype=torch.float32),
    )


@torch.library.custom_op("warpsight::ctc_decode", mutates_args=())
def _ctc_decode(
    scores: torch.Tensor, lengths: torch.Tensor | None, blank: int, logits: bool, beam_width: int | None, best: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    dense, settings = _dense(scores, blank, logits)
    results = _decode_results(scores, beam_width, best)
    measure, decode, *width = (
        (lib.ws_ctc_greedy_scratch_bytes, lib.ws_ctc_greedy_enqueue)
        if beam_width is None
        else (lib.ws_ctc_beam_scratch_bytes, lib.ws_ctc_beam_enqueue, beam_width)
    )
    scratch = scratch_bytes(measure, scores.device, c_shape(dense.shape), *width, settings)
    lengths = None if lengths is None else _indices_on(scores.device, "input_lengths", lengths)
    enqueue(decode, dense, lengths, *width, settings, *results, scratch=scratch)
    return results


_ctc_decode.register_fake(_decode_results)


def _decoded(scores: torch.Tensor, lengths: Lengths | None, *settings: Any) -> CtcDecoded:
    return CtcDecoded(*_ctc_decode(scores.detach(), None if lengths is None else _lengths_tensor(lengths), *settings))


def ctc_greedy_decode(
    log_probs: torch.Tensor, input_lengths: Lengths | None = None, blank: int = 0, *, logits: bool = False
) -> CtcDecoded:
    """Each sample's best path, collapsed: labels [batch, frames], their lengths, and the path's log-probability."""
    return _decoded(log_probs, input_lengths, blank, logits, None, 1)


def ctc_beam_decode(
    log_probs: torch.Tensor,
    input_lengths: Lengths | None = None,
    blank: int = 0,
    *,
    beam_width: int = 16,
    best: int = 1,
    logits: bool = False,
) -> CtcDecoded:
    """Prefix beam search: labels [batch, best, frames], likeliest first. Missing results are empty, with -inf."""
    return _decoded(log_probs, input_lengths, blank, logits, beam_width, best)
