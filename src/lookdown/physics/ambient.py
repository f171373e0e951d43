"""The light and haze in a scene. A picture does not say how it was lit, so they are judged from it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import torch

from lookdown.physics.response import Response
from lookdown.scenes.chipping import window_around
from lookdown.scenes.scene import Raster, Scene
from lookdown.scenes.srgb import LUMINANCE

SKY = (0.25, 0.28, 0.35)
"""The share of daylight that reaches a shadow, in red, green and blue."""
_METERED_PX = 1024
_SAMPLES_ACROSS = 128
_GROUND_REFLECTANCE = 0.2
_DARKEST_REFLECTANCE = 0.01
_MOST_LIGHT_FROM_THE_GROUND = 0.8
"""A picture that is brighter on average than this would give shows pale ground, such as sand or snow."""
_MOST_LIGHT = 1.1
"""Anything brighter is a glint or a lamp, as a camera sets its exposure to keep white surfaces in range."""
_MOST_AIRLIGHT = 0.05


class Ambient(NamedTuple):
    """A scene's light before its camera's tone curve. The camera's white balance has made it neutral."""

    white: float
    """What the light adds on a perfectly white surface."""
    airlight: float
    """What haze adds to every surface."""
    ground: np.ndarray
    """[3]: the mean of the scene."""


_metered: WeakKeyDictionary[Raster, tuple[Response, Ambient]] = WeakKeyDictionary()


def ambient_of(scene: Scene, response: Response) -> Ambient:
    """Metered from the middle of the scene, once."""
    if scene.raster not in _metered or _metered[scene.raster][0] != response:
        pixels = scene.read(window_around(scene, scene.width / 2, scene.height / 2, _METERED_PX))
        step = max(max(pixels.shape) // _SAMPLES_ACROSS, 1)
        _metered[scene.raster] = response, metered(pixels[:, ::step, ::step].reshape(3, -1).T, response)
    return _metered[scene.raster][1]


def metered(samples: np.ndarray, response: Response) -> Ambient:
    """From `samples` [N, 3] of a picture's sRGB pixels, from 0 to 1."""
    light = response.light_of(torch.from_numpy(samples.T), channels=0).numpy()
    luminance = np.array(LUMINANCE, light.dtype) @ light
    mean = float(luminance.mean()) + 1e-4
    darkest, brightest = np.quantile(luminance, [0.001, 0.999]).tolist()
    # The light is enough to make ordinary ground as bright as the mean, and white as the brightest thing.
    level = max(min(mean / _GROUND_REFLECTANCE, _MOST_LIGHT_FROM_THE_GROUND), min(brightest, _MOST_LIGHT))
    # Haze can be read only from something nearly black, which is darker than a shadow on the ground.
    airlight = 0.0
    if darkest < mean * SKY[1]:
        airlight = min(max(darkest / level - _DARKEST_REFLECTANCE, 0), _MOST_AIRLIGHT)
    return Ambient(level * (1 - airlight), level * airlight, light.mean(1, dtype=float))
