"""PASCAL VOC's XML labels."""

from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from ..files import InputError, files_under
from .samples import Object, PhotoFinder, Sample, in_split, number

_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class _LabelFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lines: dict[Element, int] = {}
        builder, parser = TreeBuilder(), expat.ParserCreate()

        def start(tag: str, attributes: dict[str, str]) -> None:
            self._lines[builder.start(tag, attributes)] = parser.CurrentLineNumber

        parser.StartElementHandler, parser.EndElementHandler = start, builder.end
        parser.CharacterDataHandler = builder.data
        try:
            parser.Parse(path.read_bytes(), True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise InputError(f"{path}:{parser.CurrentLineNumber}: expected XML: {error}") from None
        self.root = builder.close()
        if self.root.tag != "annotation":
            raise self.fault(self.root, f"expected <annotation>, got <{self.root.tag}>")

    def fault(self, element: Element, problem: str) -> InputError:
        return InputError(f"{self.path}:{self._lines[element]}: {problem}")

    def child(self, parent: Element, tag: str) -> Element:
        children = parent.findall(tag)
        if len(children) != 1:
            raise self.fault(parent, f"expected one <{tag}> in <{parent.tag}>, found {len(children)}")
        return children[0]

    def number(self, parent: Element, tag: str) -> float:
        element = self.child(parent, tag)
        try:
            return number(element.text, f"<{tag}>")
        except ValueError as error:
            raise self.fault(element, str(error)) from None

    def size(self) -> tuple[float, float] | None:
        if not self.root.findtext("size/width", "").strip():
            return None
        width, height = (self.number(self.child(self.root, "size"), tag) for tag in ("width", "height"))
        return (width, height) if width and height else None  # Some tools write zeros.

    def object(self, element: Element) -> Object:
        name, corners = (self.child(element, "name").text or "").strip(), self.child(element, "bndbox")
        if not name:
            raise self.fault(self.child(element, "name"), "expected a class in <name>")
        x1, y1, x2, y2 = (self.number(corners, tag) for tag in ("xmin", "ymin", "xmax", "ymax"))
        if x2 < x1 or y2 < y1:
            raise self.fault(corners, f"expected xmin <= xmax and ymin <= ymax, got {x1:g}, {y1:g} to {x2:g}, {y2:g}")
        difficult = element.findtext("difficult", "").strip().lower()
        if difficult not in _FLAGS:
            raise self.fault(self.child(element, "difficult"), f"expected 0 or 1 in <difficult>, got {difficult!r}")
        first = 1 if x1 < x2 and y1 < y2 else 0  # Pixels count from 1. Equal corners are a stray click, not a pixel.
        return Object(name, (x1 - first, y1 - first, x2, y2), _FLAGS[difficult])


def read_voc(folder: Path, split: str | None, images: Path | None) -> list[Sample]:
    labels, photos = (folder / name if (folder / name).is_dir() else folder for name in ("Annotations", "JPEGImages"))
    finder, samples = PhotoFinder.under(images or photos), []
    files = files_under(labels, {".xml"})
    for path in in_split(files, folder / "ImageSets" / "Main", split):
        file = _LabelFile(path)
        # People rename a photo with its label file, and leave <filename> as it was.
        name = str(path.relative_to(labels).with_suffix(""))
        if not finder.candidates(name, path):
            name = file.root.findtext("filename", "").strip() or name
        try:
            photo = finder.find(name, path)
        except ValueError as error:
            raise file.fault(file.root, str(error)) from None
        samples.append(Sample(photo, list(map(file.object, file.root.findall("object"))), file.size(), str(path)))
    if len(samples) == len(files):
        finder.report_others(sample.photo for sample in samples)
    return samples
