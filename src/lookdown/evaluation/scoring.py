"""From detections to figures with intervals, each treatment paired with the clean scenes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lookdown.detectors.protocols import MAX_DETECTIONS
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.coco import CocoScores
from lookdown.metrics.intervals import Estimate, Resampling
from lookdown.metrics.outcomes import Judged, Outcome, judge
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.scene import Scene

SHARES_LOST = ("lost", "hidden", "hidden_covered", "hidden_at_distance", "distorted", "wrong_class")
Figures = dict[str, np.ndarray]
"""Each is its value, then its value on every resample."""


class Scored(NamedTuple):
    summary: dict[str, Any]
    """JSON: the twelve COCO scores, the figures by name, and `intervals` for the figures."""
    figures: Figures


class Scorer:
    """One set of scenes, one threshold and one set of resamples, for every treatment."""

    def __init__(self, scenes: Sequence[Scene], class_count: int, threshold: float, seed: int) -> None:
        self.scenes, self.class_count, self.threshold = scenes, class_count, threshold
        self.resampling = Resampling([scene.source for scene in scenes], np.random.default_rng(seed))

    def score(
        self,
        found: Sequence[Detections],
        treatment: Treatment | None = None,
        clean: Sequence[Detections] | None = None,
    ) -> Scored:
        """Given a treatment and the clean detections, it adds what the treatment did to each vehicle."""
        coco, judged = CocoScores(self.scenes, found, self.class_count), self._judge(found)
        figures = coco.resampled(self.resampling.weights, self.resampling.source_of)
        figures |= self._accuracy(judged)
        vehicles = sum(len(scene.truth) for scene in self.scenes)
        share_of = {"recall": vehicles}
        if treatment and treatment.patch and clean is not None:
            before = self._judge(clean)
            figures |= self._harm(judged, before, treatment)
            share_of |= dict.fromkeys(SHARES_LOST, sum(int(each.correct.sum()) for each in before))
        summary = self.resampling.summary(figures, share_of) | coco.summary()
        context = {
            "threshold": self.threshold,
            "images": len(self.scenes),
            "vehicles": vehicles,
            "sources": self.resampling.source_count,
            "images_at_detection_cap": sum(len(each.found) >= MAX_DETECTIONS for each in judged),
        }
        return Scored(summary | context, figures)

    def beyond(self, patch: Scored, controls: Sequence[Scored], clean: Scored) -> dict[str, Estimate]:
        """The paired harm beyond whichever control does most, taken anew on each resample."""
        excess = {
            name: patch.figures[name]
            - np.max([each.figures[name] for each in controls] or [np.zeros(1)], axis=0)
            for name in ("lost", "added_false_alarms")
        }
        lowest = np.min([each.figures["map"] for each in controls or [clean]], axis=0)
        excess["map_drop"] = lowest - patch.figures["map"]
        share_of = {"lost": round((clean.summary["recall"] or 0) * clean.summary["vehicles"])}
        return {name: self.resampling.estimate(excess[name], share_of.get(name)) for name in excess}

    def _judge(self, found: Sequence[Detections]) -> list[Judged]:
        return [judge(scene, each, self.threshold) for scene, each in zip(self.scenes, found, strict=True)]

    def _accuracy(self, judged: Sequence[Judged]) -> Figures:
        def by_class(labels: Sequence[np.ndarray]) -> np.ndarray:
            counts = np.array([np.bincount(each, minlength=self.class_count) for each in labels])
            return np.array([self.resampling.total(column) for column in counts.T])

        truths = by_class([scene.truth.labels for scene in self.scenes])
        claims = by_class([each.found.labels for each in judged])
        hits = by_class([each.found.labels[each.correct] for each in judged])
        with np.errstate(invalid="ignore"):
            return {
                "recall": hits.sum(0) / truths.sum(0),
                "precision": hits.sum(0) / claims.sum(0),
                "f1": (2 * hits / np.maximum(truths + claims, 1)).sum(0) / (truths > 0).sum(0),
                "false_alarms": self.resampling.ratio(
                    [j.false_alarms.sum() for j in judged], [1] * len(judged)
                ),
            }

    def _harm(self, judged: Sequence[Judged], clean: Sequence[Judged], treatment: Treatment) -> Figures:
        """Shares of the vehicles that were found without the patch, and false alarms for each patch."""
        rows = []
        for scene, now, before in zip(self.scenes, judged, clean, strict=True):
            patches = treatment.poses(scene).boxes
            was_found = before.vehicles == Outcome.FOUND
            outcome = now.vehicles[was_found]
            covered = intersections(scene.truth.boxes[was_found], patches).any(1)
            hidden = outcome == Outcome.HIDDEN
            rows.append(
                {
                    "found": len(outcome),
                    "patches": len(patches),
                    "alarms": int(now.false_alarms.sum()) - int(before.false_alarms.sum()),
                    "lost": (outcome != Outcome.FOUND).sum(),
                    "hidden": hidden.sum(),
                    "hidden_covered": (hidden & covered).sum(),
                    "hidden_at_distance": (hidden & ~covered).sum(),
                    "distorted": (outcome == Outcome.DISTORTED).sum(),
                    "wrong_class": (outcome == Outcome.WRONG_CLASS).sum(),
                }
            )
        counts = {name: [row[name] for row in rows] for name in rows[0]}
        shares = {name: self.resampling.ratio(counts[name], counts["found"]) for name in SHARES_LOST}
        return shares | {"added_false_alarms": self.resampling.ratio(counts["alarms"], counts["patches"])}
