"""Buildings, tanks, vehicle-sized clutter and Joshua trees."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookdown.scenes.desert.light import colour
from lookdown.scenes.desert.solids import Part, Pose, Solid

_ROOFS = [(168, 170, 170), (206, 204, 196), (146, 96, 76), (112, 104, 98), (116, 132, 122), (172, 150, 124)]
_STEEL = [(138, 78, 56), (72, 98, 128), (190, 186, 172), (84, 108, 88), (150, 150, 148)]
_TIMBER = [(150, 124, 92), (122, 106, 90), (182, 160, 122), (108, 76, 58)]
_DARK = colour((52, 52, 54))


@dataclass(frozen=True, eq=False)
class Structure(Solid):
    """Anything that stands on the site and is not a vehicle."""

    kind: str

    @classmethod
    def random(cls, kind: str, pose: Pose, rng: np.random.Generator) -> Structure:
        """A structure of one kind, with sizes usual for that kind."""
        sizes = _KINDS[kind]
        length_m = rng.uniform(*sizes.length_m)
        width_m = length_m * rng.uniform(*sizes.aspect)
        height_m = rng.uniform(*sizes.height_m)
        return cls(pose, length_m, width_m, height_m, seed=int(rng.integers(2**32)), kind=kind)

    def parts(self) -> list[Part]:
        return _KINDS[self.kind].parts(self, np.random.default_rng(self.seed))


def _block(solid: Solid, paint: np.ndarray) -> Part:
    return Part((0, 0), (solid.length_m, solid.width_m), paint, top_m=solid.height_m)


def _roof_units(solid: Solid, count: int, rng: np.random.Generator) -> list[Part]:
    """Air coolers, each in a dark well."""
    parts = []
    for along, across, side in rng.uniform((-0.35, -0.3, 0.5), (0.35, 0.3, 1.0), (count, 3)).tolist():
        place = along * solid.length_m, across * solid.width_m
        parts.append(Part(place, (side + 0.16, side + 0.16), _DARK * 2))
        parts.append(Part(place, (side, side), colour((198, 196, 188)), dome=(0.5, 0.5)))
        parts.append(Part(place, (side / 2, side / 2), _DARK * 3, corner_m=side))
    return parts


def _gabled(solid: Solid, rng: np.random.Generator) -> list[Part]:
    paint = colour(rng.choice(_ROOFS))
    eaves = _block(solid, paint * 0.6)._replace(top_m=solid.height_m * 0.75)
    size_m = solid.length_m - 0.1, solid.width_m / 2 - 0.04
    sides = [
        Part((0, side * size_m[1] / 2), size_m, paint, slope=(0, side * 0.42), ribs_m=(0.45, 0))
        for side in (-1, 1)
    ]
    ridge = Part((0, 0), (solid.length_m, 0.22), paint * 1.12, top_m=solid.height_m)
    return [eaves, *sides, ridge, *_roof_units(solid, int(rng.integers(3)), rng)]


def _flat(solid: Solid, rng: np.random.Generator) -> list[Part]:
    paint = colour(rng.choice(_ROOFS[:2] + _ROOFS[-1:]))
    gutter = Part((0, 0), (solid.length_m - 0.4, solid.width_m - 0.4), paint * 0.45)
    deck = Part((0, 0), (solid.length_m - 0.65, solid.width_m - 0.65), paint * 0.9, dome=(0.15, 0.15))
    seams = [
        Part((0, v), (deck.size_m[0], 0.05), paint * 0.68)
        for v in np.linspace(-0.3 * solid.width_m, 0.3 * solid.width_m, 4).tolist()
    ]
    return [
        _block(solid, paint * 1.15),
        gutter,
        deck,
        *seams,
        *_roof_units(solid, int(rng.integers(1, 4)), rng),
    ]


def _sheeted(solid: Solid, rng: np.random.Generator) -> list[Part]:
    paint = colour(rng.choice(_STEEL + _ROOFS))
    sheet = Part((0, 0), (solid.length_m - 0.16, solid.width_m - 0.16), paint, ribs_m=(0.3, 0))
    return [_block(solid, paint * 0.65), sheet]


def _tank(solid: Solid, rng: np.random.Generator) -> list[Part]:
    paint = colour(rng.choice([(214, 212, 204), (62, 78, 68), (156, 158, 158)]))
    lid = Part((solid.length_m / 5, 0), (0.5, 0.5), paint * 0.5, corner_m=1)
    return [_block(solid, paint)._replace(corner_m=solid.length_m, dome=(0.7, 0.7), gloss=0.05), lid]


def _stack(solid: Solid, rng: np.random.Generator) -> list[Part]:
    """Uneven lengths of timber or pipe."""
    paint = colour(rng.choice(_TIMBER))
    pitch_m = solid.width_m / 5
    return [
        Part(
            (rng.uniform(-0.08, 0.08) * solid.length_m, row * pitch_m),
            (rng.uniform(0.6, 0.84) * solid.length_m, 0.85 * pitch_m),
            paint * rng.uniform(0.7, 1.2),
            top_m=solid.height_m * rng.uniform(0.5, 1),
            dome=(0, 0.7),
        )
        for row in range(-2, 3)
    ]


def _joshua_tree(solid: Solid, rng: np.random.Generator) -> list[Part]:
    """A trunk that forks into bare limbs, each ending in a ball of spikes."""
    bark = colour((104, 90, 70))
    fork_m = solid.height_m * 0.45
    limbs = [Part((0, 0), (0.36, 0.36), bark, corner_m=1, top_m=fork_m)]
    tufts = []
    for angle in np.linspace(0, math.tau, rng.integers(4, 7), endpoint=False).tolist():
        angle += rng.uniform(-0.45, 0.45)
        out_m = rng.uniform(0.3, 1) * (solid.length_m / 2 - 0.4)
        top_m = rng.uniform(0.7, 1) * solid.height_m
        tip = out_m * math.cos(angle), out_m * math.sin(angle)
        side_m = rng.uniform(0.65, 0.95)
        limbs.append(Part(tip, (0.22, 0.22), bark, corner_m=1, top_m=top_m, foot_m=(0, 0, fork_m)))
        leaves = colour((98, 108, 66)) * rng.uniform(0.7, 1.2)
        ball = Part(tip, (side_m, side_m), leaves, corner_m=1, top_m=top_m, foot_m=(*tip, top_m))
        tufts.append(ball._replace(dome=(1.5, 1.5), spikes=17))
    return limbs + tufts


class _Kind(NamedTuple):
    """The ranges that sizes are drawn from, where `aspect` is width over length, and how it is built."""

    length_m: tuple[float, float]
    aspect: tuple[float, float]
    height_m: tuple[float, float]
    parts: Callable[[Solid, np.random.Generator], list[Part]]


_KINDS = {
    "gabled": _Kind(length_m=(8, 14), aspect=(0.5, 0.7), height_m=(3.6, 4.6), parts=_gabled),
    "flat": _Kind(length_m=(7, 12), aspect=(0.55, 0.85), height_m=(2.8, 3.4), parts=_flat),
    "shed": _Kind(length_m=(2.8, 4.8), aspect=(0.6, 0.85), height_m=(2.0, 2.5), parts=_sheeted),
    "container": _Kind(length_m=(6.06, 6.06), aspect=(0.4, 0.4), height_m=(2.6, 2.6), parts=_sheeted),
    "tank": _Kind(length_m=(1.8, 3.6), aspect=(1, 1), height_m=(1.8, 3.0), parts=_tank),
    "stack": _Kind(length_m=(3.5, 5.5), aspect=(0.3, 0.45), height_m=(0.4, 1.0), parts=_stack),
    "joshua tree": _Kind(length_m=(2.6, 4.2), aspect=(1, 1), height_m=(2.8, 5.0), parts=_joshua_tree),
}
BUILDINGS = ("gabled", "flat")
CLUTTER = ("shed", "container", "tank", "stack")
