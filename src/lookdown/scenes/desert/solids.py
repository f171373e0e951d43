"""Things that stand on the ground, built from rounded boxes and drawn with their shadows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from lookdown.scenes.desert.light import SKY, Sun, colour, lit
from lookdown.scenes.desert.view import View, grain, ramp, white_noise

_SAMPLE_M = 0.08
_PENUMBRA_M = 0.06
_DUST = colour((176, 160, 136))
# The planes of the five layers in which a solid is drawn.
_LIGHT = slice(0, 3)
_COVER = 3
_SHADOW = 4


class Pose(NamedTuple):
    """A frame on the ground: u runs along the heading, which turns from +x towards +y, and v to its right."""

    x_m: float
    y_m: float
    heading_rad: float

    @property
    def position_m(self) -> tuple[float, float]:
        """x and y, without the heading."""
        return self.x_m, self.y_m

    def turned[Coordinate: (float, np.ndarray)](
        self, x: Coordinate, y: Coordinate
    ) -> tuple[Coordinate, Coordinate]:
        """A direction on the ground, as u and v."""
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        return x * cos + y * sin, y * cos - x * sin

    def moved(self, u_m: float, v_m: float, turn_rad: float = 0) -> Pose:
        """The pose at u and v in this frame, turned further by `turn_rad`."""
        cos, sin = math.cos(self.heading_rad), math.sin(self.heading_rad)
        x_m, y_m = self.x_m + u_m * cos - v_m * sin, self.y_m + u_m * sin + v_m * cos
        return Pose(x_m, y_m, self.heading_rad + turn_rad)


class Part(NamedTuple):
    """A rounded box seen from above, placed in its solid's frame. Pairs are (along u, along v)."""

    centre_m: tuple[float, float]
    size_m: tuple[float, float]
    colour: np.ndarray
    corner_m: float = 0.02
    top_m: float = 0
    """Only parts with a height cast a shadow."""
    foot_m: tuple[float, float, float] | None = None
    """u, v and height of the lower end, for a part that leans or does not reach the ground."""
    slope: tuple[float, float] = (0, 0)
    dome: tuple[float, float] = (0, 0)
    """Extra slope at the edges, which makes a panel look curved."""
    bow_m: float = 0
    """How far the sides trail behind the middle, as a windscreen's do."""
    ribs_m: tuple[float, float] = (0, 0)
    spikes: int = 0
    gloss: float = 0


@dataclass(frozen=True, eq=False)
class Solid:
    """A vehicle, building or tree. Its `seed` decides the details of its parts."""

    pose: Pose
    length_m: float
    width_m: float
    height_m: float
    seed: int

    def parts(self) -> Sequence[Part]:
        """In drawing order, lowest first."""
        raise NotImplementedError

    @property
    def radius_m(self) -> float:
        """The radius of the circle around its outline."""
        return math.hypot(self.length_m, self.width_m) / 2

    def gap_m(self, other: Solid) -> float:
        """At most the distance between the two outlines, and negative if they overlap."""
        x, y = other.pose.x_m - self.pose.x_m, other.pose.y_m - self.pose.y_m
        if (rough_m := math.hypot(x, y) - self.radius_m - other.radius_m) > 2:
            return rough_m
        axes = [solid.pose.heading_rad + turn for solid in (self, other) for turn in (0, math.pi / 2)]
        return max(abs(x * math.cos(a) + y * math.sin(a)) - self.reach_m(a) - other.reach_m(a) for a in axes)

    def reach_m(self, direction_rad: float, corner_m: float = 0) -> float:
        """How far the outline extends from its centre in a direction."""
        turn = direction_rad - self.pose.heading_rad
        along, across = self.length_m / 2 - corner_m, self.width_m / 2 - corner_m
        return along * abs(math.cos(turn)) + across * abs(math.sin(turn)) + corner_m

    def draw(self, picture: np.ndarray, view: View, sun: Sun) -> None:
        """Paint over linear RGB [3, H, W]."""
        # The centre and half-sides of a rectangle that holds both the solid and its shadow.
        x = self.pose.x_m + sun.shadow_x * self.height_m / 2
        y = self.pose.y_m + sun.shadow_y * self.height_m / 2
        across = self.reach_m(0) + abs(sun.shadow_x) * self.height_m / 2 + 0.3
        down = self.reach_m(math.pi / 2) + abs(sun.shadow_y) * self.height_m / 2 + 0.3
        if tile := view.covering(x - across, y - down, x + across, y + down):
            times = min(math.ceil(view.gsd_m / _SAMPLE_M), 5)
            layers = _averaged(self._layers(tile.view.finer(times), sun), times)
            composite(tile.of(picture), layers[_LIGHT], layers[_COVER], layers[_SHADOW])

    def _layers(self, view: View, sun: Sun) -> np.ndarray:
        """[5, H, W]: premultiplied RGB, cover, and shadow on the ground left uncovered."""
        layers = np.zeros((5, view.height_px, view.width_px), np.float32)
        shadow = self.pose.turned(sun.shadow_x, sun.shadow_y)
        u, v = self.pose.turned(*view.offsets_m(self.pose.x_m, self.pose.y_m))
        for part in self.parts():
            if part.top_m:
                distance = _distance_m(part, u, v, shadow)
                np.maximum(
                    layers[_SHADOW], _cover(part, distance, max(view.gsd_m, _PENUMBRA_M)), out=layers[_SHADOW]
                )
            if tile := view.covering(*_bounds_m(part, self.pose)):
                _paint(tile.of(layers), part, tile.of(u), tile.of(v), shadow, view.gsd_m)
        dust = 0.04 + 0.02 * grain(white_noise()[0], view, self.pose.position_m, 0.45).clip(-1.4, 2)
        layers[_LIGHT] += dust * (_DUST * layers[_COVER] - 1.6 * layers[_LIGHT])
        layers[_SHADOW] *= 1 - layers[_COVER]
        return layers


def composite(picture: np.ndarray, light: np.ndarray, cover: np.ndarray, shadow: np.ndarray) -> None:
    """Shares of each pixel are covered by a thing that gives `light`, in its shadow, or left alone."""
    picture *= 1 - cover - (1 - SKY) * shadow
    picture += light


def _averaged(layers: np.ndarray, times: int) -> np.ndarray:
    rows = reduce(np.add, (layers[:, start::times] for start in range(times)))
    return reduce(np.add, (rows[:, :, start::times] for start in range(times))) / times**2


def _bounds_m(part: Part, pose: Pose) -> tuple[float, float, float, float]:
    x, y, _ = pose.moved(*part.centre_m)
    spare = abs(part.bow_m) + (math.dist(part.foot_m[:2], part.centre_m) if part.foot_m else 0)
    cos, sin = abs(math.cos(pose.heading_rad)) / 2, abs(math.sin(pose.heading_rad)) / 2
    length, width = part.size_m
    across, down = length * cos + width * sin + spare, length * sin + width * cos + spare
    return x - across, y - down, x + across, y + down


def _distance_m(part: Part, u: np.ndarray, v: np.ndarray, shadow: tuple[float, float] = (0, 0)) -> np.ndarray:
    """Signed distance to the part's outline, swept from foot to top as it projects along `shadow`."""
    foot_u, foot_v, foot_z = part.foot_m or (*part.centre_m, 0)
    start = foot_u + foot_z * shadow[0], foot_v + foot_z * shadow[1]
    end = part.centre_m[0] + part.top_m * shadow[0], part.centre_m[1] + part.top_m * shadow[1]
    corner = min(part.corner_m, min(part.size_m) / 2)
    core = part.size_m[0] / 2 - corner, part.size_m[1] / 2 - corner
    u, v = u - start[0], v - start[1]
    if math.dist(start, end) > 1e-6:
        u, v = _unswept(u, v, (end[0] - start[0], end[1] - start[1]), core, corner)
    if part.bow_m:
        u = u + part.bow_m * np.square(v * (2 / part.size_m[1]))
    along, across = np.abs(u) - core[0], np.abs(v) - core[1]
    outside = np.sqrt(np.square(np.maximum(along, 0)) + np.square(np.maximum(across, 0)))
    distance = outside + np.minimum(np.maximum(along, across), 0) - corner
    if part.spikes:
        distance += 0.45 * corner * np.abs(np.sin(np.arctan2(v, u) * (part.spikes / 2)))
    return distance


def _unswept(
    u: np.ndarray, v: np.ndarray, sweep: tuple[float, float], core: tuple[float, float], corner: float
) -> tuple[np.ndarray, np.ndarray]:
    """Slide points back along a sweep to the diagonal that joins the box's two silhouette corners."""
    length = math.hypot(*sweep)
    cos, sin = sweep[0] / length, sweep[1] / length
    tip = math.copysign(core[0], -sin), math.copysign(core[1], cos)
    side = ((v * cos - u * sin) / (tip[1] * cos - tip[0] * sin + corner)).clip(-1, 1)
    share = ((u * cos + v * sin - side * (tip[0] * cos + tip[1] * sin)) / length).clip(0, 1)
    return u - share * sweep[0], v - share * sweep[1]


def _cover(part: Part, distance_m: np.ndarray, blur_m: float) -> np.ndarray:
    cover = ramp(distance_m, blur_m)
    if (thickness_m := min(part.size_m)) < blur_m:
        # Both edges of a thin part fall in one sample.
        cover -= ramp(distance_m + thickness_m, blur_m)
    return cover


def _paint(
    layers: np.ndarray, part: Part, u: np.ndarray, v: np.ndarray, shadow: tuple[float, float], gsd_m: float
) -> None:
    cover = _cover(part, _distance_m(part, u, v), gsd_m)
    light = _surface(part, (u - part.centre_m[0], v - part.centre_m[1]), shadow, gsd_m)
    layers[_LIGHT] += cover * (light - layers[_LIGHT])
    layers[_COVER] += cover * (1 - layers[_COVER])


def _slope(part: Part, axis: int, offset_m: np.ndarray, gsd_m: float) -> np.ndarray:
    """How steeply the surface falls along u (axis 0) or v (axis 1)."""
    slope = np.full((1, 1), part.slope[axis], np.float32)
    if part.dome[axis]:
        out = (offset_m * (2 / part.size_m[axis])).clip(-1, 1)
        slope = slope + part.dome[axis] * out * (0.25 + 0.75 * np.square(np.square(out)))
    if (pitch_m := part.ribs_m[axis]) > 2 * gsd_m:
        slope = slope + 0.22 * np.sin(offset_m * (math.tau / pitch_m))
    return slope


def _surface(
    part: Part, offsets_m: tuple[np.ndarray, np.ndarray], shadow: tuple[float, float], gsd_m: float
) -> np.ndarray:
    if not any(part.slope + part.dome + part.ribs_m):
        return part.colour
    along, across = (_slope(part, axis, offsets_m[axis], gsd_m) for axis in (0, 1))
    sunshine = (1 - along * shadow[0] - across * shadow[1]) / np.sqrt(1 + along * along + across * across)
    light = part.colour * lit(np.maximum(sunshine, 0))
    if part.gloss:
        # A glint where the surface faces halfway between the sun and the camera.
        miss = np.square(along + 0.45 * shadow[0]) + np.square(across + 0.45 * shadow[1])
        light = light + part.gloss / (1 + 30 * miss)
    return np.minimum(light, 1)
