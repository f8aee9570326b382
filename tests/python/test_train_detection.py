"""Labels, crops, box coding and matching."""

import json
import math
import re

import numpy as np
import pytest
import torch
from PIL import Image
from shape_sets import COLOURS, HEIGHT, WIDTH, scene, voc_text, write_set
from tools.train.data import PhotoCache
from tools.train.detection.augment import Augmentation, Crop
from tools.train.detection.box_set import BoxSet, read_samples
from tools.train.detection.boxes import IGNORED, anchor_grid, clipped, decode, encode, fitted_sizes, match, sample
from tools.train.detection.mask_set import MaskSet, read_mask, read_pairs
from tools.train.files import InputError


@pytest.fixture
def folder(tmp_path):
    return write_set(tmp_path / "set", 3)


def box_set(source, split=None):
    return BoxSet(read_samples(source, split), PhotoCache(10**8))


def mask_set(folder, names=(), binary=False):
    return MaskSet(read_pairs(folder, None, None, None), names, binary, PhotoCache(10**8))


def boxes_of(data):
    return [{found.name: found.box for found in sample.objects} for sample in data.samples]


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def test_box_codes():
    box, reference = torch.tensor([10.0, 0, 50, 10]), torch.tensor([0.0, 0, 20, 20])
    code = torch.tensor([1, -0.25, math.log(2), math.log(0.5)])
    torch.testing.assert_close(encode(box, reference), code)
    torch.testing.assert_close(decode(code, reference), box)
    assert clipped(decode(torch.tensor([1e4, 0, 0, 1e4]), reference), 30, 40).tolist() == [39, 0, 40, 30]


def test_anchors_go_by_row_column_and_size():
    anchors = anchor_grid(torch.tensor([[16, 16], [32, 8]]), 2, 3, 16).view(2, 3, 2, 4)
    assert anchors[0, 0, 0].tolist() == [0, 0, 16, 16] and anchors[1, 2, 1].tolist() == [24, 20, 56, 28]


def test_a_rare_class_gets_its_own_anchor():
    sizes = torch.tensor([[90.0, 90]] * 100 + [[110.0, 110]] * 100 + [[10.0, 20]])
    assert fitted_sizes(sizes, torch.tensor([1] * 200 + [2]), 2) == [(10, 20), (99, 99)]
    assert fitted_sizes(sizes[:1], torch.tensor([1]), 9) == [(90, 90)]


def test_matching():
    boxes = torch.tensor([[100.0, 0, 200, 50], [0, 0, 10, 10], [50, 50, 52, 52]])
    labels = torch.tensor([IGNORED, 1, 2])
    candidates = torch.tensor([[0.0, 0, 10, 9], [0, 0, 10, 5], [0, 0, 10, 2], [120, 0, 130, 9], [45, 45, 55, 55]])
    assert match(candidates, boxes, labels, 0.3, 0.7)[0].tolist() == [1, IGNORED, 0, IGNORED, 0]
    found, goals = match(candidates, boxes, labels, 0.3, 0.7, claim_best=True)
    assert found.tolist() == [1, IGNORED, 0, IGNORED, 2] and torch.equal(goals[[0, 4]], boxes[1:])
    assert match(candidates, boxes[:0], labels[:0], 0.3, 0.7, claim_best=True)[0].tolist() == [0] * 5


def test_sampling_fills_up_with_background():
    labels = torch.tensor([1] * 3 + [IGNORED] * 20 + [0] * 20)
    assert sorted(labels[sample(labels, 8, 0.25)].tolist()) == [0] * 6 + [1] * 2
    assert sorted(labels[sample(labels, 8, 1.0)].tolist()) == [0] * 5 + [1] * 3


def test_boxes_masks_and_pixels_move_together():
    (pixels, mask, boxes), rng, turns = scene(0), np.random.default_rng(0), set()
    for _ in range(60):
        crop = Augmentation(96, lambda *_: 1.5, flips="all").crop(rng, HEIGHT, WIDTH, boxes["red"])
        (box,), (visible,) = crop.boxes(np.array([boxes["red"]], float))
        image = crop.pixels(pixels, rng).astype(int)
        for red in crop.mask(mask) == 2, image[..., 0] - image[..., 2] > 70:
            rows, columns = red.nonzero()
            assert np.allclose([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], box, atol=1.5)
        assert visible == pytest.approx(1)
        turns.add((crop.flip_x, crop.flip_y, crop.transpose))
    assert len(turns) == 8


def test_a_cut_box_reports_what_is_left():
    boxes, visible = Crop(20, (10, 0, 20, 10), (20, 20)).boxes(np.array([[4.0, 0, 12, 5], [0, 0, 9, 9]]))
    assert boxes[0].tolist() == [0, 0, 4, 10] and visible.tolist() == [0.25, 0]


def test_voc_and_coco_give_the_boxes_that_were_drawn(folder):
    for source in folder, folder / "coco.json":
        data = box_set(source)
        assert data.classes == tuple(COLOURS) and boxes_of(data) == [scene(seed)[2] for seed in range(3)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(folder, encoding):
    (folder / "JPEGImages" / "1.png").rename(folder / "JPEGImages" / "1.PNG")
    (folder / "ImageSets" / "Main").mkdir(parents=True)
    (folder / "ImageSets" / "Main" / "train.txt").write_text("2 \n\n1.png\n")
    edit(folder / "Annotations" / "1.xml", "</xmin>", ".0 </xmin>")
    edit(folder / "Annotations" / "1.xml", "<bndbox>", "<part><name>corner</name><bndbox/></part><bndbox>")
    edit(folder / "coco.json", '"image_id": 11', '"image_id": 11.0')
    for path in [*folder.rglob("*.xml"), *folder.rglob("*.txt"), folder / "coco.json"]:
        path.write_text(path.read_text(), encoding, newline="\r\n")
    assert boxes_of(box_set(folder)) == [scene(2)[2], scene(1)[2]]
    assert len(box_set(folder / "coco.json").samples) == 3


def test_only_the_training_split_is_read(tmp_path):
    for name, count in ("train", 2), ("valid", 3):
        write_set(tmp_path / name, count)
    assert len(box_set(tmp_path).samples) == 2 and len(box_set(tmp_path, "valid").samples) == 3


def test_odd_boxes_and_photos_are_counted(folder, capsys):
    (folder / "Annotations" / "0.xml").write_text(voc_text({"dot": (5, 5, 6, 6), "outside": (90, 0, 99, 9)}))
    (folder / "Annotations" / "1.xml").write_text(voc_text({"red": (70, 0, 99, 9)}, "<difficult>1</difficult>"))
    Image.new("RGB", (9, 9)).save(folder / "JPEGImages" / "new.png")
    data = box_set(folder)
    assert "left out: 2; difficult or crowd boxes ignored: 1; photos without objects: 2" in data.summary()
    assert boxes_of(data)[:2] == [{}, {"red": (70, 0, WIDTH, 9)}] and data.classes == tuple(COLOURS)
    assert "for want of a label file: 1" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("Annotations/1.xml", "</object>", "</objet>", ":3: expected XML"),
        ("Annotations/1.xml", "<name>red</name>", "", ":4: expected one <name>"),
        ("Annotations/1.xml", "<xmax>", "\n<xmax>about ", ":4: expected a number for <xmax>"),
        ("Annotations/1.xml", "<ymax>", "<ymax>-", ":3: expected xmin <= xmax and ymin <= ymax"),
        ("Annotations/1.xml", "<width>80", "<width>64", ": labels are for 64x64 pixels"),
        ("coco.json", '"id": 11,', '"id": 11', ":5: expected JSON"),
        ("coco.json", '"id": 11', '"id": 10', ":5: images[1]: the id 10 is used twice"),
        ("coco.json", "2.png", "9.png", ":6: images[2]: expected one photo 9.png"),
        ("coco.json", '"category_id": 2', '"category_id": 3', ':8: annotations[1]: "category_id" is 3'),
        ("coco.json", '"bbox": [', '"bbox": [1, ', ":7: annotations[0]: expected [x, y, width, height]"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line(folder, file, old, new, message):
    edit(folder / file, old, new)
    with pytest.raises(InputError, match=re.escape(f"{folder / file}{message}")):
        box_set(folder / file if file == "coco.json" else folder)


def test_crowds_are_ignored(folder):
    coco = json.loads((folder / "coco.json").read_text())
    for entry in coco["annotations"]:
        entry["iscrowd"] = int(entry["category_id"] == 2)
    (folder / "coco.json").write_text(json.dumps(coco))
    batch = box_set(folder / "coco.json").batch(Augmentation(128, lambda *_: 1), 2, np.random.default_rng(0))
    assert batch["labels"].tolist() == [1, IGNORED] * 2 and batch["owners"].tolist() == [0, 0, 1, 1]


def test_palette_masks_are_read_as_indices(folder):
    mask = Image.fromarray(scene(0)[1])
    mask.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    (folder / "SegmentationClass" / "0.png").unlink()
    mask.save(path := folder / "SegmentationClass" / "0_mask.png")
    assert np.array_equal(read_mask(path, False), scene(0)[1])
    assert mask_set(folder).classes == ("0", "1", "2") and mask_set(folder, binary=True).classes == ("0", "1")


def test_black_and_white_masks_need_binary(folder):
    for seed in range(3):
        Image.fromarray(255 * (scene(seed)[1] == 1).astype(np.uint8)).save(folder / "SegmentationClass" / f"{seed}.png")
    with pytest.raises(InputError, match="--binary"):
        mask_set(folder)
    assert mask_set(folder, binary=True).classes == ("0", "1")


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (Image.new("L", (HEIGHT, WIDTH)), "1.png is 64x80"),
        (Image.new("L", (WIDTH, HEIGHT), 3), "1.png: expected values below 3"),
        (Image.new("RGB", (WIDTH, HEIGHT), "red"), "1.png: expected class numbers"),
    ],
)
def test_a_wrong_mask_is_refused(folder, mask, message):
    mask.save(folder / "SegmentationClass" / "1.png")
    with pytest.raises(InputError, match=message):
        mask_set(folder, ["ground", *COLOURS])
