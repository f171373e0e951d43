"""Choosing and merging a data set's classes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.nouns import class_key, classes_in_use, merged_name
from lookdown.scenes.scene import ANY_CLASS, Scene

_LEFT_OUT = "box's class was not chosen"
_REPEATED = "box repeats one of a class that it was merged with"
_DROPPED = -2
_HASH_MULTIPLIER = 1_000_000_007


def select_classes(dataset: Dataset, names: Sequence[str] | None, merge: bool) -> Dataset:
    """Keep the named classes, in the data's order; then, with `merge`, make them one."""
    if names:
        if dataset.labelled:
            dataset = keep_classes(dataset, _known_names(dataset, names))
        dataset = replace(dataset, asked_classes=list(names))
    if dataset.merged:
        return dataset
    dataset = replace(dataset, original_classes=dataset.classes)
    return _merged(dataset) if merge else dataset


def keep_classes(dataset: Dataset, names: Collection[str]) -> Dataset:
    """Leave out every other class. Of merged data, `names` are among the classes that were merged."""
    before = unmerged_classes(dataset)
    kept = [number for number, name in enumerate(before) if name in names]
    if len(kept) == len(before):
        return dataset
    # ANY_CLASS is -1, so it looks up the last entry.
    numbers = np.array([_DROPPED] * len(before) + [ANY_CLASS])
    numbers[kept] = range(len(kept))
    truth = Detections.join([_unmerged(scene.truth) for scene in dataset.scenes])
    counts = np.bincount(truth.labels, minlength=len(before)).tolist()
    left_out = {name: count for name, count in zip(before, counts, strict=True) if name not in names}
    scenes = [
        scene.with_labels(_renumbered(scene.truth, numbers), _renumbered(scene.ignored, numbers))
        for scene in dataset.scenes
    ]
    narrowed = replace(
        _noting(dataset, truth, numbers[truth.labels] == _DROPPED, _LEFT_OUT),
        scenes=scenes,
        classes=[before[number] for number in kept],
        original_classes=[before[number] for number in kept],
        left_out_classes=dataset.left_out_classes | left_out,
        merged=False,
    )
    if dataset.merged:
        return _merged(narrowed)
    return replace(narrowed, category_ids=[dataset.category_ids[number] for number in kept])


def relabelled(scenes: Sequence[Scene], before: Dataset, after: Dataset) -> list[Scene]:
    """Scenes that were taken from `before`, such as a split, given the classes that `after` has."""
    if not after.labelled:
        return list(scenes)
    part = keep_classes(replace(before, scenes=list(scenes)), unmerged_classes(after))
    return select_classes(part, None, after.merged).scenes


def unmerged_classes(dataset: Dataset) -> list[str]:
    """The data's classes as they stood before any merging."""
    return (dataset.merged and dataset.original_classes) or dataset.classes


def _known_names(dataset: Dataset, names: Sequence[str]) -> list[str]:
    """The data's own spelling of the classes that the user named."""
    classes = unmerged_classes(dataset)
    known = []
    for name in names:
        alike = [each for each in classes if class_key(each) == class_key(name)]
        if not alike:
            raise LookdownError(f"{dataset.where} has no class {name!r}. Choose from: {', '.join(classes)}.")
        known += [name] if name in alike else alike
    return known


def _merged(dataset: Dataset) -> Dataset:
    """One class, named for what it holds. A box that was labelled under two classes is kept once."""
    in_use = classes_in_use(dataset)
    # The readers have already dropped the boxes that repeat within a class.
    distinct = _without_repeats(dataset) if len(in_use) > 1 else dataset
    return replace(
        distinct,
        scenes=[
            scene.with_labels(_as_merged(scene.truth), _as_merged(scene.ignored)) for scene in distinct.scenes
        ],
        classes=[merged_name(in_use or dataset.classes)],
        category_ids=dataset.category_ids[:1] or [1],
        merged=True,
    )


def _without_repeats(dataset: Dataset) -> Dataset:
    owners = _scene_numbers(dataset)
    if not _may_repeat(np.concatenate([scene.truth.boxes for scene in dataset.scenes]), owners):
        return dataset
    truth = Detections.join([scene.truth for scene in dataset.scenes])
    repeated = _repeats(truth, owners)
    scenes = list(dataset.scenes)
    for number in np.unique(owners[repeated]):
        start, end = np.searchsorted(owners, [number, number + 1])
        scenes[number] = replace(scenes[number], truth=scenes[number].truth[~repeated[start:end]])
    return replace(_noting(dataset, truth, repeated, _REPEATED), scenes=scenes)


def _may_repeat(boxes: np.ndarray, owners: np.ndarray) -> bool:
    """Whether two upright boxes of a scene have one hash. Few data sets do, and hashes sort far quicker."""
    first_corner, second_corner = boxes.astype(np.float32).view(np.int64).T
    hashes = np.sort((first_corner * _HASH_MULTIPLIER + second_corner) * _HASH_MULTIPLIER + owners)
    return bool((hashes[1:] == hashes[:-1]).any())


def _scene_numbers(dataset: Dataset) -> np.ndarray:
    """For each box of all the scenes in turn, the number of its scene."""
    return np.repeat(np.arange(len(dataset.scenes)), [len(scene.truth) for scene in dataset.scenes])


def _repeats(truth: Detections, owners: np.ndarray) -> np.ndarray:
    """Which boxes are the same as an earlier one of their scene."""
    rows = np.column_stack([owners.astype(np.float32), truth.rectangles])
    # Sorting each row as one string of bytes is many times quicker than sorting by columns.
    as_bytes = rows.view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    repeated = np.ones(len(truth), bool)
    repeated[np.unique(as_bytes, return_index=True)[1]] = False
    return repeated


def _noting(dataset: Dataset, truth: Detections, dropped: np.ndarray, reason: str) -> Dataset:
    """The data with a record of the boxes dropped from all its `truth`, so that its splits do not move."""
    pixels = np.rint(truth.centres[dropped])
    owners = _scene_numbers(dataset)[dropped]
    names = [scene.name for scene in dataset.scenes]
    xs, ys = pixels.astype(int).T.tolist()
    skipped = [
        Skipped(f"{names[number]} at {x},{y}", reason)
        for number, x, y in zip(owners.tolist(), xs, ys, strict=True)
    ]
    centres = dict(dataset.left_out_centres)
    starts = np.searchsorted(owners, np.arange(len(names) + 1)).tolist()
    for name, (start, stop) in zip(names, pairwise(starts), strict=True):
        if stop > start:
            of_scene = pixels[start:stop]
            centres[name] = np.vstack([centres[name], of_scene]) if name in centres else of_scene
    return replace(dataset, skipped=dataset.skipped + skipped, left_out_centres=centres)


def _as_merged(boxes: Detections) -> Detections:
    if not len(boxes):
        return boxes
    return boxes.with_classes(np.minimum(boxes.labels, 0), unmerged_labels=boxes.labels)


def _unmerged(boxes: Detections) -> Detections:
    if boxes.unmerged_labels is None:
        return boxes
    return boxes.with_classes(boxes.unmerged_labels)


def _renumbered(boxes: Detections, numbers: np.ndarray) -> Detections:
    if not len(boxes):
        return boxes
    labels = numbers[_unmerged(boxes).labels]
    return boxes.with_classes(labels)[labels != _DROPPED]
