"""Fitting the patch's own picture to a frame: its heading inside an upright box, and its exact edges."""

import numpy as np
from PIL import Image

from lookdown.field import outlines
from lookdown.field.tracking import affine, aligned, sampled
from lookdown.scenes.srgb import to_linear, to_srgb

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HEADINGS_RAD = np.radians(np.arange(0, 360, 3))
_MIN_SIDE_PX, _MOST_SIDE_PX = 8, 64
_TURNED, _SNAPPED = 0.5, 0.75
"""The correlations at which a fit is believed."""
_MOST_SNAP_SHARE = 0.2


class Likeness:
    def __init__(self, pixels: np.ndarray, aspect: float) -> None:
        """`aspect` is the print's width over its height."""
        linear = to_linear(pixels.astype(np.float32) / 255)
        self._planes = [Image.fromarray(np.ascontiguousarray(plane)) for plane in linear.transpose(2, 0, 1)]
        self._shape = np.array([aspect, 1])

    def within(self, grey: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The print whose corners touch an upright box. The box itself, if no heading looks like it."""
        candidates = [self._inscribed(box, heading) for heading in _HEADINGS_RAD]
        view = self._view(candidates[0])
        in_view = outlines.of_box((0, 0, *view.shape[::-1]))
        seen = np.array(
            [sampled(grey, affine(in_view, each), in_view[2]).ravel() for each in candidates] + [view.ravel()]
        )
        seen -= seen.mean(1, keepdims=True)
        seen /= np.linalg.norm(seen, axis=1, keepdims=True) + 1e-6
        likeness = seen[:-1] @ seen[-1]
        return self.snapped(grey, candidates[likeness.argmax()]) if likeness.max() >= _TURNED else box

    def snapped(self, grey: np.ndarray, outline: np.ndarray) -> np.ndarray:
        """An error made at a height grows as the drone comes down. This removes it."""
        side_px = outlines.area(outline) ** 0.5
        if side_px < 3 * _MIN_SIDE_PX:
            return outline
        view = self._view(outline)
        # The rim is left out, as it is blurred with whatever lies around the print.
        in_view = outlines.of_box((0, 0, *view.shape[::-1])) - 2
        fitted, likeness = aligned(np.ascontiguousarray(view[2:-2, 2:-2]), in_view, grey, outline, 4)
        close = abs(fitted - outline).max() < _MOST_SNAP_SHARE * side_px
        return fitted if likeness >= _SNAPPED and close else outline

    def _inscribed(self, box: np.ndarray, heading: float) -> np.ndarray:
        cos, sin = np.cos(heading), np.sin(heading)
        corners = outlines.UNIT_SQUARE * self._shape @ np.array([[cos, sin], [-sin, cos]])
        return box.mean(0) + corners * np.ptp(box, axis=0) / np.ptp(corners, axis=0)

    def _view(self, outline: np.ndarray) -> np.ndarray:
        """The picture in grey, about as finely as the frame shows it."""
        width, height = outlines.pose(outline).sizes[0].round().clip(_MIN_SIDE_PX, _MOST_SIDE_PX).astype(int)
        # Enlarged first, or each of a coarse patch's edges would land on a whole pixel.
        fine = (plane.resize((8 * width, 8 * height), Image.Resampling.BOX) for plane in self._planes)
        planes = np.stack([np.asarray(plane.reduce(8)) for plane in fine], -1)
        return (255 * to_srgb(planes) @ _LUMA).astype(np.float32)
