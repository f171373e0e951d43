"""The sRGB curve as look-up tables, which on whole frames are far quicker than its formula."""

from functools import cache

import numpy as np

from lookdown.scenes.srgb import to_linear, to_srgb


@cache
def linear_table() -> np.ndarray:
    """From 8-bit sRGB to 16-bit linear light."""
    return (to_linear(np.linspace(0, 1, 256)) * 65_535).round().astype(np.uint16)


@cache
def srgb_table() -> np.ndarray:
    """From 16-bit linear light to 8-bit sRGB."""
    return (to_srgb(np.linspace(0, 1, 65_536)) * 255).round().astype(np.uint8)
