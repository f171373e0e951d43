"""Finding the print and the vehicle in each frame: by markers, by the user's box, or by tracking."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lookdown.errors import LookdownError, import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.boxes import Box
from lookdown.fieldwork.footage.clips import Frame
from lookdown.fieldwork.locating.fitting import Likeness
from lookdown.fieldwork.locating.markers import find_by_markers
from lookdown.fieldwork.locating.tracking import Tracker

_SEARCH_EVERY_S = 0.5
"""How often all of a frame is searched for markers, which takes longer than decoding it."""
_FIT_EVERY_S = 0.5
"""How often a tracked print is fitted afresh."""
_SMALLEST_MARKED_PX = 44
_EDGE_PX = 2
_GIVE_UP_S = 2.0
"""After this long, whatever looks like the thing where it was lost may well be something else."""


class Located(NamedTuple):
    patch: np.ndarray | None
    """An outline. None where the print was not found, or is not wholly in the frame."""
    by: str | None
    vehicle: np.ndarray | None
    """An upright box."""
    carried: bool = False
    """Whether the print lay within the vehicle's box when both were last seen."""


class Locator:
    def __init__(self, role: str, boxes: Sequence[Box], likeness: Likeness) -> None:
        self._role, self._boxes, self._likeness = role, list(boxes), likeness
        self._cv2 = import_extra("cv2", "field")
        self._trackers: dict[str, Tracker] = {}
        self._used: list[int] = []
        self._search_at_s, self._fit_at_s, self._carried = 0.0, 0.0, False
        self._seen_s: dict[str, float] = {}

    @property
    def unused(self) -> list[Box]:
        return [box for number, box in enumerate(self._boxes) if number not in self._used]

    def locate(self, frame: Frame, pixels: np.ndarray) -> Located:
        grey = self._cv2.cvtColor(pixels, self._cv2.COLOR_RGB2GRAY)
        given = self._due(frame, grey)
        if "patch" in given:
            given["patch"] = self._likeness.within(pixels, given["patch"])
        patch, by = self._followed("patch", grey, given), "box" if "patch" in given else "tracking"
        if patch is not None and (by == "box" or frame.time_s >= self._fit_at_s):
            patch, self._fit_at_s = self._fitted(pixels, grey, patch), frame.time_s + _FIT_EVERY_S
        if (marked := self._marked(grey, patch, frame.time_s)) is not None:
            patch, by = marked, "markers"
            self._trackers["patch"] = Tracker.start(grey, marked)
        vehicle = self._followed("vehicle", grey, given)
        vehicle = None if vehicle is None else outlines.turned_box(vehicle)
        self._forget_lost(frame.time_s)
        if patch is None or not _in_frame(outlines.bounds(patch), grey):
            return Located(None, None, None)
        if vehicle is not None:
            self._carried = bool(outlines.inside(outlines.of_box(tuple(vehicle)), patch.mean(0)[None])[0])
        whole = vehicle is not None and _in_frame(vehicle, grey)
        return Located(patch, by, vehicle if whole else None, self._carried)

    def state(self) -> dict[str, Any]:
        trackers = {what: tracker.state() for what, tracker in self._trackers.items()}
        return {
            "trackers": trackers,
            "used": self._used,
            "search_at_s": self._search_at_s,
            "fit_at_s": self._fit_at_s,
            "carried": self._carried,
            "seen_s": self._seen_s,
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._trackers = {what: Tracker.restored(each) for what, each in state["trackers"].items()}
        self._used, self._search_at_s = state["used"], state["search_at_s"]
        self._fit_at_s, self._carried, self._seen_s = state["fit_at_s"], state["carried"], state["seen_s"]

    def _forget_lost(self, time_s: float) -> None:
        for what, tracker in list(self._trackers.items()):
            if tracker.likeness:
                self._seen_s[what] = time_s
            elif time_s - self._seen_s[what] > _GIVE_UP_S:
                del self._trackers[what]

    def _due(self, frame: Frame, grey: np.ndarray) -> dict[str, np.ndarray]:
        given = {}
        for number, box in enumerate(self._boxes):
            if number not in self._used and frame.number >= box.frame and frame.time_s >= box.time_s - 1e-3:
                if not _in_frame(np.array(box.xyxy), grey):
                    raise LookdownError(
                        f"{box.where}: the box is not inside the {grey.shape[1]}x{grey.shape[0]} px frame. "
                        "Give its top left corner and its size, in pixels of the upright frame."
                    )
                self._used.append(number)
                given[box.what] = outlines.of_box(box.xyxy)
        return given

    def _followed(self, what: str, grey: np.ndarray, given: dict[str, np.ndarray]) -> np.ndarray | None:
        tracker = self._trackers.get(what)
        if what in given:
            outline, renew = given[what], True
        elif tracker and (followed := tracker.follow(grey)) is not None:
            # A view that is partly off the frame is not worth keeping.
            outline, renew = followed, tracker.stale and _in_frame(outlines.bounds(followed), grey)
        else:
            return None
        if renew:
            self._trackers[what] = Tracker.start(grey, outline)
        return outline

    def _fitted(self, pixels: np.ndarray, grey: np.ndarray, outline: np.ndarray) -> np.ndarray:
        whole = _in_frame(outlines.bounds(outline), grey)
        if not whole or (snapped := self._likeness.snapped(pixels, grey, outline)) is None:
            return outline
        self._trackers["patch"] = Tracker.start(grey, snapped)
        return snapped

    def _marked(self, grey: np.ndarray, expected: np.ndarray | None, time_s: float) -> np.ndarray | None:
        if expected is None:
            if time_s < self._search_at_s:
                return None
            self._search_at_s = time_s + _SEARCH_EVERY_S
            return find_by_markers(grey, self._role)
        box = outlines.bounds(expected)
        reach = (box[2:] - box[:2]).max()
        if reach < _SMALLEST_MARKED_PX:
            return None
        left, top, right, bottom = (box + 0.7 * reach * np.array([-1, -1, 1, 1])).clip(min=0).astype(int)
        near = grey[top:bottom, left:right]
        found = find_by_markers(near, self._role)
        return None if found is None else found + np.array([left, top])


def _in_frame(box: np.ndarray, grey: np.ndarray) -> bool:
    return bool((box[:2] >= -_EDGE_PX).all() and (box[2:] <= np.array(grey.shape[::-1]) + _EDGE_PX).all())
