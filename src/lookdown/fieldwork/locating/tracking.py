"""Following an outline through a video.

Each frame is aligned with a kept view, not with the frame before, so errors do not add up frame by frame.
"""

from dataclasses import dataclass

import numpy as np

from lookdown.fieldwork import outlines
from lookdown.fieldwork.locating.alignment import align, sample
from lookdown.records import Json

_VIEW_PX = 72
_CONTEXT_SHARE = 0.2
_LEAST_CONTEXT_PX = 12
_SEARCH_PX = 48
_SEARCH_WHEN_LOST_PX = 200
# Correlations with the kept view.
_FOUND_FROM = 0.7
_FOUND_AGAIN_FROM = 0.85
_STALE_BELOW = 0.85
_STALE_ZOOM = 1.25


@dataclass
class OutlineTracker:
    """Follows one thing, a print or a target, by its looks."""

    view: np.ndarray
    """float32: the thing and a little of its surroundings."""
    in_view: np.ndarray
    """Its outline there."""
    outline: np.ndarray
    """Where it was last seen."""
    zoom: float
    """Frame pixels for each of the view's, when that was kept."""
    correlation: float = 1.0
    """How like the kept view it looked in the last frame. Zero if it was not found there."""

    @classmethod
    def start(cls, grey: np.ndarray, outline: np.ndarray) -> OutlineTracker:
        """Keep a view of what lies within `outline` in this frame."""
        box = outlines.bounds(outline)
        context_px = max(_CONTEXT_SHARE * (box[2:] - box[:2]).min(), _LEAST_CONTEXT_PX)
        corner = box[:2] - context_px
        size = box[2:] - box[:2] + 2 * context_px
        zoom = max(float(size.max()) / _VIEW_PX, 1)
        to_frame = np.array([[zoom, 0, corner[0]], [0, zoom, corner[1]]])
        view = sample(grey, to_frame, np.ceil(size / zoom))
        return cls(view=view, in_view=(outline - corner) / zoom, outline=outline, zoom=zoom)

    @property
    def is_lost(self) -> bool:
        """True if it was not found in the last frame."""
        return self.correlation == 0

    @property
    def is_stale(self) -> bool:
        """True when the thing no longer looks much like the kept view."""
        growth = (outlines.area(self.outline) / outlines.area(self.in_view)) ** 0.5 / self.zoom
        return self.correlation < _STALE_BELOW or not 1 / _STALE_ZOOM < growth < _STALE_ZOOM

    def follow(self, grey: np.ndarray) -> np.ndarray | None:
        """Its outline in the next frame, or None if it is not found there."""
        search_px = _SEARCH_WHEN_LOST_PX if self.is_lost else _SEARCH_PX
        needed = _FOUND_AGAIN_FROM if self.is_lost else _FOUND_FROM
        found = align(self.view, self.in_view, grey, self.outline, search_px, blur_px=3)
        if found.correlation < needed:
            self.correlation = 0
            return None
        self.outline = found.outline
        self.correlation = found.correlation
        return found.outline

    def state(self) -> Json:
        """For a checkpoint."""
        return {name: np.asarray(value).tolist() for name, value in vars(self).items()}

    @classmethod
    def restored(cls, state: Json) -> OutlineTracker:
        """The tracker that gave this `state`."""
        return cls(
            view=np.array(state["view"], np.float32),
            in_view=np.array(state["in_view"]),
            outline=np.array(state["outline"]),
            zoom=state["zoom"],
            correlation=state["correlation"],
        )
