"""The shapes that a target could have, given only the upright box around it.

A box does not fix the footprint: a bus at 45 degrees and a square shed have the same one. So outlines of
every heading and proportion are tried, and those whose own upright box has the right proportions are kept.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

_BODY_HEADINGS = np.radians(np.arange(0, 180, 2))
_BODY_ASPECTS = np.geomspace(1.1, 9, 16)
# A box is drawn around a target's sharp corners, or around its rounded ones. The radius is in widths.
_CORNER_RADII = np.array([0, 0.3])
_AIRFRAME_HEADINGS = np.radians(np.arange(0, 360, 6))
_AIRFRAME_ASPECTS = np.array([0.85, 1.1])
# The nose, the wing tips and the tail's tips, in lengths along the fuselage and in spans across it.
_AIRFRAME_POINTS = np.array([[0.5, 0], [-0.1, 0.5], [-0.1, -0.5], [-0.5, 0.17], [-0.5, -0.17]])
_BODIES_KEPT = 200
_AIRFRAMES_KEPT = 60


@dataclass(frozen=True, eq=False)
class Shapes:
    """Candidates for one target. Each array has an entry for each candidate."""

    rectangles: np.ndarray
    """[K, 5] oriented boxes. The first side runs along the heading, which for an airframe is the nose's."""
    box_proportions: np.ndarray
    """The logarithm of width over height, for the upright box around each."""

    def fitted(self, width: float, height: float, count: int) -> Shapes:
        """The `count` whose upright boxes are most like one of this size, scaled to it, around the origin."""
        best = np.argpartition(abs(self.box_proportions - np.log(width / height)), count)[:count]
        scale = width + height
        return Shapes(self.rectangles[best] * [scale, scale, scale, scale, 1], self.box_proportions[best])


def bodies_in(width: float, height: float) -> Shapes:
    """Solid, roughly rectangular targets that could fill a box: cars, buses, ships, sheds."""
    return _all_bodies().fitted(width, height, _BODIES_KEPT)


def airframes_in(width: float, height: float) -> Shapes:
    """Targets with a fuselage and wings that could fill a box."""
    return _all_airframes().fitted(width, height, _AIRFRAMES_KEPT)


@cache
def _all_bodies() -> Shapes:
    heading, aspect, radius = (
        each.ravel() for each in np.meshgrid(_BODY_HEADINGS, _BODY_ASPECTS, _CORNER_RADII)
    )
    cos, sin = abs(np.cos(heading)), abs(np.sin(heading))
    straight_length, straight_width = aspect - 2 * radius, 1 - 2 * radius
    half_width = (straight_length * cos + straight_width * sin) / 2 + radius
    half_height = (straight_length * sin + straight_width * cos) / 2 + radius
    half = np.column_stack([half_width, half_height])
    return _normalised(heading, aspect, -half, half)


@cache
def _all_airframes() -> Shapes:
    heading, aspect = (each.ravel() for each in np.meshgrid(_AIRFRAME_HEADINGS, _AIRFRAME_ASPECTS))
    along, across = _AIRFRAME_POINTS[:, :1] * aspect, _AIRFRAME_POINTS[:, 1:]
    cos, sin = np.cos(heading), np.sin(heading)
    points = np.stack([along * cos - across * sin, along * sin + across * cos], axis=-1)
    return _normalised(heading, aspect, points.min(0), points.max(0))


def _normalised(heading: np.ndarray, aspect: np.ndarray, low: np.ndarray, high: np.ndarray) -> Shapes:
    """Shapes one unit wide, whose boxes run from `low` to `high`, moved and scaled to a common box.

    That box is centred on the origin, and its width and height add up to 1.
    """
    sides = high - low
    centres_and_sides = np.column_stack([-(low + high) / 2, aspect, np.ones_like(aspect)])
    rectangles = np.column_stack([centres_and_sides / sides.sum(1, keepdims=True), heading])
    return Shapes(rectangles, np.log(sides[:, 0] / sides[:, 1]))
