"""What every score starts from: all scenes' boxes side by side, and greedy one-to-one matching."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookdown.scenes.detections import Detections, covered_shares
from lookdown.scenes.overlaps import Overlaps, overlaps
from lookdown.scenes.scene import ANY_CLASS, Scene

MATCH_IOU = 0.5
MOSTLY = 0.5
"""The share of a box that must lie inside a region for the box to be in it."""


class Pooled(NamedTuple):
    """The boxes of many images in one set."""

    boxes: Detections
    images: np.ndarray
    """[N]: the number of each box's image."""

    @classmethod
    def of(cls, parts: Sequence[Detections]) -> Pooled:
        """From each image's boxes in turn."""
        return cls(Detections.join(parts), np.repeat(np.arange(len(parts)), [len(part) for part in parts]))

    def only(self, keep: np.ndarray) -> Pooled:
        """Select by mask or index array."""
        return Pooled(self.boxes[keep], self.images[keep])

    def overlaps(self, other: Pooled) -> Overlaps:
        """The pairs that overlap within an image."""
        return overlaps(self.boxes, other.boxes, self.images, other.images)

    def overlaps_in_class(self, other: Pooled) -> Overlaps:
        """The pairs of one class that overlap within an image."""
        pairs = self.overlaps(other)
        return pairs[self.boxes.labels[pairs.first] == other.boxes.labels[pairs.second]]


def outside_ignored_regions(scene: Scene, found: Detections) -> Detections:
    """Drop the detections that lie at least half under the ignored regions, as VisDrone's toolkit does."""
    if not len(scene.ignored):
        return found
    regions = scene.ignored.boxes[scene.ignored.labels == ANY_CLASS]
    keep = covered_shares(found.boxes, regions) < MOSTLY
    # Readers drop truth by the same rule. Cutting a chip can leave some, and that must still be findable.
    pairs = overlaps(found, scene.truth[covered_shares(scene.truth.boxes, regions) >= MOSTLY])
    keep[pairs.first[pairs.ious >= MATCH_IOU]] = True
    return found[keep]


def pooled_detections(scenes: Sequence[Scene], found: Sequence[Detections]) -> Pooled:
    """The detections that are scored: image by image, and within an image best first."""
    pooled = Pooled.of([outside_ignored_regions(*pair) for pair in zip(scenes, found, strict=True)])
    return pooled.only(np.lexsort((-pooled.boxes.scores, pooled.images)))


def match_greedily(detections: np.ndarray, truths: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Go through the pairs in order, and take each whose detection and truth are both still free.

    `detections` and `truths` [P] are the pairs' indices. Each column of `allowed` [P, C] is a separate
    matching, such as one at each IoU threshold, and there may be up to 62. The result [P, C] marks the pairs
    that each took.
    """
    # One bit of an integer stands for each column, so a single pass does all the matchings.
    bits = 1 << np.arange(allowed.shape[1], dtype=np.int64)
    detection_used = [0] * (detections.max(initial=0) + 1)
    truth_used = [0] * (truths.max(initial=0) + 1)
    taken = []
    for detection, truth, columns in zip(
        detections.tolist(), truths.tolist(), (allowed @ bits).tolist(), strict=True
    ):
        free = columns & ~(detection_used[detection] | truth_used[truth])
        detection_used[detection] |= free
        truth_used[truth] |= free
        taken.append(free)
    return (np.array(taken, np.int64)[:, None] & bits) > 0
