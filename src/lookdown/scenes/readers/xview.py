"""xView (Lam et al. 2018): one GeoJSON file whose features carry pixel boxes."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.documents import read_json
from lookdown.scenes.readers.folder import Folder, head
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.joining import read_and_join
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.xview_classes import CLASSES

GSD_M = 0.3
_NEVER_PUBLISHED = "1395.tif"
_BOUNDS = re.compile(",".join([r" *-?[0-9]{1,9}(?:\.[0-9]+)? *"] * 4))
_CLASS_NUMBERS = {key: number for number, id in enumerate(CLASSES) for key in (id, str(id))}


def recognises(folder: Folder) -> bool:
    """Whether a GeoJSON file holds xView's pixel boxes."""
    return bool(_files(folder))


def read(folder: Folder) -> Labels:
    """The faults of the published file are skipped and reported."""
    return read_and_join(
        folder, _files(folder) or folder.annotations(".geojson"), _read_file, "xView GeoJSON"
    )


def _files(folder: Folder) -> list[Path]:
    return [path for path in folder.annotations(".geojson", ".json") if '"bounds_imcoords"' in head(path)]


def _read_file(path: Path, index: ImageIndex) -> Labels:
    names, types, bounds = _columns(path)
    found = {name: _locate(name, path, index) for name in dict.fromkeys(names)}
    paths = {name: image for name, image in found.items() if image}
    image_of = _numbers(names, {name: number for number, name in enumerate(paths)})
    class_of = _numbers(types, _CLASS_NUMBERS)
    faults = {
        "labelled image was never published": image_of < 0,
        "type_id has no name": class_of < 0,
        "bounds are empty or malformed": ~np.fromiter(map(_BOUNDS.fullmatch, bounds), bool, len(bounds)),
    }
    skipped = []
    good = np.ones(len(names), bool)
    for reason, faulty in faults.items():
        skipped += [Skipped(f"{path}, features[{row}]", reason) for row in np.flatnonzero(faulty & good)]
        good &= ~faulty
    rows = np.flatnonzero(good)
    texts = [bounds[row] for row in rows.tolist()]
    return Labels(
        classes=list(CLASSES.values()),
        category_ids=list(CLASSES),
        images=[_entry(image, path, index.folder) for image in paths.values()],
        image_of=image_of[rows],
        boxes=np.loadtxt(texts, delimiter=",", ndmin=2) if texts else np.zeros((0, 4)),
        class_of=class_of[rows],
        where=lambda box: f"{path}, features[{rows[box]}]",
        skipped=skipped,
        accounted_for={path},
    )


def _columns(path: Path) -> tuple[list[str], list[Any], list[str]]:
    """The image name, the type id and the bounds of every feature."""
    document = read_json(path, object_hook=_essentials)
    features = document.get("features") if isinstance(document, dict) else None
    if not isinstance(features, list):
        raise LookdownError(f'{path} has no "features" list. Give xView\'s own GeoJSON file.')
    for row, feature in enumerate(features):
        name, type_id, _ = feature if type(feature) is tuple else (None, None, None)
        if type(name) is not str or type(type_id) not in (int, float, str):
            raise LookdownError(
                f"{path}, features[{row}] lacks an image_id or a type_id. Correct or remove the feature."
            )
    names = [name for name, _, _ in features]
    type_ids = [type_id for _, type_id, _ in features]
    return names, type_ids, [str(bounds) for _, _, bounds in features]


def _essentials(record: Json) -> Any:
    """Cut each feature down as it is parsed: its polygon would cost most of the time and memory."""
    if "image_id" in record:
        return record["image_id"], record.get("type_id"), record.get("bounds_imcoords")
    return record if "features" in record else record.get("properties")


def _numbers(keys: list[Any], numbers: dict[Any, int]) -> np.ndarray:
    return np.array([numbers.get(key, -1) for key in keys], np.int64)


def _locate(name: str, path: Path, index: ImageIndex) -> Path | None:
    return index.find(name, path) if name == _NEVER_PUBLISHED else index.require(name, path)


def _entry(image: Path, path: Path, folder: Folder) -> ImageEntry:
    return ImageEntry(image, folder.split(image), source=image.stem, gsd_m=GSD_M, stated_in=str(path))
