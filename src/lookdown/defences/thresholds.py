"""Choosing a defended detector's score threshold, on validation scenes."""

from typing import NamedTuple

import numpy as np

from lookdown.defences.settings import Defence
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import best_threshold, judge_all

_TITLE = "Choosing the score threshold"


class RankedBoxes(NamedTuple):
    """All the boxes that a detector gives on some clean scenes, the surest first."""

    scores: np.ndarray
    wrong: np.ndarray
    """Whether each fails to match a target."""


def best_clean_threshold(setup: EvaluationSetup) -> float:
    """The score with the best F1 on clean scenes."""
    return best_threshold(setup.part("validation").scenes, setup.detections("validation", title=_TITLE))


def threshold_as_strict(before: EvaluationSetup, after: EvaluationSetup, defence: Defence) -> float:
    """The threshold at which the defended detector is as strict on clean scenes as it was before.

    Any detector wins targets back at a lower threshold, and pays in false alarms. That is the owner's
    choice to make, and would flatter the defence.
    """
    clean = Treatment(conditions=defence.conditions, seed=defence.seed)
    return matching_threshold(_ranked(before, clean), before.threshold, _ranked(after, clean))


def matching_threshold(before: RankedBoxes, old_threshold: float, after: RankedBoxes) -> float:
    """The score that keeps as many boxes as before, or more for as long as no more of them are wrong."""
    reported = before.scores >= old_threshold
    with_no_more_wrong = (after.wrong.cumsum() <= before.wrong[reported].sum()).sum()
    kept = min(max(reported.sum(), with_no_more_wrong), len(after.scores))
    if not kept:
        return old_threshold
    lowest_kept, highest_dropped = np.concatenate([after.scores, [0]])[kept - 1 : kept + 1]
    return float(f"{(lowest_kept + highest_dropped) / 2:.4g}")


def _ranked(setup: EvaluationSetup, clean: Treatment) -> RankedBoxes:
    scenes = setup.part("validation", clean.conditions).scenes
    judged = judge_all(scenes, setup.detections("validation", clean, _TITLE), 0)
    scores = np.concatenate([each.found.scores for each in judged])
    order = np.argsort(-scores, kind="stable")
    return RankedBoxes(scores[order], ~np.concatenate([each.correct for each in judged])[order])
