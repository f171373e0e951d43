"""What became of each target, and of each track, in one pass.

Tracks are matched to targets by the CLEAR MOT rule (Bernardin and Stiefelhagen 2008): a target keeps its
last track for as long as that fits, and the rest are paired for the most matches and then the best overlap.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from lookdown.metrics.assignment import MATCH_IOU, MOSTLY
from lookdown.metrics.outcomes import TOUCH_IOU
from lookdown.passes.tracker import UNTRACKED, Tracker
from lookdown.results.passes import TrackerUsed
from lookdown.scenes.detections import Detections
from lookdown.scenes.overlaps import Overlaps, overlaps

_LEAST_IN_VIEW_S = 0.5
"""A target that is only glimpsed gives no tracker the frames to confirm it."""


@dataclass
class TargetHistory:
    """One target's pass, counted in the frames that had it in view."""

    frames_in_view: int = 0
    frames_tracked: int = 0
    frames_before_first_track: int = 0
    longest_gap_frames: int = 0
    """After its first track. A gap that lasts to the end of the pass counts."""
    id_switches: int = 0
    touched: bool = False
    """Whether a confirmed track ever lay on it, even one whose box did not fit."""
    last_track: int = UNTRACKED
    _gap_frames: int = field(default=0, repr=False)

    def add(self, track: int) -> None:
        """One more frame in view, in which this track fits it, or none does."""
        self.frames_in_view += 1
        if track != UNTRACKED:
            if self.last_track not in (track, UNTRACKED):
                self.id_switches += 1
            self.frames_tracked += 1
            self.last_track = track
            self._gap_frames = 0
        elif self.frames_tracked:
            self._gap_frames += 1
            self.longest_gap_frames = max(self.longest_gap_frames, self._gap_frames)
        else:
            self.frames_before_first_track += 1


class PassJudge:
    """Takes the frames of one pass in order, and keeps only counts, so a pass can be of any length."""

    def __init__(self, source: str, frames_a_second: float) -> None:
        self.source = source
        """Passes that share a source are resampled together."""
        self.frames_a_second = frames_a_second
        self._histories: dict[int, TargetHistory] = {}
        self._frames_of_track: Counter[int] = Counter()
        self._stray_frames_of_track: Counter[int] = Counter()

    def add(
        self,
        truth: Detections,
        found: Detections,
        track_ids: np.ndarray,
        ignored: Detections | None = None,
    ) -> None:
        """The next frame: the targets in view, and the detector's boxes with the ids that a tracker gave.

        `truth.track_ids` say which target is which. Without them, every frame lists its targets in one order.
        A track on one of the `ignored` boxes is neither right nor false.
        """
        target_ids = range(len(truth)) if truth.track_ids is None else truth.track_ids.tolist()
        histories = [self._histories.setdefault(target, TargetHistory()) for target in target_ids]
        confirmed = track_ids != UNTRACKED
        tracks, ids = found[confirmed], track_ids[confirmed]
        pairs = overlaps(tracks, truth)
        last_tracks = np.array([history.last_track for history in histories], int)
        row_of_target = _matched(pairs[pairs.ious >= MATCH_IOU], ids, last_tracks)
        for target, history in enumerate(histories):
            history.add(int(ids[row_of_target[target]]) if target in row_of_target else UNTRACKED)

        touching = _touching(pairs)
        matched_rows = set(row_of_target.values())
        for row, target in zip(touching.first.tolist(), touching.second.tolist(), strict=True):
            # A neighbour's own track does not give this target away.
            if row not in matched_rows or row_of_target.get(target) == row:
                histories[target].touched = True
        stray = np.ones(len(ids), bool)
        stray[touching.first] = False
        if ignored is not None:
            stray[_touching(overlaps(tracks, ignored)).first] = False
        self._frames_of_track.update(ids.tolist())
        self._stray_frames_of_track.update(ids[stray].tolist())

    @property
    def targets(self) -> dict[int, TargetHistory]:
        """By id, the targets that were in view for long enough to be tracked."""
        least_frames = max(_LEAST_IN_VIEW_S * self.frames_a_second, 2)
        return {
            target: history
            for target, history in self._histories.items()
            if history.frames_in_view >= least_frames
        }

    @property
    def false_tracks(self) -> int:
        """How many confirmed tracks lay on no target in most of their frames."""
        stray_frames = self._stray_frames_of_track
        return sum(2 * stray_frames[track] > frames for track, frames in self._frames_of_track.items())


class SeenFrame(NamedTuple):
    """One frame's labels and all of the detector's boxes, low-scored ones included."""

    truth: Detections
    found: Detections
    ignored: Detections | None = None


def judge_pass(
    frames: Iterable[SeenFrame], settings: TrackerUsed, frames_a_second: float, source: str
) -> PassJudge:
    """Run a new tracker over one pass, whose frames are evenly spaced in time, and judge its tracks."""
    tracker = Tracker(settings, frames_a_second)
    judge = PassJudge(source, frames_a_second)
    for frame in frames:
        judge.add(frame.truth, frame.found, tracker.update(frame.found), frame.ignored)
    return judge


def _touching(pairs: Overlaps) -> Overlaps:
    return pairs[(pairs.ious >= TOUCH_IOU) | (pairs.shares_of_first >= MOSTLY)]


def _matched(fitting: Overlaps, ids: np.ndarray, last_tracks: np.ndarray) -> dict[int, int]:
    """The row of each matched target's track, from the pairs of track and target that fit."""
    row_of_target: dict[int, int] = {}
    kept = fitting[ids[fitting.first] == last_tracks[fitting.second]]
    for target, row in sorted(zip(kept.second.tolist(), kept.first.tolist(), strict=True)):
        # Two targets can both have had this track last.
        if row not in row_of_target.values():
            row_of_target[target] = row
    if len(row_of_target) == len(fitting):
        return row_of_target

    # The bonus makes one more match worth more than any gain in overlap.
    worth = np.zeros((len(last_tracks), len(ids)))
    worth[fitting.second, fitting.first] = len(fitting) + fitting.ious
    worth[list(row_of_target)] = 0
    worth[:, list(row_of_target.values())] = 0
    for target, row in zip(*linear_sum_assignment(worth, maximize=True), strict=True):
        if worth[target, row]:
            row_of_target[int(target)] = int(row)
    return row_of_target
