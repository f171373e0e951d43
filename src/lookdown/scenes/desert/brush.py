"""Creosote and bursage, scattered without end by seeding each plot of ground on its own."""

import math
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from lookdown.scenes.desert.ground import Ground
from lookdown.scenes.desert.light import Sun, colour
from lookdown.scenes.desert.solids import Solid, composite
from lookdown.scenes.desert.view import View, resample

_PLOT_M = 40
_SHAPES = 6
_SPRITE_CELLS = 128
_BUSH_CELLS = 72
"""The rest of the sprite is room for the shadow."""
_MAX_REACH_M = 3
_CREOSOTE = [colour(leaf) for leaf in ((100, 104, 66), (112, 110, 72), (88, 94, 64))]
_BURSAGE = [colour(leaf) for leaf in ((146, 140, 116), (132, 116, 92), (128, 130, 104))]


class Bush(NamedTuple):
    """One plant: its place, its size, which of the shapes it has, and its linear colour."""

    x_m: float
    y_m: float
    diameter_m: float
    shape: int
    leaf: np.ndarray


@cache
def _shape(index: int) -> np.ndarray:
    """[2, N, N]: cover and brightness of leafy stems that fan out from one root."""
    rng = np.random.default_rng(index)
    canvas = Image.new("L", (2 * _SPRITE_CELLS,) * 2)
    pen = ImageDraw.Draw(canvas)
    root = _SPRITE_CELLS * (1 + 1j)  # Points are complex numbers, x + iy.
    lobes = rng.uniform(0.5, 1, 7)
    for angle, out, shade in rng.random((70, 3)):
        lobe = np.interp(angle, np.arange(7) / 7, lobes, period=1)
        stem = 0.9 * _BUSH_CELLS * lobe * math.sqrt(out) * np.exp(1j * math.tau * angle)
        pen.line([root.real, root.imag, (root + stem).real, (root + stem).imag], 110)
        leaves = root + stem * rng.uniform(0.6, 1, 16) + rng.normal(0, 3.5, (16, 2)) @ [1, 1j]
        for leaf, value in zip(leaves, 120 + 75 * shade + rng.uniform(0, 60, 16), strict=True):
            pen.circle((leaf.real, leaf.imag), 1.6, int(value))
    values = np.asarray(canvas, np.float32) / 190
    return np.stack([values > 0, values**2]).reshape(2, _SPRITE_CELLS, 2, _SPRITE_CELLS, 2).mean(axis=(2, 4))


@lru_cache(maxsize=8 * _SHAPES)
def _sprite(index: int, sun: Sun) -> np.ndarray:
    """[3, N, N]: light from the leaves, cover, and shadow on the ground left uncovered."""
    cover, brightness = _shape(index)
    near, middle, far = (
        np.roll(cover, (round(sun.shadow_y * height), round(sun.shadow_x * height)), axis=(0, 1))
        for height in (6, 14, 22)
    )
    shadow = 1 - (1 - 0.6 * near) * (1 - 0.6 * middle) * (1 - 0.55 * far)
    return np.stack([brightness * (1.15 - 0.55 * middle), cover, shadow * (1 - cover)])


class Brush:
    """The bushes of one site. Each plot is grown when it first comes into view."""

    def __init__(self, ground: Ground, solids: Sequence[Solid], rng: np.random.Generator) -> None:
        self._ground = ground
        self._solids = solids
        self._seed = int(rng.integers(2**32))
        self._bushes_per_plot = rng.uniform(50, 100)
        self._plots: dict[tuple[int, int], list[Bush]] = {}

    def draw(self, picture: np.ndarray, view: View, sun: Sun) -> None:
        """Paint over linear RGB [3, H, W]."""
        for bush in self._near(view):
            cell_m = bush.diameter_m / _BUSH_CELLS
            reach_m = cell_m * (_SPRITE_CELLS - 1) / 2
            if tile := view.around(bush.x_m, bush.y_m, reach_m):
                corner_m = bush.x_m - reach_m, bush.y_m - reach_m
                light, cover, shadow = resample(_sprite(bush.shape, sun), tile.view, *corner_m, cell_m)
                composite(tile.of(picture), bush.leaf * light, cover, shadow)

    def _near(self, view: View) -> list[Bush]:
        def plots(start_m: float, pixels: int) -> range:
            first, last = start_m - _MAX_REACH_M, start_m + pixels * view.gsd_m + _MAX_REACH_M
            return range(math.floor(first / _PLOT_M), math.floor(last / _PLOT_M) + 1)

        keys = list(product(plots(view.x_m, view.width_px), plots(view.y_m, view.height_px)))
        self._plots.update({key: self._grow(*key) for key in keys if key not in self._plots})
        return [bush for key in keys for bush in self._plots[key]]

    def _grow(self, column: int, row: int) -> list[Bush]:
        rng = np.random.default_rng([self._seed, column % 2**32, row % 2**32])
        count = rng.poisson(self._bushes_per_plot)
        x, y = (rng.random((2, count)) + np.array([[column], [row]])) * _PLOT_M
        diameters = 0.7 + 2.4 * rng.random(count) ** 2
        free = ~self._ground.is_cleared(x, y, diameters / 2) & ~self._built_on(x, y, diameters / 2)
        places = np.stack([x, y, diameters], axis=1)[free].tolist()
        looks = rng.integers((_SHAPES, 3), size=(len(places), 2)).tolist()
        return [
            Bush(x_m, y_m, diameter_m, shape, (_CREOSOTE if diameter_m > 1.15 else _BURSAGE)[leaf])
            for (x_m, y_m, diameter_m), (shape, leaf) in zip(places, looks, strict=True)
        ]

    def _built_on(self, x_m: np.ndarray, y_m: np.ndarray, margin_m: np.ndarray) -> np.ndarray:
        circles = np.array([(*solid.pose.position_m, solid.radius_m) for solid in self._solids])
        x, y, radius = circles.T[..., None]
        return (np.hypot(x_m - x, y_m - y) < 0.8 * radius + margin_m).any(axis=0)
