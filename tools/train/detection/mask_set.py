"""A data set of class masks: found in a folder, checked, counted, and cut into batches."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps

from ..data import Batch, PhotoCache, Pixels
from ..files import PHOTO_SUFFIXES, InputError, files_under
from .augment import UNLABELLED, Augmentation
from .samples import PHOTO_FOLDERS, PhotoFinder, in_split


def read_pairs(folder: Path, split: str | None, images: Path | None, masks: Path | None) -> list[tuple[Path, Path]]:
    """Photos and their masks, NAME.png or NAME_mask.png."""

    def first_of(*names: str) -> Path | None:
        return next((folder / name for name in names if (folder / name).is_dir()), None)

    masks, images = (
        masks or first_of("SegmentationClass", "masks"),
        images or first_of(*PHOTO_FOLDERS) or folder,
    )
    if masks is None:
        raise InputError(f"{folder}: expected a folder masks or SegmentationClass in it; name another with --masks")
    files = files_under(masks, {".png"})
    if not files:
        raise InputError(f"{masks}: expected PNG masks, found none")
    not_photos = {file.resolve() for file in files}
    finder = PhotoFinder((p for p in files_under(images, PHOTO_SUFFIXES) if p.resolve() not in not_photos), images)
    pairs = []
    for mask in in_split(files, folder / "ImageSets" / "Segmentation", split):
        name = str(mask.relative_to(masks).with_suffix(""))
        try:
            pairs.append(
                (finder.find(name if finder.candidates(name, mask) else name.removesuffix("_mask"), mask), mask)
            )
        except ValueError as error:
            raise InputError(f"{mask}: {error}") from None
    if len(pairs) == len(files):
        finder.report_others(photo for photo, _ in pairs)
    return pairs


def read_mask(path: Path, binary: bool) -> Pixels:
    """Grey values or palette indices. With `binary`, all but 0 become 1."""
    try:
        with Image.open(path) as image:
            values = np.asarray(ImageOps.exif_transpose(image))
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"{path}: expected a PNG mask: {error}") from None
    if values.ndim == 3:
        colours = values[..., : 3 if values.shape[2] > 2 else 1]
        if not binary and (colours != colours[..., :1]).any():
            raise InputError(f"{path}: expected class numbers as grey values or palette indices, got colours")
        values = colours.max(2)
    if not binary and values.max() > UNLABELLED:
        raise InputError(f"{path}: expected values up to {UNLABELLED}, got {values.max()}")
    return np.asarray(values > 0 if binary else values, np.uint8)


class MaskSet:
    def __init__(self, pairs: list[tuple[Path, Path]], names: Sequence[str], binary: bool, cache: PhotoCache) -> None:
        """Reads every file. Without `names`, classes are called by their numbers."""
        self._pairs, self._binary, self._cache = pairs, binary, cache
        self._pixels, self._empty = np.zeros(UNLABELLED + 1, np.int64), 0
        for photo, path in pairs:
            mask, (height, width) = read_mask(path, binary), cache[photo].shape[:2]
            if mask.shape != (height, width):
                raise InputError(f"{path} is {mask.shape[1]}x{mask.shape[0]}, but {photo} is {width}x{height} upright")
            counts = np.bincount(mask.ravel(), minlength=UNLABELLED + 1)
            if names and (strays := counts[len(names) : UNLABELLED].nonzero()[0]).size:
                expected = f"values below {len(names)}, the number of classes, or {UNLABELLED}"
                raise InputError(f"{path}: expected {expected}, got {len(names) + strays[0]}")
            self._pixels += counts
            self._empty += not counts[1:UNLABELLED].any()
        present = self._pixels[:UNLABELLED].nonzero()[0]
        if len(present) < 2:
            advice = f"{UNLABELLED} means unlabelled, so black and white masks need --binary"
            raise InputError(f"expected two classes or more in the masks, found {len(present)}; {advice}")
        self.classes = tuple(names or map(str, range(present[-1] + 1)))

    def summary(self) -> str:
        shares = self._pixels / self._pixels.sum()
        classes = ", ".join(f"{name} {share:.1%}" for name, share in zip(self.classes, shares, strict=False))
        return (
            f"{len(self._pairs)} photos; {classes}\nunlabelled: {shares[-1]:.1%}; photos without objects: {self._empty}"
        )

    def batch(self, augmentation: Augmentation, count: int, rng: np.random.Generator) -> Batch:
        """RGB bytes `images` [N, H, W, 3] and `masks` [N, H, W]."""
        images, masks = [], []
        for index in rng.integers(len(self._pairs), size=count):
            photo, mask = self._cache[self._pairs[index][0]], read_mask(self._pairs[index][1], self._binary)
            crop = augmentation.crop(rng, *photo.shape[:2])
            images.append(crop.pixels(photo, rng))
            masks.append(crop.mask(mask))
        return {"images": torch.from_numpy(np.stack(images)), "masks": torch.from_numpy(np.stack(masks))}
