"""Where buildings, clutter, vehicles and trees stand."""

import math
from collections.abc import Iterator
from itertools import chain

import numpy as np

from lookdown.scenes.desert.ground import Ground, Trail, Yard
from lookdown.scenes.desert.solids import Pose, Solid
from lookdown.scenes.desert.structures import BUILDINGS, CLUTTER, Structure
from lookdown.scenes.desert.vehicles import Vehicle

SIDE_M = 160.0
"""The property runs from 0 to this in x and y. Ground, tracks and brush carry on beyond it."""

_MIN_GAP_M = 0.7


def lay_out(ground: Ground, rng: np.random.Generator) -> list[Solid]:
    """Proposes things in order of importance, and drops any that would touch an earlier one."""
    proposed: Iterator[Solid] = chain(
        *(_homestead(yard, ground, rng) for yard in ground.yards),
        *(_parked(yard.pose.moved(0, 0, rng.normal(0, 0.5)), rng) for yard in ground.yards),
        *(_traffic(track, rng) for track in ground.tracks * 2),
        *(_camp(rng) for _ in range(5)),
        _trees(ground, rng),
    )
    placed: list[Solid] = []
    for solid in proposed:
        inside = all(solid.radius_m < at_m < SIDE_M - solid.radius_m for at_m in solid.pose.position_m)
        if inside and all(solid.gap_m(other) > _MIN_GAP_M for other in placed):
            placed.append(solid)
    return placed


def _scattered(centre: Pose, near_m: float, far_m: float, rng: np.random.Generator) -> Pose:
    """A pose at some distance in any direction, with the centre's heading."""
    angle = rng.uniform(0, math.tau)
    distance_m = rng.uniform(near_m, far_m)
    return centre.moved(distance_m * math.cos(angle), distance_m * math.sin(angle))


def _perhaps_reversed(chance: float, rng: np.random.Generator) -> float:
    """Half a turn, or none."""
    return math.pi if rng.random() < chance else 0.0


def _homestead(yard: Yard, ground: Ground, rng: np.random.Generator) -> Iterator[Solid]:
    for kind in [*rng.choice(BUILDINGS, 3), *rng.choice(CLUTTER, 5)]:
        pose = _scattered(yard.pose, 0.65 * yard.radius_m, 1.15 * yard.radius_m, rng)
        turn_rad = int(rng.integers(4)) * math.pi / 2 + rng.normal(0, 0.06)
        structure = Structure.random(str(kind), pose.moved(0, 0, turn_rad), rng)
        gap_m = min(
            abs(track.offset_m(*np.array(pose.position_m))) - track.half_width_m for track in ground.tracks
        )
        if gap_m > 0.9 * structure.radius_m:
            yield structure


def _parked(centre: Pose, rng: np.random.Generator) -> Iterator[Solid]:
    """A loose row, some backed in, and a couple left anywhere."""
    for slot in range(rng.integers(2, 4)):
        turn_rad = rng.normal(0, 0.1) + _perhaps_reversed(0.3, rng)
        yield Vehicle.random(centre.moved(rng.normal(0, 0.6), 3.4 * (slot - 1), turn_rad), rng)
    for _ in range(2):
        yield Vehicle.random(_scattered(centre, 5, 12, rng).moved(0, 0, rng.uniform(0, math.tau)), rng)


def _traffic(track: Trail, rng: np.random.Generator) -> Iterator[Solid]:
    """A few vehicles on a stretch of track, or pulled over beside it."""
    start_m = rng.uniform(-70, 50)
    for place in range(rng.integers(3, 5)):
        pose = track.at(start_m + 7.5 * place + rng.uniform(-1, 1))
        pose = pose.moved(0, 0, _perhaps_reversed(0.5, rng))
        if rng.random() < 0.55:
            pose = pose.moved(0, track.half_width_m + rng.uniform(1, 3), rng.normal(0, 0.3))
        yield Vehicle.random(pose, rng)


def _camp(rng: np.random.Generator) -> Iterator[Solid]:
    """Vehicles and a piece of clutter out in the open."""
    centre = Pose(rng.uniform(15, SIDE_M - 15), rng.uniform(15, SIDE_M - 15), 0)
    poses = [_scattered(centre, 2, 10, rng).moved(0, 0, rng.uniform(0, math.tau)) for _ in range(5)]
    yield from (Vehicle.random(pose, rng) for pose in poses[: rng.integers(3, 5)])
    yield Structure.random(str(rng.choice(CLUTTER)), poses[-1], rng)


def _trees(ground: Ground, rng: np.random.Generator) -> Iterator[Solid]:
    x, y = rng.uniform(0, SIDE_M, (2, rng.integers(20, 55)))
    for x_m, y_m in np.stack([x, y], axis=1)[~ground.is_cleared(x, y, 2.5)].tolist():
        yield Structure.random("joshua tree", Pose(x_m, y_m, rng.uniform(0, math.tau)), rng)
