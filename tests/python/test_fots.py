"""The converted FOTS against the PyTorch model that it came from, stage by stage."""

import math

import numpy as np
import pytest
import torch
from command import photo, refusal
from command import warpsight as command
from networks import seeded_norms
from safetensors.torch import save_file
from support import relative_error
from tools.train.fots.model import Fots, word_crops
from tools.train.resnet import normalised
from torch.nn import functional

import warpsight
from warpsight.torch import ctc_beam_decode

ALPHABET = "aBcдé出-0"


def seeded_fots(form):
    torch.manual_seed(1)
    network = seeded_norms(Fots(form, ALPHABET))
    network.detect.weight.normal_(std=0.02)
    network.detect.bias[0] = 0
    for weight in (network.reader.rightward.weight_ih_l0, network.reader.classify.weight):
        weight *= 8
    # With its own statistics in the batch norms, the strings depend on the pixels.
    for module in network.modules():
        module.momentum = 1
    features = network.train().features(normalised(torch.from_numpy(np.array(photo(3, 160, 96)))[None]))
    network.reader(features[:, :, :8], torch.tensor([40]))
    return network.eval()


def convert(network, folder, *options, change=lambda tensors, metadata: None, run=command):
    tensors, metadata = {name: value.contiguous() for name, value in network.state_dict().items()}, network.metadata()
    change(tensors, metadata)
    save_file(tensors, folder / "fots.safetensors", metadata)
    return run("convert", folder / "fots.safetensors", "--net", "fots", "-o", folder / "fots.wsm", *options)


def strip_inputs(crops, widths):
    """Each crop, and then a column of zeros."""
    columns = [functional.pad(crop[..., :width], (0, 1)) for crop, width in zip(crops, widths, strict=True)]
    starts = (widths + 1).cumsum(0) - widths - 1
    return {"strip": torch.cat(columns, 2).transpose(1, 2)[None].contiguous(), "lengths": widths, "starts": starts}


def boxes_of(words):
    rows = []
    for word in words:
        a, b, c, d = (complex(*word.quad[i : i + 2]) for i in range(0, 8, 2))
        centre = (a + c) / 2
        rows.append([0, centre.real, centre.imag, abs(b - a), abs(d - a), math.atan2((b - a).imag, (b - a).real)])
    return torch.tensor(rows)


@pytest.mark.parametrize("form", ["small", "rt", "paper"])
def test_every_stage_matches_pytorch(form, tmp_path):
    network = seeded_fots(form)
    convert(network, tmp_path)
    model = warpsight.Model(tmp_path / "fots.wsm", precision="f32")
    photo(3, 150, 60).save(tmp_path / "photo.png")
    pixels = torch.from_numpy(warpsight.load_image(tmp_path / "photo.png"))
    image = functional.pad(normalised(pixels[None]), (0, 10, 0, 4)).contiguous()
    features = network.features(image)
    geometry = network.detect(features)
    threshold = float(geometry[0, 0].sigmoid().quantile(0.6))
    words = model.spot(pixels, scales=[1], min_score=0, text_threshold=threshold)
    assert len(words) >= 3
    crops, widths = word_crops(features, boxes_of(words))
    logits = network.reader(crops, widths)

    inputs = strip_inputs(crops, widths)
    ours = model.run({"image": image} | inputs)
    assert relative_error(ours["features"], features) < 1e-4
    assert relative_error(ours["geometry"], geometry) < 1e-4
    for index, (start, width) in enumerate(zip(inputs["starts"], widths, strict=True)):
        assert relative_error(ours["logits"][0, :, start : start + width, 0].T, logits[:width, index]) < 1e-4

    best = ctc_beam_decode(logits.log_softmax(2), widths, beam_width=4)
    texts = ["".join(ALPHABET[label - 1] for label in row if label > 0) for row in best.labels.flatten(1).tolist()]
    assert [word.text for word in words] == texts
    assert len(set(texts)) > 2
    for word, log_probability in zip(words, best.log_probs.flatten(), strict=True):
        assert word.score == pytest.approx(math.exp(log_probability / len(word.text)) if word.text else 0, abs=1e-3)


def test_f16_storage_halves_the_file(tmp_path):
    network, outputs, sizes = seeded_fots("small"), [], []
    inputs = {"image": torch.randn(1, 3, 32, 64)} | strip_inputs(torch.randn(1, 64, 8, 9), torch.tensor([9]))
    for options in ([], ["--precision", "f16"]):
        convert(network, tmp_path, *options)
        outputs.append(warpsight.Model(tmp_path / "fots.wsm", precision="f32").run(inputs))
        sizes.append((tmp_path / "fots.wsm").stat().st_size)
    assert sizes[1] < 0.51 * sizes[0]
    assert all(0 < relative_error(outputs[1][name], outputs[0][name]) < 1e-2 for name in outputs[0])


def test_weights_that_do_not_fit_are_refused(tmp_path, weights, model):
    network = Fots("small", ALPHABET)
    for change, reason in (
        (lambda tensors, _: tensors.pop("detect.bias"), "detect.bias is missing"),
        (lambda tensors, _: tensors.update(extra=torch.ones(1)), "no place for extra"),
        (lambda _, metadata: metadata.update(alphabet="abc"), "classify.weight is [9, 128], expected [4, 128]"),
        (lambda _, metadata: metadata.pop("alphabet"), "alphabet"),
    ):
        assert reason in convert(network, tmp_path, change=change, run=refusal)
    assert "not FOTS weights" in refusal("convert", weights, "--net", "fots", "-o", tmp_path / "fots.wsm")
    assert "does not read text" in refusal("spot", model, weights)
