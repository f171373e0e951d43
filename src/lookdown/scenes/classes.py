"""Choosing and merging a data set's classes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import MERGED_CLASS, Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.readers.folder import comparable
from lookdown.scenes.scene import ANY_CLASS

_LEFT_OUT = "box's class was not chosen"
_DROPPED = -2


def select_classes(dataset: Dataset, names: Sequence[str] | None, merge: bool) -> Dataset:
    """Keep the named classes, in the data's order; then, with `merge`, make them one."""
    known = len(dataset.classes)
    kept = _class_numbers(dataset, names) if names and dataset.labelled else range(known)
    classes, ids = [dataset.classes[n] for n in kept], [dataset.category_ids[n] for n in kept]
    dataset = replace(
        dataset, classes=classes, category_ids=ids, original_classes=classes, asked_classes=list(names or ())
    )
    if merge:
        dataset = replace(dataset, classes=[MERGED_CLASS], category_ids=ids[:1] or [1], merged=True)
    if not (names or merge):
        return dataset
    new = {old: 0 if merge else number for number, old in enumerate(kept)}
    # ANY_CLASS is -1, so it looks up the last entry.
    numbers = np.array([*(new.get(old, _DROPPED) for old in range(known)), ANY_CLASS], np.int64)
    scenes = [
        replace(scene, truth=_renumber(scene.truth, numbers), ignored=_renumber(scene.ignored, numbers))
        for scene in dataset.scenes
    ]
    left_out = [
        Skipped(f"{scene.name} at {x:.0f},{y:.0f}", _LEFT_OUT)
        for scene in (dataset.scenes if names else [])
        for x, y in np.rint(scene.truth.centres[numbers[scene.truth.labels] == _DROPPED]).tolist()
    ]
    return replace(dataset, scenes=scenes, skipped=dataset.skipped + left_out)


def left_out_centres(dataset: Dataset) -> dict[str, list[list[float]]]:
    """By scene name, the pixel at the centre of each box whose class was not chosen."""
    centres: dict[str, list[list[float]]] = {}
    for where, reason in dataset.skipped:
        if reason == _LEFT_OUT:
            name, _, pixel = where.rpartition(" at ")
            centres.setdefault(name, []).append([float(value) for value in pixel.split(",")])
    return centres


def _class_numbers(dataset: Dataset, names: Sequence[str]) -> Sequence[int]:
    known = [comparable(name) for name in dataset.classes]
    wanted = {comparable(name.strip()): name for name in names}
    if unknown := [name for key, name in wanted.items() if key not in known]:
        raise LookdownError(
            f"{dataset.name} has no class {unknown[0]!r}. Choose from: {', '.join(dataset.classes)}."
        )
    return [number for number, name in enumerate(known) if name in wanted]


def _renumber(boxes: Detections, numbers: np.ndarray) -> Detections:
    if not len(boxes):
        return boxes
    labels = numbers[boxes.labels]
    return replace(boxes, labels=labels)[labels != _DROPPED]
