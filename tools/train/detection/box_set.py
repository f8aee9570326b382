"""A data set of boxes: found in a folder, checked, counted, and cut into batches."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from ..data import Batch, PhotoCache
from ..files import InputError, files_under
from .augment import Augmentation, Scale
from .boxes import IGNORED
from .coco import read_coco
from .samples import Sample, checked
from .voc import read_voc

_LEAST_VISIBLE = 0.6  # Of an object that a crop cuts. With less, it is ignored.
_AIMED_CROPS = 0.5


def read_samples(source: Path, split: str | None = None, images: Path | None = None) -> list[Sample]:
    """From a COCO file, or from the training split of a VOC or COCO folder."""
    if source.is_file():
        root = source.absolute().parent
        return read_coco(root / source.name, images or (root.parent if root.name.lower() == "annotations" else root))
    part = source / (split or "train")
    if not (source / "ImageSets").is_dir() and part.is_dir() and files_under(part, {".xml", ".json"}):
        return read_samples(part, None, images)
    files = files_under(source, {".xml", ".json"})
    if any(file.suffix.lower() == ".xml" for file in files):
        return read_voc(source, split, images)
    if not files:
        raise InputError(f"{source}: expected VOC's XML files or COCO's JSON file, found neither")
    chosen = [file for file in files if (split or "train") in file.name] if split or len(files) > 1 else files
    chosen = [file for file in chosen if file.name.startswith("instances")] or chosen
    if len(chosen) != 1:
        found = ", ".join(str(file.relative_to(source)) for file in files[:8])
        raise InputError(
            f"{source}: expected one JSON file for {split or 'train'}, found {found}; name the file itself"
        )
    return read_coco(chosen[0], images or source)


class BoxSet:
    def __init__(self, samples: list[Sample], cache: PhotoCache) -> None:
        """Decodes every photo, so that a damaged one cannot end a run hours from now."""
        self._cache = cache
        self.counts = Counter[str]()
        self._shapes: list[tuple[int, int]] = [cache[sample.photo].shape[:2] for sample in samples]
        self.samples = [checked(s, w, h, self.counts) for s, (h, w) in zip(samples, self._shapes, strict=True)]
        self._members: dict[str, list[tuple[int, tuple[float, ...]]]] = {}
        for index, sample in enumerate(self.samples):
            for found in sample.objects:
                if not found.ignored:
                    self._members.setdefault(found.name, []).append((index, found.box))
        if not self._members:
            raise InputError(f"expected objects to train on, found none in {len(samples)} photos")
        self.classes = tuple(sorted(self._members))
        self._labels = {name: label for label, name in enumerate(self.classes, 1)}

    def summary(self) -> str:
        classes = ", ".join(f"{name} {len(self._members[name])}" for name in self.classes)
        return f"{len(self.samples)} photos; {classes}\n" + "; ".join(f"{k}: {n}" for k, n in self.counts.items())

    def sizes(self, scale: Scale) -> tuple[Tensor, Tensor]:
        """Widths and heights [n, 2] of all objects as the network sees them, and their labels."""
        rows = torch.tensor([
            [*box, scale(*self._shapes[index]), self._labels[name]]
            for name, members in self._members.items()
            for index, box in members
        ])  # fmt: skip
        return (rows[:, 2:4] - rows[:, :2]) * rows[:, 4:5], rows[:, 5].long()

    def batch(self, augmentation: Augmentation, count: int, rng: np.random.Generator) -> Batch:
        """RGB bytes `images` [N, H, W, 3], `boxes` [K, 4], their `labels`, and the image that `owners` says has each.

        Some crops are aimed at an object of a random class, so that rare classes are seen often.
        """
        images, boxes, labels, owners = [], [], [], []
        for slot in range(count):
            index, aim = int(rng.integers(len(self.samples))), None
            if rng.random() < _AIMED_CROPS:
                members = self._members[self.classes[rng.integers(len(self.classes))]]
                index, aim = members[rng.integers(len(members))]
            sample = self.samples[index]
            photo = self._cache[sample.photo]
            crop = augmentation.crop(rng, *self._shapes[index], aim)
            moved, visible = crop.boxes(np.array([found.box for found in sample.objects]).reshape(-1, 4))
            images.append(crop.pixels(photo, rng))
            for found, box, share in zip(sample.objects, moved, visible, strict=True):
                if share > 0:
                    boxes.append(box)
                    labels.append(IGNORED if found.ignored or share < _LEAST_VISIBLE else self._labels[found.name])
                    owners.append(slot)
        return {
            "images": torch.from_numpy(np.stack(images)),
            "boxes": torch.from_numpy(np.array(boxes, np.float32).reshape(-1, 4)),
            "labels": torch.tensor(labels, dtype=torch.int64),
            "owners": torch.tensor(owners, dtype=torch.int64),
        }
