"""From sightings of a print to a calibrated camera, and how well each rendering matches the photographs."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookdown import progress
from lookdown.fieldwork.calibration.cells import (
    CELL_COUNT,
    FOLD_OF_CELL,
    FOLDS,
    IS_INNER,
    cell_means_of_file,
    delta_e,
    samples_of_file,
)
from lookdown.fieldwork.calibration.colour_fit import ColourFit, ColourModel, light_in_scene
from lookdown.fieldwork.calibration.original import Original
from lookdown.fieldwork.calibration.overview import Overview
from lookdown.fieldwork.calibration.sharpness import Sharpness, fit_sharpness
from lookdown.fieldwork.calibration.sightings import Flaw, Rejections, Sighting
from lookdown.fieldwork.calibration.simulating import reflectance_of
from lookdown.physics.cameras import Camera
from lookdown.physics.conditions import Conditions
from lookdown.physics.media import MEDIA, Inks, Medium
from lookdown.scenes.srgb import to_srgb

GAMUT_CORNERS = np.array(list(itertools.product((0, 255), repeat=3)), np.uint8)
"""The file's colours behind `Inks.colours`, in their order."""
_EVERY_CELL = np.ones(CELL_COUNT, bool)


class CellErrors(NamedTuple):
    """CIE76 differences from the photographs. Each is [photographs, 64], for the inner cells."""

    pasted: np.ndarray
    default: np.ndarray
    calibrated: np.ndarray
    calibrated_in_typical_light: np.ndarray


class Calibration(NamedTuple):
    """Everything that was measured, with the pictures to show it."""

    start: Conditions
    camera: Camera
    sharpness: Sharpness | None
    sharpness_width_px: int
    """The width of the frames whose pixels the blur is counted in."""
    overviews: list[Overview]
    default_pictures: list[np.ndarray]
    calibrated_pictures: list[np.ndarray]
    """Both are simulations of each overview's photograph."""
    errors: CellErrors


def measure(
    original: Original, sightings: Sequence[Sighting], start: Conditions, rejections: Rejections
) -> Calibration:
    """Fit the colours, then the blur, and then the colours again, allowing for the blur."""
    overviews = _lined_up(original, sightings, start, rejections)

    def cell_means(pictures: Sequence[np.ndarray], cores_only: bool = False) -> np.ndarray:
        pairs = zip(overviews, pictures, strict=True)
        return np.array([overview.cell_means(picture, cores_only) for overview, picture in pairs])

    photographs = [overview.photograph for overview in overviews]
    photographed = cell_means(photographs)
    cores = cell_means(photographs, cores_only=True)
    scenes = [overview.sighting.scene_samples for overview in overviews]
    model = ColourModel(start, inks_of(start.inks), samples_of_file(original.pixels), scenes)
    rough = model.fit(cores, _EVERY_CELL)

    alike = _for_sharpness([overview.sighting for overview in overviews])
    sharpness = fit_sharpness(
        [overviews[number].sighting for number in alike],
        [rough.lights[number] for number in alike],
        reflectance_of(original.pixels, rough.conditions.inks),
        rough.conditions.camera,
    )
    optics = _optics(sharpness, start.camera)

    def simulated(fit: ColourFit) -> list[np.ndarray]:
        camera = fit.conditions.camera.model_copy(update=optics)
        return _simulated(original, overviews, fit._replace(conditions=Conditions(camera=camera)))

    # Blur carries some of each cell's light into its neighbours, which the colour model leaves aside.
    as_if_sharp = cores - (cell_means(simulated(rough), cores_only=True) - model.cell_means(rough))
    unseen = np.zeros_like(photographed)
    unseen_in_typical_light = np.zeros_like(photographed)
    for fold in progress.track(range(FOLDS), "Checking the fit", FOLDS):
        is_held_out = fold == FOLD_OF_CELL
        fit = model.fit(as_if_sharp, ~is_held_out)
        unseen[:, is_held_out] = cell_means(simulated(fit))[:, is_held_out]
        typical = _in_typical_light(fit.conditions, overviews)
        unseen_in_typical_light[:, is_held_out] = cell_means(simulated(typical))[:, is_held_out]
    best = model.fit(as_if_sharp, _EVERY_CELL)

    default_pictures = _simulated(original, overviews, _in_typical_light(start, overviews))
    renderings = (
        cell_means_of_file(original.pixels),
        cell_means(default_pictures),
        unseen,
        unseen_in_typical_light,
    )
    return Calibration(
        start=start,
        camera=best.conditions.camera.model_copy(update=optics),
        sharpness=sharpness,
        sharpness_width_px=overviews[alike[0]].sighting.frame_width_px,
        overviews=overviews,
        default_pictures=default_pictures,
        calibrated_pictures=simulated(best),
        errors=CellErrors(*(delta_e(each, photographed)[:, IS_INNER] for each in renderings)),
    )


def inks_of(medium: Medium) -> Inks:
    """Any medium by the corners of its gamut. A printer's profile loses its finer shape."""
    if isinstance(medium, Inks):
        return medium
    if medium in MEDIA:
        return MEDIA[medium]
    corners = 255 * to_srgb(reflectance_of(GAMUT_CORNERS[None], medium)[0])
    return Inks(tuple((red, green, blue) for red, green, blue in corners.tolist()))


def _lined_up(
    original: Original, sightings: Sequence[Sighting], start: Conditions, rejections: Rejections
) -> list[Overview]:
    """Markers and boxes place a print to a pixel or so. Its own picture places it far more exactly."""
    rough = [Overview(sighting) for sighting in sightings]
    overviews = []
    for overview, expected in zip(
        rough, _simulated(original, rough, _in_typical_light(start, rough)), strict=True
    ):
        if lined_up := overview.lined_up_with(expected):
            overviews.append(lined_up)
        else:
            rejections.add(overview.sighting.file, Flaw.ANOTHER_PICTURE)
    for overview in overviews:
        rejections.clear(overview.sighting.file)
    if not overviews:
        raise rejections.error()
    return overviews


def _for_sharpness(sightings: Sequence[Sighting]) -> list[int]:
    """The indices of the sightings that the blur is measured in."""
    # Blur is counted in pixels, so pictures of different sizes cannot share one.
    [(width_px, _)] = Counter(sighting.frame_width_px for sighting in sightings).most_common(1)
    alike = [number for number, sighting in enumerate(sightings) if sighting.frame_width_px == width_px]
    # The simulation compresses its pictures afterwards, so it needs the blur from before compression.
    return [number for number in alike if sightings[number].is_keyframe] or alike


def _in_typical_light(conditions: Conditions, overviews: Sequence[Overview]) -> ColourFit:
    return ColourFit(
        conditions, [light_in_scene(each.sighting.scene_samples, conditions) for each in overviews]
    )


def _simulated(original: Original, overviews: Sequence[Overview], fit: ColourFit) -> list[np.ndarray]:
    reflectance = reflectance_of(original.pixels, fit.conditions.inks)
    blur_px = math.hypot(fit.conditions.camera.blur_px, _mean_smear_px(fit.conditions.camera))
    return [
        overview.simulated(reflectance, light, blur_px, fit.conditions.response)
        for overview, light in zip(overviews, fit.lights, strict=True)
    ]


def _optics(sharpness: Sharpness | None, start: Camera) -> dict[str, float]:
    """The camera's fields that `sharpness` settles."""
    if sharpness is None:
        return {}
    # The simulation adds a smear of its own, which the measured blur includes already.
    blur_px = math.sqrt(max(sharpness.blur_px**2 - _mean_smear_px(start) ** 2, 0))
    fields = {"blur_px": blur_px, "sharpening": sharpness.sharpening}
    if sharpness.noise is not None:
        fields["noise"] = min(sharpness.noise, 0.2)
    return fields


def _mean_smear_px(camera: Camera) -> float:
    """The blur that motion adds on average, as a standard deviation.

    A smear of length L has a variance of L^2 / 12. L is drawn evenly up to `motion_px`, on one axis of two.
    """
    return camera.motion_px / math.sqrt(12 * 3 * 2)
