"""Pascal VOC: an XML file for each image, matched by its own name since `filename` is often stale."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.folder import Folder, comparable, head, refuse_large
from lookdown.scenes.readers.labels import ImageEntry, Labels, classes_by_name
from lookdown.scenes.readers.pairing import listed_splits, pair_all


class _Object(NamedTuple):
    image: int
    where: str
    name: str
    box: list[float]
    difficult: bool


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which could pull in other files")


def recognises(folder: Folder) -> bool:
    return any("<annotation>" in (text := head(path)) or "<annotation " in text for path in _files(folder))


def read(folder: Folder) -> Labels:
    documents = {path: _parse(path) for path in _files(folder)}
    others = [path for path, root in documents.items() if root.tag != "annotation"]
    pairs = pair_all(
        folder, [path for path, root in documents.items() if root.tag == "annotation"], folder.images
    )
    splits = listed_splits([path for path in folder.files(".txt") if path.parent.name.lower() == "main"])
    images, objects = [], list[_Object]()
    for number, (image, file) in enumerate(pairs.items()):
        split = splits.get(comparable(file.stem)) or folder.split(image)
        images.append(ImageEntry(image, split, stated_size=_size(documents[file], file), stated_in=str(file)))
        objects += _objects(documents[file], file, number)
    classes, ids, class_of = classes_by_name([found.name for found in objects])
    return Labels(
        classes=classes,
        category_ids=ids,
        images=images,
        image_of=np.array([found.image for found in objects], np.int64),
        boxes=np.array([found.box for found in objects]).reshape(-1, 4),
        class_of=class_of,
        ignored=np.array([found.difficult for found in objects], bool),
        where=lambda row: objects[row].where,
        skipped=[Skipped(str(path), "not a VOC annotation") for path in others],
    )


def _files(folder: Folder) -> list[Path]:
    return folder.annotations(".xml")


def _parse(path: Path) -> ElementTree.Element:
    refuse_large(path)
    try:
        return ElementTree.parse(path, ElementTree.XMLParser(target=_NoDoctype())).getroot()
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise LookdownError(f"{path} cannot be read as XML: {error}. Correct or export it again.") from error


def _size(root: ElementTree.Element, path: Path) -> tuple[float, float] | None:
    width, height = (_number(root, f"size/{tag}", str(path), default="0") for tag in ("width", "height"))
    return (width, height) if width and height else None


def _objects(root: ElementTree.Element, path: Path, image: int) -> Iterator[_Object]:
    for number, element in enumerate(root.iterfind("object"), start=1):
        where = f"{path}, object {number}"
        if not (name := element.findtext("name", "").strip()):
            raise LookdownError(f"{where} has no <name>. Give its class.")
        box = [_number(element, f"bndbox/{tag}", where) for tag in ("xmin", "ymin", "xmax", "ymax")]
        difficult = element.findtext("difficult", "").strip().lower() in ("1", "true")
        yield _Object(image, where, name, box, difficult)


def _number(element: ElementTree.Element, tag: str, where: str, default: str = "") -> float:
    text = element.findtext(tag, "").strip() or default
    try:
        if math.isfinite(float(text)):
            return float(text)
    except ValueError:
        pass
    raise LookdownError(f"{where}: {tag} is {text!r}. Give a number of pixels.")
