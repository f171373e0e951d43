"""How each print is lit and seen, in the light of the scene that it lies in. All of it is linear RGB."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.physics.ambient import SKY, Ambient, ambient_of
from lookdown.physics.conditions import Conditions
from lookdown.physics.tensors import constant
from lookdown.scenes.scene import Scene

_GRAZING = np.radians(80)
_NO_EDGE = -10.0
_EDGE_SHARPNESS = 8.0
_BLACK_SPREAD = 0.01
"""How much printers' blacks differ in reflectance. On one press, all four inks give 1.0% and black 2.1%."""
_BURN_OUT_STOPS = 2.0
_BURN_OUT_GLARE = 0.15
"""The most that the sun adds, where a print throws it towards the camera."""


class _Draws(NamedTuple):
    """The chance in K prints' light. Each is [K, 1] and from 0 to 1, and 0.5 is the middle of its range."""

    dust: np.ndarray
    haze: np.ndarray
    glare: np.ndarray
    black: np.ndarray
    slope: np.ndarray
    exposure: np.ndarray
    """These two add up, so that middling light is more common than the extremes."""
    red: np.ndarray
    blue: np.ndarray
    sun_chance: np.ndarray
    sun_strength: np.ndarray


class PrintLighting[Array: (np.ndarray, Tensor)](NamedTuple):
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


def draw_view(conditions: Conditions, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """What changes from one frame to the next: where in the frame a print lies, and its blur [2].

    The place is an angle from the camera's axis, in radians along x and y.
    """
    azimuth, slant, smear, axis = rng.random(4)
    off_axis = _direction(azimuth[None]) * np.radians(slant * conditions.off_nadir_deg)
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
    draws = _Draws(*rng.random((len(_Draws._fields), count, 1)))
    draws = draws._replace(haze=draws.haze[:1])  # One air lies over the whole scene.
    lit = conditions.reaches("light")
    if lit and count:
        gain, veil = _gain_and_veil(ambient_of(scene, conditions.response), conditions, draws)
    else:
        gain, veil = np.ones((count, 3)), np.zeros((count, 3))
    return PrintLighting(
        gain=gain,
        veil=veil,
        shadow_edge=_draw_edges(count, conditions.shadow if lit else 0, 1.0, rng),
        cover_edge=_draw_edges(count, conditions.cover if lit else 0, 0.25, rng),
        tilt=tilt_of(off_axis, view_angle)[None].repeat(count, 0),
        blur_px=blur_px[None].repeat(count, 0),
        view_angle=np.full((count, 1), view_angle),
    )


def typical_light(ambient: Ambient, conditions: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """The gain [3] and veil [3] of a print in the middle of every range that is drawn from."""
    middle = _Draws(*np.full((len(_Draws._fields), 1, 1), 0.5))._replace(sun_chance=np.ones((1, 1)))
    gain, veil = _gain_and_veil(ambient, conditions, middle)
    return gain[0], veil[0]


def _gain_and_veil(ambient: Ambient, conditions: Conditions, draws: _Draws) -> tuple[np.ndarray, np.ndarray]:
    camera = conditions.camera
    sun = np.where(draws.sun_chance < conditions.burn_out, draws.sun_strength, 0)
    stops = (draws.slope + draws.exposure - 1) * conditions.light_stops + sun * _BURN_OUT_STOPS
    tint = np.hstack([2 * draws.red - 1, np.zeros_like(sun), 2 * draws.blue - 1]) * conditions.tint_stops
    light = ambient.white * 2 ** (stops + camera.exposure_bias_stops + tint) * camera.white_balance
    glare = draws.glare * conditions.glare + sun * _BURN_OUT_GLARE + (2 * draws.black - 1) * _BLACK_SPREAD
    # Dust and haze both draw a print towards the colour of the ground.
    clear = (1 - draws.dust * conditions.dust) * (1 - draws.haze * conditions.haze)
    return clear * light, clear * (ambient.airlight + glare * light) + (1 - clear) * ambient.ground


def _draw_edges(count: int, share: float, deepest: float, rng: np.random.Generator) -> np.ndarray:
    """[count, 3]: an edge across `share` of the prints, which cuts off up to `deepest` of their width."""
    crossed, depth, turns = rng.random((3, count, 1))
    offset = np.where(crossed < share, 2 * depth * deepest - 1, _NO_EDGE)
    return np.concatenate([_direction(turns), offset], 1)


def _direction(turns: np.ndarray) -> np.ndarray:
    """Unit vectors [..., 2] at `turns` [..., 1] of a full circle."""
    return np.cos(2 * np.pi * turns - (0, np.pi / 2))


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

    lost_in_shadow = 1 - constant(SKY, reflectance)[:, None, None]
    uncovered = 1 - beyond(lighting.cover_edge)
    light = per_print(lighting.gain) * (1 - beyond(lighting.shadow_edge) * lost_in_shadow) * uncovered
    coverage = coverage * uncovered
    return torch.cat([(per_print(lighting.veil) * coverage).addcmul(reflectance, light), coverage], 1)
