"""Fitting a print to a frame: its heading inside an upright box, and its exact edges."""

import numpy as np
from PIL import Image

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.locating.edges import on_edges
from lookdown.fieldwork.locating.tracking import affine, aligned, sampled
from lookdown.patches.patch import texture_of
from lookdown.physics.media import printed
from lookdown.scenes.srgb import to_srgb

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_HEADINGS_RAD = np.radians(np.arange(0, 360, 3))
_MIN_SIDE_PX, _MOST_SIDE_PX, _SNAP_FROM_PX = 8, 64, 16
_TURNED, _SNAPPED, _SNAPPED_TURNED = 0.5, 0.75, 0.85
"""The correlations at which a fit is believed."""
_CLEAR_EDGES = 10
"""About ten levels of grey on every side. On less, a fit would wander with the noise."""
_MOST_SNAP_SHARE = 0.2
_MOST_STRETCH = 1.6
_USUAL_ASPECTS = 1, 1.5, 2
_BLUR_PX = 0.6


class Likeness:
    """What is known of a print's looks: perhaps its width over its height, and perhaps its picture."""

    def __init__(self, aspect: float | None, pixels: np.ndarray | None) -> None:
        self._aspect, self._planes = aspect, []
        if pixels is not None:
            # Vivid colours print darker or paler than the file has them, which would pull a fit aside.
            self._planes = [Image.fromarray(plane) for plane in printed(texture_of(pixels), "matte").numpy()]

    def within(self, pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The print whose corners touch an upright box: by its picture, or failing that by its edges."""
        candidates = [
            each
            for aspect in ([self._aspect] if self._aspect else _USUAL_ASPECTS)
            for heading in _HEADINGS_RAD
            if (each := _inscribed(box, aspect, heading)) is not None
        ]
        if self._planes and candidates:
            view = self._view(candidates[0])
            seen = np.array([_softened(_flat(pixels, each, view.shape[:2])) for each in candidates])
            likeness = seen @ _softened(view)
            if likeness.max() >= _TURNED:
                return candidates[likeness.argmax()]
        # Half a turn gives the same edges.
        distinct = [each for each in candidates if each[1, 0] > each[0, 0]]
        return max(distinct, key=lambda each: on_edges(pixels, each, 2)[1], default=box)

    def snapped(self, pixels: np.ndarray, grey: np.ndarray, outline: np.ndarray) -> np.ndarray | None:
        """An error made at a height grows as the drone comes down. This removes it, where it can."""
        side_px = outlines.area(outline) ** 0.5
        if side_px < _SNAP_FROM_PX:
            return None
        if self._planes and (fitted := self._on_picture(grey, outline, side_px)) is not None:
            return fitted
        fitted, contrast = on_edges(pixels, outline)
        return fitted if contrast >= _CLEAR_EDGES else None

    def _on_picture(self, grey: np.ndarray, outline: np.ndarray, side_px: float) -> np.ndarray | None:
        # Edges do not tell which way up it lies, and from a height its picture may not have either.
        for turns in (0, 2, 1, 3) if self._aspect == 1 else (0, 2):
            guess = np.roll(outline, turns, 0)
            view = self._view(guess) @ _LUMA
            # The rim is left out, as it is blurred with whatever lies around the print. No more blur
            # is asked for, which would spread the cut edge inwards and bias the size.
            in_view = outlines.of_box((0, 0, *view.shape[::-1])) - 2
            fitted, likeness = aligned(np.ascontiguousarray(view[2:-2, 2:-2]), in_view, grey, guess, 4, 1)
            close = abs(fitted - guess).max() < _MOST_SNAP_SHARE * side_px
            if close and likeness >= (_SNAPPED_TURNED if turns else _SNAPPED):
                return fitted
        return None

    def _view(self, outline: np.ndarray) -> np.ndarray:
        """The picture, about as finely and as sharply as the frame shows it."""
        height, width = _shape_of(outline)
        # Enlarged first, or each of a coarse patch's edges would land on a whole pixel.
        fine = (plane.resize((8 * width, 8 * height), Image.Resampling.BOX) for plane in self._planes)
        planes = np.stack([np.asarray(plane.reduce(8)) for plane in fine], -1)
        blurred = import_extra("cv2", "field").GaussianBlur(planes, (0, 0), _BLUR_PX)
        return (255 * to_srgb(blurred)).astype(np.float32)


def _inscribed(box: np.ndarray, aspect: float, heading: float) -> np.ndarray | None:
    """None if it would have to be stretched more than a slanting view explains."""
    cos, sin = np.cos(heading), np.sin(heading)
    corners = outlines.UNIT_SQUARE * (aspect, 1) @ np.array([[cos, sin], [-sin, cos]])
    stretch = np.ptp(box, axis=0) / np.ptp(corners, axis=0)
    return box.mean(0) + corners * stretch if stretch.max() < _MOST_STRETCH * stretch.min() else None


def _shape_of(outline: np.ndarray) -> tuple[int, ...]:
    return tuple(outlines.pose(outline).sizes[0, ::-1].round().clip(_MIN_SIDE_PX, _MOST_SIDE_PX).astype(int))


def _softened(view: np.ndarray) -> np.ndarray:
    """As a unit vector, and blurred, since a box in whole pixels puts fine detail out of step."""
    soft = import_extra("cv2", "field").GaussianBlur(view, (0, 0), 1)[1:-1, 1:-1]
    centred = (soft - soft.mean((0, 1))).ravel()
    return centred / (np.linalg.norm(centred) + 1e-6)


def _flat(pixels: np.ndarray, outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """What lies within an outline, seen square on."""
    in_view = outlines.of_box((0, 0, *shape[::-1]))
    return sampled(pixels, affine(in_view, outline), in_view[2])
