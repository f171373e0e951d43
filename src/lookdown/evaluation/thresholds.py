"""Recall and false alarms at other score thresholds, from detections that have already been made."""

from collections.abc import Sequence

import numpy as np

from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import Judged, judge_all
from lookdown.results.trials import ThresholdPoint

_SHARES_OF_OWN = (0.15, 0.25, 0.375, 0.5, 0.625, 0.75, 0.875, 1.0)
_STEPS_TOWARDS_ONE = (0.2, 0.4)


def threshold_sweep(
    setup: EvaluationSetup, patch: Treatment, control: Treatment | None
) -> list[ThresholdPoint]:
    """On the test scenes, from far below the detector's own threshold to a little above it."""
    own = setup.threshold
    thresholds = [own * share for share in _SHARES_OF_OWN] + [
        own + (1 - own) * step for step in _STEPS_TOWARDS_ONE
    ]
    scenes = setup.part("test", patch.conditions).scenes
    clean = setup.detections("test", patch.unpatched)
    patched = setup.detections("test", patch)
    covered = setup.detections("test", control) if control else None
    points = []
    for threshold in thresholds:
        judged = judge_all(scenes, clean, threshold)
        points.append(
            ThresholdPoint(
                threshold=threshold,
                recall_clean=_recall(judged),
                recall_patched=_recall(judge_all(scenes, patched, threshold)),
                recall_control=_recall(judge_all(scenes, covered, threshold)) if covered else None,
                false_alarms=float(np.mean([each.false_alarms.sum() for each in judged])),
            )
        )
    return points


def _recall(judged: Sequence[Judged]) -> float:
    return sum(int(each.correct.sum()) for each in judged) / sum(len(each.vehicles) for each in judged)
