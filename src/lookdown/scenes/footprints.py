"""The rectangle of ground that each target covers, from its label or estimated from its box and pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from lookdown.records import Json
from lookdown.scenes.footprint_estimates import estimate_footprint
from lookdown.scenes.oriented import corners_of, scaled_oriented
from lookdown.scenes.scene import Scene

_SAMPLE_SCENES = 24
_SAMPLE_TARGETS_A_SCENE = 8


@dataclass(frozen=True, eq=False)
class Footprints:
    """One footprint for each of a scene's targets, in the order of `scene.truth`. Lengths are in pixels."""

    rectangles: np.ndarray
    """[N, 5]: the centre's x and y, the length, the width and the heading, as an oriented box."""
    estimated: np.ndarray
    """bool [N]: true where the label gave only an upright box."""
    sure: np.ndarray
    """bool [N]: false where the pixels did not settle the heading, which should then be drawn at random."""

    def __len__(self) -> int:
        return len(self.rectangles)

    def __getitem__(self, keep: Any) -> Footprints:
        """Select by mask, index array or slice."""
        return Footprints(self.rectangles[keep], self.estimated[keep], self.sure[keep])

    @property
    def centres(self) -> np.ndarray:
        """[N, 2]: x and y."""
        return self.rectangles[:, :2]

    @property
    def lengths(self) -> np.ndarray:
        """[N]: the long sides."""
        return self.rectangles[:, 2]

    @property
    def widths(self) -> np.ndarray:
        """[N]: the short sides."""
        return self.rectangles[:, 3]

    @property
    def headings(self) -> np.ndarray:
        """[N]: the long axis, from 0 up to pi radians, clockwise from the x axis as the image is seen."""
        return self.rectangles[:, 4]

    @property
    def corners(self) -> np.ndarray:
        """[N, 4, 2]: x and y of each footprint's corners."""
        return corners_of(self.rectangles)

    def shifted(self, x: float, y: float) -> Footprints:
        """Moved right by `x` and down by `y`."""
        return replace(self, rectangles=self.rectangles + np.array([x, y, 0, 0, 0]))

    def scaled(self, x: float, y: float) -> Footprints:
        """As they lie in an image that is scaled by `x` across and `y` down."""
        return replace(self, rectangles=_long_side_first(scaled_oriented(self.rectangles, x, y)))


class TypicalFootprint(NamedTuple):
    """The median length and width of some scenes' targets. The metres are None with no ground resolution."""

    length_px: float
    width_px: float
    length_m: float | None
    width_m: float | None


_known: WeakKeyDictionary[Scene, Footprints] = WeakKeyDictionary()


def footprints_of(scene: Scene) -> Footprints:
    """The footprints of a scene's targets. Estimates read pixels, so they are kept while the scene lives."""
    if scene not in _known:
        _known[scene] = _find(scene)
    return _known[scene]


def typical_footprint(scenes: Sequence[Scene]) -> TypicalFootprint | None:
    """The median footprint in a small sample that is spread over the scenes. None if they have no targets."""
    sample = sample_of_targets(scenes)
    if not sample:
        return None
    sides_px = [footprints_of(scene).rectangles[:, 2:4] for scene in sample]
    length_px, width_px = np.median(np.concatenate(sides_px), axis=0).tolist()
    sides_m = [sides * scene.gsd_m for scene, sides in zip(sample, sides_px, strict=True) if scene.gsd_m]
    if len(sides_m) < len(sample):
        return TypicalFootprint(length_px, width_px, None, None)
    return TypicalFootprint(length_px, width_px, *np.median(np.concatenate(sides_m), axis=0).tolist())


def footprint_rows(scene: Scene) -> list[Json]:
    """A scene's footprints as `inspect --footprints` writes them, in pixels and degrees."""
    footprints = footprints_of(scene)
    return [
        {
            "image": scene.name,
            "x": round(x, 2),
            "y": round(y, 2),
            "length": round(length, 2),
            "width": round(width, 2),
            "heading_deg": round(math.degrees(heading), 1) % 180,
            "estimated": estimated,
            "sure": sure,
        }
        for (x, y, length, width, heading), estimated, sure in zip(
            footprints.rectangles.tolist(),
            footprints.estimated.tolist(),
            footprints.sure.tolist(),
            strict=True,
        )
    ]


def sample_of_targets(scenes: Sequence[Scene]) -> list[Scene]:
    """A few of the scenes that have targets, each with only a few of them. The same on every call."""
    with_targets = [scene for scene in scenes if len(scene.truth)]
    chosen = [with_targets[index] for index in _spread(len(with_targets), _SAMPLE_SCENES)]
    most = _SAMPLE_TARGETS_A_SCENE * _SAMPLE_SCENES // max(len(chosen), 1)
    return [
        scene
        if len(scene.truth) <= most
        else replace(scene, truth=scene.truth[_spread(len(scene.truth), most)])
        for scene in chosen
    ]


def _spread(count: int, most: int) -> np.ndarray:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _find(scene: Scene) -> Footprints:
    rectangles = scene.truth.rectangles.astype(np.float64)
    estimated = ~scene.truth.is_oriented
    sure = ~estimated
    for index in np.flatnonzero(estimated):
        rectangles[index], sure[index] = estimate_footprint(scene, scene.truth.boxes[index])
    return Footprints(_long_side_first(rectangles), estimated, sure)


def _long_side_first(oriented: np.ndarray) -> np.ndarray:
    sides = oriented[:, 2:4]
    headings = np.where(sides[:, 0] >= sides[:, 1], oriented[:, 4], oriented[:, 4] + np.pi / 2) % np.pi
    return np.column_stack([oriented[:, :2], sides.max(1), sides.min(1), headings])
