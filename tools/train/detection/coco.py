"""COCO's JSON labels."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from ..files import InputError, read_lines
from .samples import Object, PhotoFinder, Sample, number

_Value = TypeVar("_Value")
_Entry = dict[str, Any]
_BETWEEN_VALUES = re.compile(r"[\s,:]*")


def _line_of(text: str, key: str, index: int) -> int:
    """Where an entry of a top-level list starts, which the json module does not keep."""

    def after(position: int) -> int:
        gap = _BETWEEN_VALUES.match(text, position)
        return gap.end() if gap else position

    read, position = json.JSONDecoder().raw_decode, after(text.index("{") + 1)
    while (found := read(text, position))[0] != key:
        position = after(read(text, after(found[1]))[1])
    position = after(after(found[1]) + 1)
    for _ in range(index):
        position = after(read(text, position)[1])
    return text.count("\n", 0, position) + 1


def _text(entry: _Entry, key: str) -> str:
    value = entry.get(key)
    if isinstance(value, float) and value.is_integer():  # As data frames write ids.
        value = int(value)
    if not isinstance(value, str | int) or not str(value).strip():
        raise ValueError(f'expected text or an integer for "{key}", got {json.dumps(value)}')
    return str(value).strip()


def _named_by(entry: _Entry, key: str, known: Mapping[str, _Value]) -> _Value:
    if _text(entry, key) not in known:
        raise ValueError(f'"{key}" is {entry[key]!r}, expected an id that the file lists')
    return known[_text(entry, key)]


def read_coco(path: Path, images: Path) -> list[Sample]:
    text = "\n".join(read_lines(path))
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}:{getattr(error, 'lineno', 1)}: expected JSON: {error}") from None
    finder = PhotoFinder.under(images)
    names: dict[str, str] = {}
    samples: dict[str, Sample] = {}

    def for_each(key: str, read: Callable[[_Entry], None]) -> None:
        if not isinstance(document, dict) or not isinstance(document.get(key), list):
            raise InputError(f'{path}:1: expected COCO\'s format, with a list "{key}"')
        for index, entry in enumerate(document[key]):
            try:
                if not isinstance(entry, dict):
                    raise ValueError(f"expected an object, got {json.dumps(entry)[:40]}")
                read(entry)
            except ValueError as error:
                raise InputError(f"{path}:{_line_of(text, key, index)}: {key}[{index}]: {error}") from None

    def new_id(entry: _Entry, known: Mapping[str, object]) -> str:
        if _text(entry, "id") in known:
            raise ValueError(f"the id {entry['id']!r} is used twice")
        return _text(entry, "id")

    def category(entry: _Entry) -> None:
        names[new_id(entry, names)] = _text(entry, "name")

    def image(entry: _Entry) -> None:
        width, height = (number(entry.get(key) or 0, f'"{key}"') for key in ("width", "height"))
        photo = finder.find(_text(entry, "filename" if "filename" in entry else "file_name"), path)
        samples[new_id(entry, samples)] = Sample(photo, [], (width, height) if width and height else None, str(path))

    def annotation(entry: _Entry) -> None:
        box = entry.get("bbox")
        if not isinstance(box, list) or len(box) != 4:
            raise ValueError(f'expected [x, y, width, height] for "bbox", got {json.dumps(box)[:60]}')
        x, y, width, height = (number(value, '"bbox"') for value in box)
        if width < 0 or height < 0:
            raise ValueError(f'"bbox" is {box}, expected a width and a height of at least 0')
        crowd = entry.get("iscrowd") not in (None, 0, "0")
        found = Object(_named_by(entry, "category_id", names), (x, y, x + width, y + height), crowd)
        _named_by(entry, "image_id", samples).objects.append(found)

    for_each("categories", category)
    for_each("images", image)
    for_each("annotation" if "annotation" in document else "annotations", annotation)
    return list(samples.values())
