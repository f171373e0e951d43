"""Sunlight. Everything in the site is linear RGB."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lookdown.scenes.srgb import to_linear

SKY = np.array([0.17, 0.20, 0.27], np.float32)[:, None, None]
"""The share of the light on level ground that still reaches a shadow."""


def colour(srgb_8bit: ArrayLike) -> np.ndarray:
    """Linear RGB [3, 1, 1], ready to multiply a picture."""
    return to_linear(np.asarray(srgb_8bit, np.float32) / 255)[:, None, None]


def lit(sunshine: np.ndarray) -> np.ndarray:
    """RGB light on a surface that gets this share of the sun that level ground gets."""
    return SKY + (1 - SKY) * sunshine


@dataclass(frozen=True)
class Sun:
    """The sun's place in the sky, given by the shadow that it casts."""

    shadow_x: float
    shadow_y: float
    """Where the shadow of a point one metre up falls, in metres."""

    @classmethod
    def random(cls, rng: np.random.Generator) -> Sun:
        """In any direction, 42 to 68 degrees above the horizon."""
        azimuth = rng.uniform(0, math.tau)
        length = 1 / math.tan(math.radians(rng.uniform(42, 68)))
        return cls(length * math.cos(azimuth), length * math.sin(azimuth))
