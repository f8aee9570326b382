"""`eval voc`, `eval coco` and `eval masks` on saved results."""

import codecs
import json

import numpy as np
import pytest
from command import json_lines, refusal, warpsight
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

COCO_MEASURES = ["ap", "ap50", "ap75", "ap_small", "ap_medium", "ap_large"]
COCO_MEASURES += ["ar_top1", "ar_top10", "ar_top100", "ar_small", "ar_medium", "ar_large"]


def coco_example(seed, largest):
    """With crowds, equal scores, exact overlaps, empty images, a class with no objects, and over 100 results."""
    random, truths, results = np.random.default_rng(seed), [], []
    images = [{"id": int(number), "file_name": f"{number}.jpg"} for number in random.permutation(12) * 3]
    for image in images[1:]:
        for category in (1, 5, 9):
            place = {"image_id": image["id"], "category_id": category}
            for _ in range(random.integers(0, 7)):
                box = np.concatenate([random.integers(0, 60, 2), 4 * random.integers(1, largest // 4, 2)])
                area = int(random.choice([box[2] * box[3], 0.6 * box[2] * box[3], 32 * 32]))
                crowd = int(random.random() < 0.15)
                truths.append(place | {"id": len(truths) + 1, "bbox": box.tolist(), "area": area, "iscrowd": crowd})
                for _ in range(random.choice([0, 1, 2, 3, 110], p=[0.2, 0.3, 0.3, 0.18, 0.02])):
                    moved = box + box[[2, 3, 2, 3]] * random.choice([0, 0, 0, 0.25, -0.25, random.normal(0, 0.1)], 4)
                    results.append(place | {"bbox": moved.tolist(), "score": round(random.random(), 2)})
    results += [results[0] | {"image_id": images[0]["id"]}, results[0] | {"category_id": 11}]
    categories = [{"id": number, "name": f"class {number}"} for number in (1, 5, 9, 11)]
    return {"info": {}, "images": images, "categories": categories, "annotations": truths}, results


def write_coco(folder, labels, results):
    for name, value in (("labels", labels), ("results", results)):
        (folder / f"{name}.json").write_text(json.dumps(value, indent=1))
    return "eval", "coco", folder / "labels.json", "--results", folder / "results.json"


@pytest.mark.parametrize(("seed", "largest"), [(1, 200), (2, 200), (3, 60)])
def test_coco_figures_are_those_of_pycocotools(seed, largest, tmp_path):
    (ours,) = json_lines(*write_coco(tmp_path, *coco_example(seed, largest)))
    truth = COCO(tmp_path / "labels.json")
    theirs = COCOeval(truth, truth.loadRes(str(tmp_path / "results.json")), "bbox")
    theirs.evaluate()
    theirs.accumulate()
    theirs.summarize()
    assert 0.05 < ours["ap"] < 0.95
    assert [-1 if ours[name] is None else ours[name] for name in COCO_MEASURES] == pytest.approx(
        theirs.stats, abs=1e-12
    )


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"bbox": [1, 2, 3]}, "bbox is [1,2,3]"),
        ({"bbox": [1, 2, -3, 4]}, "no negative side"),
        ({"image_id": 1000}, "no image 1000"),
        ({"category_id": "cat"}, 'category_id is "cat"'),
    ],
)
def test_malformed_coco_is_refused_with_its_line(change, reason, tmp_path):
    for name in ("labels.json", "results.json"):
        labels, results = coco_example(1, 200)
        entries = labels["annotations"] if name == "labels.json" else results
        entries[7] = {"marked": 1} | entries[7] | change
        message = refusal(*write_coco(tmp_path, labels, results))
        line = (tmp_path / name).read_text().partition('"marked"')[0].count("\n")
        assert f"{name}: line {line}:" in message
        assert reason in message


def test_broken_json_is_refused_with_its_line(tmp_path):
    arguments = write_coco(tmp_path, {"images": [{"id": 1, "file_name": "1.jpg"}]}, [])
    assert "list of categories" in refusal(*arguments)
    (tmp_path / "labels.json").write_text('{\n"images": [\n{"id" 1}]}')
    assert "labels.json: line 3: not JSON" in refusal(*arguments)


def voc_text(*objects):
    lines = ["<annotation>"]
    for name, difficult, box in objects:
        corners = [f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)]
        part = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
        lines += [f"<object>{part}<name> {name} </name><difficult>{difficult}</difficult>", "<bndbox>", *corners]
        lines += ["</bndbox></object>"]
    return "\n".join([*lines, "</annotation>", ""])


@pytest.fixture
def voc(tmp_path):
    for folder in ("Annotations", "ImageSets/Main", "results"):
        (tmp_path / folder).mkdir(parents=True)
    first = voc_text(("big_cat", 0, (1, 1, 10, 10)), ("big_cat", 1, (21, 1, 30, 10)), ("café", 0, (5, 5, 5, 5)))
    files = {
        "Annotations/a.xml": first,
        "Annotations/b 2.XML": voc_text(("big_cat", 0, (1, 1, 10, 10)), ("big_cat", 0, (41, 1, 50, 10))),
        "Annotations/empty.xml": voc_text(),
        "Annotations/other.xml": voc_text(("café", 0, (1, 1, 9, 9))),
        "ImageSets/Main/val.txt": "a\nb 2\n\nempty\n",
        # Right; difficult; claimed already; in an empty image; an IoU of exactly 0.5; one of 0.6.
        "results/comp4_det_val_big_cat.txt": "a .9 1 1 10 10\na .8 21 1 30 10\na .7 1 1 10 9\nempty .6 1 1 9 9\n"
        "b 2 .5 1 1 10 5\nb 2 .4 41 1 50 6\n",
        "results/café.txt": "a 1 5 5 5 5\n",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def voc_arguments(folder):
    return "eval", "voc", folder, "--split", "val", "--results", folder / "results"


def test_voc_figures_worked_out_by_hand(voc):
    loose, strict = json_lines(*voc_arguments(voc), "--iou", "0.5,0.7")
    assert loose["classes"]["big_cat"] == pytest.approx({"ap": 1.4 / 3, "ap_voc07": (4 + 3 * 0.4) / 11, "objects": 3})
    assert (loose["images"], loose["map"], strict["map"]) == pytest.approx((3, (1.4 / 3 + 1) / 2, (1 / 3 + 1) / 2))
    assert json_lines(*voc_arguments(voc), "--classes", "café")[0]["map"] == 1
    assert " 0.733  0.736" in warpsight(*voc_arguments(voc)).stdout


def test_voc_counts_pixels_from_one_and_our_lines_from_zero(voc):
    line = {"image": "photos/a.JPG", "objects": [{"label": "café", "score": 0.2, "box": [4, 4, 5, 5]}]}
    (voc / "found.jsonl").write_text(json.dumps(line))
    result = warpsight("eval", "voc", voc / "Annotations", "--results", voc / "found.jsonl", "--iou", 0.99, "--json")
    assert json.loads(result.stdout)["classes"]["café"]["ap"] == 1
    assert "scoring 1 images" in result.stderr
    assert "never found: big_cat" in result.stderr
    assert "missing, such as b 2" in refusal("eval", "voc", voc, "--split", "val", "--results", voc / "found.jsonl")


def test_voc_files_as_people_save_them(voc):
    expected = json_lines(*voc_arguments(voc))
    for path in [path for path in voc.rglob("*") if path.is_file()]:
        text = (
            path.read_text()
            .replace("\n", "\r\n")
            .replace(">1</difficult", ">true</difficult")
            .replace(">10<", ">10.0<")
        )
        path.write_bytes(text.encode("utf-16") if path.stem == "a" else codecs.BOM_UTF8 + text.encode())
    assert json_lines(*voc_arguments(voc)) == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("Annotations/a.xml", "<xmax>30<", "<xmax>3O<", 'line 13: xmax is "3O"'),
        ("Annotations/a.xml", "<xmax>30<", "<xmax>3<", "line 10: the box runs from 21,1 to 3,10"),
        ("Annotations/a.xml", "<xmax>30</xmax>", "", "line 10: <bndbox> has no <xmax>"),
        ("Annotations/a.xml", "30</xmax>", "30</ymax>", "line 13: not well-formed"),
        ("Annotations/a.xml", "annotation>", "html>", "line 1: it holds <html>"),
        ("results/comp4_det_val_big_cat.txt", ".7 1", "nan 1", 'line 3: the score is "nan"'),
        ("results/comp4_det_val_big_cat.txt", "empty", "c", "line 4: there are no labels for the image c"),
    ],
)
def test_malformed_voc_is_refused_with_its_line(voc, name, old, new, message):
    (voc / name).write_text((voc / name).read_text().replace(old, new))
    assert f"{name}: {message}" in refusal(*voc_arguments(voc))


def mask_arguments(folder, truth, found, name="a.png"):
    for part, image, file in (("truth", truth, name), ("found", found, "a-labels.png")):
        (folder / part).mkdir(exist_ok=True)
        image.save(folder / part / file)
    return "eval", "masks", folder / "truth", "--results", folder / "found"


def mask(*values, dtype=np.uint8):
    return Image.fromarray(np.array([values], dtype))


@pytest.mark.parametrize("form", ["grey", "palette", "rgb", "16 bits"])
def test_mask_figures_worked_out_by_hand(form, tmp_path):
    truth = mask(0, 0, 0, 1, 1, 255, 3, 3, dtype=np.uint16 if form == "16 bits" else np.uint8)
    if form == "palette":
        truth.putpalette(np.random.default_rng(1).integers(0, 256, 768).tolist())
    truth = truth.convert("RGB") if form == "rgb" else truth
    (scores,) = json_lines(*mask_arguments(tmp_path, truth, mask(0, 0, 1, 1, 1, 2, 3, 0)))
    assert {row["label"]: row["iou"] for row in scores["classes"]} == pytest.approx(
        {"0": 1 / 2, "1": 2 / 3, "3": 1 / 2}
    )
    assert (scores["miou"], scores["pixel_accuracy"]) == pytest.approx((5 / 9, 5 / 7))


def test_masks_that_would_be_misread_are_refused(tmp_path):
    found = mask(0, 1, 1)
    arguments = mask_arguments(tmp_path, mask(0, 0, 255), found, "a_mask.PNG")
    assert "--binary" in refusal(*arguments)
    assert json_lines(*arguments, "--binary")[0]["miou"] == 0.5
    for truth, reason in ((mask(0, 1), "is 2x1"), (Image.new("RGB", (3, 1), "red"), "a_mask.PNG: row 0 has colours")):
        assert reason in refusal(*mask_arguments(tmp_path, truth, found, "a_mask.PNG"))
    path = tmp_path / "truth" / "a_mask.PNG"
    path.write_bytes(path.read_bytes()[:45])
    assert "a_mask.PNG: not a readable PNG" in refusal(*arguments)
