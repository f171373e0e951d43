"""The pictures that a detector is shown for one frame: as filmed, the print greyed out, the patch pasted."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.patches.controls import GREY
from lookdown.patches.patch import Patch, texture_of
from lookdown.patches.placement import Poses
from lookdown.patches.rendering import render
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Window
from lookdown.scenes.srgb import to_linear, to_srgb

_GREY_MARGIN_PX = 1.0
"""The camera's blur spreads a print beyond its edge."""
_GRID_PX = 16
"""A window starts and ends on a detector's coarsest grid, so its cells are those of the whole frame."""
_GREY = texture_of(np.array([[GREY]], np.uint8))


class Views(NamedTuple):
    pictures: dict[str, np.ndarray]
    """uint8 [height, width, 3], by name. "filmed" comes first."""
    scale: np.ndarray
    """Their pixels for each of the frame's, along x and y."""
    changed: np.ndarray
    """The box outside which they are all the same."""
    window: Window
    """The part of the frame that they show."""


def window_around(pixels: np.ndarray, corners: np.ndarray, shrink: float, context_px: int) -> Window:
    """The part of a frame that holds `corners` [N, 2], and `context_px` of the detector's pixels beyond."""
    step = _GRID_PX * shrink
    low = np.floor((corners.min(0) - context_px * shrink) / step) * step
    high = np.ceil((corners.max(0) + context_px * shrink) / step) * step
    (left, top), (right, bottom) = np.round([low, high]).clip(0, pixels.shape[1::-1]).astype(int).tolist()
    return Window(left, top, right - left, bottom - top)


def views_of(
    pixels: np.ndarray,
    outline: np.ndarray,
    shrink: float,
    greyed: bool,
    patch: Patch | None,
    window: Window | None = None,
) -> Views:
    """`shrink` is how many of the frame's pixels the detector should see as one."""
    x, y, width, height = window = window or Window(0, 0, *pixels.shape[1::-1])
    pixels, outline = pixels[y : y + height, x : x + width], outline - (x, y)
    filmed = _shrunk(pixels, shrink)
    scale = np.array(filmed.shape[1::-1]) / pixels.shape[1::-1]
    cover = outlines.covering_pose(outline, _GREY_MARGIN_PX)
    changed = cover.boxes[0] * np.tile(scale, 2) + [-2, -2, 2, 2]
    pictures = {"filmed": filmed}
    if greyed:
        # Before shrinking, which would mix the print into the pixels around it.
        pictures["greyed"] = _reshrunk(_with(pixels, _GREY, cover), filmed, changed)
    if greyed and patch:
        pictures["pasted"] = _with(pictures["greyed"], patch.texture, outlines.pose(outline * scale))
    return Views(pictures, scale, changed, window)


def _with(pixels: np.ndarray, texture: torch.Tensor, poses: Poses) -> np.ndarray:
    """Only the print's neighbourhood goes through the renderer: a whole 4K frame is 100 MB of floats."""
    left, top, right, bottom = (poses.boxes[0] + [0, 0, 1, 1]).clip(min=0).astype(int).tolist()
    changed = pixels.copy()
    near = changed[top:bottom, left:right]
    drawn = render(texture_of(near)[None], texture, [poses.within(left, top, right - left, bottom - top)])
    near[:] = to_8_bit(drawn[0])
    return changed


def _shrunk(pixels: np.ndarray, factor: float) -> np.ndarray:
    """Averaged in linear light."""
    if factor == 1:
        return pixels
    cv2, (linear, srgb) = import_extra("cv2", "field"), _curves()
    size = [max(round(side / factor), 1) for side in pixels.shape[1::-1]]
    return srgb[cv2.resize(cv2.LUT(pixels, linear), size, interpolation=cv2.INTER_AREA)]


def _reshrunk(pixels: np.ndarray, shrunk: np.ndarray, box: np.ndarray) -> np.ndarray:
    """As `_shrunk`, for a frame that differs from the one behind `shrunk` only within that one's `box`."""
    if pixels.shape == shrunk.shape:
        return pixels
    linear, srgb = _curves()
    (rows, from_rows, down), (columns, from_columns, across) = (
        _shares(box[1 - axis], box[3 - axis], shrunk.shape[axis], pixels.shape[axis]) for axis in (0, 1)
    )
    planes = down @ linear[pixels[from_rows, from_columns]].transpose(2, 0, 1).astype(np.float32) @ across.T
    result = shrunk.copy()
    result[rows, columns] = srgb[planes.round().clip(0, len(srgb) - 1).astype(int)].transpose(1, 2, 0)
    return result


def _shares(low: float, high: float, coarse: int, fine: int) -> tuple[slice, slice, np.ndarray]:
    """Along one axis: a run of coarse pixels, the fine ones under it, and each one's share in each."""
    start, stop, step = max(int(low), 0), min(int(high) + 1, coarse), fine / coarse
    edges = np.arange(start, stop + 1) * step
    under = np.arange(int(edges[0]), min(int(edges[-1]) + 1, fine))
    shares = np.diff((edges[:, None] - under).clip(0, 1), axis=0) / step
    return slice(start, stop), slice(under[0], under[-1] + 1), shares.astype(np.float32)


@cache
def _curves() -> tuple[np.ndarray, np.ndarray]:
    """Tables from 8-bit sRGB to 16-bit linear light, and back."""
    linear, srgb = to_linear(np.linspace(0, 1, 256)), to_srgb(np.linspace(0, 1, 65_536))
    return (linear * 65_535).round().astype(np.uint16), (srgb * 255).round().astype(np.uint8)
