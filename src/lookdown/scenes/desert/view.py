"""A grid of pixels laid on the ground, and exact pixel averages of textures defined in metres."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

_NOISE_CELLS = 256


class View(NamedTuple):
    """x runs right and y down. `x_m`, `y_m` is the top left corner of the first pixel."""

    x_m: float
    y_m: float
    width_px: int
    height_px: int
    gsd_m: float

    def offsets_m(self, x_m: float, y_m: float) -> tuple[np.ndarray, np.ndarray]:
        """Pixel centres measured from a point: x [1, width] and y [height, 1]."""
        xs = np.arange(self.width_px, dtype=np.float32) * self.gsd_m + (self.x_m - x_m + self.gsd_m / 2)
        ys = np.arange(self.height_px, dtype=np.float32) * self.gsd_m + (self.y_m - y_m + self.gsd_m / 2)
        return xs[None], ys[:, None]

    def finer(self, times: int) -> View:
        """The same ground, with `times` as many pixels each way."""
        return View(self.x_m, self.y_m, self.width_px * times, self.height_px * times, self.gsd_m / times)

    def covering(self, x0_m: float, y0_m: float, x1_m: float, y1_m: float) -> Tile | None:
        """The pixels on or next to a rectangle of ground, if there are any."""
        left = max(math.floor((x0_m - self.x_m) / self.gsd_m) - 1, 0)
        top = max(math.floor((y0_m - self.y_m) / self.gsd_m) - 1, 0)
        right = min(math.ceil((x1_m - self.x_m) / self.gsd_m) + 1, self.width_px)
        bottom = min(math.ceil((y1_m - self.y_m) / self.gsd_m) + 1, self.height_px)
        return self._part(left, top, right, bottom) if left < right and top < bottom else None

    def around(self, x_m: float, y_m: float, reach_m: float) -> Tile | None:
        """The pixels within a square around a point, if there are any."""
        return self.covering(x_m - reach_m, y_m - reach_m, x_m + reach_m, y_m + reach_m)

    def tiles(self, side_px: int) -> Iterator[Tile]:
        """The view cut into squares, row by row."""
        for top in range(0, self.height_px, side_px):
            for left in range(0, self.width_px, side_px):
                right, bottom = min(left + side_px, self.width_px), min(top + side_px, self.height_px)
                yield self._part(left, top, right, bottom)

    def _part(self, left: int, top: int, right: int, bottom: int) -> Tile:
        corner = self.x_m + left * self.gsd_m, self.y_m + top * self.gsd_m
        view = View(*corner, right - left, bottom - top, self.gsd_m)
        return Tile(view, rows=slice(top, bottom), columns=slice(left, right))


class Tile(NamedTuple):
    """A part of a view, and where its pixels lie in the picture of the whole view."""

    view: View
    rows: slice
    columns: slice

    def of(self, picture: np.ndarray) -> np.ndarray:
        """This tile's pixels in [..., H, W]. Writing to them changes the picture."""
        return picture[..., self.rows, self.columns]


def _spline_integral(t: np.ndarray) -> np.ndarray:
    """The area to the left of `t` under a quadratic B-spline."""
    far = np.minimum(np.abs(t), 1.5)
    outer = 1.5 - far
    inner = np.maximum(0.5 - far, 0)
    return np.copysign(0.5 - outer * outer * outer / 6 + inner * inner * inner / 2, t) + 0.5


def _pixel_weights(start: float, step: float, pixels: int) -> tuple[np.ndarray, np.ndarray]:
    """The cells that a row of pixels touches, and each one's weight in each pixel. Lengths are in cells."""
    edges = start + step * np.arange(pixels)
    taps = np.floor(edges - 0.5).astype(int) + np.arange(math.ceil(step) + 3)[:, None]
    areas = _spline_integral(np.array([edges - taps, edges + step - taps]))
    cells = np.arange(taps[0, 0], taps[-1, -1] + 1)
    weights = np.zeros((pixels, len(cells)), np.float32)
    weights[np.arange(pixels), taps - cells[0]] = (areas[1] - areas[0]) / step
    return cells, weights


def resample(sprite: np.ndarray, view: View, x_m: float, y_m: float, cell_m: float) -> np.ndarray:
    """Each pixel's mean of a smooth surface through `sprite` [..., N, N], whose first cell is at x, y.

    Being a true mean, it makes a coarse view equal a fine one averaged down.
    """

    def axis(start_m: float, pixels: int) -> tuple[slice, np.ndarray]:
        cells, weights = _pixel_weights(start_m / cell_m, view.gsd_m / cell_m, pixels)
        first = int(cells[0])
        begin = max(first, 0)
        end = max(min(first + len(cells), sprite.shape[-1]), begin)
        return slice(begin, end), weights[:, begin - first : end - first]

    columns, across = axis(view.x_m - x_m, view.width_px)
    rows, down = axis(view.y_m - y_m, view.height_px)
    return down @ sprite[..., rows, columns] @ across.T


@cache
def white_noise() -> np.ndarray:
    """[3, N, N], the same for every site: each reads it from a different origin."""
    return np.random.default_rng(0).standard_normal((3, _NOISE_CELLS, _NOISE_CELLS), np.float32)


def grain(texture: np.ndarray, view: View, origin_m: tuple[float, float], cell_m: float) -> np.ndarray:
    """As `resample`, for a repeating texture of zero mean. Grain much finer than a pixel averages out."""
    if cell_m < 0.45 * view.gsd_m:
        return np.zeros((*texture.shape[:-2], 1, 1), np.float32)
    columns, across = _pixel_weights((view.x_m - origin_m[0]) / cell_m, view.gsd_m / cell_m, view.width_px)
    rows, down = _pixel_weights((view.y_m - origin_m[1]) / cell_m, view.gsd_m / cell_m, view.height_px)
    return (down @ texture.take(rows % _NOISE_CELLS, -2)).take(columns % _NOISE_CELLS, -1) @ across.T


def ramp(distance_m: np.ndarray, width_m: float) -> np.ndarray:
    """1 inside an edge (negative distance) and 0 outside, changing over that width."""
    return np.minimum(np.maximum(0.5 - distance_m / width_m, 0), 1)
