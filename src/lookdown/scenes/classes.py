"""Choosing and merging a data set's classes."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.nouns import class_key, classes_in_use, merged_name
from lookdown.scenes.scene import ANY_CLASS, Scene

_LEFT_OUT = "box's class was not chosen"
_REPEATED = "box repeats one of a class that it was merged with"
_DROPPED = -2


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
    counts = Counter(dict.fromkeys((name for name in before if name not in names), 0))
    scenes, dropped = [], []
    for scene in dataset.scenes:
        truth, ignored = _unmerged(scene.truth), _unmerged(scene.ignored)
        dropped.append(truth[numbers[truth.labels] == _DROPPED])
        counts.update(before[label] for label in dropped[-1].labels.tolist())
        scenes.append(
            replace(scene, truth=_renumbered(truth, numbers), ignored=_renumbered(ignored, numbers))
        )
    narrowed = replace(
        _noting(dataset, dropped, _LEFT_OUT),
        scenes=scenes,
        classes=[before[number] for number in kept],
        original_classes=[before[number] for number in kept],
        left_out_classes=dataset.left_out_classes | counts,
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
    scenes, repeats = [], []
    for scene in dataset.scenes:
        truth, repeated = _without_repeats(scene.truth)
        repeats.append(repeated)
        scenes.append(replace(scene, truth=_as_merged(truth), ignored=_as_merged(scene.ignored)))
    return replace(
        _noting(dataset, repeats, _REPEATED),
        scenes=scenes,
        classes=[merged_name(classes_in_use(dataset) or dataset.classes)],
        category_ids=dataset.category_ids[:1] or [1],
        merged=True,
    )


def _without_repeats(truth: Detections) -> tuple[Detections, Detections | None]:
    """The first of each box, and the repeats if there are any."""
    if len(set(map(tuple, truth.boxes.tolist()))) == len(truth):
        return truth, None
    is_first = np.zeros(len(truth), bool)
    is_first[np.unique(truth.rectangles, axis=0, return_index=True)[1]] = True
    return truth[is_first], truth[~is_first]


def _noting(dataset: Dataset, dropped: Sequence[Detections | None], reason: str) -> Dataset:
    """The data with a record of the boxes dropped from each scene, so that its splits do not move."""
    skipped, centres = list(dataset.skipped), dict(dataset.left_out_centres)
    for scene, boxes in zip(dataset.scenes, dropped, strict=True):
        if boxes:
            skipped += _skipped(scene, boxes, reason)
            centres[scene.name] = np.vstack(
                [centres.get(scene.name, np.zeros((0, 2))), np.rint(boxes.centres)]
            )
    return replace(dataset, skipped=skipped, left_out_centres=centres)


def _skipped(scene: Scene, boxes: Detections, reason: str) -> list[Skipped]:
    return [Skipped(f"{scene.name} at {x:.0f},{y:.0f}", reason) for x, y in np.rint(boxes.centres).tolist()]


def _as_merged(boxes: Detections) -> Detections:
    if not len(boxes):
        return boxes
    return replace(boxes, labels=np.minimum(boxes.labels, 0), unmerged_labels=boxes.labels)


def _unmerged(boxes: Detections) -> Detections:
    if boxes.unmerged_labels is None:
        return boxes
    return replace(boxes, labels=boxes.unmerged_labels, unmerged_labels=None)


def _renumbered(boxes: Detections, numbers: np.ndarray) -> Detections:
    if not len(boxes):
        return boxes
    labels = numbers[boxes.labels]
    return replace(boxes, labels=labels)[labels != _DROPPED]
