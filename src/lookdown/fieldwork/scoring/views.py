"""The pictures that a detector is shown for one frame: as filmed, the print greyed out, the patch pasted."""

from typing import NamedTuple

import numpy as np
import torch

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.srgb_tables import linear_table, srgb_table
from lookdown.patches.controls import GREY
from lookdown.patches.patch import Patch, texture_of
from lookdown.patches.placement import Poses
from lookdown.patches.rendering import render
from lookdown.results.field import FieldView
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Window

_GREY_MARGIN_PX = 1.0
"""The camera's blur spreads a print beyond its edge."""
_GREY = texture_of(np.array([[GREY]], np.uint8))


class Framing(NamedTuple):
    """How a frame is cut, shrunk and padded for a detector, in that order."""

    window: Window
    shrink: float = 1.0
    """How many of the frame's pixels the detector sees as one, along each side."""
    least_shape: tuple[int, int] = (0, 0)
    """The height and width that a smaller picture is padded to, below and on the right."""


class Views(NamedTuple):
    """One frame's pictures for one detector."""

    pictures: dict[FieldView, np.ndarray]
    """uint8 [height, width, 3]. The first is the frame as it was filmed."""
    window: Window
    """The part of the frame that they show."""
    scale: np.ndarray
    """Their pixels for each of the frame's, along x and y."""
    changed: np.ndarray
    """The box outside which they are all the same."""


def only_as_filmed(pixels: np.ndarray, framing: Framing, view: FieldView) -> Views:
    """The one view of a control print or a bare target."""
    cut = _cut(pixels, framing.window)
    filmed = _shrunk(cut, framing.shrink)
    scale = np.array(filmed.shape[1::-1]) / cut.shape[1::-1]
    return Views(_padded({view: filmed}, framing.least_shape), framing.window, scale, np.zeros(4))


def views_of_patch(pixels: np.ndarray, framing: Framing, outline: np.ndarray, patch: Patch | None) -> Views:
    """The print at `outline` as filmed and greyed out, and with any `patch` pasted in its place."""
    cut = _cut(pixels, framing.window)
    outline = outline - (framing.window.x, framing.window.y)
    filmed = _shrunk(cut, framing.shrink)
    scale = np.array(filmed.shape[1::-1]) / cut.shape[1::-1]
    cover = outlines.covering_pose(outline, _GREY_MARGIN_PX)
    changed = cover.boxes[0] * np.tile(scale, 2) + [-2, -2, 2, 2]
    # Greyed before shrinking, which would mix the print into the pixels around it.
    greyed = _shrunk_again(_pasted(cut, _GREY, cover), filmed, changed)
    pictures = {FieldView.FILMED: filmed, FieldView.GREYED: greyed}
    if patch:
        pictures[FieldView.PASTED] = _pasted(greyed, patch.texture, outlines.pose(outline * scale))
    return Views(_padded(pictures, framing.least_shape), framing.window, scale, changed)


def _cut(pixels: np.ndarray, window: Window) -> np.ndarray:
    return pixels[window.y : window.y + window.height, window.x : window.x + window.width]


def _padded(pictures: dict[FieldView, np.ndarray], shape: tuple[int, int]) -> dict[FieldView, np.ndarray]:
    """All with the first one's mean colour, which makes the faintest edge."""
    first = next(iter(pictures.values()))
    height, width = first.shape[:2]
    if height >= shape[0] and width >= shape[1]:
        return pictures
    blank = np.empty((max(height, shape[0]), max(width, shape[1]), 3), np.uint8)
    blank[:] = first.mean((0, 1)).round()
    padded = {view: blank.copy() for view in pictures}
    for view, picture in pictures.items():
        padded[view][:height, :width] = picture
    return padded


def _pasted(pixels: np.ndarray, texture: torch.Tensor, poses: Poses) -> np.ndarray:
    """Only the print's neighbourhood goes through the renderer: a whole 4K frame is 100 MB of floats."""
    left, top, right, bottom = (poses.boxes[0] + [0, 0, 1, 1]).clip(min=0).astype(int).tolist()
    changed = pixels.copy()
    near = changed[top:bottom, left:right]
    in_near = poses._replace(centres=poses.centres - (left, top))
    near[:] = to_8_bit(render(texture_of(near)[None], texture, [in_near])[0])
    return changed


def _shrunk(pixels: np.ndarray, factor: float) -> np.ndarray:
    """Averaged in linear light."""
    if factor == 1:
        return pixels
    cv2 = import_extra("cv2", "field")
    size = [max(round(side / factor), 1) for side in pixels.shape[1::-1]]
    return srgb_table()[cv2.resize(cv2.LUT(pixels, linear_table()), size, interpolation=cv2.INTER_AREA)]


def _shrunk_again(pixels: np.ndarray, earlier: np.ndarray, box: np.ndarray) -> np.ndarray:
    """As `_shrunk`, but quicker, where the result differs from the `earlier` one only within `box`."""
    if pixels.shape == earlier.shape:
        return pixels
    left, top, right, bottom = box
    down = _averaging(top, bottom, earlier.shape[0], pixels.shape[0])
    across = _averaging(left, right, earlier.shape[1], pixels.shape[1])
    planes = linear_table()[pixels[down.fine, across.fine]].transpose(2, 0, 1).astype(np.float32)
    averaged = (down.weights @ planes @ across.weights.T).round().clip(0, len(srgb_table()) - 1)
    result = earlier.copy()
    result[down.coarse, across.coarse] = srgb_table()[averaged.astype(int)].transpose(1, 2, 0)
    return result


class _Averaging(NamedTuple):
    """Along one axis: a run of coarse pixels, and the fine ones under it."""

    coarse: slice
    fine: slice
    weights: np.ndarray
    """[coarse, fine]: each fine pixel's share in each coarse one."""


def _averaging(low: float, high: float, coarse_count: int, fine_count: int) -> _Averaging:
    start = max(int(low), 0)
    stop = min(int(high) + 1, coarse_count)
    step = fine_count / coarse_count
    edges = np.arange(start, stop + 1) * step
    under = np.arange(int(edges[0]), min(int(edges[-1]) + 1, fine_count))
    weights = np.diff((edges[:, None] - under).clip(0, 1), axis=0) / step
    return _Averaging(slice(start, stop), slice(under[0], under[-1] + 1), weights.astype(np.float32))
