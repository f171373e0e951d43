"""Scoring one frame with every detector, once the print and the target have been located in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.clips import Frame
from lookdown.fieldwork.locating.locator import Located
from lookdown.fieldwork.scoring.annotating import Seen
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.fieldwork.scoring.frame_records import FrameRecord, ViewRecord
from lookdown.fieldwork.scoring.judging import Judgement, judge_frame, lies_on
from lookdown.fieldwork.scoring.views import Framing, Views, only_as_filmed, views_of_patch
from lookdown.patches.patch import Patch
from lookdown.results.field import FieldView, Role
from lookdown.scenes.detections import Detections
from lookdown.scenes.resampling import SAME_RESOLUTION
from lookdown.scenes.scene import Window


class ScoredFrame(NamedTuple):
    """What is kept of a frame, and what is drawn on it."""

    record: FrameRecord
    seen: list[Seen]


@dataclass(frozen=True, kw_only=True)
class FrameScorer:
    """Scores the frames of one file."""

    detectors: Sequence[FieldDetector]
    role: Role
    patch: Patch | None
    print_size_m: tuple[float, float] | None
    on_roof: bool
    """Whether the print is said to lie on the target."""
    has_target_box: bool
    """Whether the user has drawn a box around the target anywhere in the file."""
    detector_gsd_m: float | None
    target_diagonal_m: float | None
    """Of the target's upright box. It gives the scale where there is no print."""

    def score(self, frame: Frame, pixels: np.ndarray, located: Located) -> ScoredFrame:
        """A frame in which nothing was located gets a record too, so that it is counted."""
        if located.by is None:
            return ScoredFrame(
                FrameRecord(frame=frame.number, time_s=frame.time_s, height_m=frame.height_m), []
            )
        side_px = None if located.outline is None else outlines.area(located.outline) ** 0.5
        gsd_m = self._gsd_m(side_px, located.target)
        whole_frame = Window(0, 0, pixels.shape[1], pixels.shape[0])
        views_by_framing: dict[Framing, Views] = {}
        scores = {}
        seen = []
        for detector in self.detectors:
            framing = detector.framing(whole_frame, _box_around(located), self._shrink(gsd_m))
            if framing not in views_by_framing:
                views_by_framing[framing] = self._views(pixels, framing, located)
            found = detector.detect(views_by_framing[framing])
            judged = {view: self._judge(found[view].above(detector.threshold), located) for view in found}
            scores[detector.name] = {view: _view_record(judged[view], found[view], located) for view in found}
            as_filmed = next(iter(judged.values()))
            seen.append(Seen(detector.name, framing.window, as_filmed))
        record = FrameRecord(
            frame=frame.number,
            time_s=frame.time_s,
            height_m=frame.height_m,
            found_by=located.by,
            outline=None if located.outline is None else located.outline.round(2).tolist(),
            side_px=None if side_px is None else round(side_px, 2),
            gsd_m=gsd_m,
            target=None if located.target is None else located.target.round(2).tolist(),
            scores=scores,
        )
        return ScoredFrame(record, seen)

    def _gsd_m(self, print_side_px: float | None, target: np.ndarray | None) -> float | None:
        if print_side_px is not None and self.print_size_m:
            return float(np.sqrt(np.prod(self.print_size_m))) / print_side_px
        if target is not None and self.target_diagonal_m:
            return self.target_diagonal_m / diagonal_px(target)
        return None

    def _shrink(self, gsd_m: float | None) -> float | None:
        """A frame is never enlarged."""
        if self.detector_gsd_m is None or gsd_m is None:
            return None
        shrink = self.detector_gsd_m / gsd_m
        return shrink if shrink > SAME_RESOLUTION else 1.0

    def _views(self, pixels: np.ndarray, framing: Framing, located: Located) -> Views:
        if self.role is Role.PATCH and located.outline is not None:
            return views_of_patch(pixels, framing, located.outline, self.patch)
        return only_as_filmed(pixels, framing, FieldView(self.role))

    def _judge(self, found: Detections, located: Located) -> Judgement:
        judgement = judge_frame(found, located.outline, located.target, self.on_roof or located.on_target)
        if self.has_target_box and located.target is None:
            # Lost, or cut by the frame's edge. It is not judged, but a box on it is still no false alarm.
            return judgement._replace(outcome=None, score=None)
        return judgement


def diagonal_px(box: Sequence[float] | np.ndarray) -> float:
    """Of all the measures of an upright box, this changes least as the thing in it turns."""
    x0, y0, x1, y1 = box
    return float(np.hypot(x1 - x0, y1 - y0))


def _box_around(located: Located) -> np.ndarray:
    """The upright box that holds both the print and the target."""
    corners = [each.reshape(-1, 2) for each in (located.outline, located.target) if each is not None]
    return outlines.bounds(np.vstack(corners))


def _view_record(judgement: Judgement, found: Detections, located: Located) -> ViewRecord:
    target = None if located.target is None else outlines.of_box(located.target)
    nearby = found[lies_on(found, located.outline) | lies_on(found, target)]
    return ViewRecord(
        false_alarms=None if located.outline is None else int(judgement.false_alarms.sum()),
        outcome=judgement.outcome,
        score=judgement.score,
        nearby=np.c_[nearby.boxes, nearby.scores].tolist(),
    )
