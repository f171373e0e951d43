"""Bare ground: sand and gravel in low relief, cut by washes, tracks and graded yards."""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from lookdown.scenes.desert.light import Sun, colour
from lookdown.scenes.desert.solids import Pose
from lookdown.scenes.desert.view import View, grain, ramp, white_noise

_TONES = [(186, 164, 134), (194, 176, 152), (182, 156, 128), (178, 160, 140), (198, 172, 138)]
_GRAVEL = np.array([0.70, 0.72, 0.78], np.float32)[:, None, None]
_SILT = np.array([1.20, 1.22, 1.23], np.float32)[:, None, None]
_HALF_AXLE_M = 0.8
_FRINGE_M = 4.5
"""The furthest that a ragged edge strays from its line."""

# Cell size in metres, then its weight in: brightness, gravel beds, raggedness of edges.
_BROAD = [(23, 0.07, 0.7, 0.7), (8.3, 0.06, 0.7, 0.8), (3.1, 0.05, 0.5, 0.6), (1.2, 0.05, 0.35, 0.45)]
# Cell size in metres, and the contrast of the sunlit bumps of that size.
_BUMPS = [(5.3, 0.05), (1.7, 0.04), (0.53, 0.06), (0.21, 0.085), (0.083, 0.11), (0.031, 0.13), (0.011, 0.16)]
# The same for scattered specks. Traffic clears the tufts and leaves most of the pebbles.
_TUFTS = [(0.27, 0.75), (0.12, 0.8)]
_PEBBLES = [(0.047, 0.65), (0.021, 0.8), (0.009, 0.7)]


class Trail(NamedTuple):
    """An endless winding line: a track or a wash."""

    pose: Pose
    half_width_m: float
    bends: list[tuple[float, float, float]]
    """Amplitude in metres, radians per metre, and phase."""

    @classmethod
    def random(cls, pose: Pose, half_width_m: float, bend_m: float, rng: np.random.Generator) -> Trail:
        """A trail through a pose, whose long bends are about `bend_m` apart."""
        waves_m = [bend_m * rng.uniform(0.8, 1.2) * scale for scale in (1, 0.37)]
        bends = [(0.04 * wave_m, math.tau / wave_m, rng.uniform(0, math.tau)) for wave_m in waves_m]
        return cls(pose, half_width_m, bends)

    def _course(self, u_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sideways swing and its slope."""
        swing = reduce(np.add, (size * np.sin(u_m * rate + phase) for size, rate, phase in self.bends))
        slope = reduce(np.add, (size * rate * np.cos(u_m * rate + phase) for size, rate, phase in self.bends))
        return swing, slope

    def at(self, u_m: float) -> Pose:
        """The pose on the centre line, `u_m` along the trail."""
        swing, slope = self._course(np.array(u_m))
        return self.pose.moved(u_m, float(swing), math.atan(slope))

    def offset_m(self, x_m: np.ndarray, y_m: np.ndarray) -> np.ndarray:
        """Signed distance from the centre line."""
        u, v = self.pose.turned(x_m - self.pose.x_m, y_m - self.pose.y_m)
        swing, slope = self._course(u)
        return (v - swing) / np.sqrt(1 + slope * slope)

    def crosses(self, view: View) -> bool:
        """Whether any of the trail may be in a view."""
        spacing_m = max(view.width_px, view.height_px) * view.gsd_m / 16
        probes = View(view.x_m, view.y_m, 16, 16, spacing_m).offsets_m(0, 0)
        return bool(np.abs(self.offset_m(*probes)).min() < spacing_m + self.half_width_m + _FRINGE_M)


class Yard(NamedTuple):
    """A round, graded patch beside a track, where buildings and parked vehicles stand."""

    pose: Pose
    radius_m: float


@dataclass(frozen=True, eq=False)
class Ground:
    """The bare ground of one site. `origin_m` is where it starts to read the shared noise."""

    tone: np.ndarray
    origin_m: tuple[float, float]
    washes: list[Trail]
    tracks: list[Trail]
    yards: list[Yard]

    @classmethod
    def random(cls, centre: Pose, rng: np.random.Generator) -> Ground:
        """Three washes, three tracks and four yards around a centre."""

        def trail(turn_rad: float, half_width_m: float, bend_m: float) -> Trail:
            pose = centre.moved(rng.uniform(-45, 45), rng.uniform(-45, 45), turn_rad)
            return Trail.random(pose, half_width_m, bend_m, rng)

        def yard(track: Trail, end: int) -> Yard:
            on_track = track.at(end * rng.uniform(20, 55))
            return Yard(on_track.moved(0, rng.choice([-8.0, 8.0]).item()), radius_m=rng.uniform(9, 13))

        downhill = rng.uniform(0, math.tau)
        washes = [trail(downhill + rng.normal(0, 0.3), rng.uniform(0.8, 3), bend_m=55) for _ in range(3)]
        tracks = [
            trail(turn + rng.normal(0, 0.2), rng.uniform(1.5, 2.3), bend_m=170) for turn in (0, 1.3, 2.2)
        ]
        yards = [yard(track, end) for track in tracks[:2] for end in (-1, 1)]
        tone = colour(rng.choice(_TONES) + rng.uniform(-1.5, 1.5, 3)) * rng.uniform(0.85, 1.05)
        return cls(tone, (rng.uniform(0, 5000), rng.uniform(0, 5000)), washes, tracks, yards)

    def is_cleared(self, x_m: np.ndarray, y_m: np.ndarray, margin_m: np.ndarray | float) -> np.ndarray:
        """Where traffic or water keeps plants from growing."""
        gaps = [np.abs(track.offset_m(x_m, y_m)) - track.half_width_m for track in self.tracks]
        gaps += [np.abs(wash.offset_m(x_m, y_m)) - wash.half_width_m + 1 for wash in self.washes]
        gaps += [
            np.hypot(x_m - yard.pose.x_m, y_m - yard.pose.y_m) - yard.radius_m + 1 for yard in self.yards
        ]
        return np.min(gaps, axis=0) < margin_m

    def render(self, view: View, sun: Sun) -> np.ndarray:
        """Linear RGB [3, H, W]."""
        fields = np.zeros((3, view.height_px, view.width_px), np.float32)
        for cell_m, *weights in _BROAD:
            noise = grain(white_noise(), view, self.origin_m, cell_m)
            fields += np.array(weights, np.float32)[:, None, None] * noise
        brightness, beds, ragged = fields
        bare, marks = self._wear(view, ragged)
        gravel = ramp(0.25 - beds, 1.8)
        tint = 1 + (_GRAVEL - 1) * gravel
        tint += bare * (_SILT - tint)
        bumps, specks = _sunlit_textures(sun)
        texture = (1 - 0.45 * bare) * self._octaves(bumps, _BUMPS, view)
        texture += (1 - 0.85 * bare) * (0.6 + 0.6 * gravel) * self._octaves(specks, _TUFTS, view)
        texture += (1 - 0.4 * bare) * self._octaves(specks, _PEBBLES, view)
        return self.tone * tint * ((1 + brightness + marks) * np.maximum(1 + texture, 0.15))

    def _octaves(self, texture: np.ndarray, sizes: list[tuple[float, float]], view: View) -> np.ndarray:
        return reduce(
            np.add, (contrast * grain(texture, view, self.origin_m, cell_m) for cell_m, contrast in sizes)
        )

    def _wear(self, view: View, ragged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How bare each pixel is, 0 to 1, and the change in brightness from ruts and banks."""
        bare, marks = np.zeros_like(ragged), np.zeros_like(ragged)
        for wash in [wash for wash in self.washes if wash.crosses(view)]:
            offset = wash.offset_m(*view.offsets_m(0, 0)) + 0.9 * ragged
            outside = np.abs(offset) - wash.half_width_m
            bare = np.maximum(bare, 0.75 * ramp(outside, 1.2))
            marks += 0.05 * _line(offset, 0.3, view) - 0.12 * _line(outside - 0.3, 0.25, view)
        for yard in self.yards:
            if tile := view.around(*yard.pose.position_m, yard.radius_m + 2 * _FRINGE_M):
                region = tile.rows, tile.columns
                graded, tyres = _yard(yard, tile.view, ragged[region])
                bare[region] = np.maximum(bare[region], 0.85 * graded)
                marks[region] += graded * (tyres - marks[region])
        for track in [track for track in self.tracks if track.crosses(view)]:
            offset = track.offset_m(*view.offsets_m(0, 0))
            outside = np.abs(offset) - track.half_width_m + 0.35 * ragged
            worn = ramp(outside, 0.9)
            marks += worn * (_ruts(offset + 0.06 * ragged, view) * (1 + 0.5 * ragged) - 0.8 * marks)
            marks -= 0.13 * _line(outside - 0.3, 0.22, view) * (1 - bare)
            bare = np.maximum(bare, 0.9 * worn)
        return bare, marks


def _line(offset_m: np.ndarray, spread_m: float, view: View) -> np.ndarray:
    """A soft line, widened and dimmed as a pixel's averaging would."""
    seen_m = math.sqrt(spread_m**2 + view.gsd_m**2 / 12)
    return (spread_m / seen_m) * np.exp(np.maximum(np.square(offset_m) * (-0.5 / seen_m**2), -20))


def _ruts(offset_m: np.ndarray, view: View) -> np.ndarray:
    """Two polished wheel paths, each with a darker lip, and a rough crown between them."""
    wheel = np.abs(offset_m) - _HALF_AXLE_M
    lips = _line(np.abs(wheel) - 0.24, 0.05, view)
    return 0.17 * _line(wheel, 0.17, view) - 0.14 * lips - 0.2 * _line(offset_m, 0.25, view)


def _yard(yard: Yard, view: View, ragged: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The graded area, and the loops left on it by turning vehicles."""

    def distance_m(pose: Pose) -> np.ndarray:
        x, y = view.offsets_m(*pose.position_m)
        return np.sqrt(x * x + y * y)

    tyres = np.zeros_like(ragged)
    for u_m, v_m, turn_m in ((-5, 3, 7.5), (6, -4, 9), (2, 14, 15)):
        wheel = np.abs(distance_m(yard.pose.moved(u_m, v_m)) - turn_m) - _HALF_AXLE_M
        tyres -= _line(wheel, 0.09, view)
    graded = ramp(distance_m(yard.pose) - yard.radius_m + 2 * ragged, 3)
    return graded, tyres * (0.06 + 0.08 * ragged).clip(0, 0.14)


@lru_cache(maxsize=8)
def _sunlit_textures(sun: Sun) -> tuple[np.ndarray, np.ndarray]:
    """Bumps and specks, each bright towards the sun and dark away from it."""

    def behind(texture: np.ndarray) -> np.ndarray:
        across = abs(sun.shadow_x) * np.roll(texture, 1 if sun.shadow_x > 0 else -1, axis=1)
        down = abs(sun.shadow_y) * np.roll(texture, 1 if sun.shadow_y > 0 else -1, axis=0)
        return across + down

    tones, sizes, heights = white_noise()
    stones = (sizes - 1.6).clip(0, 1.2)
    specks = stones * (0.9 * tones.clip(-1, 1) - 0.4) - 1.3 * behind(stones)
    return heights - behind(heights), specks - specks.mean()
