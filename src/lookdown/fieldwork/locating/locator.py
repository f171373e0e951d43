"""Finding the print and the target in each frame: by markers, by the user's box, or by tracking."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from lookdown.errors import LookdownError, import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.boxes import Box, Subject
from lookdown.fieldwork.footage.clips import Frame
from lookdown.fieldwork.locating.fitting import PrintFitter
from lookdown.fieldwork.locating.markers import find_by_markers
from lookdown.fieldwork.locating.tracking import OutlineTracker
from lookdown.records import Json
from lookdown.results.field import FoundBy, Role

_SEARCH_EVERY_S = 0.5
"""How often all of a frame is searched for markers, which takes longer than decoding it."""
_FIT_EVERY_S = 0.5
"""How often a tracked print is fitted afresh."""
_SMALLEST_MARKED_PX = 44
"""The markers of a smaller print cannot be read."""
_MARKERS_WITHIN = 0.7
"""How far around a print its markers are sought, as a share of its size."""
_OVERHANG_PX = 2
"""A thing that sticks out of the frame by no more than this counts as inside it."""
_GIVE_UP_S = 2.0
"""After this long, whatever looks like the thing where it was lost may well be something else."""


class Located(NamedTuple):
    """What was found in one frame. A thing that is not wholly in the frame counts as not found."""

    by: FoundBy | None = None
    """How the print was found or, in footage of the bare target, how the target was."""
    outline: np.ndarray | None = None
    """The print's."""
    target: np.ndarray | None = None
    """An upright box."""
    on_target: bool = False
    """Whether the print lay within the target's box when both were last seen."""


class _Memory(BaseModel):
    """What a locator carries from frame to frame, besides its trackers."""

    used_boxes: list[int] = []
    next_search_s: float = 0.0
    next_fit_s: float = 0.0
    on_target: bool = False
    last_seen_s: dict[Subject, float] = {}


class Locator:
    """Finds the print and the target in the frames of one file, which it must be given in order."""

    def __init__(self, role: Role, boxes: Sequence[Box], fitter: PrintFitter) -> None:
        self._role = role
        self._boxes = list(boxes)
        self._fitter = fitter
        self._cv2 = import_extra("cv2", "field")
        self._trackers: dict[Subject, OutlineTracker] = {}
        self._memory = _Memory()

    @property
    def unused_boxes(self) -> list[int]:
        """The indices of the boxes whose frame has not come."""
        return [number for number in range(len(self._boxes)) if number not in self._memory.used_boxes]

    def locate(self, frame: Frame, pixels: np.ndarray) -> Located:
        """`pixels` are the frame's."""
        grey = self._cv2.cvtColor(pixels, self._cv2.COLOR_RGB2GRAY)
        given = self._boxes_for(frame, grey)
        followed = self._follow(Subject.TARGET, grey, given.get(Subject.TARGET))
        target = None if followed is None else outlines.turned_box(followed)
        whole_target = target if target is not None and _in_frame(target, grey) else None
        if self._role is Role.BARE:
            self._forget_lost(frame.time_s)
            if whole_target is None:
                return Located()
            return Located(by=FoundBy.BOX if given else FoundBy.TRACKING, target=whole_target)

        outline, by = self._find_print(pixels, grey, given.get(Subject.PRINT), frame.time_s)
        self._forget_lost(frame.time_s)
        if outline is None or not _in_frame(outlines.bounds(outline), grey):
            return Located()
        if target is not None:
            self._memory.on_target = bool(outlines.inside(outlines.of_box(target), outline.mean(0)[None])[0])
        return Located(by, outline, whole_target, self._memory.on_target)

    def state(self) -> Json:
        """For a checkpoint."""
        trackers = {subject: tracker.state() for subject, tracker in self._trackers.items()}
        return {"trackers": trackers, "memory": self._memory.model_dump(mode="json")}

    def restore(self, state: Json) -> None:
        """Carry on from the frame after which `state` was taken."""
        stored = state["trackers"].items()
        self._trackers = {Subject(subject): OutlineTracker.restored(each) for subject, each in stored}
        self._memory = _Memory.model_validate(state["memory"])

    def _find_print(
        self, pixels: np.ndarray, grey: np.ndarray, box: np.ndarray | None, time_s: float
    ) -> tuple[np.ndarray | None, FoundBy]:
        given = None if box is None else self._fitter.within_box(pixels, box)
        outline = self._follow(Subject.PRINT, grey, given)
        if outline is not None and (given is not None or time_s >= self._memory.next_fit_s):
            outline = self._refined(pixels, grey, outline)
            self._memory.next_fit_s = time_s + _FIT_EVERY_S
        marked = self._by_markers(grey, outline, time_s)
        if marked is not None:
            self._trackers[Subject.PRINT] = OutlineTracker.start(grey, marked)
            return marked, FoundBy.MARKERS
        return outline, FoundBy.TRACKING if given is None else FoundBy.BOX

    def _forget_lost(self, time_s: float) -> None:
        for subject, tracker in list(self._trackers.items()):
            if not tracker.is_lost:
                self._memory.last_seen_s[subject] = time_s
            elif time_s - self._memory.last_seen_s[subject] > _GIVE_UP_S:
                del self._trackers[subject]

    def _boxes_for(self, frame: Frame, grey: np.ndarray) -> dict[Subject, np.ndarray]:
        """The user's boxes that fall due in this frame, as outlines."""
        given = {}
        for number, box in enumerate(self._boxes):
            is_due = frame.number >= box.frame and frame.time_s >= box.time_s - 1e-3
            if not is_due or number in self._memory.used_boxes:
                continue
            if not _in_frame(np.array(box.xyxy), grey):
                raise LookdownError(
                    f"{box.where}: the box is not inside the {grey.shape[1]}x{grey.shape[0]} px frame. "
                    "Give its top left corner and its size, in pixels of the frame as a player shows it."
                )
            self._memory.used_boxes.append(number)
            given[box.subject] = outlines.of_box(box.xyxy)
        return given

    def _follow(self, subject: Subject, grey: np.ndarray, given: np.ndarray | None) -> np.ndarray | None:
        if given is not None:
            self._trackers[subject] = OutlineTracker.start(grey, given)
            return given
        tracker = self._trackers.get(subject)
        if tracker is None or (outline := tracker.follow(grey)) is None:
            return None
        # A view that is partly off the frame is not worth keeping.
        if tracker.is_stale and _in_frame(outlines.bounds(outline), grey):
            self._trackers[subject] = OutlineTracker.start(grey, outline)
        return outline

    def _refined(self, pixels: np.ndarray, grey: np.ndarray, outline: np.ndarray) -> np.ndarray:
        if not _in_frame(outlines.bounds(outline), grey):
            return outline
        refined = self._fitter.refined(pixels, grey, outline)
        if refined is None:
            return outline
        self._trackers[Subject.PRINT] = OutlineTracker.start(grey, refined)
        return refined

    def _by_markers(self, grey: np.ndarray, expected: np.ndarray | None, time_s: float) -> np.ndarray | None:
        if expected is None:
            if time_s < self._memory.next_search_s:
                return None
            self._memory.next_search_s = time_s + _SEARCH_EVERY_S
            return find_by_markers(grey, self._role)
        box = outlines.bounds(expected)
        size_px = (box[2:] - box[:2]).max()
        if size_px < _SMALLEST_MARKED_PX:
            return None
        around = box + _MARKERS_WITHIN * size_px * np.array([-1, -1, 1, 1])
        left, top, right, bottom = around.clip(min=0).astype(int)
        found = find_by_markers(grey[top:bottom, left:right], self._role)
        return None if found is None else found + np.array([left, top])


def _in_frame(box: np.ndarray, grey: np.ndarray) -> bool:
    size = np.array(grey.shape[::-1])
    return bool((box[:2] >= -_OVERHANG_PX).all() and (box[2:] <= size + _OVERHANG_PX).all())
