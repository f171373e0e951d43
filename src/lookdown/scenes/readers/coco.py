"""COCO JSON: one file, a file for each split, `annotations/instances_*.json`, or a Roboflow export."""

import math
import re
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.folder import Folder, head, split_in
from lookdown.scenes.readers.labels import ImageEntry, Labels, join, read_json, stated_gsd_m
from lookdown.scenes.readers.pairing import ImageIndex

Parsed = TypeVar("Parsed")
_SECTION = re.compile(r'\s*\{.*?"(images|annotations|categories)"\s*:\s*\[', re.S)
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
_NEEDS = {
    "categories": "a whole-number id and a name",
    "images": "an id of its own and a file_name",
    "annotations": "a listed image_id, a listed category_id and a bbox of [x, y, width, height]",
}


def recognises(folder: Folder) -> bool:
    return any(_SECTION.match(head(path)) for path in folder.annotations(".json"))


def read(folder: Folder) -> Labels:
    candidates = folder.annotations(".json")
    files = [path for path in candidates if folder.only or _holds_boxes(path)]
    if not files:
        raise LookdownError(f"{folder.root} has no COCO annotation file. Name the file, or drop --format.")
    index = ImageIndex(folder)
    labels = join([_read_file(path, folder, index) for path in files])
    labels.skipped += [Skipped(str(path), "not a COCO box file") for path in sorted({*candidates} - {*files})]
    return labels


def _holds_boxes(path: Path) -> bool:
    """A file named for a split counts whatever it holds: if it is broken, that must be heard of."""
    named = path.stem.isalpha() and split_in(path.stem)
    return not path.name.startswith(_OTHER_TASKS) and bool(named or _SECTION.match(head(path)))


def _read_file(path: Path, folder: Folder, index: ImageIndex) -> Labels:
    document = read_json(path)
    split = split_in(path.stem) or folder.split(path)
    categories = _parse(path, document, "categories", _category)
    locate = _locator(path, index)
    images = _parse(path, document, "images", lambda record: _image(record, path, split, locate))
    image_numbers = _numbered([image.id for image in images], path, "images")
    class_numbers = _numbered([id for id, _ in categories], path, "categories")

    def annotation(record: dict[str, Any]) -> tuple[float, ...]:
        x, y, width, height = map(float, record["bbox"])
        if not math.isfinite(x + y + width + height):
            raise ValueError("bbox is not finite")
        image, label = image_numbers[_key(record["image_id"])], class_numbers[_key(record["category_id"])]
        area = float(record.get("area") or width * height)
        return image, label, int(record.get("iscrowd") or 0), area, x, y, x + width, y + height

    rows = _parse(path, document, "annotations", annotation)
    table = np.fromiter(chain.from_iterable(rows), float).reshape(-1, 8)
    labels = Labels(
        classes=[name for _, name in categories],
        category_ids=[id for id, _ in categories],
        images=images,
        image_of=table[:, 0].astype(np.int64),
        boxes=table[:, 4:],
        outline_areas=table[:, 3],
        class_of=table[:, 1].astype(np.int64),
        ignored=table[:, 2] != 0,
        where=lambda row: f"{path}, annotations[{row}]",
    )
    _drop_roboflow_heading(labels, document["categories"])
    return labels


def _parse(path: Path, document: Any, section: str, parse: Callable[[Any], Parsed]) -> list[Parsed]:
    records = document.get(section) if isinstance(document, dict) else None
    if not isinstance(records, list):
        raise LookdownError(
            f'{path} has no "{section}" list. A COCO file needs images, annotations and categories.'
        )
    parsed: list[Parsed] = []
    try:
        for record in records:
            parsed.append(parse(record))
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is not there" if isinstance(error, KeyError) else error
        raise LookdownError(
            f"{path}, {section}[{len(parsed)}]: {cause}. Give it {_NEEDS[section]}."
        ) from error
    return parsed


def _category(record: dict[str, Any]) -> tuple[int, str]:
    return int(record["id"]), str(record["name"]).strip()


def _image(
    record: dict[str, Any], path: Path, split: str | None, locate: Callable[[str], Path]
) -> ImageEntry:
    where = f"{path}, image {record['id']}"
    size = float(record.get("width") or 0), float(record.get("height") or 0)
    return ImageEntry(
        path=locate(record["file_name"].replace("\\", "/")),
        split=split,
        source=None
        if record.get("video_id") is None
        else f"{split or ''} video {record['video_id']}".strip(),
        gsd_m=stated_gsd_m(record.get("gsd"), where),
        id=record["id"],
        stated_size=size if all(size) else None,
        stated_in=str(path),
    )


def _locator(path: Path, index: ImageIndex) -> Callable[[str], Path]:
    part = path.stem.rpartition("_")[2]  # instances_val2017 has its images in val2017.
    folders = part, f"images/{part}", f"{part}/images", "", "images"
    places = dict.fromkeys(base / below for below in folders for base in (path.parent, index.folder.root))
    homes = [place for place in places if place.is_dir()]
    return lambda name: index.folder.first_existing(h / name for h in homes) or index.require(name, path)


def _key(id: Any) -> str:
    """Ids that went through a spreadsheet come back as "1" or 1.0."""
    return str(id).removesuffix(".0")


def _numbered(ids: list[Any], path: Path, section: str) -> dict[str, int]:
    numbers: dict[str, int] = {}
    for number, id in enumerate(ids):
        if numbers.setdefault(_key(id), number) != number:
            raise LookdownError(f"{path}, {section}[{number}]: id {id} is used twice. Give each its own.")
    return numbers


def _drop_roboflow_heading(labels: Labels, categories: list[dict[str, Any]]) -> None:
    """Roboflow lists the project's name first, as the parent of the real classes."""
    parents = [category.get("supercategory") for category in categories]
    if parents[:2] == ["none", *labels.classes[:1]] and not (labels.class_of == 0).any():
        del labels.classes[0], labels.category_ids[0]
        labels.class_of -= 1
