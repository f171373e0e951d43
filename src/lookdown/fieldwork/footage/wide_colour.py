"""Video in a wider gamut or a higher dynamic range than sRGB's, brought into sRGB.

Primaries and transfer curves go by their numbers in ITU-T H.273, which FFmpeg uses too.
"""

from functools import cache

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork.srgb_tables import srgb_table
from lookdown.scenes.srgb import to_linear

_PQ = 16
_HLG = 18
HDR_TRANSFERS = (_PQ, _HLG)
_BT709_XY = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
WIDE_PRIMARIES_XY = {
    9: ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)),  # BT.2020
    12: ((0.680, 0.320), (0.265, 0.690), (0.150, 0.060)),  # Display P3
}
_D65_XY = (0.3127, 0.3290)
_PAPER_WHITE_NITS = 203
"""Where ITU-R BT.2408 puts a white surface in HDR."""
_HLG_PEAK_NITS = 1000
_SHOULDER = 0.5
"""HDR light is kept as it is up to this share of white, and compressed into what is left above that."""
_TOP_LEVEL = 65_535


def in_srgb(pixels: np.ndarray, primaries: int, transfer: int) -> np.ndarray:
    """uint8 sRGB, from uint16 RGB [height, width, 3] with these primaries and this transfer curve."""
    cv2 = import_extra("cv2", "field")
    own_xy = WIDE_PRIMARIES_XY.get(primaries, _BT709_XY)
    to_bt709 = np.linalg.solve(_to_xyz(_BT709_XY), _to_xyz(own_xy))
    # On 16-bit values, OpenCV clips what falls outside sRGB's gamut.
    return srgb_table()[cv2.transform(_light_table(transfer)[pixels], to_bt709)]


def _to_xyz(primaries_xy: tuple[tuple[float, float], ...]) -> np.ndarray:
    """[3, 3]: from linear RGB with these primaries to CIE XYZ."""
    x, y = np.array([*primaries_xy, _D65_XY]).T
    xyz = np.array([x, y, 1 - x - y]) / y
    primaries, white = xyz[:, :3], xyz[:, 3]
    return primaries * np.linalg.solve(primaries, white)


@cache
def _light_table(transfer: int) -> np.ndarray:
    """From each 16-bit signal to 16-bit linear light."""
    signal = np.linspace(0, 1, _TOP_LEVEL + 1)
    if transfer in HDR_TRANSFERS:
        light = (_pq_nits(signal) if transfer == _PQ else _hlg_nits(signal)) / _PAPER_WHITE_NITS
        room = 1 - _SHOULDER
        light = np.where(light < _SHOULDER, light, _SHOULDER + room * np.tanh((light - _SHOULDER) / room))
    else:
        light = to_linear(signal)
    return (light * _TOP_LEVEL).round().astype(np.uint16)


def _pq_nits(signal: np.ndarray) -> np.ndarray:
    """The curve of ITU-R BT.2100, with its constants."""
    root = signal ** (1 / 78.84375)
    return 10_000 * ((root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593017578125)


def _hlg_nits(signal: np.ndarray) -> np.ndarray:
    """The curve of ITU-R BT.2100, with its display's gamma applied to each channel."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    return _HLG_PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, bright) ** 1.2
