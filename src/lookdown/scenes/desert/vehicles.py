"""Cars, vans, trucks and buses at true size, as they look from above."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookdown.scenes.desert.light import colour
from lookdown.scenes.desert.solids import Part, Pose, Solid

CLASSES = ("car", "van", "truck", "bus")


class Body(NamedTuple):
    """One style of vehicle. Its length and width are the ranges that sizes are drawn from."""

    class_name: str
    share: float
    """Of all vehicles, how many have this body."""
    length_m: tuple[float, float]
    width_m: tuple[float, float]
    height_m: float
    corner_m: float
    roof: tuple[float, float]
    """Back and front of the roof, as shares of the length from the tail."""
    cabin: tuple[float, float]
    """The same for the glass around it."""
    roof_inset_m: float


_BODIES = {
    "saloon": Body(
        class_name="car",
        share=0.26,
        length_m=(4.3, 4.9),
        width_m=(1.75, 1.87),
        height_m=1.45,
        corner_m=0.52,
        roof=(0.29, 0.59),
        cabin=(0.14, 0.76),
        roof_inset_m=0.29,
    ),
    "estate": Body(
        class_name="car",
        share=0.20,
        length_m=(4.0, 4.9),
        width_m=(1.75, 1.95),
        height_m=1.65,
        corner_m=0.45,
        roof=(0.13, 0.60),
        cabin=(0.04, 0.76),
        roof_inset_m=0.26,
    ),
    "van": Body(
        class_name="van",
        share=0.20,
        length_m=(5.1, 6.1),
        width_m=(1.95, 2.08),
        height_m=2.2,
        corner_m=0.34,
        roof=(0.02, 0.72),
        cabin=(0.5, 0.86),
        roof_inset_m=0.16,
    ),
    "pickup": Body(
        class_name="truck",
        share=0.16,
        length_m=(5.4, 6.2),
        width_m=(1.95, 2.06),
        height_m=1.9,
        corner_m=0.28,
        roof=(0.40, 0.66),
        cabin=(0.36, 0.78),
        roof_inset_m=0.24,
    ),
    "lorry": Body(
        class_name="truck",
        share=0.08,
        length_m=(6.8, 8.4),
        width_m=(2.3, 2.5),
        height_m=3.2,
        corner_m=0.08,
        roof=(0.0, 0.70),
        cabin=(0.78, 0.92),
        roof_inset_m=0.0,
    ),
    "bus": Body(
        class_name="bus",
        share=0.10,
        length_m=(9.5, 12.2),
        width_m=(2.45, 2.58),
        height_m=3.1,
        corner_m=0.3,
        roof=(0.015, 0.955),
        cabin=(0.5, 0.99),
        roof_inset_m=0.1,
    ),
}
_WHITE = (226, 226, 223)
_YELLOW = (218, 164, 52)
_PAINTS = [
    *[_WHITE] * 3,
    *[(182, 186, 190), (164, 168, 174), (104, 108, 114), (66, 70, 76), (30, 31, 35), (36, 38, 44)],
    *[(158, 36, 36), (104, 32, 40), (38, 62, 118), (88, 124, 160), (50, 78, 66), (184, 170, 142)],
]
_GLASS = colour((24, 33, 42))
_TRIM = colour((34, 34, 36))
_HEADLAMP = colour((205, 212, 216))
_TAIL_LAMP = colour((140, 24, 22))


@dataclass(frozen=True, eq=False)
class Vehicle(Solid):
    """One vehicle on the site. `body` names its style, such as "saloon" or "pickup"."""

    body: str

    @classmethod
    def random(cls, pose: Pose, rng: np.random.Generator) -> Vehicle:
        """A vehicle of any style, at a size usual for it."""
        name = str(rng.choice(list(_BODIES), p=[body.share for body in _BODIES.values()]))
        body = _BODIES[name]
        length_m = rng.uniform(*body.length_m)
        width_m = rng.uniform(*body.width_m)
        return cls(pose, length_m, width_m, body.height_m, seed=int(rng.integers(2**32)), body=name)

    @property
    def class_name(self) -> str:
        """One of `CLASSES`."""
        return _BODIES[self.body].class_name

    @property
    def centre_m(self) -> tuple[float, float]:
        """x and y on the site."""
        return self.pose.x_m, self.pose.y_m

    @property
    def heading_rad(self) -> float:
        """Where the nose points, turning from +x (right) towards +y (down)."""
        return self.pose.heading_rad % math.tau

    @property
    def roof_size_m(self) -> tuple[float, float]:
        """Length and width of the roof, which a print has to fit on."""
        body = _BODIES[self.body]
        return (body.roof[1] - body.roof[0]) * self.length_m, self.width_m - 2 * body.roof_inset_m

    @property
    def box_m(self) -> tuple[float, float, float, float]:
        """The tight axis-aligned box: x0, y0, x1, y1."""
        across, down = (self.reach_m(axis, _BODIES[self.body].corner_m) for axis in (0, math.pi / 2))
        x, y = self.centre_m
        return x - across, y - down, x + across, y + down

    @property
    def oriented_box_m(self) -> tuple[float, float, float, float, float]:
        """The centre's x and y, the length, the width, and the angle of the long axis from 0 to pi."""
        return *self.centre_m, self.length_m, self.width_m, self.heading_rad % math.pi

    def parts(self) -> list[Part]:
        rng = np.random.default_rng(self.seed)
        paint = _paint(self, rng)
        if self.body == "lorry":
            return _lorry(self, paint, rng)
        extras = {"pickup": _bed, "van": _van_roof, "bus": _bus_roof}.get(self.body, _car_roof)
        return [*_shell(self, paint), *_cabin(self, paint), *extras(self, paint, rng)]


def _paint(vehicle: Vehicle, rng: np.random.Generator) -> np.ndarray:
    fleet = {"bus": [_YELLOW] * 12 + [_WHITE] * 8, "van": [_WHITE] * 8}.get(vehicle.body, [])
    return colour(rng.choice(_PAINTS + fleet) + rng.uniform(-2, 2, 3)) * rng.uniform(0.85, 1.05)


def _u_m(vehicle: Vehicle, share: float) -> float:
    """How far ahead of the centre a point lies, given as a share of the length from the tail."""
    return (share - 0.5) * vehicle.length_m


def _panel(vehicle: Vehicle, span: tuple[float, float], inset_m: float, paint: np.ndarray) -> Part:
    """A part on the centre line, between two shares of the length from the tail."""
    size_m = (span[1] - span[0]) * vehicle.length_m, vehicle.width_m - 2 * inset_m
    return Part((_u_m(vehicle, sum(span) / 2), 0), size_m, paint)


def _shell(vehicle: Vehicle, paint: np.ndarray) -> list[Part]:
    body = _BODIES[vehicle.body]
    waist_m = vehicle.height_m * (0.9 if vehicle.body == "bus" else 0.62)
    shell = _panel(vehicle, (0, 1), 0, paint)
    u = vehicle.length_m / 2 - 0.1 - 0.18 * body.corner_m
    v = vehicle.width_m / 2 - 0.38
    lamps = [
        Part((end * u, side * v), (0.12, 0.36), lamp, corner_m=0.06)
        for end, lamp in ((1, _HEADLAMP), (-1, _TAIL_LAMP))
        for side in (-1, 1)
    ]
    shell = shell._replace(corner_m=body.corner_m, top_m=waist_m, dome=(0.6, 0.9), gloss=0.14)
    if vehicle.body == "bus":
        return [shell]
    bonnet = _panel(vehicle, (body.cabin[1] - 0.05, 0.955), 0.3, paint * 0.94)
    return [shell, bonnet._replace(corner_m=0.25, dome=(0.25, 0.5), gloss=0.16), *lamps]


def _cabin(vehicle: Vehicle, paint: np.ndarray) -> list[Part]:
    """A ring of glass, with pillars across it and the roof on top."""
    body = _BODIES[vehicle.body]
    glass = _panel(vehicle, body.cabin, 0.12, _GLASS)
    roof = _panel(vehicle, body.roof, body.roof_inset_m, paint * 1.06)
    # Each pair of pillars: its end of the cabin (1 is the front), and how far its feet stand from that end.
    ends = [(1, -0.24)]
    if body.cabin[0] < body.roof[0] - 0.05:  # There is a rear window.
        ends.append((0, 0.14))
    pillars = [
        Part(
            (_u_m(vehicle, body.roof[end]) + trail_m / 3, side * (roof.size_m[1] / 2 - 0.04)),
            (0.07, 0.07),
            paint * 0.7,
            corner_m=0.04,
            foot_m=(_u_m(vehicle, body.cabin[end]) + trail_m, side * (vehicle.width_m / 2 - 0.16), 0),
        )
        for end, trail_m in ends
        for side in (-1, 1)
    ]
    return [
        glass._replace(corner_m=0.3, bow_m=0.1, dome=(0.6, 0.35), gloss=0.13),
        *pillars,
        roof._replace(corner_m=0.18, top_m=vehicle.height_m, dome=(0.25, 0.45), gloss=0.12),
    ]


def _car_roof(vehicle: Vehicle, paint: np.ndarray, rng: np.random.Generator) -> list[Part]:
    back, front = _BODIES[vehicle.body].roof
    sunroof = _panel(vehicle, (front - 0.14, front - 0.05), 0.52, _GLASS * 1.5)._replace(corner_m=0.07)
    length_m, width_m = vehicle.roof_size_m
    u = _u_m(vehicle, (back + front) / 2)
    rails = [Part((u, side * (width_m / 2 - 0.1)), (length_m - 0.4, 0.045), _TRIM) for side in (-1, 1)]
    parts = [sunroof] if rng.random() < 0.3 else []
    if vehicle.body == "estate" and rng.random() < 0.6:
        parts += rails
    return parts


def _van_roof(vehicle: Vehicle, paint: np.ndarray, rng: np.random.Generator) -> list[Part]:
    ribs = _panel(vehicle, (0.07, 0.6), 0.4, paint)._replace(ribs_m=(0, 0.25))
    bars = [_panel(vehicle, (at, at + 0.01), 0.15, _TRIM * 4) for at in (0.12, 0.35, 0.58)]
    return [ribs, *bars] if rng.random() < 0.35 else [ribs]


def _bus_roof(vehicle: Vehicle, paint: np.ndarray, rng: np.random.Generator) -> list[Part]:
    top = colour(_WHITE) if rng.random() < 0.5 else paint
    sheet = _panel(vehicle, (0.04, 0.93), 0.35, top)._replace(corner_m=0.2, dome=(0, 0.25))
    seams = [_panel(vehicle, (at, at + 0.003), 0.14, top * 0.6) for at in (0.14, 0.32, 0.5, 0.68, 0.86)]
    hatches = [_panel(vehicle, (at, at + 0.06), 0.92, top * 0.5 + 0.05) for at in (0.2, 0.74)]
    cooler = _panel(vehicle, (0.4, 0.6), 0.5, colour((196, 198, 198)))._replace(corner_m=0.2, dome=(1.2, 1.2))
    parts = [sheet, *seams, *hatches]
    return [*parts, cooler] if rng.random() < 0.5 else parts


def _bed(vehicle: Vehicle, paint: np.ndarray, rng: np.random.Generator) -> list[Part]:
    liner = _TRIM * 1.8 if rng.random() < 0.6 else paint * 0.45
    walls = _panel(vehicle, (0.025, 0.345), 0.14, liner * 0.35)._replace(corner_m=0.06)
    floor = _panel(vehicle, (0.04, 0.33), 0.25, liner)._replace(ribs_m=(0, 0.18))
    place = _u_m(vehicle, rng.uniform(0.12, 0.25)), rng.uniform(-0.3, 0.3)
    load = Part(place, (0.7, 0.55), colour(rng.choice(_PAINTS)), dome=(0.5, 0.5))
    return [walls, floor, load] if rng.random() < 0.4 else [walls, floor]


def _lorry(vehicle: Vehicle, paint: np.ndarray, rng: np.random.Generator) -> list[Part]:
    body = _BODIES[vehicle.body]
    chassis = _panel(vehicle, (0, 1), 0, _TRIM)._replace(corner_m=body.corner_m, top_m=0.9)
    cab = _panel(vehicle, (0.725, 0.99), 0.06, paint)._replace(corner_m=0.3, dome=(0.6, 0.9), gloss=0.14)
    glass = _panel(vehicle, body.cabin, 0.2, _GLASS)._replace(
        corner_m=0.2, bow_m=0.12, dome=(0.6, 0.3), gloss=0.13
    )
    top = _panel(vehicle, (0.735, 0.855), 0.28, paint)._replace(corner_m=0.15, top_m=2.3, dome=(0.3, 0.4))
    sheet = colour(_WHITE) * rng.uniform(0.65, 1)
    frame = _panel(vehicle, body.roof, 0, sheet * 0.6)._replace(
        corner_m=body.corner_m, top_m=vehicle.height_m
    )
    return [
        chassis,
        cab,
        glass,
        top,
        frame,
        _panel(vehicle, (0.01, 0.69), 0.07, sheet)._replace(ribs_m=(0.6, 0)),
    ]
