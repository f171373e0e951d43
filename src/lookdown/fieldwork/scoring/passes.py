"""Each video as one pass: a tracker follows the boxes on the print and the target from frame to frame."""

from collections.abc import Iterator, Sequence

import numpy as np

from lookdown.fieldwork.scoring.frame_records import ScoredClip
from lookdown.passes.figures import track_figures
from lookdown.passes.judging import PassJudge, SeenFrame, judge_pass
from lookdown.results.field import FieldPasses, FieldView
from lookdown.results.passes import TrackerUsed
from lookdown.scenes.detections import Detections


def passes_of(
    clips: Sequence[ScoredClip], detector: str, tracker: TrackerUsed, every: int, seed: int
) -> FieldPasses | None:
    """One detector's figures for whole passes, in each view. None if no video can be judged as a pass."""
    passes: dict[FieldView, list[PassJudge]] = {}
    for clip in clips:
        if clip.record.frames_a_second == 0:
            continue
        for view in _views_to_follow(clip, detector):
            frames = _frames_seen(clip, detector, view)
            judged = judge_pass(frames, tracker, clip.record.frames_a_second / every, clip.file.name)
            passes.setdefault(view, []).append(judged)
    if not passes:
        return None
    return FieldPasses(
        tracker=tracker, views={view: track_figures(each, seed) for view, each in passes.items()}
    )


def _views_to_follow(clip: ScoredClip, detector: str) -> list[FieldView]:
    """Empty where the print lies on a target that has no box, since no track could be told right or false."""
    views = []
    for frame in clip.frames():
        for view, record in frame.scores.get(detector, {}).items():
            if record.outcome and frame.target is None:
                return []
            if view not in views:
                views.append(view)
    return views


def _frames_seen(clip: ScoredClip, detector: str, view: FieldView) -> Iterator[SeenFrame]:
    """Every scored frame, so that they are evenly spaced. One in which nothing was located has no boxes."""
    has_target = any(frame.target for frame in clip.frames())
    for frame in clip.frames():
        rows = np.array(frame.scores[detector][view].nearby if frame.scores else []).reshape(-1, 5)
        found = Detections.of(rows[:, :4], np.zeros(len(rows)), rows[:, 4])
        if frame.target:
            yield SeenFrame(Detections.of([frame.target], [0]), found)
        else:
            # A target that is lost, or cut by the frame's edge, may still be what these boxes are on.
            yield SeenFrame(Detections.empty(), found, ignored=found if has_target else None)
