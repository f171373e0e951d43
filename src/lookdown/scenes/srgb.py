"""The sRGB curve, for arrays and tensors alike. Light, blur and averaging belong on its linear side."""

from typing import Any

LUMINANCE = (0.2126, 0.7152, 0.0722)
_SRGB_KNEE, _LINEAR_KNEE = 0.04045, 0.0031308


def to_linear(srgb: Any) -> Any:
    dark = srgb <= _SRGB_KNEE
    return dark * srgb / 12.92 + ~dark * ((srgb.clip(min=_SRGB_KNEE) + 0.055) / 1.055) ** 2.4


def to_srgb(linear: Any) -> Any:
    dark = linear <= _LINEAR_KNEE
    # Clipped, since the power's gradient is infinite at zero.
    return dark * linear * 12.92 + ~dark * (1.055 * linear.clip(min=_LINEAR_KNEE) ** (1 / 2.4) - 0.055)
