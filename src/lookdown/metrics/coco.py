"""COCO's twelve scores, and mAP and mAR under resampling.

The rules are those of pycocotools, with two additions. Every detection counts, where it keeps only 100 of a
class in an image, and a pair of oriented boxes is compared by its rotated IoU.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from lookdown.metrics.assignment import Pooled, match_greedily, pooled_detections
from lookdown.scenes.detections import Detections, areas
from lookdown.scenes.oriented import probious
from lookdown.scenes.scene import Scene

_IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_IOU_50, _IOU_75 = 0, 5
_RECALL_LEVELS = np.linspace(0, 1, 101)
# In square pixels: all, small, medium and large.
_SIZE_RANGES = np.array([[0, 1e10], [0, 32**2], [32**2, 96**2], [96**2, 1e10]])
_ALL, _SMALL, _MEDIUM, _LARGE = range(len(_SIZE_RANGES))
_CELLS_AT_ONCE = 50_000


class CocoScores:
    """Detections matched to the truth once, to be summarised or resampled."""

    def __init__(
        self, scenes: Sequence[Scene], found: Sequence[Detections], class_count: int, probiou: bool = False
    ) -> None:
        """With `probiou`, boxes are compared as Ultralytics' `val` compares oriented ones, and not by IoU."""
        detections = pooled_detections(scenes, found)
        self._truth = Pooled.of([scene.truth for scene in scenes])
        self._counted = _in_size_ranges(_truth_areas(scenes, self._truth.boxes))
        """[truths, sizes]: whether a truth is of that size."""
        crowds = Pooled.of([scene.ignored for scene in scenes])
        self._hit, self._miss = _match(detections, self._truth, self._counted, crowds, probiou)
        """[detections, sizes, thresholds]. A detection that is neither is ignored."""
        self._images = detections.images
        self._ranks = _ranks_in_image_and_class(detections, class_count)
        best_first = np.argsort(-detections.boxes.scores, kind="stable")
        labels = detections.boxes.labels[best_first]
        self._by_class = {label: best_first[labels == label] for label in np.unique(self._truth.boxes.labels)}
        """For each class that has truth, its detections, best first."""

    def summary(self) -> dict[str, float | None]:
        """COCO's twelve scores. None where COCO gives -1, for a size that no target has."""
        precision = [self._mean_precision(size) for size in range(len(_SIZE_RANGES))]
        scores = {
            "map": precision[_ALL].mean(),
            "map50": precision[_ALL][_IOU_50],
            "map75": precision[_ALL][_IOU_75],
            "map_small": precision[_SMALL].mean(),
            "map_medium": precision[_MEDIUM].mean(),
            "map_large": precision[_LARGE].mean(),
            "mar1": self._mean_recall(_ALL, best=1),
            "mar10": self._mean_recall(_ALL, best=10),
            "mar": self._mean_recall(_ALL),
            "mar_small": self._mean_recall(_SMALL),
            "mar_medium": self._mean_recall(_MEDIUM),
            "mar_large": self._mean_recall(_LARGE),
        }
        return {name: None if np.isnan(score) else float(score) for name, score in scores.items()}

    def _classes_of_size(self, size: int) -> list[tuple[np.ndarray, int]]:
        """The ranked detections and the number of truths, for each class that has truth of that size."""
        labels, counts = np.unique(self._truth.boxes.labels[self._counted[:, size]], return_counts=True)
        return [(self._by_class[label], count) for label, count in zip(labels, counts, strict=True)]

    def _mean_precision(self, size: int) -> np.ndarray:
        """[thresholds]: average precision, as a mean over classes."""
        by_class = []
        for ranked, truth_count in self._classes_of_size(size):
            hit, miss = self._hit[ranked, size], self._miss[ranked, size]
            at_hits = hit.any(1)
            hits, misses = hit[at_hits].cumsum(0), miss.cumsum(0, np.int32)[at_hits]
            by_class.append(_average_precision(hits, misses, np.array(truth_count)))
        return np.mean(by_class, axis=0) if by_class else np.full(len(_IOU_THRESHOLDS), np.nan)

    def _mean_recall(self, size: int, best: float = np.inf) -> float:
        """Over classes and thresholds, by the `best` detections of each class in each image."""
        by_class = [
            np.count_nonzero(self._hit[ranked[self._ranks[ranked] < best], size]) / truth_count
            for ranked, truth_count in self._classes_of_size(size)
        ]
        return float(np.mean(by_class)) / len(_IOU_THRESHOLDS) if by_class else np.nan

    def resampled(self, weights: np.ndarray, source_of: np.ndarray) -> dict[str, np.ndarray]:
        """`map`, `map50` and `mar` for each row of `weights` [R, sources], the times a source is drawn.

        `source_of` gives each scene's source. The result equals that of scoring real copies of the scenes.
        """
        draws = torch.tensor(weights.T, dtype=torch.float32).contiguous()
        precision = np.zeros((len(_IOU_THRESHOLDS), len(weights)))
        recall = np.zeros_like(precision)
        class_counts = np.zeros(len(weights))
        for label, ranked in self._by_class.items():
            truth_sources = source_of[self._truth.images[self._truth.boxes.labels == label]]
            truths = _running_totals(draws, truth_sources, np.array([len(truth_sources)]))[0].astype(float)
            class_counts += truths > 0
            sources = source_of[self._images[ranked]]
            hit, miss = self._hit[ranked, _ALL].T, self._miss[ranked, _ALL].T
            for level in np.flatnonzero(hit.any(1)):
                scores = _resampled_curve(draws, sources, hit[level], miss[level], np.maximum(truths, 1))
                precision[level] += scores[0]
                recall[level] += scores[1]
        class_counts[class_counts == 0] = np.nan
        return {
            "map": precision.mean(0) / class_counts,
            "map50": precision[_IOU_50] / class_counts,
            "mar": recall.mean(0) / class_counts,
        }


def _truth_areas(scenes: Sequence[Scene], joined: Detections) -> np.ndarray:
    """The area that the labels state, or else the box's."""
    sizes = areas(joined.boxes)
    start = 0
    for scene in scenes:
        if scene.truth.outline_areas is not None:
            sizes[start : start + len(scene.truth)] = scene.truth.outline_areas
        start += len(scene.truth)
    return sizes


def _in_size_ranges(sizes: np.ndarray) -> np.ndarray:
    return (sizes[:, None] >= _SIZE_RANGES[:, 0]) & (sizes[:, None] <= _SIZE_RANGES[:, 1])


def _match(
    detections: Pooled, truth: Pooled, counted: np.ndarray, crowds: Pooled, probiou: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Hits and misses, each [detections, sizes, thresholds].

    A detection takes the free truth of the size in question that it fits best. Failing that, it is excused
    by a crowd or by a free truth of another size, or by being of another size itself.
    """
    on_truth, on_crowd = detections.overlaps_in_class(truth), detections.overlaps_in_class(crowds)
    detection = np.concatenate([on_truth.first, on_crowd.first])
    # A crowd excuses any number of detections, so each of its pairs stands for a truth of its own.
    target = np.concatenate([on_truth.second, len(counted) + np.arange(len(on_crowd))])
    if probiou:
        truth_fit = probious(
            detections.boxes.rectangles[on_truth.first], truth.boxes.rectangles[on_truth.second]
        )
    else:
        truth_fit = on_truth.ious
    fit = np.concatenate([truth_fit, on_crowd.shares_of_first])
    counts = np.concatenate([counted[on_truth.second], np.zeros((len(on_crowd), len(_SIZE_RANGES)), bool)])

    # Of two equal fits, pycocotools takes the later truth.
    close = np.flatnonzero(fit >= _IOU_THRESHOLDS[0])
    order = close[np.lexsort((-target[close], -fit[close], detection[close]))]
    detection, target = detection[order], target[order]
    fits = (fit[order, None] >= _IOU_THRESHOLDS)[:, None]
    counts = counts[order, :, None]

    # Every pair is offered twice: first to make a hit, and after all of those to make an excuse.
    shape = len(_SIZE_RANGES), len(_IOU_THRESHOLDS)
    offers = np.concatenate([fits & counts, fits & ~counts]).reshape(-1, shape[0] * shape[1])
    taken = match_greedily(np.tile(detection, 2), np.tile(target, 2), offers)
    as_hit, as_excuse = taken.reshape(2, len(order), *shape)

    hit = np.zeros((len(detections.boxes), *shape), bool)
    pair, size, level = np.nonzero(as_hit)
    hit[detection[pair], size, level] = True
    miss = _in_size_ranges(areas(detections.boxes.boxes.astype(np.float64)))[..., None] & ~hit
    pair, size, level = np.nonzero(as_excuse)
    miss[detection[pair], size, level] = False
    return hit, miss


def _ranks_in_image_and_class(detections: Pooled, class_count: int) -> np.ndarray:
    """0 for the best detection of a class in an image, 1 for the next, and so on."""
    groups = detections.images * class_count + detections.boxes.labels
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), int)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _resampled_curve(
    draws: torch.Tensor, sources: np.ndarray, hit: np.ndarray, miss: np.ndarray, truths: np.ndarray
) -> np.ndarray:
    """[2, R]: average precision and recall, for one class at one threshold.

    `draws` [sources, R] are the times that each source is drawn. `sources`, `hit` and `miss` [N] describe the
    ranked detections.
    """
    # Precision peaks at the end of each unbroken run of hits, so the curve is needed nowhere else.
    misses_before = miss.cumsum()[hit]
    hit_ends = np.append(np.flatnonzero(np.diff(misses_before)) + 1, len(misses_before))
    miss_ends = misses_before[hit_ends - 1]
    scores = np.empty((2, len(truths)))
    at_once = max(_CELLS_AT_ONCE // len(hit_ends), 64)
    for start in range(0, len(truths), at_once):
        part = slice(start, start + at_once)
        hits = _running_totals(draws[:, part], sources[hit], hit_ends)
        misses = _running_totals(draws[:, part], sources[miss], miss_ends)
        scores[:, part] = _average_precision(hits, misses, truths[part]), hits[-1] / truths[part]
    return scores


def _running_totals(draws: torch.Tensor, sources: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """[K, R]: how often the first `ends[k]` of some boxes, from these `sources`, are drawn in all."""
    offsets = torch.from_numpy(np.append(0, ends))
    boxes = torch.from_numpy(sources[: ends[-1]])
    sums = functional.embedding_bag(boxes, draws.contiguous(), offsets, mode="sum", include_last_offset=True)
    return sums.cumsum_(0).numpy()


def _average_precision(hits: np.ndarray, misses: np.ndarray, truths: np.ndarray) -> np.ndarray:
    """[C]: COCO's 101-point average precision of C curves, given their running totals [K, C] at K points."""
    precision = hits / np.maximum(hits + misses, 1)
    envelope = np.maximum.accumulate(precision[::-1], axis=0)[::-1]
    recall = hits / truths
    # The last level is settled by comparison, so that it rounds as in pycocotools.
    nearest = (recall * 100 + 0.5).astype(np.intp)
    levels_reached = nearest + (_RECALL_LEVELS[nearest] <= recall)
    new_levels = np.diff(levels_reached, axis=0, prepend=0)
    return (envelope * new_levels).sum(0) / len(_RECALL_LEVELS)
