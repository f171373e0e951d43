"""Scoring whole passes: the unchanged detector on every frame, then a tracker, paired with clean passes."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.intervals import Resampling
from lookdown.metrics.outcomes import Outcome, judge_all
from lookdown.passes.figures import resampling_of, track_figures
from lookdown.passes.judging import PassJudge, SeenFrame, judge_pass
from lookdown.passes.planning import Plan, place_in_clip, plan_passes
from lookdown.passes.settings import PassSettings
from lookdown.passes.tracker import require_tracker
from lookdown.results.passes import Passes, TrackerUsed
from lookdown.scenes.scene import Scene


class _Seen(NamedTuple):
    """Every pass under one treatment."""

    judges: list[PassJudge]
    found: list[np.ndarray]
    """For each pass, whether the detector alone found each target of each frame."""


class _Figures(NamedTuple):
    """Figures by name, each as its value and then its value on every resample."""

    resampled: dict[str, np.ndarray]
    share_of: dict[str, int]
    """For a share, the number of targets behind it."""


def score_passes(setup: EvaluationSetup, part: str, treatment: Treatment, settings: PassSettings) -> Passes:
    """Fly a pass over each scene of a part, or take those of labelled video, and judge what a tracker keeps.

    In a run, the detections are kept as steps. Every patch shares the clean passes, and another tracker
    needs no new detections.
    """
    require_tracker()
    tracker = settings.tracker.for_threshold(setup.threshold)
    plan = plan_passes(setup, setup.part(part, treatment.conditions).scenes, treatment, settings)
    bare = plan.treatment.unpatched if plan.simulated else treatment.unpatched
    seen = clean = _see(setup, plan, bare, tracker, "Clean passes")
    if treatment.patch:
        seen = _see(setup, plan, plan.treatment, tracker, "Patched passes")

    tracked = track_figures(seen.judges, treatment.seed)
    resampling = resampling_of(seen.judges, treatment.seed)
    missed = [(~found).sum() for found in seen.found]
    figures = {"missed_in_a_frame": resampling.ratio(missed, [len(found) for found in seen.found])}
    share_of = {"missed_in_a_frame": tracked.targets}
    if treatment.patch:
        copies = [len(treatment.poses(scene).angles) for scene in plan.laid_on]
        harm = _harm(seen, clean, copies, resampling)
        figures |= harm.resampled
        share_of |= harm.share_of
    summary = resampling.summary(figures, share_of)
    summary["intervals"] |= tracked.intervals
    if treatment.patch:
        summary["clean"] = track_figures(clean.judges, treatment.seed)
    conditions = plan.treatment.conditions
    return Passes(
        **(tracked.as_json() | summary),
        simulated=plan.simulated,
        seconds=float(np.median([len(frames) / _rate_of(frames) for frames in plan.passes])),
        frames_a_second=float(np.median([_rate_of(frames) for frames in plan.passes])),
        camera=conditions.camera.name if conditions else None,
        tracker=tracker,
    )


def _rate_of(frames: Sequence[Scene]) -> float:
    return place_in_clip(frames[0]).frames_a_second


def _see(setup: EvaluationSetup, plan: Plan, treatment: Treatment, used: TrackerUsed, title: str) -> _Seen:
    detections = iter(setup.observe(plan.frames, treatment, title))
    seen = _Seen([], [])
    for frames in plan.passes:
        found = list(islice(detections, len(frames)))
        each = [
            SeenFrame(frame.truth, boxes, frame.ignored) for frame, boxes in zip(frames, found, strict=True)
        ]
        seen.judges.append(judge_pass(each, used, _rate_of(frames), frames[0].source))
        outcomes = [judged.vehicles for judged in judge_all(frames, found, setup.threshold)]
        seen.found.append(np.concatenate(outcomes) == Outcome.FOUND)
    return seen


def _harm(seen: _Seen, clean: _Seen, copies: Sequence[int], resampling: Resampling) -> _Figures:
    """What the patch did, target by target and pass by pass. `copies` of it lie in each pass."""
    tracked, lost, hidden, added = [], [], [], []
    for now, before in zip(seen.judges, clean.judges, strict=True):
        histories = now.targets
        targets = [histories[each] for each, history in before.targets.items() if history.frames_tracked]
        tracked.append(len(targets))
        lost.append(sum(not target.frames_tracked for target in targets))
        hidden.append(sum(not target.touched for target in targets))
        added.append(now.false_tracks - before.false_tracks)
    lost_frames = [(before & ~now).sum() for now, before in zip(seen.found, clean.found, strict=True)]
    shares = {
        "lost_in_a_frame": resampling.ratio(lost_frames, [found.sum() for found in clean.found]),
        "lost_in_a_pass": resampling.ratio(lost, tracked),
        "hidden_in_a_pass": resampling.ratio(hidden, tracked),
    }
    return _Figures(
        shares | {"added_false_tracks": resampling.ratio(added, copies)}, dict.fromkeys(shares, sum(tracked))
    )
