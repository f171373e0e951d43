"""The sRGB curve, for arrays and tensors alike. Light, blur and averaging belong on its linear side."""

from typing import Any

import numpy as np

LUMINANCE = (0.2126, 0.7152, 0.0722)
GAMMA = 2.4
# The curve is a straight line up to its knee, and a power above it.
_SRGB_KNEE = 0.04045
_LINEAR_KNEE = 0.0031308
_TOE_SLOPE = 12.92


def to_linear(srgb: Any) -> Any:
    """Light, from sRGB values that run from 0 to 1."""
    curve = _power((srgb.clip(min=_SRGB_KNEE) + 0.055) * (1 / 1.055), GAMMA)
    return curve + (srgb.clip(max=_SRGB_KNEE) - _SRGB_KNEE) * (1 / _TOE_SLOPE)


def to_srgb(linear: Any) -> Any:
    """sRGB values from 0 to 1, from light."""
    curve = 1.055 * _power(linear.clip(min=_LINEAR_KNEE), 1 / GAMMA) - 0.055
    return curve + (linear.clip(max=_LINEAR_KNEE) - _LINEAR_KNEE) * _TOE_SLOPE


def _power(base: Any, exponent: float) -> Any:
    """On a CPU, torch's own power is several times slower than its logarithm and exponential together."""
    if isinstance(base, np.ndarray | np.generic):
        return np.power(base, exponent)
    return (base.log() * exponent).exp()
