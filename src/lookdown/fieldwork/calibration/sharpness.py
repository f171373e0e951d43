"""Fitting blur and sharpening to the edges in photographs, and measuring the noise between them.

It works on small tiles at the photograph's own resolution, and on their luma, which compression keeps.
Each tile may shift and change its contrast, so that curled paper and a colour that is slightly off are
not taken for blur.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.optimize import least_squares

from lookdown.fieldwork import outlines
from lookdown.fieldwork.calibration.sightings import Sighting
from lookdown.fieldwork.calibration.simulating import Light, fine_cells, lit_for, recorded
from lookdown.physics.cameras import Camera
from lookdown.physics.optics import blur_reach_px
from lookdown.physics.response import Response
from lookdown.physics.sensor import Exposures
from lookdown.physics.sensor import recorded as with_noise
from lookdown.scenes.scene import Window

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_TILE_PX = 24
_TILES = 48
_MOST_TILES_A_PICTURE = 16
_CANDIDATES_ACROSS = 24
_RIM_PX = 3
_CELLS_A_PIXEL = 6
_ROUNDS = 3
_BLUR_RANGE_PX = (0.1, 6.0)
_MOST_SHARPENING = 5.0
_LEAST_EDGE = 0.03
"""The spread of luma, from 0 to 1, that a tile needs."""
_FLAT_BELOW = 2 / 255
_FEWEST_FLAT_PIXELS = 300


class Sharpness(NamedTuple):
    """What the photographs show of a camera's optics and processing."""

    blur_px: float
    """With any smear from motion."""
    sharpening: float
    noise: float | None
    """None where too little of the print is flat to measure it."""
    photographed: np.ndarray
    """uint8: the tile with the clearest edge."""
    simulated: np.ndarray
    simulated_at_start: np.ndarray
    """The same tile with this blur and sharpening, and with those of the starting camera."""


@dataclass(frozen=True)
class _Tile:
    photographed: np.ndarray
    """sRGB [24, 24, 3], from 0 to 1."""
    lit: np.ndarray
    """The light that leaves the whole print."""
    outline: np.ndarray
    """The print's, counted from the tile's top left corner."""

    def cells(self, margin_px: int) -> torch.Tensor:
        side = _TILE_PX + 2 * margin_px
        return fine_cells(self.lit, self.outline, Window(-margin_px, -margin_px, side, side), _CELLS_A_PIXEL)


def fit_sharpness(
    sightings: Sequence[Sighting], lights: Sequence[Light], reflectance: np.ndarray, camera: Camera
) -> Sharpness | None:
    """`camera` has the fitted tone curve, and the values to start from. None if the print has no edges."""
    tiles_each = min(math.ceil(_TILES / len(sightings)), _MOST_TILES_A_PICTURE)
    tiles = [
        tile
        for sighting, light in zip(sightings, lights, strict=True)
        for tile in _tiles_with_edges(
            sighting, lit_for(reflectance, light, sighting.outline, _CELLS_A_PIXEL), tiles_each
        )
    ]
    if not tiles:
        return None
    photographed = np.array([tile.photographed for tile in tiles])
    start = np.array([np.clip(camera.blur_px, 0.3, 3), np.clip(camera.sharpening, 0.1, 3)])
    values = start
    for round_number in range(_ROUNDS):
        simulator = _TileSimulator(tiles, Response.of(camera), blur_up_to_px=2 * values[0])
        values = least_squares(
            lambda trial, simulator=simulator: _compare(
                photographed, simulator.pictures(*trial)
            ).misses.ravel(),
            values,
            bounds=([_BLUR_RANGE_PX[0], 0], [_BLUR_RANGE_PX[1], _MOST_SHARPENING]),
            loss="soft_l1",
            f_scale=4 / 255,
            diff_step=0.02,
            ftol=1e-4,
            max_nfev=12,
        ).x
        simulated = simulator.pictures(*values)
        comparison = _compare(photographed, simulated)
        if round_number < _ROUNDS - 1:
            shifts = comparison.shifts_px.clip(-1.5, 1.5)
            tiles = [
                replace(tile, outline=tile.outline + shift) for tile, shift in zip(tiles, shifts, strict=True)
            ]
    return Sharpness(
        blur_px=float(values[0]),
        sharpening=float(values[1]),
        noise=_noise(comparison.misses, simulated, camera),
        photographed=_as_bytes(photographed[0]),
        simulated=_as_bytes(simulated[0]),
        simulated_at_start=_as_bytes(simulator.pictures(camera.blur_px, camera.sharpening)[0]),
    )


def _tiles_with_edges(sighting: Sighting, lit: np.ndarray, count: int) -> list[_Tile]:
    """Tiles within the print that hardly overlap, the best first: strong edges between like hues."""
    height, width = sighting.pixels.shape[:2]
    step = max(round(sighting.side_px / _CANDIDATES_ACROSS), 2) + 1
    corners = np.mgrid[: width - _TILE_PX : step, : height - _TILE_PX : step].reshape(2, -1).T
    with_rim = outlines.of_box((-_RIM_PX, -_RIM_PX, _TILE_PX + _RIM_PX, _TILE_PX + _RIM_PX))
    is_within = (
        outlines.inside(sighting.outline, (corners[:, None] + with_rim).reshape(-1, 2)).reshape(-1, 4).all(1)
    )
    corners = corners[is_within]
    if not len(corners):
        return []
    pictures = np.array(
        [sighting.pixels[y : y + _TILE_PX, x : x + _TILE_PX] for x, y in corners]
    ) / np.float32(255)
    luma = pictures @ _LUMA
    luma_spread = luma.std((1, 2))
    # Cameras keep colour at half the resolution, which would blur an edge between two hues.
    worth = luma_spread - (pictures - luma[..., None]).std((1, 2)).max(1)
    chosen: list[int] = []
    for index in np.argsort(-worth):
        is_apart = all(abs(corners[index] - corners[other]).max() >= 0.75 * _TILE_PX for other in chosen)
        if luma_spread[index] >= _LEAST_EDGE and is_apart and len(chosen) < count:
            chosen.append(index)
    return [_Tile(pictures[index], lit, sighting.outline - corners[index]) for index in chosen]


class _TileSimulator:
    """Simulates all the tiles at once, for any blur and sharpening."""

    def __init__(self, tiles: Sequence[_Tile], response: Response, blur_up_to_px: float) -> None:
        self._response = response
        self._margin_px = blur_reach_px(min(blur_up_to_px, _BLUR_RANGE_PX[1])) + 2
        self._cells = torch.stack([tile.cells(self._margin_px) for tile in tiles])

    def pictures(self, blur_px: float, sharpening: float) -> np.ndarray:
        """sRGB [tiles, 24, 24, 3]."""
        response = self._response._replace(sharpening=float(sharpening))
        inner = slice(self._margin_px, -self._margin_px)
        return recorded(self._cells, _CELLS_A_PIXEL, float(blur_px), response)[:, inner, inner]


class _Comparison(NamedTuple):
    misses: np.ndarray
    """[tiles, 24, 24]: the luma that no shift, and no change of colour or contrast, accounts for."""
    shifts_px: np.ndarray
    """[tiles, 2]: how far each simulated tile should move along x and y."""


def _compare(photographed: np.ndarray, simulated: np.ndarray) -> _Comparison:
    luma = (simulated @ _LUMA).astype(float)
    slope_y, slope_x = np.gradient(luma, axis=(1, 2))
    terms = np.stack([-slope_x, -slope_y, *np.moveaxis(simulated, -1, 0), np.ones_like(luma)], -1)
    terms = terms.reshape(len(luma), _TILE_PX**2, -1)
    differences = (photographed @ _LUMA - luma).reshape(len(luma), -1, 1)
    # The small ridge settles a shift along a straight edge, and the three channels of a grey tile.
    normal = terms.transpose(0, 2, 1) @ terms + 1e-3 * np.eye(terms.shape[2])
    amounts = np.linalg.solve(normal, terms.transpose(0, 2, 1) @ differences)
    return _Comparison((differences - terms @ amounts).reshape(luma.shape), amounts[:, :2, 0])


def _noise(misses: np.ndarray, simulated: np.ndarray, camera: Camera) -> float | None:
    """The `noise` at which the simulation varies as much as the photographs do, where the print is flat."""
    luma = simulated @ _LUMA
    window = (1, 3, 3)
    is_flat = ndimage.maximum_filter(luma, window) - ndimage.minimum_filter(luma, window) < _FLAT_BELOW
    is_flat &= (simulated.max(3) < 0.97) & (luma > 0.05)
    if is_flat.sum() < _FEWEST_FLAT_PIXELS:
        return None

    def grain(errors: np.ndarray) -> float:
        return float(abs(errors - ndimage.uniform_filter(errors, (1, 5, 5)))[is_flat].mean())

    trial = camera.model_copy(update={"noise": 0.01})
    count = len(simulated)
    starts = torch.arange(3 * count).view(count, 3) * _TILE_PX**2
    exposures = Exposures(gain=torch.ones(count), noise_start=starts, jpeg_quality=torch.zeros(count))
    noisy = with_noise(torch.from_numpy(simulated).permute(0, 3, 1, 2).contiguous(), trial, exposures)
    return trial.noise * grain(misses) / grain(noisy.permute(0, 2, 3, 1).numpy() @ _LUMA - luma)


def _as_bytes(picture: np.ndarray) -> np.ndarray:
    return (255 * picture).round().astype(np.uint8)
