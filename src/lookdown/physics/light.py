"""The light on a print, matched to the scene that it lies in. All of it is linear RGB."""

from typing import Generic, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from lookdown.physics.conditions import Conditions
from lookdown.physics.tensors import constant
from lookdown.scenes.chipping import window_around
from lookdown.scenes.scene import Raster, Scene
from lookdown.scenes.srgb import LUMINANCE, to_linear

_METERED_PX, _SAMPLES_ACROSS = 1024, 128
_GROUND_REFLECTANCE, _BRIGHTEST_REFLECTANCE, _DARKEST_REFLECTANCE = 0.2, 0.85, 0.01
_MOST_LIGHT, _MOST_AIRLIGHT = 1.1, 0.05
_SKY = (0.25, 0.28, 0.35)
"""The share of daylight that reaches a shadow."""
_GRAZING = np.radians(80)
_NO_EDGE = -10.0
_EDGE_SHARPNESS = 8.0
Array = TypeVar("Array", np.ndarray, Tensor)


class Ambient(NamedTuple):
    """Each is RGB as the scene's camera recorded it."""

    white: np.ndarray
    """What the light adds on a perfectly white surface."""
    airlight: np.ndarray
    """What haze adds to every surface."""
    ground: np.ndarray


class PrintLighting(NamedTuple, Generic[Array]):
    """How each of K prints is lit and seen. An edge is a line across the print, which spans -1 to 1."""

    gain: Array
    veil: Array
    """[K, 3]: a print shows reflectance times gain, plus veil."""
    shadow_edge: Array
    cover_edge: Array
    """[K, 3]: a point (u, v) is beyond the edge where (u, v, 1) times this is positive."""
    tilt: Array
    """[K, 2]: an offset d in the picture is d + (d . tilt) tilt on the print."""
    blur_px: Array
    """[K, 2]: the standard deviation along x and y."""
    view_angle: Array
    """[K, 1]: how far the camera's axis is from straight down, in radians. `tilt` includes it."""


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


def draw_view(conditions: Conditions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What changes from one frame to the next: where in the frame a print lies, and its blur [2].

    The place is an angle from the camera's axis, in radians along x and y.
    """
    azimuth, slant, smear, axis = rng.random(4)
    off_axis = _direction(azimuth) * np.radians(slant * conditions.off_nadir_deg)
    blur_px = np.zeros(2)
    if conditions.reaches("camera"):
        blur_px[:] = conditions.camera.blur_px
        blur_px[round(axis)] = conditions.camera.blur_with_motion_px(smear)
    return off_axis, blur_px


def tilt_of(off_axis: np.ndarray, view_angle: np.ndarray | float) -> np.ndarray:
    """`PrintLighting.tilt` [..., 2], for a camera that is pitched up by `view_angle` [..., 1] radians."""
    off_nadir = off_axis + view_angle * np.array([0.0, 1.0])
    angle = np.linalg.norm(off_nadir, axis=-1, keepdims=True).clip(min=1e-9)
    return off_nadir / angle * np.sqrt(1 / np.cos(angle.clip(max=_GRAZING)) - 1)


def draw_lighting(
    scene: Scene, count: int, conditions: Conditions, rng: np.random.Generator
) -> PrintLighting[np.ndarray]:
    """For `count` prints in a scene. Every stage draws the same numbers, so stages differ by nothing else."""
    off_axis, blur_px = draw_view(conditions, rng)
    view_angle = np.radians(conditions.view_angle_in(scene))
    haze = rng.random()
    dust, glare, level = rng.random((3, count, 1))
    lit = conditions.reaches("light")
    gain = np.ones((count, 3))
    veil = np.zeros((count, 3))
    if lit and count:
        white, airlight, ground = ambient_of(scene)
        # Dust and haze both draw a print towards the colour of the ground.
        clear = (1 - dust * conditions.dust) * (1 - haze * conditions.haze)
        gain = clear * white * (0.9 + 0.2 * level)
        veil = clear * (airlight + glare * conditions.glare * white) + (1 - clear) * ground
    return PrintLighting(
        gain=gain,
        veil=veil,
        shadow_edge=_draw_edges(count, conditions.shadow if lit else 0, 1.0, rng),
        cover_edge=_draw_edges(count, conditions.cover if lit else 0, 0.25, rng),
        tilt=tilt_of(off_axis, view_angle)[None].repeat(count, 0),
        blur_px=blur_px[None].repeat(count, 0),
        view_angle=np.full((count, 1), view_angle),
    )


def _draw_edges(count: int, share: float, deepest: float, rng: np.random.Generator) -> np.ndarray:
    """[count, 3]: an edge across `share` of the prints, which cuts off up to `deepest` of their width."""
    crossed, depth, turns = rng.random((3, count, 1))
    offset = np.where(crossed < share, 2 * depth * deepest - 1, _NO_EDGE)
    return np.hstack([_direction(turns), offset])


def _direction(turns: np.ndarray) -> np.ndarray:
    return np.hstack([np.cos(2 * np.pi * turns), np.sin(2 * np.pi * turns)])


def illuminate(
    reflectance: Tensor, coverage: Tensor, points: Tensor, lighting: PrintLighting[Tensor]
) -> Tensor:
    """[K, 4, h, w]: the light that leaves each cell of each print, and then how much of the cell it covers.

    `reflectance` [K, 3, h, w] is already multiplied by `coverage` [K, 1, h, w]. `points` [K, 2, h, w] are
    the cells' places on their print.
    """

    def per_print(values: Tensor) -> Tensor:
        return values.to(reflectance.dtype)[..., None, None]

    def beyond(edge: Tensor) -> Tensor:
        along_u, along_v, offset = per_print(edge * _EDGE_SHARPNESS).split(1, 1)
        return (points[:, :1] * along_u + points[:, 1:] * along_v + (offset + 0.5)).clamp(0, 1)

    lost_in_shadow = 1 - constant(_SKY, reflectance)[:, None, None]
    uncovered = 1 - beyond(lighting.cover_edge)
    light = per_print(lighting.gain) * (1 - beyond(lighting.shadow_edge) * lost_in_shadow) * uncovered
    coverage = coverage * uncovered
    return torch.cat([(per_print(lighting.veil) * coverage).addcmul(reflectance, light), coverage], 1)
