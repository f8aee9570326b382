"""Small labelled folders to train on: a red and a blue box on a dull ground."""

import json

import numpy as np
from PIL import Image

COLOURS = {"blue": (20, 40, 230), "red": (230, 30, 20)}
WIDTH, HEIGHT = 80, 64


def scene(seed):
    """Pixels, the mask, and each class's box."""
    rng = np.random.default_rng(seed)
    pixels, mask = rng.integers(100, 140, (HEIGHT, WIDTH, 3), np.uint8), np.zeros((HEIGHT, WIDTH), np.uint8)
    boxes = {}
    for value, (name, half) in enumerate(zip(COLOURS, rng.permutation(2), strict=True), 1):
        x, y = int(40 * half + rng.integers(8)), int(rng.integers(24))
        boxes[name] = x1, y1, x2, y2 = x, y, x + int(rng.integers(24, 32)), y + int(rng.integers(28, 40))
        pixels[y1:y2, x1:x2], mask[y1:y2, x1:x2] = COLOURS[name], value
    return pixels, mask, boxes


def voc_text(boxes, extra=""):
    """One line an object, from the third line on."""
    lines = ["<annotation>", f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"]
    for name, (x1, y1, x2, y2) in boxes.items():
        corners = f"<xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax>"
        lines.append(f"<object><name>{name}</name>{extra}<bndbox>{corners}</bndbox></object>")
    return "\n".join([*lines, "</annotation>"])


def write_set(folder, count=8):
    """VOC's layout with masks, and the same boxes in coco.json, an entry a line."""
    for name in "JPEGImages", "Annotations", "SegmentationClass":
        (folder / name).mkdir(parents=True)
    ids = {"blue": 7, "red": 2}
    coco = {"categories": [{"id": id, "name": name} for name, id in ids.items()], "images": [], "annotations": []}
    for seed in range(count):
        pixels, mask, boxes = scene(seed)
        Image.fromarray(pixels).save(folder / "JPEGImages" / f"{seed}.png")
        Image.fromarray(mask).save(folder / "SegmentationClass" / f"{seed}.png")
        (folder / "Annotations" / f"{seed}.xml").write_text(voc_text(boxes))
        coco["images"].append({"id": 10 + seed, "file_name": f"{seed}.png", "width": WIDTH, "height": HEIGHT})
        for name, (x1, y1, x2, y2) in boxes.items():
            box = [x1, y1, x2 - x1, y2 - y1]
            coco["annotations"].append({"image_id": 10 + seed, "category_id": ids[name], "bbox": box})
    (folder / "coco.json").write_text(json.dumps(coco).replace("{", "\n{").lstrip())
    return folder
