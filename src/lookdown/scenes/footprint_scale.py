"""Estimating the ground resolution from the footprints of targets that have a typical length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookdown.records import Record
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.footprints import footprints_of, sample_of_targets
from lookdown.scenes.nouns import Kind, class_key, kind_of, main_word
from lookdown.scenes.scene import Scene


class EstimatedResolution(Record, frozen=True):
    """The ground resolution at which the targets would have their typical length."""

    gsd_m: float
    """Metres a pixel, as the median over the targets."""
    range_m: tuple[float, float] | None
    """The finest and the coarsest, if images differ so much that each was given its own. Otherwise null."""
    measured: str
    """What was measured, in the plural: `cars`."""
    length_px: float
    """Their median length."""
    typical_length_m: float
    """The length that they were taken to have."""

    def sentence(self) -> str:
        """How the estimate was made, and how to override it."""
        typical = f"{self.typical_length_m:g} m"
        if self.range_m:
            finest, coarsest = self.range_m
            how = (
                f"for each image, at {finest:g} to {coarsest:g} m a pixel, by taking its {self.measured} "
                f"to be {typical} long"
            )
        else:
            how = (
                f"at {self.gsd_m:g} m a pixel: its {self.measured} are about {self.length_px:.0f} pixels "
                f"long, and were taken to be {typical}"
            )
        return (
            f"The imagery states no ground resolution, so it was estimated {how}. "
            "If you know the true figure, give it with --gsd."
        )


class _Yardstick(NamedTuple):
    plural: str
    length_m: float
    words: set[str]
    """The main words of the classes that it covers."""


# The first that the data has is used. Trucks, boats and aircraft differ too much in length to serve.
_YARDSTICKS = (
    _Yardstick(
        "cars", 4.6, {"car", "automobile", "auto", "sedan", "saloon", "hatchback", "coupe", "suv", "taxi"}
    ),
    _Yardstick("vehicles", 4.8, {"vehicle"}),
    _Yardstick("vans and pickups", 5.4, {"van", "minivan", "pickup"}),
    _Yardstick("buses", 12.0, {"bus", "coach"}),
)
# Other sorts of vehicle, such as a large or an engineering one, are not mostly cars.
_MOSTLY_CARS = {"vehicle", "roadvehicle", "smallvehicle", "lightvehicle", "passengervehicle"}
_FEWEST_TARGETS = 3
_DIFFERING_IMAGES = 1.6
"""Images are given their own resolutions where the targets of some are this many times as long as others'."""


def with_estimated_resolution(dataset: Dataset) -> tuple[Dataset, EstimatedResolution | None]:
    """The data with an estimate for each scene that has no ground resolution, and how it was made.

    The data is unchanged, and the second value None, if no scene lacks one or no class has a typical length.
    """
    unknown = [scene for scene in dataset.scenes if scene.gsd_m is None]
    for yardstick in _YARDSTICKS:
        measurable = _only_whole_targets(dataset, unknown, yardstick)
        if sum(len(scene.truth) for scene in measurable) >= _FEWEST_TARGETS:
            break
    else:
        return dataset, None

    # The longer side of a box is close to the footprint's length. A sample of footprints says how close.
    sample = sample_of_targets(measurable)
    correction = np.median(
        np.concatenate([footprints_of(scene).lengths / _long_sides(scene) for scene in sample])
    )
    lengths_px = {scene.name: _long_sides(scene) * correction for scene in measurable}
    length_px = float(np.median(np.concatenate(list(lengths_px.values()))))
    own_lengths_px = _lengths_by_scene(unknown, lengths_px) if _images_differ(lengths_px) else {}

    def gsd_of(length_px: float) -> float:
        return float(f"{yardstick.length_m / length_px:.2g}")

    gsds_m = {scene.name: gsd_of(own_lengths_px.get(scene.name, length_px)) for scene in unknown}
    estimate = EstimatedResolution(
        gsd_m=gsd_of(length_px),
        range_m=(min(gsds_m.values()), max(gsds_m.values())) if own_lengths_px else None,
        measured=yardstick.plural,
        length_px=round(length_px, 1),
        typical_length_m=yardstick.length_m,
    )
    scenes = [scene if scene.gsd_m else replace(scene, gsd_m=gsds_m[scene.name]) for scene in dataset.scenes]
    return replace(dataset, scenes=scenes), estimate


def _only_whole_targets(dataset: Dataset, scenes: Sequence[Scene], yardstick: _Yardstick) -> list[Scene]:
    """The scenes that have any of the yardstick's targets clear of their edges, with only those."""
    measurable = []
    fitting = np.array([_measures(yardstick, name) for name in dataset.classes], bool)
    fitting_unmerged = np.array([_measures(yardstick, name) for name in dataset.original_classes], bool)
    for scene in scenes if fitting.any() or fitting_unmerged.any() else []:
        truth = scene.truth
        keep = (
            fitting[truth.labels]
            if truth.unmerged_labels is None
            else fitting_unmerged[truth.unmerged_labels]
        )
        keep &= (truth.boxes[:, :2] > 0).all(1) & (truth.boxes[:, 2:] < (scene.width, scene.height)).all(1)
        if keep.any():
            measurable.append(replace(scene, truth=truth[keep]))
    return measurable


def _measures(yardstick: _Yardstick, name: str) -> bool:
    if kind_of(name) is not Kind.VEHICLE or main_word(name) not in yardstick.words:
        return False
    return main_word(name) != "vehicle" or class_key(name) in _MOSTLY_CARS


def _long_sides(scene: Scene) -> np.ndarray:
    return scene.truth.rectangles[:, 2:4].max(1)


def _images_differ(lengths_px: dict[str, np.ndarray]) -> bool:
    medians = [np.median(lengths) for lengths in lengths_px.values() if len(lengths) >= _FEWEST_TARGETS]
    if not medians:
        return False
    shortest, longest = np.percentile(medians, [2, 98])
    return bool(longest > _DIFFERING_IMAGES * shortest)


def _lengths_by_scene(scenes: Sequence[Scene], lengths_px: dict[str, np.ndarray]) -> dict[str, float]:
    """Each scene's median length. One with too few targets takes its source's, if that has any."""
    by_source: dict[str, list[float]] = defaultdict(list)
    for scene in scenes:
        by_source[scene.source].extend(lengths_px.get(scene.name, []))
    of_source = {source: np.median(lengths) for source, lengths in by_source.items() if lengths}
    medians = {}
    for scene in scenes:
        own = lengths_px.get(scene.name, np.zeros(0))
        if len(own) >= _FEWEST_TARGETS:
            medians[scene.name] = float(np.median(own))
        elif scene.source in of_source:
            medians[scene.name] = float(of_source[scene.source])
    return medians
