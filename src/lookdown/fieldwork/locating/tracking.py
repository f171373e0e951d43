"""Following an outline through a video.

Each frame is aligned with a kept view, not with the frame before, so errors do not add up frame by frame.
Alignment is by the enhanced correlation coefficient (Evangelidis and Psarakis 2008), which ignores exposure.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines

_VIEW_PX = 72
_CONTEXT_SHARE, _MIN_CONTEXT_PX = 0.2, 12
_SEARCH_PX, _LOST_SEARCH_PX = 48, 200
_FOUND, _FOUND_AGAIN, _STALE = 0.7, 0.85, 0.85
"""Correlations with the kept view."""
_STALE_ZOOM = 1.25
_MOST_CHANGE = 0.3


@dataclass
class Tracker:
    view: np.ndarray
    """float32: the thing and a little of its surroundings."""
    in_view: np.ndarray
    """Its outline there."""
    outline: np.ndarray
    """Where it was last seen."""
    zoom: float
    """Frame pixels for each of the view's, when that was kept."""
    likeness: float = 1.0

    @classmethod
    def start(cls, grey: np.ndarray, outline: np.ndarray) -> "Tracker":
        box = outlines.bounds(outline)
        context = max(_CONTEXT_SHARE * (box[2:] - box[:2]).min(), _MIN_CONTEXT_PX)
        corner, size = box[:2] - context, box[2:] - box[:2] + 2 * context
        zoom = max(float(size.max()) / _VIEW_PX, 1)
        to_frame = np.array([[zoom, 0, corner[0]], [0, zoom, corner[1]]])
        return cls(sampled(grey, to_frame, np.ceil(size / zoom)), (outline - corner) / zoom, outline, zoom)

    @property
    def stale(self) -> bool:
        """True when the thing no longer looks much like the kept view."""
        zoom = (outlines.area(self.outline) / outlines.area(self.in_view)) ** 0.5 / self.zoom
        return self.likeness < _STALE or not 1 / _STALE_ZOOM < zoom < _STALE_ZOOM

    def follow(self, grey: np.ndarray) -> np.ndarray | None:
        search_px, needed = (_SEARCH_PX, _FOUND) if self.likeness else (_LOST_SEARCH_PX, _FOUND_AGAIN)
        outline, likeness = aligned(self.view, self.in_view, grey, self.outline, search_px, 3)
        if likeness < needed:
            self.likeness = 0
            return None
        self.outline, self.likeness = outline, likeness
        return outline

    def state(self) -> dict[str, Any]:
        return {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in vars(self).items()}

    @classmethod
    def restored(cls, state: dict[str, Any]) -> "Tracker":
        fields: dict[str, Any] = {k: v.numpy() if torch.is_tensor(v) else v for k, v in state.items()}
        return cls(**fields)


def aligned(
    view: np.ndarray, in_view: np.ndarray, grey: np.ndarray, guess: np.ndarray, search_px: int, blur_px: int
) -> tuple[np.ndarray, float]:
    """Where the outline `in_view` lies in a frame, and how alike the two are there, from 0 to 1."""
    cv2 = import_extra("cv2", "field")
    in_search = in_view + search_px
    to_frame = affine(in_search, guess)
    search = sampled(grey, to_frame, np.array(view.shape[::-1]) + 2 * search_px)
    x, y = cv2.minMaxLoc(cv2.matchTemplate(search, view, cv2.TM_CCOEFF_NORMED))[3]
    # Only the neighbourhood of the match is refined: the cost follows the area.
    left, top = max(x - 8, 0), max(y - 8, 0)
    near = search[top : y + view.shape[0] + 8, left : x + view.shape[1] + 8]
    shift = np.array([[1, 0, x - left], [0, 1, y - top]], np.float32)
    until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4
    try:
        likeness, warp = cv2.findTransformECC(view, near, shift, cv2.MOTION_AFFINE, until, None, blur_px)
    except cv2.error:  # How OpenCV says that the two are not alike.
        return guess, 0.0
    if not abs(warp[:, :2] - np.eye(2)).max() < _MOST_CHANGE:
        return guess, 0.0
    return moved(to_frame, moved(warp, in_view - 0.5) + 0.5 + (left, top)), float(likeness)


def affine(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """[2, 3]: the map that best takes one outline to another."""
    return np.linalg.lstsq(np.c_[source, np.ones(4)], target)[0].T


def sampled(grey: np.ndarray, to_frame: np.ndarray, size: np.ndarray) -> np.ndarray:
    """A float32 view of `size` (width, height), averaged where its pixels are larger than the frame's."""
    cv2 = import_extra("cv2", "field")
    width, height = (int(side) for side in size)
    fine = int(np.clip(round(abs(np.linalg.det(to_frame[:, :2])) ** 0.5), 1, 4))
    step = to_frame[:, :2] / fine
    # OpenCV counts from the centre of the first pixel.
    matrix = np.c_[step, to_frame[:, 2] + step.sum(1) / 2 - 0.5]
    how = {"flags": cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, "borderMode": cv2.BORDER_REPLICATE}
    view = cv2.warpAffine(grey, matrix, (width * fine, height * fine), **how).astype(np.float32)
    return cv2.resize(view, (width, height), interpolation=cv2.INTER_AREA)


def moved(matrix: np.ndarray, points: np.ndarray) -> np.ndarray:
    return points @ matrix[:, :2].T + matrix[:, 2]
