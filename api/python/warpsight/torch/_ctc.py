"""The CTC loss and decoders, on scores [frames, batch, classes]. Transposed [batch, frames, classes] is not copied."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from .._native import Error, lib, options
from ._call import c_shape, scratch_bytes
from ._direct import enqueue_quickly, is_plain_call

Lengths = torch.Tensor | Sequence[int] | int

_OCCUPANCY_EXTRA: int = lib.WS_CTC_OCCUPANCY_EXTRA
_REDUCTIONS = {"none": lib.WS_CTC_NO_REDUCTION, "sum": lib.WS_CTC_SUM, "mean": lib.WS_CTC_MEAN}


def _is_batch_first(scores: torch.Tensor) -> bool:
    if scores.dim() != 3:
        raise Error(f"the scores are {list(scores.shape)}, expected [frames, batch, classes]")
    return not scores.is_contiguous() and scores.transpose(0, 1).is_contiguous()


@functools.lru_cache(maxsize=64)
def _options(blank: int, logits: bool, batch_first: bool, reduction: str, zero_infinity: bool) -> Any:
    return options(
        "ws_ctc_options",
        scores=lib.WS_CTC_LOGITS if logits else lib.WS_CTC_LOG_PROBABILITIES,
        layout=lib.WS_CTC_BATCH_FIRST if batch_first else lib.WS_CTC_FRAMES_FIRST,
        blank=blank,
        reduction=_REDUCTIONS[reduction],
        zero_infinity=zero_infinity,
    )


def _dense(
    scores: torch.Tensor, blank: int, logits: bool, reduction: str = "none", zero_infinity: bool = False
) -> tuple[torch.Tensor, Any]:
    """The scores in the order of their memory, and the options that say so."""
    batch_first = _is_batch_first(scores)
    dense = scores.transpose(0, 1) if batch_first else scores.contiguous()
    return dense, _options(blank, logits, batch_first, reduction, zero_infinity)


def _scratch(measure: Any, dense: torch.Tensor, *rest: Any) -> Callable[[], int]:
    return lambda: scratch_bytes(measure, dense.device, c_shape(dense.shape), *rest)


def _indices_on(device: torch.device, name: str, values: torch.Tensor) -> torch.Tensor:
    if values.dtype == torch.int64 and values.device == device:
        return values.contiguous()
    if (
        values.is_floating_point() and values.numel() and name != "targets"
    ):  # PyTorch too takes float targets, but not float lengths.
        raise Error(f"{name} is {values.dtype}, expected integers")
    return values.to(device, torch.int64).contiguous()


def _lengths_tensor(lengths: Lengths) -> torch.Tensor:
    tensor = lengths if isinstance(lengths, torch.Tensor) else torch.tensor(lengths)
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
    scores: torch.Tensor, columns: int | torch.SymInt, reduction: str, for_gradient: bool
) -> tuple[torch.Tensor, torch.Tensor]:
    frames, batch = scores.shape[:2]
    occupancy = (batch, frames, columns) if for_gradient else (0,)
    losses = scores.new_empty(batch if reduction == "none" else (), dtype=torch.float32)
    return losses, losses.new_empty(occupancy)


def _run_loss(
    scores: torch.Tensor,
    input_lengths: torch.Tensor,
    targets: torch.Tensor,
    target_lengths: torch.Tensor,
    blank: int,
    logits: bool,
    reduction: str,
    zero_infinity: bool,
    for_gradient: bool,
) -> tuple[torch.Tensor, torch.Tensor]:
    dense, settings = _dense(scores, blank, logits, reduction, zero_infinity)
    labels = _label_arguments(scores.device, input_lengths, targets, target_lengths)
    # Concatenated targets do not show the longest, so lengths on a GPU must then be waited for.
    counts = [] if targets.dim() == 2 else target_lengths.tolist()
    if targets.dim() == 1 and sum(counts) < targets.numel():
        raise Error(f"there are {targets.numel()} concatenated targets, but target_lengths add up to {sum(counts)}")
    longest = targets.shape[1] if targets.dim() == 2 else min(max([0, *counts]), targets.numel())
    losses, occupancy = _loss_results(scores, longest + _OCCUPANCY_EXTRA, reduction, for_gradient)
    arguments = dense, *labels, longest, settings, losses, occupancy if for_gradient else None
    enqueue_quickly(
        lib.ws_ctc_loss_enqueue, _scratch(lib.ws_ctc_loss_scratch_bytes, dense, longest, settings), *arguments
    )
    return losses, occupancy


_ctc_loss = torch.library.custom_op("warpsight::ctc_loss", _run_loss, mutates_args=())


@_ctc_loss.register_fake
def _(
    scores: torch.Tensor, input_lengths: torch.Tensor, targets: torch.Tensor, *rest: Any
) -> tuple[torch.Tensor, torch.Tensor]:
    reduction, _, for_gradient = rest[-3:]
    if targets.dim() == 2 or not for_gradient:
        return _loss_results(scores, targets.shape[-1] + _OCCUPANCY_EXTRA, reduction, for_gradient)
    return _loss_results(
        scores, torch.library.get_ctx().new_dynamic_size(min=_OCCUPANCY_EXTRA), reduction, for_gradient
    )


def _gradient_result(scores: torch.Tensor, *rest: Any) -> torch.Tensor:
    if _is_batch_first(scores):
        return scores.new_empty_strided(scores.shape, scores.stride())
    return scores.new_empty(scores.shape)


def _run_gradient(
    scores: torch.Tensor,
    input_lengths: torch.Tensor,
    targets: torch.Tensor,
    target_lengths: torch.Tensor,
    occupancy: torch.Tensor,
    weights: torch.Tensor,
    blank: int,
    logits: bool,
    reduction: str,
) -> torch.Tensor:
    dense, settings = _dense(scores, blank, logits, reduction)
    labels = _label_arguments(scores.device, input_lengths, targets, target_lengths)
    gradient = _gradient_result(scores)
    tensors = occupancy.contiguous(), weights.contiguous(), _dense(gradient, blank, logits)[0]
    arguments = dense, *labels, occupancy.shape[-1] - _OCCUPANCY_EXTRA, settings, *tensors
    enqueue_quickly(
        lib.ws_ctc_gradient_enqueue, _scratch(lib.ws_ctc_gradient_scratch_bytes, dense, settings), *arguments
    )
    return gradient


def _save(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, torch.Tensor]) -> None:
    ctx.save_for_backward(*inputs[:4], output[1])
    ctx.settings = inputs[4:7]
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)


def _backward(ctx: Any, weights: torch.Tensor | None, _: None) -> tuple[torch.Tensor | None, ...]:
    return (None if weights is None else _ctc_gradient(*ctx.saved_tensors, weights, *ctx.settings), *[None] * 8)


_ctc_gradient = torch.library.custom_op("warpsight::ctc_gradient", _run_gradient, mutates_args=())
_ctc_gradient.register_fake(_gradient_result)
_ctc_loss.register_autograd(_backward, setup_context=_save)


class _PlainLoss(torch.autograd.Function):
    """The operator without the dispatcher, and with as few inputs and outputs as autograd must know of."""

    @staticmethod
    def forward(ctx: Any, scores: torch.Tensor, labels: Any, settings: Any) -> torch.Tensor:
        losses, occupancy = _run_loss(scores, *labels, *settings)
        ctx.save_for_backward(scores, *labels, occupancy)
        ctx.settings = settings[:3]
        return losses

    @staticmethod
    def backward(ctx: Any, *weights: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        # Only the operator can refuse a second derivative.
        run = _run_gradient if is_plain_call(*weights) and not torch.is_grad_enabled() else _ctc_gradient
        return run(*ctx.saved_tensors, *weights, *ctx.settings), None, None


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
    if reduction not in _REDUCTIONS:
        raise Error(f"reduction is {reduction!r}, expected 'none', 'mean' or 'sum'")
    if log_probs.dim() == 2:  # One sample, without a batch axis.
        log_probs, targets = log_probs.unsqueeze(1), targets.reshape(1, -1)
        reduction = "sum" if reduction == "none" else reduction
    labels = _lengths_tensor(input_lengths), targets, _lengths_tensor(target_lengths)
    settings = blank, logits, reduction, zero_infinity, log_probs.requires_grad and torch.is_grad_enabled()
    losses: torch.Tensor = (
        _PlainLoss.apply(log_probs, labels, settings)
        if is_plain_call(log_probs, *labels)
        else _ctc_loss(log_probs, *labels, *settings)[0]
    )
    return losses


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


def _run_decode(
    scores: torch.Tensor, lengths: torch.Tensor | None, blank: int, logits: bool, beam_width: int | None, best: int
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    dense, settings = _dense(scores, blank, logits)
    results = _decode_results(scores, beam_width, best)
    measure, decode, *width = (
        (lib.ws_ctc_greedy_scratch_bytes, lib.ws_ctc_greedy_enqueue)
        if beam_width is None
        else (lib.ws_ctc_beam_scratch_bytes, lib.ws_ctc_beam_enqueue, beam_width)
    )
    lengths = None if lengths is None else _indices_on(scores.device, "input_lengths", lengths)
    enqueue_quickly(decode, _scratch(measure, dense, *width, settings), dense, lengths, *width, settings, *results)
    return results


_ctc_decode = torch.library.custom_op("warpsight::ctc_decode", _run_decode, mutates_args=())
_ctc_decode.register_fake(_decode_results)


def _decoded(scores: torch.Tensor, lengths: Lengths | None, *settings: Any) -> CtcDecoded:
    counts = None if lengths is None else _lengths_tensor(lengths)
    run = _run_decode if is_plain_call(scores, counts) else _ctc_decode
    return CtcDecoded(*run(scores.detach(), counts, *settings))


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
