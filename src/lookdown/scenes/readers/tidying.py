"""Faults that labels of any format have: one class under two spellings, and boxes that must not count."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.detections import covered_shares
from lookdown.scenes.readers.folder import comparable
from lookdown.scenes.readers.labels import Labels
from lookdown.scenes.readers.orientation import StatedBoxes
from lookdown.scenes.scene import ANY_CLASS

# Spacing between words. Between digits it has a meaning: `1-1` is not `11`.
_SPACING = re.compile(r"(?<=[^\W\d_])[\s_-]+(?=[^\W_])|(?<=\d)[\s_-]+(?=[^\W\d_])")
_MASKED_SHARE = 0.5
_STEPS_A_PIXEL = 100
_HASH_MULTIPLIER = 1_000_000_007


def one_spelling_each(labels: Labels) -> Labels:
    """Make one class of names that differ only in case or spacing, and say so. The commonest name is kept."""
    counts = np.bincount(labels.class_of[labels.class_of != ANY_CLASS], minlength=len(labels.classes))
    names = [name.strip() for name in labels.classes]
    for number, name in enumerate(names):
        if counts[number] and not name:
            first = int(np.argmax(labels.class_of == number))
            raise LookdownError(
                f"{labels.where(first)}: its class has no name. Name it in the list of classes."
            )
    alike = defaultdict(list)
    for number, name in enumerate(names):
        alike[_SPACING.sub("", comparable(name))].append(number)
    kept: list[int] = []
    notes = list(labels.notes)
    new_numbers = np.full(len(names) + 1, ANY_CLASS)  # ANY_CLASS is -1, so it looks up the last entry.
    for numbers in alike.values():
        new_numbers[numbers] = len(kept)
        kept.append(numbers[counts[numbers].argmax()])
        if len(spellings := dict.fromkeys(names[number] for number in numbers)) > 1:
            notes.append(f"{' and '.join(map(repr, spellings))} are read as one class, {names[kept[-1]]!r}.")
    return replace(
        labels,
        classes=[names[number] for number in kept],
        category_ids=[labels.category_ids[number] for number in kept],
        class_of=new_numbers[labels.class_of],
        notes=notes,
    )


def duplicates(labels: Labels, boxes: StatedBoxes) -> np.ndarray:
    """[N]: True for a box that repeats an earlier one of its image and class, to a hundredth of a pixel."""
    measures = [*boxes.upright.T]
    if boxes.oriented is not None:
        measures += [*np.nan_to_num(boxes.oriented[:, 2:].T)]
    columns = [labels.image_of, labels.class_of, labels.ignored_mask]
    if labels.track_ids is not None:
        columns.append(labels.track_ids)
    columns += [np.rint(each.clip(-1e9, 1e9) * _STEPS_A_PIXEL).astype(np.int64) for each in measures]
    # Sorting whole rows takes seconds on a large data set, so a hash picks out the few that might repeat.
    hashes = np.zeros(len(labels.boxes), np.int64)
    for column in columns:
        hashes = hashes * _HASH_MULTIPLIER + column
    in_order = np.sort(hashes)
    suspects = np.flatnonzero(np.isin(hashes, in_order[1:][in_order[1:] == in_order[:-1]]))
    _, firsts = np.unique(
        np.stack([column[suspects] for column in columns], axis=1), axis=0, return_index=True
    )
    repeated = np.zeros(len(hashes), bool)
    repeated[np.delete(suspects, firsts)] = True
    return repeated


def inside_ignored_regions(labels: Labels, boxes: np.ndarray) -> np.ndarray:
    """[N]: True for an object at least half under its image's ignored regions, as VisDrone's toolkit has it.

    Detections there are dropped, so the object could never be found.
    """
    is_region = labels.class_of == ANY_CLASS
    inside = np.zeros(len(boxes), bool)
    if not is_region.any():
        return inside
    order = np.argsort(labels.image_of, kind="stable")
    starts = np.searchsorted(labels.image_of[order], np.arange(len(labels.images) + 1))
    for image in np.unique(labels.image_of[is_region]):
        rows = order[starts[image] : starts[image + 1]]
        inside[rows] = covered_shares(boxes[rows], boxes[rows[is_region[rows]]]) >= _MASKED_SHARE
    return inside & ~labels.ignored_mask
