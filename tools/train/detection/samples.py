"""Labelled photos, whatever format they came in."""

import math
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ..files import PHOTO_SUFFIXES, InputError, files_under, read_lines

PHOTO_FOLDERS = "JPEGImages", "images"


@dataclass(frozen=True)
class Object:
    name: str
    box: tuple[float, float, float, float]  # As in boxes.py.
    ignored: bool = False  # Neither to be found nor background: VOC's difficult objects and COCO's crowds.

    def within(self, width: int, height: int) -> "Object | None":
        """Cut to a photo, or None if nothing is left."""
        x1, y1, x2, y2 = max(self.box[0], 0), max(self.box[1], 0), min(self.box[2], width), min(self.box[3], height)
        return Object(self.name, (x1, y1, x2, y2), self.ignored) if x1 < x2 and y1 < y2 else None


@dataclass(frozen=True)
class Sample:
    photo: Path
    objects: list[Object]
    size: tuple[float, float] | None  # Width and height, where the labels state them.
    source: str  # Where the labels are, for messages.


def number(value: object, what: str) -> float:
    """A finite number, which may be written as text. Raises ValueError."""
    try:
        if not isinstance(value, bool) and isinstance(value, str | int | float) and math.isfinite(float(value)):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise ValueError(f"expected a number for {what}, got {'none' if value is None else repr(value)}")


class PhotoFinder:
    """Finds photos by the names that labels give them, which often lack the folder or the suffix."""

    def __init__(self, photos: Iterable[Path], root: Path) -> None:
        self._root = root
        self._photos: dict[str, list[Path]] = defaultdict(list)
        for photo in photos:
            self._photos[photo.stem].append(photo)

    @staticmethod
    def under(root: Path) -> "PhotoFinder":
        return PhotoFinder(files_under(root, PHOTO_SUFFIXES), root)

    def candidates(self, name: str, near: Path) -> list[Path]:
        """Of namesakes, those whose paths end most like `name`, and then begin most like `near`."""
        path = PurePosixPath(name.replace("\\", "/"))

        def likeness(photo: Path) -> tuple[int, ...]:
            folders = _shared_start(photo.parent.parts[::-1], path.parent.parts[::-1])
            usual = photo.parent.name in PHOTO_FOLDERS
            return folders, photo.name == path.name, _shared_start(photo.parts, near.parts), usual

        photos = self._photos.get(path.stem if path.suffix.lower() in PHOTO_SUFFIXES else path.name, [])
        best = max(map(likeness, photos), default=None)
        return [photo for photo in photos if likeness(photo) == best]

    def find(self, name: str, near: Path) -> Path:
        """Raises ValueError."""
        photos = self.candidates(name, near)
        if len(photos) != 1:
            found = " and ".join(map(str, photos)) or "none"
            raise ValueError(f"expected one photo {name} under {self._root}, found {found}")
        return photos[0]

    def report_others(self, labelled: Iterable[Path]) -> None:
        if others := sorted({photo for photos in self._photos.values() for photo in photos}.difference(labelled)):
            print(f"photos left out for want of a label file: {len(others)}, such as {others[0]}", file=sys.stderr)


def _shared_start(first: Sequence[str], second: Sequence[str]) -> int:
    return next(
        (i for i, (a, b) in enumerate(zip(first, second, strict=False)) if a != b), min(len(first), len(second))
    )


def in_split(files: list[Path], lists: Path, split: str | None) -> list[Path]:
    """Those of `files` that a list names: the file `split`, or SPLIT.txt in `lists`. The default is train.txt there.

    Without any list, all of them.
    """
    if split is None and not lists.is_dir():
        return files
    path = Path(split) if split and Path(split).is_file() else lists / f"{split or 'train'}.txt"
    if not path.is_file():
        raise InputError(f"{path}: expected a list of the photos to train on; name one with --split")
    by_name: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        for name in {file.stem, file.stem.removesuffix("_mask")}:
            by_name[name].append(file)
    chosen = []
    for line, text in enumerate(read_lines(path), 1):
        if name := text.strip():
            named = by_name.get(name) or by_name.get(PurePosixPath(name).stem)
            if not named:
                raise InputError(f"{path}:{line}: expected the name of a labelled photo, got {name!r}")
            chosen += named
    if not chosen:
        raise InputError(f"{path}: expected the names of photos, found none")
    return list(dict.fromkeys(chosen))


def checked(sample: Sample, width: int, height: int, counts: Counter[str]) -> Sample:
    """With its boxes cut to the photo, whose true size is given, and without those that have no area."""
    if sample.size not in (None, (width, height)):
        assert sample.size is not None
        stated = f"{sample.size[0]:g}x{sample.size[1]:g}"
        raise InputError(
            f"{sample.source}: labels are for {stated} pixels, but {sample.photo} is {width}x{height} upright"
        )
    objects = [inside for found in sample.objects if (inside := found.within(width, height))]
    counts["zero-size boxes left out"] += len(sample.objects) - len(objects)
    counts["difficult or crowd boxes ignored"] += sum(found.ignored for found in objects)
    counts["photos without objects"] += all(found.ignored for found in objects)
    return Sample(sample.photo, objects, (width, height), sample.source)
