"""The sRGB curve, for arrays and tensors alike. Light, blur and averaging belong on its linear side."""

from typing import Any

LUMINANCE = (0.2126, 0.7152, 0.0722)
GAMMA = 2.4
_SRGB_KNEE, _LINEAR_KNEE, _TOE_SLOPE = 0.04045, 0.0031308, 12.92


def to_linear(srgb: Any) -> Any:
    curve = _power((srgb.clip(min=_SRGB_KNEE) + 0.055) * (1 / 1.055), GAMMA)
    return curve + (srgb.clip(max=_SRGB_KNEE) - _SRGB_KNEE) * (1 / _TOE_SLOPE)


def to_srgb(linear: Any) -> Any:
    curve = 1.055 * _power(linear.clip(min=_LINEAR_KNEE), 1 / GAMMA) - 0.055
    return curve + (linear.clip(max=_LINEAR_KNEE) - _LINEAR_KNEE) * _TOE_SLOPE


def _power(base: Any, exponent: float) -> Any:
    """On a CPU, torch's own power is several times slower than its logarithm and exponential together."""
    return (base.log() * exponent).exp() if hasattr(base, "log") else base**exponent
