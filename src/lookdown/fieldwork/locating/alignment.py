"""Cutting a view out of a frame, and finding where a view lies in one.

A map is an affine matrix [2, 3]. Alignment is by the enhanced correlation coefficient (Evangelidis and
Psarakis 2008), which ignores exposure.
"""

from typing import NamedTuple

import numpy as np

from lookdown.errors import import_extra

_REFINED_MARGIN_PX = 8
_MOST_DISTORTION = 0.3
"""An alignment that stretches or turns the guess by more than this share has matched something else."""


class Alignment(NamedTuple):
    """Where an outline lies in a frame."""

    outline: np.ndarray
    correlation: float
    """How alike the view and the frame are there, from 0 to 1."""


def align(
    view: np.ndarray, in_view: np.ndarray, grey: np.ndarray, guess: np.ndarray, search_px: int, blur_px: int
) -> Alignment:
    """Find `view` in the frame `grey`, and say where its outline `in_view` lies there.

    It is sought within `search_px` of the outline `guess`. Both are smoothed over `blur_px` first.
    """
    cv2 = import_extra("cv2", "field")
    to_frame = map_between(in_view + search_px, guess)
    search = sample(grey, to_frame, np.array(view.shape[::-1]) + 2 * search_px)
    _, _, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(search, view, cv2.TM_CCOEFF_NORMED))
    # Only the neighbourhood of the match is refined: the cost follows the area.
    margin = _REFINED_MARGIN_PX
    left, top = max(x - margin, 0), max(y - margin, 0)
    near = search[top : y + view.shape[0] + margin, left : x + view.shape[1] + margin]
    shift = np.array([[1, 0, x - left], [0, 1, y - top]], np.float32)
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4
    try:
        correlation, to_near = cv2.findTransformECC(
            view, near, shift, cv2.MOTION_AFFINE, until, None, blur_px
        )
    except cv2.error:  # How OpenCV says that the two are not alike.
        return Alignment(guess, 0.0)
    if not abs(to_near[:, :2] - np.eye(2)).max() < _MOST_DISTORTION:
        return Alignment(guess, 0.0)
    # OpenCV counts from the centre of the first pixel, and outlines from its corner.
    in_near = mapped(to_near, in_view - 0.5) + 0.5
    return Alignment(mapped(to_frame, in_near + np.array([left, top])), float(correlation))


def map_between(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The map that best takes one outline to another."""
    return np.linalg.lstsq(np.c_[source, np.ones(4)], target)[0].T


def mapped(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where a map takes the points [N, 2]."""
    return points @ matrix[:, :2].T + matrix[:, 2]


def sample(frame: np.ndarray, to_frame: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A float32 view of `size` (width, height), averaged where its pixels are larger than the frame's."""
    cv2 = import_extra("cv2", "field")
    width, height = (int(side) for side in size)
    samples_a_pixel = int(np.clip(round(abs(np.linalg.det(to_frame[:, :2])) ** 0.5), 1, 4))
    step = to_frame[:, :2] / samples_a_pixel
    # OpenCV counts from the centre of the first pixel.
    matrix = np.c_[step, to_frame[:, 2] + step.sum(1) / 2 - 0.5]
    samples = cv2.warpAffine(
        frame,
        matrix,
        (width * samples_a_pixel, height * samples_a_pixel),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    return cv2.resize(samples.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
