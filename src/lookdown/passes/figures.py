"""From judged passes to figures, with intervals from resampling whole sources."""

from collections.abc import Callable, Sequence

import numpy as np

from lookdown.metrics.intervals import Resampling
from lookdown.passes.judging import PassJudge, TargetHistory
from lookdown.results.passes import TrackFigures


def resampling_of(passes: Sequence[PassJudge], seed: int) -> Resampling:
    """The same seed gives the same draws, so that two treatments of the same passes are paired."""
    return Resampling([each.source for each in passes], np.random.default_rng(seed))


def track_figures(passes: Sequence[PassJudge], seed: int = 0) -> TrackFigures:
    """The figures of one or more passes. They have intervals if the passes come from five sources or more."""
    resampling = resampling_of(passes, seed)
    frame_s = np.array([1 / each.frames_a_second for each in passes])
    histories = [list(each.targets.values()) for each in passes]

    def in_each_pass(count: Callable[[TargetHistory], int]) -> np.ndarray:
        return np.array([sum(map(count, targets)) for targets in histories])

    targets = in_each_pass(lambda _: 1)
    tracked = in_each_pass(lambda target: target.frames_tracked > 0)
    frames_waited = in_each_pass(
        lambda target: target.frames_before_first_track if target.frames_tracked else 0
    )
    figures = {
        "never_tracked": resampling.ratio(targets - tracked, targets),
        "tracked_share": resampling.ratio(
            in_each_pass(lambda target: target.frames_tracked),
            in_each_pass(lambda target: target.frames_in_view),
        ),
        "time_to_first_track_s": resampling.ratio(frames_waited * frame_s, tracked),
        "longest_gap_s": resampling.ratio(
            in_each_pass(lambda target: target.longest_gap_frames) * frame_s, tracked
        ),
        "id_switches": resampling.ratio(in_each_pass(lambda target: target.id_switches), tracked),
        "false_tracks": resampling.ratio([each.false_tracks for each in passes], np.ones(len(passes))),
    }
    # A target's frames are far from independent, so even the share of frames rests only on the targets.
    count = int(targets.sum())
    summary = resampling.summary(figures, {"never_tracked": count, "tracked_share": count})
    return TrackFigures(**summary, targets=count, passes=len(passes), sources=resampling.source_count)
