"""The light on a print, matched to the scene that it lies in. All of it is linear RGB."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lookdown.physics.conditions import Conditions
from lookdown.runs.devices import to_device
from lookdown.scenes.chipping import window_around
from lookdown.scenes.scene import Raster, Scene
from lookdown.scenes.srgb import LUMINANCE, to_linear

_METERED_PX, _SAMPLES_ACROSS = 1024, 128
_GROUND_REFLECTANCE, _BRIGHTEST_REFLECTANCE, _DARKEST_REFLECTANCE = 0.2, 0.85, 0.01
_MOST_LIGHT, _MOST_AIRLIGHT = 1.1, 0.05
_SKY = np.array([0.25, 0.28, 0.35])
"""The share of daylight that reaches a shadow."""
_NO_EDGE = -10.0
_EDGE_SHARPNESS = 8.0


class Ambient(NamedTuple):
    """Each is RGB as the scene's camera recorded it."""

    white: np.ndarray
    """What the light adds on a perfectly white surface."""
    airlight: np.ndarray
    """What haze adds to every surface."""
    ground: np.ndarray


class PrintLighting(NamedTuple):
    """How each of K prints is lit and seen. An edge is a line across the print, which spans -1 to 1."""

    gain: np.ndarray
    veil: np.ndarray
    """[K, 3]: a print shows reflectance times gain, plus veil."""
    shadow_edge: np.ndarray
    cover_edge: np.ndarray
    """[K, 3]: a point (u, v) is beyond the edge where (u, v, 1) times this is positive."""
    tilt: np.ndarray
    """[K, 2]: an offset d in the picture is d + (d . tilt) tilt on the print."""
    blur_px: np.ndarray
    """[K, 2]: the standard deviation along x and y."""


_metered: WeakKeyDictionary[Raster, Ambient] = WeakKeyDictionary()


def ambient_of(scene: Scene) -> Ambient:
    """A picture does not say how it was lit, so this is judged from its mean and its extremes."""
    if scene.raster not in _metered:
        pixels = scene.read(window_around(scene, scene.width / 2, scene.height / 2, _METERED_PX))
        step = max(max(pixels.shape) // _SAMPLES_ACROSS, 1)
        samples = to_linear(pixels[:, ::step, ::step].reshape(3, -1))
        ground = samples.mean(1) + 1e-4
        darkest, brightest = np.quantile(LUMINANCE @ samples, [0.001, 0.999])
        mean = LUMINANCE @ ground
        level = min(max(mean / _GROUND_REFLECTANCE, brightest / _BRIGHTEST_REFLECTANCE), _MOST_LIGHT)
        # Most of the ground's tint is its own, and only some is the light's.
        tint = (ground / mean) ** 0.25
        # With nothing dark in the picture, there is nothing to read the haze from.
        airlight = np.clip(darkest / level - _DARKEST_REFLECTANCE, 0, _MOST_AIRLIGHT) * (darkest < mean / 2)
        _metered[scene.raster] = Ambient(level * (1 - airlight) * tint, level * airlight * tint, ground)
    return _metered[scene.raster]


def draw_lighting(
    scene: Scene, count: int, conditions: Conditions, rng: np.random.Generator
) -> PrintLighting:
    """The same numbers are drawn at every stage, so that stages differ by nothing else."""
    azimuth, slant, haze, smear, across = rng.random(5)
    dust, glare, level, shadowed, covered, *edges = rng.random((9, count, 1))
    tilt = _direction(azimuth) * np.sqrt(1 / np.cos(np.radians(slant * conditions.off_nadir_deg)) - 1)
    gain, veil, blur = np.ones((count, 3)), np.zeros((count, 3)), np.zeros(2)
    if conditions.reaches("light"):
        white, airlight, ground = ambient_of(scene)
        # Dust and haze both draw a print towards the colour of the ground.
        clear = (1 - dust * conditions.dust) * (1 - haze * conditions.haze)
        gain = clear * white * (0.9 + 0.2 * level)
        veil = clear * (airlight + glare * conditions.glare * white) + (1 - clear) * ground
    if conditions.reaches("camera"):
        motion = np.array([across < 0.5, across >= 0.5]) * smear * conditions.camera.motion_px
        blur = np.sqrt(conditions.camera.blur_px**2 + motion**2 / 12)
    lit = conditions.reaches("light")
    shadow = np.where(lit & (shadowed < conditions.shadow), 2 * edges[0] - 1, _NO_EDGE)
    cover = np.where(lit & (covered < conditions.cover), edges[1] / 2 - 1, _NO_EDGE)
    shadow_edge, cover_edge = (
        np.hstack([_direction(t), at]) for t, at in ((edges[2], shadow), (edges[3], cover))
    )
    return PrintLighting(
        gain, veil, shadow_edge, cover_edge, np.tile(tilt, (count, 1)), np.tile(blur, (count, 1))
    )


def _direction(turns: np.ndarray) -> np.ndarray:
    return np.hstack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])


def illuminate(layers: Tensor, points: Tensor, lighting: PrintLighting) -> Tensor:
    """`layers` [K, 4, h, w] are reflectance times coverage, then coverage, at `points` [K, h, w, 2]."""
    reflectance, coverage = layers.split([3, 1], 1)

    def per_copy(values: np.ndarray) -> Tensor:
        return to_device(values, layers)[..., None, None]

    def beyond(edge: np.ndarray) -> Tensor:
        line = per_copy(edge)
        distance = points[..., 0] * line[:, 0] + points[..., 1] * line[:, 1] + line[:, 2]
        return (0.5 + _EDGE_SHARPNESS * distance).clamp(0, 1)[:, None]

    light = per_copy(lighting.gain) * (1 - beyond(lighting.shadow_edge) * per_copy(1 - _SKY))
    shown = torch.cat([reflectance * light + per_copy(lighting.veil) * coverage, coverage], 1)
    return shown * (1 - beyond(lighting.cover_edge))
