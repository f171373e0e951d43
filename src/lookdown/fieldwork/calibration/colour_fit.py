"""Fitting the medium, the tone curve and the white balance to the colours of photographed cells.

A photograph cannot tell pale paper in dim light from grey paper in bright light, so the bare medium keeps
its starting colour. Every other value is drawn gently towards its own, and stays there if nothing in the
photographs bears on it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import least_squares
from scipy.spatial.distance import cdist

from lookdown.fieldwork.calibration.cells import CELL_CENTRES, CELL_COUNT, to_lab
from lookdown.fieldwork.calibration.simulating import Light
from lookdown.physics.ambient import metered
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import typical_light
from lookdown.physics.media import CORRECTED_COLOURS, Inks, correction_weights, into_gamut
from lookdown.physics.response import Response
from lookdown.scenes.srgb import to_linear

_OFF_DIAGONAL = ~np.eye(3, dtype=bool)
_CELL_ERROR = 1.5
"""How far, along each axis of CIELAB, a cell may be expected to lie from the best fit."""
_OUTLIER_FROM = 6.0
"""A cell that is further off than this, under a glint or a shadow, counts for less."""
_STEP = 0.01
"""For derivatives, in spreads."""

_CORRECTION_LEVELS = 8.0
_CORRECTION_REACH = 0.35
"""A correction is expected to be about that many levels, and to be like those of colours this near."""
_SMOOTH_PATTERNS = _CORRECTION_LEVELS * np.linalg.cholesky(
    np.exp(-cdist(CORRECTED_COLOURS, CORRECTED_COLOURS, "sqeuclidean") / (2 * _CORRECTION_REACH**2))
    + 1e-6 * np.eye(len(CORRECTED_COLOURS))
)
"""[64, 64]: this times standard normal amounts gives such a table."""


class _Unknown(NamedTuple):
    """Some of the values that are fitted."""

    length: int
    spread: float
    """How far each may be expected to lie from its starting value."""


_OF_THE_CAMERA = {
    "ink_levels": _Unknown(21, 25.0),
    "log_gamma": _Unknown(1, 0.2),
    "mixing": _Unknown(6, 0.1),
    "log_contrast": _Unknown(1, 0.2),
    "headroom_stops": _Unknown(1, 0.8),
    "white_balance_stops": _Unknown(2, 0.4),
    # Haze is only guessed from the scene, and too high a guess must not be mended by bending the tone curve.
    # Too low a guess leaves the black ink paler, which a photograph cannot tell from haze anyway.
    "less_veil": _Unknown(1, 0.5),
}
_OF_A_PHOTOGRAPH = {
    "exposure_stops": _Unknown(1, 2.0),
    "tint_stops": _Unknown(2, 0.05),
    "slope_stops": _Unknown(2, 0.1),
    "veil": _Unknown(1, 0.005),
}
_CAMERA_COUNT = sum(unknown.length for unknown in _OF_THE_CAMERA.values())
_PHOTOGRAPH_COUNT = sum(unknown.length for unknown in _OF_A_PHOTOGRAPH.values())


class ColourFit(NamedTuple):
    """A medium and a camera, and the light on the print in each photograph."""

    conditions: Conditions
    lights: list[Light]


def light_in_scene(scene_samples: np.ndarray, conditions: Conditions) -> Light:
    """The light that the simulation typically gives a print in a scene with these sRGB pixels."""
    return Light(*typical_light(metered(scene_samples, conditions.response), conditions))


class ColourModel:
    """Predicts the colours of cells from the medium, the camera and the light, leaving blur aside."""

    def __init__(
        self, start: Conditions, inks: Inks, samples: np.ndarray, scenes: Sequence[np.ndarray]
    ) -> None:
        """`samples` are uint8 [100, K, 3] of the file. `scenes` has each photograph's sRGB samples."""
        self._start = start
        self._inks = inks
        self._lights = [light_in_scene(scene, start) for scene in scenes]
        # Each colour is worked out once for each cell that has it, so a flat cell costs one sample.
        cell_of_sample = np.arange(CELL_COUNT).repeat(samples.shape[1])
        pairs, counts = np.unique(np.c_[cell_of_sample, samples.reshape(-1, 3)], axis=0, return_counts=True)
        cells = pairs[:, 0]
        self._colours = pairs[:, 1:] / 255
        self._places = CELL_CENTRES[cells]
        self._shares = np.zeros((CELL_COUNT, len(pairs)))
        self._shares[cells, np.arange(len(pairs))] = counts / samples.shape[1]
        # Most steps of the fit leave the inks alone, and printing is its slowest part.
        self._printed = lru_cache(maxsize=2)(lambda inks: into_gamut(self._colours, inks))

    def cell_means(self, fit: ColourFit) -> np.ndarray:
        """[photographs, 100, 3], in linear sRGB."""
        return self._cell_means(self._printed(fit.conditions.inks), fit)

    def _cell_means(self, printed: np.ndarray, fit: ColourFit) -> np.ndarray:
        reflectance = to_linear(printed)
        light = np.array([each.on(reflectance, self._places) for each in fit.lights])
        recorded = Response.of(fit.conditions.camera).developed(torch.from_numpy(light))
        return self._shares @ to_linear(recorded.numpy())

    def fit(self, photographed: np.ndarray, cells: np.ndarray) -> ColourFit:
        """The best fit to `photographed` [photographs, 100, 3], from the `cells` [100] that are True."""
        count = len(photographed)
        is_seen = cells & ~np.isnan(photographed).any(2)
        wanted = to_lab(np.nan_to_num(photographed))
        # The photographs show the same print, so they share their errors, and together count as one.
        weight = count**-0.5
        prior_weights = np.r_[np.ones(_CAMERA_COUNT), np.full(count * _PHOTOGRAPH_COUNT, weight)]

        def misses(values: np.ndarray) -> np.ndarray:
            """[photographs, 300]."""
            errors = to_lab(self.cell_means(self._fit_at(values))) - wanted
            damping = (1 + (errors**2).sum(2, keepdims=True) / _OUTLIER_FROM**2) ** -0.25
            return (errors * damping * is_seen[..., None] * weight / _CELL_ERROR).reshape(count, -1)

        def jacobian(values: np.ndarray) -> np.ndarray:
            here = misses(values)
            slopes = np.zeros((*here.shape, len(values)))
            for index in range(_CAMERA_COUNT):
                slopes[..., index] = (misses(_nudged(values, index)) - here) / _STEP
            # One photograph's light changes no other, so all are nudged at once.
            for index in range(_PHOTOGRAPH_COUNT):
                indices = _CAMERA_COUNT + index + _PHOTOGRAPH_COUNT * np.arange(count)
                slopes[np.arange(count), :, indices] = (misses(_nudged(values, indices)) - here) / _STEP
            return np.vstack([slopes.reshape(-1, len(values)), np.diag(prior_weights)])

        best = least_squares(
            lambda values: np.r_[misses(values).ravel(), values * prior_weights],
            np.zeros(len(prior_weights)),
            jacobian,
            method="lm",  # The default starts with small steps, and takes about twice as many.
            ftol=2e-3,
            max_nfev=30,
        )
        return self._with_corrections(self._fit_at(best.x), wanted, is_seen * weight / _CELL_ERROR)

    def _with_corrections(self, fit: ColourFit, wanted: np.ndarray, weights: np.ndarray) -> ColourFit:
        """Add a table for what is left, such as the way in which a real press maps colours beyond its reach.

        The table's entries are small and change smoothly with the colour, so one linear step finds them.
        `wanted` is CIELAB [photographs, 100, 3], and `weights` [photographs, 100] is zero for unseen cells.
        """
        printed = self._printed(fit.conditions.inks)
        now = to_lab(self._cell_means(printed, fit))
        one_level_up = [to_lab(self._cell_means(printed + step, fit)) for step in np.eye(3) / 255]
        slopes = np.stack(one_level_up, -1) - now[..., None]
        entries_of_cell = self._shares @ correction_weights(self._colours)
        # p: photograph, c: cell, l: axis of CIELAB, k: channel, f: smooth pattern.
        design = np.einsum("pc,pclk,cf->pclfk", weights, slopes, entries_of_cell @ _SMOOTH_PATTERNS)
        design = design.reshape(now.size, -1)
        misses = ((wanted - now) * weights[..., None]).ravel()
        amounts = np.linalg.solve(design.T @ design + np.eye(design.shape[1]), design.T @ misses)
        corrections = _as_tuples((_SMOOTH_PATTERNS @ amounts.reshape(-1, 3)).clip(-255, 255))
        camera = fit.conditions.camera.model_copy(update={"medium_corrections": corrections})
        return fit._replace(conditions=Conditions(camera=camera))

    def _fit_at(self, values: np.ndarray) -> ColourFit:
        """`values` say how far each unknown is from its start, in spreads."""
        camera = self._start.camera
        change = _named(values[:_CAMERA_COUNT], _OF_THE_CAMERA)
        colours = np.array(self._inks.colours, float)
        colours[:-1] += change["ink_levels"].reshape(-1, 3)
        mixing = np.array(self._inks.mixing, float)
        mixing[_OFF_DIAGONAL] += change["mixing"]
        # Each row keeps a sum of 1, so that greys stay grey.
        mixing += np.diag(1 - mixing.sum(1))
        balance = (np.array(camera.white_balance) * _red_and_blue(change["white_balance_stops"])).clip(
            0.25, 4
        )
        fitted = {
            "medium_colours": _as_tuples(colours.clip(0, 255)),
            "medium_gamma": float((self._inks.gamma * np.exp(change["log_gamma"][0])).clip(0.3, 3)),
            "medium_mixing": _as_tuples(mixing.clip(-2, 3)),
            "medium_corrections": None,
            "tone_contrast": float((camera.tone_contrast * np.exp(change["log_contrast"][0])).clip(0.5, 2.5)),
            "headroom_stops": float((camera.headroom_stops + change["headroom_stops"][0]).clip(1.5, 8)),
            "white_balance": tuple(balance.tolist()),
        }
        veil_share = 1 - change["less_veil"].clip(0, 1)
        lights = []
        for typical, own in zip(
            self._lights, values[_CAMERA_COUNT:].reshape(-1, _PHOTOGRAPH_COUNT), strict=True
        ):
            change = _named(own, _OF_A_PHOTOGRAPH)
            factor = (
                2 ** change["exposure_stops"]
                * _red_and_blue(change["tint_stops"])
                * balance
                / camera.white_balance
            )
            gain = typical.gain * factor
            lights.append(
                Light(gain, typical.veil * veil_share * factor + change["veil"] * gain, change["slope_stops"])
            )
        return ColourFit(Conditions(camera=camera.model_copy(update=fitted)), lights)


def _named(values: np.ndarray, unknowns: dict[str, _Unknown]) -> dict[str, np.ndarray]:
    """Each unknown's change, in its own unit."""
    changes = {}
    start = 0
    for name, unknown in unknowns.items():
        changes[name] = values[start : start + unknown.length] * unknown.spread
        start += unknown.length
    return changes


def _nudged(values: np.ndarray, where: int | np.ndarray) -> np.ndarray:
    nudged = values.copy()
    nudged[where] += _STEP
    return nudged


def _red_and_blue(stops: np.ndarray) -> np.ndarray:
    """[3]: gains that leave green alone."""
    return 2 ** np.array([stops[0], 0, stops[1]])


def _as_tuples(rows: np.ndarray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, rows.tolist()))
