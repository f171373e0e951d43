"""Pascal VOC: an XML file for each image, matched by its own name since `filename` is often stale."""

import math
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from lookdown.errors import LookdownError
from lookdown.scenes.readers.documents import finite_number, read_xml
from lookdown.scenes.readers.folder import Folder, comparable, head
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.pairing import listed_splits, pair_all
from lookdown.scenes.readers.shapes import Shape, ShapeTable

_MASK_FOLDERS = ("segmentationclass", "segmentationobject")


def recognises(folder: Folder) -> bool:
    """Whether any XML file is an `<annotation>`."""
    heads = map(head, folder.annotations(".xml"))
    return any("<annotation>" in text or "<annotation " in text for text in heads)


def read(folder: Folder) -> Labels:
    """Splits come from the lists in `ImageSets/Main`, or else from the folders."""
    documents = {path: read_xml(path) for path in folder.annotations(".xml")}
    files = [path for path, root in documents.items() if root.tag == "annotation"]
    masks = {path for path in folder.images if path.parent.name.lower() in _MASK_FOLDERS}
    lists = [path for path in folder.files(".txt") if path.parent.parent.name.lower() == "imagesets"]
    splits = listed_splits([path for path in folder.files(".txt") if path.parent.name.lower() == "main"])
    table = ShapeTable()
    for image, file in pair_all(folder, files, [path for path in folder.images if path not in masks]).items():
        root = documents[file]
        split = splits.get(_listed_as(file)) or splits.get(comparable(file.stem)) or folder.split(image)
        entry = ImageEntry(image, split, stated_size=_size(root, file), stated_in=str(file))
        table.add(entry, list(_objects(root, file)))
    labels = table.labels([*files, *lists, *masks])
    others = [path for path, root in documents.items() if root.tag != "annotation"]
    labels.skip_files(others, "not a VOC annotation")
    return labels


def _listed_as(file: Path) -> str:
    """Images in subfolders are listed with them: `Annotations/north/001.xml` as `north/001`."""
    return comparable(file.with_suffix("").as_posix()).rpartition("annotations/")[2]


def _size(root: Element, path: Path) -> tuple[float, float] | None:
    width, height = (_number(root, f"size/{tag}", str(path), default="0") for tag in ("width", "height"))
    return (width, height) if width and height else None


def _objects(root: Element, path: Path) -> Iterator[Shape]:
    for number, element in enumerate(root.iterfind("object"), start=1):
        where = f"{path}, object {number}"
        if not (name := element.findtext("name", "").strip()):
            raise LookdownError(f"{where} has no <name>. Give its class.")
        box = [_number(element, f"bndbox/{tag}", where) for tag in ("xmin", "ymin", "xmax", "ymax")]
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        yield Shape(where, name, box, _cvat_rotation_deg(element, where), ignored=difficult)


def _cvat_rotation_deg(element: Element, where: str) -> float:
    """CVAT writes a rotated box unturned, with the angle among its attributes."""
    attributes = element.find("attributes")
    for attribute in () if attributes is None else attributes:
        if attribute.findtext("name", "").strip() == "rotation":
            return finite_number(attribute.findtext("value", ""), "rotation", where)
    return math.nan


def _number(element: Element, tag: str, where: str, default: str = "") -> float:
    return finite_number(element.findtext(tag, "").strip() or default, tag, where)
