"""Matching a detector's classes to the data's, so that it can be scored in the data's own terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from lookdown.detectors.pairing import (
    covered_by,
    index_of,
    of_shared_kinds,
    pair_apart,
    stands_for_kind,
    usual_targets,
)
from lookdown.detectors.protocols import Detector
from lookdown.detectors.traits import traits_of
from lookdown.errors import LookdownError
from lookdown.results.pairing import ClassPairing, listed
from lookdown.scenes.classes import keep_classes, select_classes, unmerged_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.nouns import (
    MERGED_VEHICLES,
    class_key,
    classes_in_use,
    common_kind,
    is_placeholder,
    kind_of,
    merged_name,
    names_a_whole_kind,
)
from lookdown.scenes.overlaps import overlaps

_UNMATCHED = -1
_SAME_OBJECT_IOU = 0.7


class Matched:
    """A detector that answers with the data's labels, and leaves out its other classes."""

    def __init__(
        self,
        model: Detector,
        classes: Sequence[str],
        labels: Sequence[int],
        pairing: ClassPairing | None = None,
    ) -> None:
        """`labels` gives, for each of the model's own labels, an index into `classes`, or -1 for none."""
        self.model = model
        self.classes = list(classes)
        self.labels = np.array(labels)
        self.traits = traits_of(model)
        self.counted = np.flatnonzero(self.labels != _UNMATCHED)
        """The model's own labels that stand for a class of the data."""
        self.pairing = pairing or ClassPairing(
            pairs=self.pairs(),
            merged_classes=[],
            merged_by_default=False,
            detector_left_out=[
                name for name, label in zip(model.classes, labels, strict=True) if label == _UNMATCHED
            ],
            data_left_out={},
        )
        """What was paired and what was left out, for every output to state."""
        self._merges = len(set(self.labels[self.counted])) < len(self.counted)

    def with_model(self, model: Detector) -> Matched:
        """Another model with the same classes, such as a hardened copy, paired in the same way."""
        return Matched(model, self.classes, self.labels.tolist(), self.pairing)

    def pairs(self) -> list[tuple[str, str]]:
        """Each of the model's classes that counts, with the class that it is scored as."""
        return [(self.model.classes[own], self.classes[self.labels[own]]) for own in self.counted.tolist()]

    def predict(self, images: torch.Tensor) -> list[Detections]:
        """The model's detections of the classes that count, with the data's labels."""
        return [self._translated(found) for found in self.model.predict(images)]

    def _translated(self, found: Detections) -> Detections:
        found = found[self.labels[found.labels] != _UNMATCHED]
        if self._merges:
            found = self._one_box_each(found)
        return replace(found, labels=self.labels[found.labels])

    def _one_box_each(self, found: Detections) -> Detections:
        """One target called both car and van would otherwise be a hit and a false alarm.

        Boxes of one class are left alone: the detector has already had its say on those.
        """
        found = found[np.argsort(-found.scores, kind="stable")]
        pairs = overlaps(found, found)
        pairs = pairs[(pairs.first < pairs.second) & (pairs.ious > _SAME_OBJECT_IOU)]
        first_labels, second_labels = found.labels[pairs.first], found.labels[pairs.second]
        pairs = pairs[
            (first_labels != second_labels) & (self.labels[first_labels] == self.labels[second_labels])
        ]
        keep = np.ones(len(found), bool)
        for better, worse in sorted(zip(pairs.first.tolist(), pairs.second.tolist(), strict=True)):
            if keep[better]:
                keep[worse] = False
        return found[keep]


def match_classes(
    model: Detector, name: str, data: Dataset, class_map: Mapping[str, str]
) -> tuple[Dataset, Matched]:
    """Pair a detector's classes with the data's by name or by `class_map`, and never by position.

    `class_map` goes from the detector's names to the data's. Use the data that comes back, and its scenes:
    it may have been merged, or have lost kinds that the detector does not look for. Data without labels comes
    back with the detector's classes.
    """
    detector = _DetectorClasses(name, list(model.classes), traits_of(model).unnamed)
    merged_by_default = False
    if data.labelled:
        mapped = _mapped(detector, data, class_map)
        merged_by_default = not mapped and _merges_by_default(detector, data)
        if merged_by_default:
            data = select_classes(data, None, merge=True)
        data, labels = (
            _pair_merged(detector, data, mapped) if data.merged else _pair_apart(detector, data, mapped)
        )
    else:
        data, labels = _pair_unlabelled(detector, data)
    matched = Matched(model, data.classes, labels)
    of_data = {
        "merged_classes": (classes_in_use(data) or unmerged_classes(data))
        if data.merged and data.labelled
        else [],
        "merged_by_default": merged_by_default,
        "data_left_out": {each: count for each, count in data.left_out_classes.items() if count},
    }
    matched.pairing = matched.pairing.model_copy(update=of_data)
    return data, matched


@dataclass(frozen=True)
class _DetectorClasses:
    detector_name: str
    names: list[str]
    unnamed: bool

    def label_of(self, name: str, flag: str) -> int:
        label = index_of(name, self.names)
        if label is None:
            raise LookdownError(
                f"{flag}: {self.detector_name} has no class {name}. It has {listed(self.names)}."
            )
        return label

    def names_to_pair(self, data: Dataset, mapped: Mapping[int, str]) -> list[str | None]:
        """The name under which each label pairs. None for a label number that says nothing of its class."""
        # Numbers are trusted only where both sides have the very same ones: one side may start at 1.
        same_numbers = set(self.names) == {*unmerged_classes(data), *data.left_out_classes}
        trusted = same_numbers or not self.unnamed
        return [mapped.get(label, name if trusted else None) for label, name in enumerate(self.names)]

    def no_match(self, data: Dataset, missing: Sequence[str]) -> LookdownError:
        kind = kind_of(missing[0])
        likely = next((name for name in self.names if kind and kind_of(name) is kind), self.names[0])
        first_fix = "Pair" if data.merged else "Score all classes as one with --merge-classes, pair"
        return LookdownError(
            f"The classes of {self.detector_name} ({listed(self.names)}) do not cover those of {data.where}: "
            f"nothing matches {listed(missing)}. {first_fix} them with --class-map '{likely}={missing[0]}', "
            "or keep only some with --classes."
        )


def _mapped(detector: _DetectorClasses, data: Dataset, class_map: Mapping[str, str]) -> dict[int, str]:
    """By the detector's label, the data's own spelling of the class that `class_map` gives it."""
    known = list(unmerged_classes(data))
    mapped = {}
    for source, target in class_map.items():
        label = detector.label_of(source, "--class-map")
        if data.merged and class_key(target) in (class_key(data.classes[0]), MERGED_VEHICLES):
            mapped[label] = data.classes[0]
        elif (index := index_of(target, known)) is not None:
            mapped[label] = known[index]
        else:
            raise LookdownError(f"--class-map: {data.where} has no class {target}. It has {listed(known)}.")
    return mapped


def _merges_by_default(detector: _DetectorClasses, data: Dataset) -> bool:
    """Whether the detector's one class names a whole kind, and all the data's classes are of that kind."""
    if data.merged or len(detector.names) > 1 or len(data.classes) == 1:
        return False
    general, in_use = detector.names[0], classes_in_use(data)
    if not names_a_whole_kind(general) or not common_kind(in_use) or in_use == [general]:
        return False
    return common_kind([general, *in_use]) is kind_of(general)


def _pair_apart(
    detector: _DetectorClasses, data: Dataset, mapped: Mapping[int, str]
) -> tuple[Dataset, list[int]]:
    """Every class of the data that has boxes must be paired."""
    in_use = classes_in_use(data) or data.classes
    labels = pair_apart(detector.names_to_pair(data, mapped), data.classes, in_use)
    one_each = len(detector.names) == 1 and len(in_use) == 1 and not mapped
    if one_each and (is_placeholder(detector.names[0]) or is_placeholder(in_use[0])):
        labels = [data.classes.index(in_use[0])]
    missing = [name for name in classes_in_use(data) if data.classes.index(name) not in labels]
    if missing or all(label is None for label in labels):
        raise detector.no_match(data, missing or data.classes)
    return data, [_UNMATCHED if label is None else label for label in labels]


def _pair_merged(
    detector: _DetectorClasses, data: Dataset, mapped: Mapping[int, str]
) -> tuple[Dataset, list[int]]:
    """Choose the detector's classes that count, and then keep the same kinds in the data."""
    in_use = classes_in_use(data) or unmerged_classes(data)
    own = detector.names_to_pair(data, mapped)
    # A class that is mapped to the merged one stands for all of it.
    for_all = [label for label, name in mapped.items() if name == data.classes[0]]
    by_name = len(own) > 1 and bool(mapped or data.asked_classes)
    if by_name:
        # Once the user has said which classes stand for the merged one, no kind is guessed at.
        counted = sorted({*for_all, *_named(own, unmerged_classes(data), [] if for_all else in_use)})
    else:
        counted = [0] if len(own) == 1 else of_shared_kinds(detector.names, in_use)
    counted_names = [detector.names[label] if label in for_all else own[label] or "" for label in counted]

    kept = covered_by(counted_names, in_use) if counted else []
    # Detectors of format version 1 that were trained on merged classes say `vehicle`, whatever they find.
    if not kept and (mapped or detector.names == [MERGED_VEHICLES]):
        kept = in_use
    if not kept:
        raise detector.no_match(data, in_use)
    if data.asked_classes:
        kept = in_use
    if by_name and not for_all and (missing := [name for name in kept if not _named(own, [name], [name])]):
        raise detector.no_match(data, missing)

    left_out = set(in_use) - set(kept)
    narrowed = keep_classes(data, [name for name in unmerged_classes(data) if name not in left_out])
    # The pairing reports these boxes. They are no fault of the labels, as skipped ones are.
    data = replace(narrowed, skipped=data.skipped)
    return data, [0 if label in counted else _UNMATCHED for label in range(len(own))]


def _named(own: Sequence[str | None], theirs: Sequence[str], in_use: Sequence[str]) -> list[int]:
    """The detector's labels that pair with a class of the data, or name the kind of one that has no pair."""
    partners = pair_apart(own, theirs, in_use)
    unpaired = [name for name in in_use if theirs.index(name) not in partners]
    return [
        label
        for label, (name, partner) in enumerate(zip(own, partners, strict=True))
        if partner is not None or (name and any(stands_for_kind(name, each) for each in unpaired))
    ]


def _pair_unlabelled(detector: _DetectorClasses, data: Dataset) -> tuple[Dataset, list[int]]:
    """The detector's clean detections will stand in for labels, so both sides keep the same classes."""
    asked = {detector.names[detector.label_of(name, "--classes")] for name in data.asked_classes}
    kept = [label for label, name in enumerate(detector.names) if name in asked] or usual_targets(
        detector.names
    )
    names = [detector.names[label] for label in kept]
    labels = np.full(len(detector.names), _UNMATCHED)
    if data.merged:
        labels[kept] = 0
        data = replace(data, classes=[merged_name(names)], original_classes=names)
    else:
        labels[kept] = range(len(kept))
        data = replace(
            data, classes=names, original_classes=names, category_ids=[label + 1 for label in kept]
        )
    return data, labels.tolist()
