"""Matching a detector's classes to the data's, so that it can be scored in the data's own terms."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torchvision.ops import batched_nms

from lookdown.detectors.protocols import Detector
from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.readers.folder import comparable

_UNMATCHED = -1
_SAME_OBJECT_IOU = 0.7
_ROAD_VEHICLES = re.compile(r"\b(car|van|truck|lorry|bus|pickup|vehicle)\b")


class Matched:
    """A detector that answers with the data's labels, and leaves out its other classes."""

    def __init__(self, model: Detector, classes: Sequence[str], labels: Sequence[int]) -> None:
        self.model, self.classes, self.labels = model, list(classes), np.array(labels)
        self.input_px = getattr(model, "input_px", None)
        self.tile_px = getattr(model, "tile_px", None)
        self.context_px = getattr(model, "context_px", None)
        self.counted = np.flatnonzero(self.labels != _UNMATCHED)
        """The model's own labels that stand for a class of the data."""
        self._merges = len(set(self.labels[self.counted])) < len(self.counted)

    def pairs(self) -> list[tuple[str, str]]:
        return [(self.model.classes[own], self.classes[self.labels[own]]) for own in self.counted.tolist()]

    def predict(self, images: torch.Tensor) -> list[Detections]:
        return [self._translated(found) for found in self.model.predict(images)]

    def _translated(self, found: Detections) -> Detections:
        found = replace(found, labels=self.labels[found.labels])
        found = found[found.labels != _UNMATCHED]
        if not self._merges:
            return found
        # One vehicle called both car and van would otherwise be a hit and a false alarm.
        parts = (torch.from_numpy(part) for part in (found.boxes, found.scores, found.labels))
        return found[batched_nms(*parts, _SAME_OBJECT_IOU).numpy()]


def _listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _folded(name: str) -> str:
    return comparable(name.strip())


def _vehicles_among(own: Sequence[str], named_by_data: Collection[str] = ()) -> list[int]:
    """Every label, except for a model that also knows people: a kite on a patch is no false vehicle."""
    vehicles = [n for n, name in enumerate(own) if name in named_by_data or _ROAD_VEHICLES.search(name)]
    return vehicles if vehicles and {"person", "pedestrian"} & set(own) else list(range(len(own)))


def match_classes(
    model: Detector, name: str, data: Dataset, class_map: Mapping[str, str]
) -> tuple[Dataset, Matched]:
    """By name in any case, then by `class_map` (detector's name to data's). Never by position.

    Data without labels comes back with the detector's classes.
    """
    if not data.labelled:
        return _for_unlabelled(model, name, data)
    own = [_folded(each) for each in model.classes]
    original = list(data.original_classes or data.classes)
    label_of = {_folded(each): 0 if data.merged else label for label, each in enumerate(original)}
    label_of |= {_folded(each): label for label, each in enumerate(data.classes)}
    for source, target in class_map.items():
        if _folded(source) not in own:
            raise LookdownError(
                f"--class-map: {name} has no class {source}. It has {_listed(model.classes)}."
            )
        if _folded(target) not in label_of:
            raise LookdownError(
                f"--class-map: {data.name} has no class {target}. It has {_listed(original)}."
            )
    renamed = {_folded(source): _folded(target) for source, target in class_map.items()}
    labels = [label_of.get(renamed.get(each, each), _UNMATCHED) for each in own]

    alone = len(own) == 1 and (data.merged or (getattr(model, "unnamed", False) and len(data.classes) == 1))
    if alone or (data.merged and not class_map and not data.asked_classes):
        labels = [0 if label in _vehicles_among(own, label_of) else _UNMATCHED for label in range(len(own))]
    present = set(np.concatenate([scene.truth.labels for scene in data.scenes]).tolist())
    missing = [data.classes[label] for label in sorted(present - set(labels))]
    if missing or max(labels) == _UNMATCHED:
        missing = original if data.merged or not missing else missing
        raise LookdownError(
            f"The classes of {name} ({_listed(model.classes)}) do not cover those of {data.name}: nothing "
            f"matches {_listed(missing)}. Score all classes as one with --merge-classes, pair them with "
            f"--class-map '{model.classes[0]}={missing[0]}', or keep only some with --classes."
        )
    return data, Matched(model, data.classes, labels)


def _for_unlabelled(model: Detector, name: str, data: Dataset) -> tuple[Dataset, Matched]:
    own = [_folded(each) for each in model.classes]
    if unknown := [each for each in data.asked_classes if _folded(each) not in own]:
        raise LookdownError(f"--classes: {name} has no class {unknown[0]}. It has {_listed(model.classes)}.")
    asked = set(map(_folded, data.asked_classes))
    kept = [label for label, each in enumerate(own) if each in asked] or _vehicles_among(own)
    if not data.merged:
        data = replace(data, classes=[model.classes[n] for n in kept], category_ids=[n + 1 for n in kept])
    labels = [(0 if data.merged else kept.index(n)) if n in kept else _UNMATCHED for n in range(len(own))]
    return data, Matched(model, data.classes, labels)
