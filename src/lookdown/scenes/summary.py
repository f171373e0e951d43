"""What a reader saw, as `lookdown inspect` gives it."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import ArrayLike

from lookdown.errors import LookdownError
from lookdown.records import Record
from lookdown.scenes.dataset import Dataset, Skipped
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import white_levels
from lookdown.scenes.scene import Scene
from lookdown.scenes.splits import Splits, split


class Spread(Record, frozen=True):
    """The range and the middle of a set of measurements."""

    min: float
    median: float
    max: float


class SkippedGroup(Record, frozen=True):
    """The files or boxes that were left out or changed for one reason."""

    reason: str
    count: int
    where: list[str]
    """Each file, with its line or record where there is one."""


class SplitCounts(Record, frozen=True):
    """The size of one split."""

    images: int
    boxes: int
    sources: int


class DataSummary(Record, frozen=True):
    """What was read from DATA, what was left out, and how it will be split."""

    format: str
    labelled: bool
    images: int
    empty_images: int
    boxes: int
    oriented_boxes: int
    """The boxes whose label says which way the object points."""
    classes: dict[str, int]
    """The number of boxes of each class."""
    ignored: int
    """The number of crowds, difficult objects and ignored regions."""
    gsd_m: float | None
    """The median ground resolution of the images that have one."""
    gsd_range_m: tuple[float, float] | None
    images_without_gsd: int
    image_side_px: Spread | None
    """The longer side of each image."""
    object_length_px: Spread | None
    """The longer side of each upright box."""
    object_length_m: Spread | None
    white_level: int | float | None
    """The commonest stored value of white, among images of more than 8 bits."""
    skipped: list[SkippedGroup]
    clipped: list[SkippedGroup]
    groups: dict[str, int]
    """The number of images from each source scene."""
    splits: dict[str, SplitCounts] | None
    """None if the data cannot be split. A note then says why."""
    repeated_test_images: int | None
    """The test images that repeat or overlap a training or validation image, in the data's own split."""
    notes: list[str]


def summarise(dataset: Dataset) -> DataSummary:
    """Count and measure a data set, and try its split."""
    scenes = dataset.scenes
    truth = Detections.join([scene.truth for scene in scenes])
    class_counts = np.bincount(truth.labels, minlength=len(dataset.classes)).tolist()
    gsds = _spread([scene.gsd_m for scene in scenes if scene.gsd_m])
    lengths_m = [scene.truth.sizes.max(axis=1) * scene.gsd_m for scene in scenes if scene.gsd_m]
    levels = white_levels(scenes)
    splits, notes = _split_or_reason(dataset)
    if len(levels) > 1:
        listed = ", ".join(f"{level:g}" for level in levels)
        notes = [
            *notes,
            f"The images have different white levels ({listed}). --white-level sets one for all.",
        ]
    return DataSummary(
        format=dataset.format,
        labelled=dataset.labelled,
        images=len(scenes),
        empty_images=sum(not len(scene.truth) for scene in scenes),
        boxes=len(truth),
        oriented_boxes=int(truth.is_oriented.sum()),
        classes=dict(zip(dataset.classes, class_counts, strict=True)),
        ignored=sum(len(scene.ignored) for scene in scenes),
        gsd_m=gsds.median if gsds else None,
        gsd_range_m=(gsds.min, gsds.max) if gsds else None,
        images_without_gsd=sum(not scene.gsd_m for scene in scenes),
        image_side_px=_spread([max(scene.width, scene.height) for scene in scenes]),
        object_length_px=_spread(truth.sizes.max(axis=1)),
        object_length_m=_spread(np.concatenate([[], *lengths_m])),
        white_level=levels[0] if levels else None,
        skipped=_by_reason(dataset.skipped),
        clipped=_by_reason(dataset.clipped),
        groups=dict(sorted(Counter(scene.source for scene in scenes).items())),
        splits=_split_counts(splits) if splits else None,
        repeated_test_images=splits.repeated_test_images if splits else None,
        notes=[*notes, *dataset.notes],
    )


def _spread(values: ArrayLike) -> Spread | None:
    if not np.size(values):
        return None
    figures = np.percentile(np.asarray(values, float), [0, 50, 100])
    least, median, most = (float(f"{figure:.6g}") for figure in figures)
    return Spread(min=least, median=median, max=most)


def _by_reason(skipped: list[Skipped]) -> list[SkippedGroup]:
    places = defaultdict(list)
    for each in skipped:
        places[each.reason].append(each.where)
    return [
        SkippedGroup(reason=reason, count=len(where), where=list(dict.fromkeys(where)))
        for reason, where in places.items()
    ]


def _split_or_reason(dataset: Dataset) -> tuple[Splits | None, list[str]]:
    """Data that cannot be split can still be inspected and evaluated, so that is a note and no error."""
    try:
        splits = split(dataset)
    except LookdownError as error:
        return None, [str(error)]
    return splits, splits.notes


def _split_counts(splits: Splits) -> dict[str, SplitCounts]:
    return {
        "train": _counts(splits.train),
        "validation": _counts(splits.validation),
        "test": _counts(splits.test),
    }


def _counts(scenes: list[Scene]) -> SplitCounts:
    return SplitCounts(
        images=len(scenes),
        boxes=sum(len(scene.truth) for scene in scenes),
        sources=len({scene.source for scene in scenes}),
    )
