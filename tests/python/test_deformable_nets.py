"""R-FCN, Faster R-CNN and DeepLab against the PyTorch models that they came from."""

import numpy as np
import pytest
import torch
from command import photo, refusal
from command import warpsight as command
from support import relative_error
from tools.train.deformable.inference import detect, network_input, segment
from tools.train.deformable.model import CODE_UNITS
from tools.train.detection.boxes import clipped, decode
from twins import CLASSES, converted, seeded_twin

import warpsight

NETS = "rfcn", "faster-rcnn", "deeplab"
FORMS = [("small", True), ("small", False), ("resnet101", True)]


def our_stages(path, pixels, folder):
    np.save(folder / "image.npy", pixels.contiguous().numpy())
    command("run", path, "--input", f"image={folder / 'image.npy'}", "-o", folder, "--dump-layers", "--precision=f32")
    return lambda name: torch.from_numpy(np.load(folder / f"{name}.npy"))


def check_regions(ours, stages, twin, layer4, size):
    """The head starts from our map and RoIs, since pooling jumps where rounding takes a sample over the border."""
    for name, value in (("rpn_logits", "rpn.scores"), ("rpn_codes", "rpn.boxes")):
        assert relative_error(ours(value).permute(0, 2, 3, 1).flatten(1), stages[name].flatten(1)) < 1e-4
    used = ours("rois")[:, 0] >= 0
    rois = ours("rois")[used] + torch.tensor([0, 0, 0, 1, 1])
    assert len(rois) > 20
    assert relative_error(rois, stages["rois"]) < 1e-4
    logits, codes = twin.head(layer4, rois)
    boxes = clipped(decode(codes * torch.tensor(CODE_UNITS), rois[:, None, 1:]), *size)
    for value, expected in (
        (ours("logits"), logits),
        (ours("codes").unflatten(1, (-1, 4)), codes),
        (ours("probabilities"), logits.softmax(1)),
        (ours("candidates").transpose(1, 2).flatten(0, 1), boxes),
    ):
        assert relative_error(value[used].expand_as(expected), expected) < 1e-4


@pytest.mark.parametrize(
    ("net", "form", "deformable"), [(net, *form) for net in NETS for form in FORMS] + [("deeplab", "resnet18", True)]
)
def test_every_stage_matches_pytorch(net, form, deformable, tmp_path):
    twin = seeded_twin(net, form, deformable)
    path, image = converted(twin, tmp_path), np.array(photo(4, 150, 110))
    pixels = torch.cat([network_input(twin.design, each) for each in (image, image[::-1].copy())])
    ours, stages = our_stages(path, pixels, tmp_path), twin(pixels)
    maps = {name: ours(f"{name}.{len(twin.trunk.get_submodule(name)) - 1}") for name in ("layer3", "layer4")}
    assert all(relative_error(value, stages[name]) < 1e-4 for name, value in maps.items())
    model = warpsight.Model(path, precision="f32")
    if net == "deeplab":
        assert relative_error(ours("logits"), stages["logits"]) < 1e-4
        expected = segment(twin, image).numpy()
        assert len(np.unique(expected)) > 1
        assert (model.segment(image) != expected).sum() <= 2  # Ties within rounding.
        return
    check_regions(ours, stages, twin, maps["layer4"], pixels.shape[2:])
    found, expected = model.detect(image, min_score=0.01), detect(twin, image, 0.01)
    assert len(found) > 3
    assert [each.label for each in found] == [CLASSES[index] for index in expected.classes]
    assert relative_error([each.score for each in found], expected.scores) < 2e-4
    assert relative_error([each.box for each in found], expected.boxes) < 2e-4


def test_weights_that_do_not_fit_are_refused(tmp_path, weights):
    twin = seeded_twin("rfcn")
    for change, reason in (
        (lambda tensors, _: tensors.pop("head.box_offsets.bias"), "head.box_offsets.bias is missing"),
        (lambda tensors, _: tensors.update(extra=torch.ones(1)), "no place for extra"),
        (
            lambda _, metadata: metadata.update(classes='["one"]'),
            "head.scores.weight is [196, 256, 1, 1], expected [98",
        ),
        (lambda _, metadata: metadata.update(net="deeplab"), "they are for deeplab"),
        (lambda _, metadata: metadata.update(proposals="0"), "proposals is 0"),
        (lambda _, metadata: metadata.pop("anchors"), "anchors"),
    ):
        assert reason in converted(twin, tmp_path, change=change, run=refusal)
    assert "not rfcn weights" in refusal("convert", weights, "--net", "rfcn", "-o", tmp_path / "other.wsm")
