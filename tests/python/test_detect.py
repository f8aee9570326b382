"""The detect, segment and trace commands, their scoring, and the Python calls."""

import json

import numpy as np
import pytest
from command import json_lines, photo, refusal
from command import warpsight as command
from PIL import Image
from tools.train.deformable.inference import network_input
from torch.nn import functional
from twins import CLASSES, converted, seeded_twin

import warpsight


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    return converted(seeded_twin("rfcn"), tmp_path_factory.mktemp("rfcn"), "--precision", "f16")


@pytest.fixture(scope="module")
def segmenter(tmp_path_factory):
    return converted(seeded_twin("deeplab"), tmp_path_factory.mktemp("deeplab"))


def test_the_command_and_python_find_the_same_objects(detector, photos, tmp_path):
    lines = json_lines("detect", detector, photos, "--min-score", 0.3, "--draw", tmp_path / "drawn")
    batch = warpsight.Model(detector).detect_batch(sorted(photos.iterdir()), 0.3)
    assert sum(map(len, batch)) > 5
    for line, objects in zip(lines, batch, strict=True):
        assert line["objects"] == [
            {"label": each.label, "score": pytest.approx(each.score, abs=1e-3), "box": pytest.approx(each.box, abs=0.1)}
            for each in objects
        ]
        assert all(each.score > 0.3 and CLASSES[each.class_index] == each.label for each in objects)
    assert Image.open(tmp_path / "drawn" / "3-objects.jpg").size == (160, 120)
    assert command("detect", detector, photos / "0.png", "--min-score", 1).stdout.endswith("0.png: 0 objects\n")


def test_results_are_in_the_pixels_of_the_upright_original(detector, segmenter, tmp_path):
    upright, exif = photo(3, 400, 250), Image.Exif()
    exif[0x0112] = 6
    upright.save(tmp_path / "upright.png")
    upright.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.PNG", exif=exif)
    paths = tmp_path / "upright.png", tmp_path / "turned.PNG"
    first, second = (line["objects"] for line in json_lines("detect", detector, *paths, "--min-score", 0))
    assert first == second
    assert 300 < max(each["box"][2] for each in first) <= 400
    assert 200 < max(each["box"][3] for each in first) <= 250
    masks = [np.array(Image.open(line["mask"])) for line in json_lines("segment", segmenter, *paths, "-o", tmp_path)]
    assert masks[0].shape == (250, 400)
    assert (masks[0] == masks[1]).all()


def test_reaching_the_capacity_is_reported(photos, tmp_path):
    model = converted(seeded_twin("faster-rcnn", detections=2), tmp_path, "--max-side", 64)
    assert "more than the 2 objects" in command("detect", model, photos, "--min-score", 0).stderr


def test_segment_writes_masks_that_score_as_the_model_does(segmenter, photos, tmp_path):
    masks = tmp_path / "masks"
    lines = json_lines("segment", segmenter, photos, "-o", masks, "--draw", tmp_path)
    labels = warpsight.Model(segmenter).segment(photos / "4.png")
    assert (np.array(Image.open(masks / "4-labels.png")) == labels).all()
    assert lines[4]["classes"] == [
        {"label": CLASSES[value], "value": value, "pixels": pixels}
        for value, pixels in zip(*np.unique(labels, return_counts=True), strict=True)
    ]
    assert Image.open(tmp_path / "4-classes.jpg").size == (160, 120)
    (scores,) = json_lines("eval", "masks", masks, "--model", segmenter, "--images", photos)
    assert (scores["images"], scores["miou"]) == (5, 1)


def test_a_model_scores_as_its_saved_lines_do(detector, photos, tmp_path):
    lines = json_lines("detect", detector, photos, "--min-score", 0.001)
    (tmp_path / "found.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    truths = [(image, each) for image, line in enumerate(lines) for each in line["objects"][::2]]
    labels = {
        "images": [{"id": image, "file_name": f"{image}.png", "width": 160, "height": 120} for image in range(5)],
        "categories": [{"id": index, "name": name} for index, name in enumerate(CLASSES)],
        "annotations": [
            {"image_id": image, "category_id": CLASSES.index(each["label"]), "bbox": [x, y, right - x, bottom - y]}
            for image, each in truths
            for x, y, right, bottom in [each["box"]]
        ],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    arguments = "eval", "coco", tmp_path / "labels.json"
    (saved,) = json_lines(*arguments, "--results", tmp_path / "found.jsonl")
    (direct,) = json_lines(*arguments, "--model", detector, "--images", photos)
    assert 0.3 < saved["ap"] < 0.9
    assert direct["ap"] == pytest.approx(saved["ap"], abs=1e-3)
    photo(0, 120, 160).save(photos / "0.png")
    assert "EXIF" in refusal(*arguments, "--model", detector, "--images", photos)


def test_the_trace_reports_the_offsets_of_pytorch(detector, segmenter, photos, tmp_path):
    (trace,) = json_lines("trace", detector, photos / "3.png", "--draw", tmp_path)
    (best, *_) = warpsight.Model(detector).detect(photos / "3.png", 0)
    assert trace["box"] == pytest.approx(best.box, abs=0.1)
    assert (len(trace["bins"]), len(trace["layers"][0]["points"])) == (49, 9)
    assert {"3-points.jpg", "3-bins.jpg"} <= {path.name for path in tmp_path.iterdir()}

    twin, inputs = seeded_twin("rfcn"), []
    layer = twin.trunk.layer4[2].conv2
    layer.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    twin(network_input(twin.design, np.array(photo(3))))
    offsets = functional.conv2d(inputs[0], layer.offset_weight, layer.offset_bias, padding=2, dilation=2)
    lengths = offsets.unflatten(1, (-1, 2)).norm(dim=2)
    assert trace["layers"][0]["offset_cells"] == pytest.approx(
        {"mean": float(lengths.mean()), "largest": float(lengths.max())}, rel=0.02
    )

    assert "layer4.2.conv2" in command("trace", segmenter, photos / "3.png", "--point", "5,7").stdout
    assert "no bins" in refusal("trace", segmenter, photos / "3.png", "--box", "1,2,30,40")
    assert "expected 0 to 3" in refusal("trace", detector, photos / "3.png", "--group", 4)


def test_the_wrong_model_or_input_is_refused(detector, segmenter, model, photos):
    assert "does not find objects" in refusal("detect", segmenter, photos)
    assert "does not segment" in refusal("segment", detector, photos, "-o", photos)
    assert "nothing to trace" in refusal("trace", model, photos / "0.png", "--point", "1,1")
    assert "not a number" in refusal("detect", detector, photos, "--min-score", "nan", status=2)
    with pytest.raises(warpsight.Error, match="list of images"):
        warpsight.Model(detector).detect_batch(np.array(photo(0)))


def test_drawings_replace_no_photo_and_take_no_other_photo_s_name(detector, tmp_path):
    names = ["a/x.png", "b/x.png", "b/x-2.png", "b/x-objects.jpg"]
    for seed, name in enumerate(names):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        photo(seed).save(tmp_path / name)
    assert "is one of the photos" in refusal("detect", detector, tmp_path / "b", "--draw", tmp_path / "b")
    (tmp_path / "a/x-objects.jpg").write_text("notes")
    assert "is not a JPEG" in refusal("detect", detector, tmp_path / names[0], "--draw", tmp_path / "a")
    result = command("detect", detector, *(tmp_path / name for name in names[:3]), "--draw", tmp_path / "out")
    assert f"b/x.png shares its name with another photo, so it goes to {tmp_path}/out/x-3-objects.jpg" in result.stderr
