"""The recipes of R-FCN, Faster R-CNN and DeepLab, through their command."""

from pathlib import Path

import pytest
import torch
from shape_sets import COLOURS, scene, write_set
from tools.train.deformable.__main__ import main
from tools.train.deformable.inference import detect, segment
from tools.train.deformable.losses import DetectorCriterion
from tools.train.deformable.model import NETS, Design, build, load
from tools.train.weights import read_weights
from torchvision.ops import box_iou

import warpsight


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("shapes"))


def train(net, data, out, steps, *others):
    options = ["--short-side", 64, "--batch", 3, "--device", "cpu", "--steps", steps]
    return main([net, *map(str, [data, "--out", out, *options, *others])])


def seeded(net, deformable=True):
    torch.manual_seed(0)
    return build(Design(net, ("a", "b"), "small", deformable, anchors=((24, 24), (40, 30))))


@pytest.mark.parametrize("net", NETS)
def test_learns(net, shapes, tmp_path):
    quickly = ["--optimizer", "adamw", "--rate", 0.004]
    options = {"rfcn": ["--rois", 12, *quickly], "faster-rcnn": ["--rois", 12], "deeplab": quickly}[net]
    assert train(net, shapes, tmp_path, 100, *options) == 0
    model, (pixels, mask, boxes) = load(tmp_path / "model.safetensors"), scene(100)
    assert all(weight.any() for name, weight in model.named_parameters() if "offset" in name)
    if net == "deeplab":
        assert (segment(model, pixels).numpy() == mask).mean() > 0.85  # The ground is 0.65.
        return
    found, truth = detect(model, pixels), torch.tensor([boxes[name] for name in COLOURS])
    for index, overlaps in enumerate(box_iou(truth, found.boxes)):
        best = (overlaps > 0.5).nonzero()[0, 0]
        assert found.classes[best] == index and found.scores[best] > 0.5  # Chance is a third.


@pytest.mark.parametrize("net", NETS)
def test_one_seed_starts_the_plain_and_the_deformable_form_alike(net):
    plain, deformable, pixels = seeded(net, False), seeded(net), torch.randn(2, 3, 50, 70)
    torch.testing.assert_close(deformable.eval()(pixels)["logits"], plain.eval()(pixels)["logits"])


@pytest.mark.parametrize("hardest", [False, True])
@pytest.mark.parametrize("net", ["rfcn", "faster-rcnn"])
@pytest.mark.parametrize("labels", [[], [-1], [2]], ids=["no objects", "all ignored", "one object"])
def test_every_weight_gets_a_finite_gradient(net, hardest, labels):
    model, labels = seeded(net), torch.tensor(labels, dtype=torch.int64)
    boxes, images = torch.tensor([[0.0, 0, 48, 48]])[: len(labels)], torch.randint(256, (1, 48, 48, 3)).byte()
    with torch.autocast("cpu", torch.bfloat16):
        batch = {"images": images, "boxes": boxes, "labels": labels, "owners": 0 * labels}
        total = sum(DetectorCriterion(8, hardest)(model, batch).values())
    total.backward()
    assert total.isfinite() and all(weight.grad.isfinite().all() for weight in model.parameters())


def test_resumes_bit_for_bit_and_starts_another_run(shapes, tmp_path, capsys):
    for out, steps in ("whole", 3), ("parts", 2), ("parts", 3):
        assert train("rfcn", shapes / "coco.json", tmp_path / out, steps, "--decay-steps", 0) == 0
    whole, parts = (read_weights(tmp_path / out / "model.safetensors")[0] for out in ("whole", "parts"))
    assert all(torch.equal(whole[key], parts[key]) for key in whole)
    assert train("rfcn", shapes, tmp_path / "parts", 4, "--plain") == 1
    assert "has deformable 'true', not 'false'" in capsys.readouterr().err
    assert train("deeplab", shapes, tmp_path / "next", 1, "--init", tmp_path / "whole" / "model.safetensors") == 0
    frozen = "trunk.layer1.0.conv1.weight"
    assert torch.equal(read_weights(tmp_path / "next" / "model.safetensors")[0][frozen], whole[frozen])


def test_imagenet_weights_must_be_of_the_form(shapes, weights, tmp_path, capsys):
    assert train("faster-rcnn", shapes, tmp_path / "wrong", 1, "--init", weights, "--form", "resnet34") == 1
    assert "expected a tensor trunk.layer1.2" in capsys.readouterr().err
    assert train("faster-rcnn", shapes, tmp_path, 1, "--init", weights) == 0
    assert torch.equal(
        load(tmp_path / "model.safetensors").trunk.conv1.weight, read_weights(weights)[0]["conv1.weight"]
    )


def test_the_starter_model_finds_blood_cells():
    root = Path(__file__).resolve().parents[2]
    path, smear = root / "models" / "rfcn-deformable-bccd.wsm", root / "docs" / "images" / "traced-cell.jpg"
    assert path.stat().st_size <= 9_000_000
    labels = [found.label for found in warpsight.Model(path).detect(smear, min_score=0.9)]
    assert labels.count("RBC") >= 5 and "Platelets" in labels
