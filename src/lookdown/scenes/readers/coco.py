"""COCO JSON: one file, a file for each split, `annotations/instances_*.json`, or a tool's export."""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.scenes.readers.documents import finite_number, read_json
from lookdown.scenes.readers.folder import HEAD_CHARACTERS, Folder, head, split_in
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.joining import read_and_join
from lookdown.scenes.readers.labels import ImageEntry, Labels, Polygons, grouped_polygons, stated_gsd_m

_SECTION = re.compile(r'"(images|annotations|categories)"\s*:\s*\[')
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
_NEEDS = {
    "categories": "a whole-number id and a name",
    "images": "an id of its own and a file_name",
    "annotations": "a listed image_id, a listed category_id and a bbox of [x, y, width, height]",
}


class _Category(NamedTuple):
    id: int
    name: str


class _Numbers(dict[object, int]):
    """The position of each id. Ids that went through a spreadsheet come back as "1" or 1.0."""

    def __init__(self, ids: list[Any], path: Path, section: str) -> None:
        for number, id in enumerate(ids):
            if self.setdefault(str(id).removesuffix(".0"), number) != number:
                raise LookdownError(f"{path}, {section}[{number}]: id {id} is used twice. Give each its own.")

    def __missing__(self, id: object) -> int:
        text = str(id).removesuffix(".0")
        if text not in self:
            raise KeyError(text)
        self[id] = self[text]
        return self[text]


def recognises(folder: Folder) -> bool:
    """Whether any JSON file has COCO's sections."""
    return any(map(_has_sections, folder.annotations(".json")))


def read(folder: Folder) -> Labels:
    """Every file of boxes is read. Those of COCO's other tasks, such as captions, are skipped."""
    candidates = folder.annotations(".json")
    files = [path for path in candidates if folder.only or _holds_boxes(path)]
    labels = read_and_join(folder, files, _read_file, "COCO annotation")
    labels.skip_files(sorted({*candidates} - {*files}), "not a COCO box file")
    return labels


def _has_sections(path: Path) -> bool:
    """Categories alone are a list of class names, unless the rest may follow beyond the file's head."""
    text = head(path)
    sections = set(_SECTION.findall(text)) if text.lstrip().startswith("{") else set()
    if len(text) < HEAD_CHARACTERS:
        sections.discard("categories")
    return bool(sections)


def _holds_boxes(path: Path) -> bool:
    """A file named for a split counts whatever it holds: if it is broken, that must be heard of."""
    named = path.stem.isalpha() and split_in(path.stem)
    return not path.name.startswith(_OTHER_TASKS) and bool(named or _has_sections(path))


def _read_file(path: Path, index: ImageIndex) -> Labels:
    document = read_json(path)
    split = split_in(path.stem) or index.folder.split_below_root(path)
    categories = _parse(path, document, "categories", _category)
    images = _parse(path, document, "images", lambda record: _image(record, path, split, index))
    image_numbers = _Numbers([image.id for image in images], path, "images")
    class_numbers = _Numbers([category.id for category in categories], path, "categories")

    def annotation(record: Json) -> tuple[float, ...]:
        x, y, width, height = map(float, record["bbox"])
        if not math.isfinite(x + y + width + height):
            raise ValueError("bbox is not finite")
        image = image_numbers[record["image_id"]]
        label = class_numbers[record["category_id"]]
        area = float(record.get("area") or width * height)
        return image, label, int(record.get("iscrowd") or 0), area, x, y, x + width, y + height

    rows = _parse(path, document, "annotations", annotation)
    table = np.fromiter(chain.from_iterable(rows), float).reshape(-1, 8)
    image_of, class_of, is_crowd, areas = table[:, :4].T
    detailed = {
        row: record
        for row, record in enumerate(document["annotations"])
        if record.get("segmentation") or "attributes" in record
    }
    labels = Labels(
        classes=[category.name for category in categories],
        category_ids=[category.id for category in categories],
        images=images,
        image_of=image_of.astype(np.int64),
        boxes=table[:, 4:],
        class_of=class_of.astype(np.int64),
        where=lambda row: f"{path}, annotations[{row}]",
        ignored=is_crowd != 0,
        outline_areas=areas,
        polygons=_outlines(detailed),
        accounted_for={path},
    )
    _apply_cvat_attributes(labels, detailed)
    _drop_roboflow_heading(labels, document["categories"])
    return labels


def _parse[Parsed](path: Path, document: Any, section: str, parse: Callable[[Any], Parsed]) -> list[Parsed]:
    """Each record of a section, parsed. The first that is faulty is named in an error."""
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


def _category(record: Json) -> _Category:
    name = record["name"]
    return _Category(int(record["id"]), "" if name is None else str(name).strip())


def _image(record: Json, path: Path, file_split: str | None, index: ImageIndex) -> ImageEntry:
    """A file that is not one split by its name or place can still list images in split folders."""
    image = index.locate(record["file_name"], path)
    size = float(record.get("width") or 0), float(record.get("height") or 0)
    source = None
    if record.get("video_id") is not None:  # Each file numbers its own videos.
        source = f"{file_split or ''} video {record['video_id']}".strip()
    return ImageEntry(
        path=image,
        split=file_split or index.folder.split(image),
        source=source,
        gsd_m=stated_gsd_m(record.get("gsd"), f"{path}, image {record['id']}"),
        id=record["id"],
        stated_size=size if all(size) else None,
        stated_in=str(path),
    )


def _outlines(annotations: dict[int, Json]) -> list[Polygons]:
    """The points of each segmentation's polygons. A mask, or anything malformed, gives none."""
    points_by_row = {}
    for row, record in annotations.items():
        if (parts := record.get("segmentation")) and isinstance(parts, list):
            with suppress(TypeError, ValueError, OverflowError):
                points = list(map(float, chain.from_iterable(parts) if isinstance(parts[0], list) else parts))
                if len(points) >= 6 and len(points) % 2 == 0:
                    points_by_row[row] = points
    return grouped_polygons(points_by_row)


def _apply_cvat_attributes(labels: Labels, annotations: dict[int, Json]) -> None:
    """CVAT writes a rotated box unturned with its angle beside it, and calls every mask a crowd."""
    rotations_deg = np.full(len(labels.boxes), np.nan)
    ignored = labels.ignored_mask
    for row, record in annotations.items():
        if not isinstance(attributes := record.get("attributes"), dict):
            continue
        segmentation = record.get("segmentation")
        if attributes.get("rotation") is not None and not segmentation:
            rotations_deg[row] = finite_number(attributes["rotation"], "rotation", labels.where(row))
        if isinstance(segmentation, dict) and "occluded" in attributes and not attributes.get("is_crowd"):
            ignored[row] = False
    labels.ignored = ignored
    if np.isfinite(rotations_deg).any():
        labels.rotations_deg = rotations_deg


def _drop_roboflow_heading(labels: Labels, categories: list[Json]) -> None:
    """Roboflow lists the project's name first, as the parent of the real classes."""
    parents = [category.get("supercategory") for category in categories]
    if parents[:2] == ["none", *labels.classes[:1]] and not (labels.class_of == 0).any():
        del labels.classes[0], labels.category_ids[0]
        labels.class_of -= 1
