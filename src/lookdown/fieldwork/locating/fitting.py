"""Fitting a print to a frame: its heading inside an upright box, and its exact edges."""

import numpy as np
from PIL import Image

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.locating.alignment import align, map_between, sample
from lookdown.fieldwork.locating.edges import fit_to_edges
from lookdown.patches.patch import texture_of
from lookdown.physics.media import printed
from lookdown.scenes.srgb import to_srgb

_HEADINGS_RAD = np.radians(np.arange(0, 360, 3))
_SMALLEST_VIEW_PX = 8
_LARGEST_VIEW_PX = 64
_REFINED_FROM_PX = 16
# The correlations with the print's picture at which a fit is believed.
_HEADING_FOUND_FROM = 0.5
_REFINED_FROM = 0.75
_REFINED_ANOTHER_WAY_UP_FROM = 0.85
_CLEAR_EDGES = 10
"""About ten levels of grey on every side. On less, a fit would wander with the noise."""
_MOST_CORRECTION = 0.2
"""As a share of the print's side."""
_MOST_STRETCH = 1.6
_USUAL_ASPECTS = 1, 1.5, 2
_BLUR_PX = 0.6
_RIM_PX = 2


class PrintFitter:
    """Fits one print to frames, by its aspect (width over height) and its picture, where they are known."""

    def __init__(self, aspect: float | None, pixels: np.ndarray | None) -> None:
        self._aspect = aspect
        self._planes = []
        if pixels is not None:
            # Vivid colours print darker or paler than the file has them, which would pull a fit aside.
            self._planes = [Image.fromarray(plane) for plane in printed(texture_of(pixels), "matte").numpy()]

    def within_box(self, pixels: np.ndarray, box: np.ndarray) -> np.ndarray:
        """The print whose corners touch the upright outline `box`: by its picture, or else by its edges."""
        aspects = [self._aspect] if self._aspect else _USUAL_ASPECTS
        inscribed = (_inscribed(box, aspect, heading) for aspect in aspects for heading in _HEADINGS_RAD)
        candidates = [outline for outline in inscribed if outline is not None]
        if self._planes and candidates:
            expected = self._expected_view(candidates[0])
            seen = np.array([_signature(_square_on(pixels, each, expected.shape[:2])) for each in candidates])
            correlations = seen @ _signature(expected)
            if correlations.max() >= _HEADING_FOUND_FROM:
                return candidates[correlations.argmax()]
        # Half a turn gives the same edges.
        distinct = [outline for outline in candidates if outline[1, 0] > outline[0, 0]]
        return max(distinct, key=lambda each: fit_to_edges(pixels, each, most_move=2).contrast, default=box)

    def refined(self, pixels: np.ndarray, grey: np.ndarray, outline: np.ndarray) -> np.ndarray | None:
        """The outline moved exactly onto the print, or None where the print is too small or too faint.

        Without this, an error made at a height would grow as the drone comes down.
        """
        side_px = outlines.area(outline) ** 0.5
        if side_px < _REFINED_FROM_PX:
            return None
        if self._planes and (fitted := self._fit_to_picture(grey, outline, side_px)) is not None:
            return fitted
        on_edges = fit_to_edges(pixels, outline)
        return on_edges.outline if on_edges.contrast >= _CLEAR_EDGES else None

    def _fit_to_picture(self, grey: np.ndarray, outline: np.ndarray, side_px: float) -> np.ndarray | None:
        cv2 = import_extra("cv2", "field")
        # Edges do not tell which way up it lies, and from a height its picture may not have either.
        for quarter_turns in (0, 2, 1, 3) if self._aspect == 1 else (0, 2):
            guess = np.roll(outline, quarter_turns, 0)
            expected = cv2.cvtColor(self._expected_view(guess), cv2.COLOR_RGB2GRAY)
            # The rim is left out, as it is blurred with whatever lies around the print. No more blur
            # is asked for, which would spread the cut edge inwards and bias the size.
            inner = np.ascontiguousarray(expected[_RIM_PX:-_RIM_PX, _RIM_PX:-_RIM_PX])
            in_view = outlines.of_box((0, 0, *expected.shape[::-1])) - _RIM_PX
            found = align(inner, in_view, grey, guess, search_px=4, blur_px=1)
            is_close = abs(found.outline - guess).max() < _MOST_CORRECTION * side_px
            needed = _REFINED_ANOTHER_WAY_UP_FROM if quarter_turns else _REFINED_FROM
            if is_close and found.correlation >= needed:
                return found.outline
        return None

    def _expected_view(self, outline: np.ndarray) -> np.ndarray:
        """The picture, about as finely and as sharply as the frame shows it."""
        width, height = outlines.sides(outline).round().clip(_SMALLEST_VIEW_PX, _LARGEST_VIEW_PX).astype(int)
        # Enlarged first, or each of a coarse patch's edges would land on a whole pixel.
        fine = (plane.resize((8 * width, 8 * height), Image.Resampling.BOX) for plane in self._planes)
        linear = np.stack([np.asarray(plane.reduce(8)) for plane in fine], -1)
        blurred = import_extra("cv2", "field").GaussianBlur(linear, (0, 0), _BLUR_PX)
        return (255 * to_srgb(blurred)).astype(np.float32)


def _inscribed(box: np.ndarray, aspect: float, heading: float) -> np.ndarray | None:
    """None if it would have to be stretched more than a slanting view explains."""
    cos, sin = np.cos(heading), np.sin(heading)
    corners = outlines.UNIT_SQUARE * (aspect, 1) @ np.array([[cos, sin], [-sin, cos]])
    stretch = np.ptp(box, axis=0) / np.ptp(corners, axis=0)
    return box.mean(0) + corners * stretch if stretch.max() < _MOST_STRETCH * stretch.min() else None


def _signature(view: np.ndarray) -> np.ndarray:
    """A unit vector, so that the product of two is their correlation.

    It is blurred, since a box in whole pixels puts fine detail out of step.
    """
    soft = import_extra("cv2", "field").GaussianBlur(view, (0, 0), 1)[1:-1, 1:-1]
    centred = (soft - soft.mean((0, 1))).ravel()
    return centred / (np.linalg.norm(centred) + 1e-6)


def _square_on(pixels: np.ndarray, outline: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """What lies within an outline, as a picture of this height and width."""
    in_view = outlines.of_box((0, 0, *shape[::-1]))
    return sample(pixels, map_between(in_view, outline), in_view[2])
