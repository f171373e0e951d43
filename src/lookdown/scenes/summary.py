"""What a reader saw, as `lookdown inspect` gives it."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import FileRaster
from lookdown.scenes.scene import Scene
from lookdown.scenes.splits import split


def summarise(dataset: Dataset) -> dict[str, Any]:
    """Ready for JSON. `gsd_m` is the median over the images that have one."""
    scenes = dataset.scenes
    truth = Detections.join([scene.truth for scene in scenes])
    counts: Counter[str] = Counter()
    for name, count in zip(
        dataset.classes, np.bincount(truth.labels, minlength=len(dataset.classes)), strict=True
    ):
        counts[name] += int(count)
    gsds = _spread([scene.gsd_m for scene in scenes if scene.gsd_m])
    lengths_m = [scene.truth.sizes.max(axis=1) * scene.gsd_m for scene in scenes if scene.gsd_m]
    rasters = [scene.raster for scene in scenes if isinstance(scene.raster, FileRaster)]
    return {
        "format": dataset.format,
        "labelled": dataset.labelled,
        "images": len(scenes),
        "empty_images": sum(not len(scene.truth) for scene in scenes),
        "boxes": len(truth),
        "classes": dict(counts),
        "ignored": sum(len(scene.ignored) for scene in scenes),
        "gsd_m": gsds and gsds["median"],
        "gsd_range_m": gsds and [gsds["min"], gsds["max"]],
        "images_without_gsd": sum(not scene.gsd_m for scene in scenes),
        "image_side_px": _spread([max(scene.width, scene.height) for scene in scenes]),
        "object_length_px": _spread(truth.sizes.max(axis=1)),
        "object_length_m": _spread(np.concatenate([[], *lengths_m])),
        "white_level": next((raster.white for raster in rasters if raster.image.deep), None),
        "skipped": _by_reason(dataset.skipped),
        "clipped": _by_reason(dataset.clipped),
        "groups": dict(sorted(Counter(scene.source for scene in scenes).items())),
        **_splits(dataset),
    }


def _spread(values: ArrayLike) -> dict[str, float] | None:
    if not np.size(values):
        return None
    figures = np.percentile(np.asarray(values, float), [0, 50, 100])
    return {name: float(f"{x:.6g}") for name, x in zip(("min", "median", "max"), figures, strict=True)}


def _by_reason(notes: list[Skipped]) -> list[dict[str, Any]]:
    places = defaultdict(list)
    for note in notes:
        places[note.reason].append(note.where)
    return [
        {"reason": reason, "count": len(where), "where": list(dict.fromkeys(where))}
        for reason, where in places.items()
    ]


def _splits(dataset: Dataset) -> dict[str, Any]:
    """Data that cannot be split can still be inspected and evaluated, so that is a note and no error."""
    try:
        splits = split(dataset)
    except LookdownError as error:
        return {"splits": None, "notes": [str(error)]}
    parts = {"train": splits.train, "validation": splits.validation, "test": splits.test}
    return {"splits": {name: _counts(part) for name, part in parts.items()}, "notes": splits.notes}


def _counts(scenes: list[Scene]) -> dict[str, int]:
    return {
        "images": len(scenes),
        "boxes": sum(len(scene.truth) for scene in scenes),
        "sources": len({scene.source for scene in scenes}),
    }
