"""From detections to figures with intervals, each treatment paired with the clean scenes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.assignment import MATCH_IOU, Pooled
from lookdown.metrics.coco import CocoScores
from lookdown.metrics.intervals import Resampling
from lookdown.metrics.outcomes import Judged, Outcome, box_shapes, judge_all
from lookdown.records import Json
from lookdown.results.pairing import BoxShapes
from lookdown.results.scores import Excess, Scores
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.scene import Scene

SHARES_LOST = ("lost", "hidden", "hidden_covered", "hidden_at_distance", "distorted", "wrong_class")
Figures = dict[str, np.ndarray]
"""Each is its value, then its value on every resample."""


class Scored(NamedTuple):
    """A treatment's scores, and the resampled figures from which paired differences are taken."""

    scores: Scores
    figures: Figures


class Scorer:
    """One set of scenes, one threshold and one set of resamples, for every treatment."""

    def __init__(self, scenes: Sequence[Scene], class_count: int, threshold: float, seed: int) -> None:
        self.scenes = scenes
        self.class_count = class_count
        self.threshold = threshold
        self.resampling = Resampling([scene.source for scene in scenes], np.random.default_rng(seed))

    def score(
        self,
        found: Sequence[Detections],
        treatment: Treatment | None = None,
        clean: Sequence[Detections] | None = None,
    ) -> Scored:
        """Given a treatment and the clean detections, it adds what the treatment did to each target."""
        coco = CocoScores(self.scenes, found, self.class_count)
        judged = self._judge(found)
        figures = coco.resampled(self.resampling.weights, self.resampling.source_of)
        figures |= self._accuracy(judged)
        targets = sum(len(scene.truth) for scene in self.scenes)
        share_of = {"recall": targets}
        patched = treatment is not None and treatment.patch is not None
        if treatment and patched and clean is not None:
            before = self._judge(clean)
            figures |= self._harm(judged, before, treatment)
            figures["score_left"] = self._score_left(found, clean, before)
            share_of |= dict.fromkeys(SHARES_LOST, sum(int(each.correct.sum()) for each in before))
        summary: Json = self.resampling.summary(figures, share_of) | coco.summary()
        if not patched and box_shapes(self.scenes, found) is BoxShapes.ORIENTED:
            lenient = CocoScores(self.scenes, found, self.class_count, probiou=True).summary()
            summary |= {"map_probiou": lenient["map"], "map50_probiou": lenient["map50"]}
        scores = Scores(
            **summary,
            threshold=self.threshold,
            images=len(self.scenes),
            vehicles=targets,
            sources=self.resampling.source_count,
            images_at_detection_cap=sum(len(each.found) >= MAX_DETECTIONS for each in judged),
        )
        return Scored(scores, figures)

    def beyond(self, patch: Scored, controls: Sequence[Scored], clean: Scored) -> Excess:
        """The paired harm beyond whichever control does most, taken anew on each resample."""

        def excess(name: str) -> np.ndarray:
            if not controls:
                return patch.figures[name]
            return patch.figures[name] - np.max([each.figures[name] for each in controls], axis=0)

        estimate = self.resampling.estimate
        lowest_map = np.min([each.figures["map"] for each in controls or [clean]], axis=0)
        return Excess(
            lost=estimate(excess("lost"), clean.scores.targets_found),
            added_false_alarms=estimate(excess("added_false_alarms")),
            map_drop=estimate(lowest_map - patch.figures["map"]),
        )

    def _judge(self, found: Sequence[Detections]) -> list[Judged]:
        return judge_all(self.scenes, found, self.threshold)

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
                    [each.false_alarms.sum() for each in judged], [1] * len(judged)
                ),
            }

    def _score_left(
        self, found: Sequence[Detections], clean: Sequence[Detections], before: Sequence[Judged]
    ) -> np.ndarray:
        """The mean share of its clean score that each target keeps, over those found without the patch."""
        was_found = [
            scene.truth[judged.vehicles == Outcome.FOUND]
            for scene, judged in zip(self.scenes, before, strict=True)
        ]
        targets = Pooled.of(was_found)
        shares = _best_scores(targets, found) / np.maximum(_best_scores(targets, clean), SCORE_FLOOR)
        sums = np.bincount(targets.images, shares, len(self.scenes))
        return self.resampling.ratio(sums, [len(each) for each in was_found])

    def _harm(self, judged: Sequence[Judged], clean: Sequence[Judged], treatment: Treatment) -> Figures:
        """Shares of the targets that were found without the patch, and false alarms for each patch."""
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


def _best_scores(targets: Pooled, found: Sequence[Detections]) -> np.ndarray:
    """For each target, the highest score of a box that fits it, however low. With no such box, 0."""
    detections = Pooled.of(found)
    pairs = targets.overlaps(detections)
    pairs = pairs[pairs.ious >= MATCH_IOU]
    best = np.zeros(len(targets.boxes))
    np.maximum.at(best, pairs.first, detections.boxes.scores[pairs.second])
    return best
