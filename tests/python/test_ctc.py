import itertools
import math
import random

import pytest
import torch
from support import DEVICES, relative_error
from torch.nn import functional

import warpsight
import warpsight.torch as ops

pytestmark = pytest.mark.parametrize("device", DEVICES)


def problem(device, seed, frames=12, batch=3, classes=5, labels=4, blank=0):
    """Logits, padded targets, and both lengths."""
    generator = torch.Generator().manual_seed(seed)
    logits = torch.randn(frames, batch, classes, generator=generator) * 2
    targets = (torch.randint(1, classes, (batch, labels), generator=generator) + blank) % classes
    input_lengths = torch.randint(frames // 2, frames + 1, (batch,), generator=generator)
    target_lengths = torch.randint(labels + 1, (batch,), generator=generator)
    return logits.to(device).requires_grad_(), targets.to(device), input_lengths, target_lengths


def concatenated(targets, lengths):
    return torch.cat([row[:length] for row, length in zip(targets, lengths, strict=True)])


def with_gradient(loss, logits):
    weights = torch.linspace(0.5, 2, loss.numel(), dtype=loss.dtype, device=loss.device).reshape(loss.shape)
    return loss, torch.autograd.grad(loss, logits, weights)[0]


def assert_agree(actual, expected, tolerance=2e-5):
    assert relative_error(actual[0], expected[0]) <= 2e-6
    assert relative_error(actual[1], expected[1]) <= tolerance


@pytest.mark.parametrize("seed", range(24))
def test_loss_and_gradient_match_pytorch(device, seed):
    choose = random.Random(seed).randint
    classes, frames = choose(2, 70), choose(2, 120)
    blank = choose(0, classes - 1)
    logits, targets, *lengths = problem(device, seed, frames, choose(1, 9), classes, choose(1, frames), blank)
    if seed % 2:
        targets, lengths = concatenated(targets, lengths[1]).int(), [tuple(each.tolist()) for each in lengths]
    rest = targets, *lengths, blank, ["none", "mean", "sum"][seed % 3], True
    expected = with_gradient(functional.ctc_loss(logits.double().log_softmax(2), *rest), logits)
    assert_agree(with_gradient(ops.ctc_loss(logits.log_softmax(2), *rest), logits), expected)
    batch_first = logits.transpose(0, 1).contiguous().transpose(0, 1)
    assert_agree(with_gradient(ops.ctc_loss(batch_first, *rest, logits=True), logits), expected)


def test_the_gradient_for_log_probabilities_is_the_true_one(device):
    logits, targets, _, _ = problem(device, 1, frames=4, batch=1, classes=3, labels=2)
    paths = [
        path
        for path in itertools.product(range(3), repeat=4)
        if [label for label, _ in itertools.groupby(path) if label] == targets[0].tolist()
    ]
    expected = -torch.stack([logits.double()[range(4), 0, path].sum() for path in paths]).logsumexp(0)
    actual = ops.ctc_loss(logits[:, 0], targets[0], torch.tensor(4), torch.tensor(2), reduction="none")
    assert_agree(with_gradient(actual, logits), with_gradient(expected, logits))


def test_no_path_gives_infinity_and_no_gradient(device):
    logits = torch.zeros(2, 1, 2, device=device, requires_grad=True)
    loss, gradient = with_gradient(ops.ctc_loss(logits, torch.tensor([[1, 1]]), [2], [2], logits=True), logits)
    assert loss == math.inf
    assert not gradient.any()


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 2**-10), (torch.bfloat16, 2**-7)])
def test_half_precision_under_autocast(device, dtype, tolerance):
    logits, *rest = problem(device, 2, frames=40)
    logits = logits.to(dtype)
    with torch.autocast(device, dtype):
        loss = ops.ctc_loss(logits, *rest, logits=True)
    assert loss.dtype == torch.float32
    expected = functional.ctc_loss(logits.double().log_softmax(2), *rest)
    assert_agree(with_gradient(loss, logits), with_gradient(expected, logits), tolerance)


def test_the_decoders_follow_the_best_path_and_the_loss(device):
    logits, _, lengths, _ = problem(device, 3, frames=6, classes=3)
    log_probs = logits.log_softmax(2)
    greedy = ops.ctc_greedy_decode(logits, lengths, blank=2, logits=True)
    beam = ops.ctc_beam_decode(log_probs, lengths.tolist(), blank=2, beam_width=128, best=3)
    for sample, length in enumerate(lengths):
        values, path = log_probs[:length, sample].max(1)
        labels = [label for label in path.unique_consecutive().tolist() if label != 2]
        assert greedy.labels[sample].tolist() == labels + [-1] * (6 - greedy.lengths[sample].item())
        assert relative_error(greedy.log_probs[sample], values.sum()) <= 2e-6
    for rank in range(3):
        targets = beam.labels[:, rank].clamp(min=0)
        losses = functional.ctc_loss(log_probs, targets, lengths, beam.lengths[:, rank], 2, "none")
        assert relative_error(beam.log_probs[:, rank], -losses) <= 2e-6
    assert (beam.log_probs.diff() <= 0).all()


def test_they_are_well_formed_operators(device):
    logits, targets, frames, lengths = problem(device, 4)
    batch_first = logits.detach().transpose(0, 1).contiguous().transpose(0, 1)
    for scores, labels in [(logits, targets), (batch_first.clone().requires_grad_(), concatenated(targets, lengths))]:
        torch.library.opcheck(
            torch.ops.warpsight.ctc_loss, (scores, frames, labels, lengths, 0, True, "mean", True, True)
        )
    losses, occupancy = torch.ops.warpsight.ctc_loss(batch_first, frames, targets, lengths, 0, True, "none", True, True)
    arguments = batch_first, frames, targets, lengths, occupancy, losses, 0, True, "none"
    torch.library.opcheck(torch.ops.warpsight.ctc_gradient, arguments)
    for width in (None, 4):
        torch.library.opcheck(torch.ops.warpsight.ctc_decode, (batch_first, frames, 0, True, width, 2))


def test_they_compile(device):
    logits, targets, frames, lengths = problem(device, 5)
    compiled = torch.compile(ops.ctc_loss, backend="aot_eager", fullgraph=True)
    for rest in [(targets, frames, lengths), (concatenated(targets, lengths), frames.tolist(), lengths.tolist())]:
        assert_agree(
            with_gradient(compiled(logits, *rest), logits), with_gradient(ops.ctc_loss(logits, *rest), logits), 0
        )
    decode = torch.compile(ops.ctc_beam_decode, backend="aot_eager", fullgraph=True)
    assert decode(logits).labels.equal(ops.ctc_beam_decode(logits).labels)


def test_a_second_derivative_is_refused(device):
    logits, *rest = problem(device, 6)
    (gradient,) = torch.autograd.grad(ops.ctc_loss(logits, *rest, logits=True), logits, create_graph=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        gradient.sum().backward()


def test_refusals_name_the_cause(device):
    scores, targets = torch.zeros(4, 1, 3, device=device), torch.tensor([[1]])
    cases = [
        (lambda: ops.ctc_loss(scores, targets, [4], [1], blank=3), "blank is 3"),
        (lambda: ops.ctc_loss(scores, targets, [4, 4], [1]), r"input_lengths is i64 \[2\]"),
        (lambda: ops.ctc_loss(scores, targets, torch.tensor([4.0]), [1]), "expected integers"),
        (lambda: ops.ctc_loss(scores, targets, [4], [1], reduction="max"), "reduction is 'max'"),
        (lambda: ops.ctc_greedy_decode(scores[0, 0]), r"expected \[frames, batch, classes\]"),
        (lambda: ops.ctc_beam_decode(scores, beam_width=0), "beam width is 0"),
    ]
    if device == "cpu":
        cases += [
            (lambda: ops.ctc_loss(scores, targets * 3, [4], [1]), "has the label 3"),
            (lambda: ops.ctc_loss(scores, -targets, [4], [1]), "has the label -1"),
            (lambda: ops.ctc_loss(scores, targets[0], [4], [2**40]), r"label_lengths\[0\] is"),
        ]
    for call, message in cases:
        with pytest.raises(warpsight.Error, match=message):
            call()
