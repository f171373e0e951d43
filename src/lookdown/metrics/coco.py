"""COCO's twelve scores, and mAP and mAR under resampling. The only module that knows hotcoco."""

from collections.abc import Iterator, Sequence

import hotcoco
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.scenes.detections import Detections, areas
from lookdown.scenes.scene import ANY_CLASS, Scene

NAMES = (
    *("map", "map50", "map75", "map_small", "map_medium", "map_large"),
    *("mar1", "mar10", "mar", "mar_small", "mar_medium", "mar_large"),
)
_RECALL_LEVELS = np.linspace(0, 1, 101)
_CELLS_AT_ONCE = 1_000_000


def _xywh(found: Detections) -> np.ndarray:
    boxes = found.boxes.astype(np.float64)
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def _image_ids(parts: Sequence[Detections]) -> np.ndarray:
    # Ids start at 1 throughout: COCO evaluators read an id of 0 as "no match".
    return np.repeat(np.arange(1, len(parts) + 1), [len(part) for part in parts])


class CocoScores:
    """Detections matched to the truth once, to be summarised or resampled."""

    def __init__(self, scenes: Sequence[Scene], found: Sequence[Detections], class_count: int) -> None:
        crowds = [scene.ignored[scene.ignored.labels != ANY_CLASS] for scene in scenes]
        truths = [scene.truth for scene in scenes]
        boxes = Detections.join(truths + crowds)
        stated = [areas(t.boxes) if t.outline_areas is None else t.outline_areas for t in truths + crowds]
        self._truth = hotcoco.COCO.from_arrays(
            [{"id": i + 1, "width": s.width, "height": s.height} for i, s in enumerate(scenes)],
            [{"id": label + 1, "name": str(label)} for label in range(class_count)],
            np.concatenate([_image_ids(truths), _image_ids(crowds)]),
            boxes.labels + 1,
            _xywh(boxes),
            ids=np.arange(1, len(boxes) + 1),
            area=np.concatenate(stated).astype(np.float64),
            iscrowd=np.arange(len(boxes)) >= sum(map(len, truths)),
        )
        joined = Detections.join(found)
        rows = np.column_stack([_image_ids(found), _xywh(joined), joined.scores, joined.labels + 1])
        self._found = self._truth.load_res(rows)

    def summary(self) -> dict[str, float | None]:
        """None where COCO gives -1, for a size of object that the truth does not have."""
        evaluator = hotcoco.COCOeval(self._truth, self._found, "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summary_lines()
        return {name: None if v < 0 else float(v) for name, v in zip(NAMES, evaluator.stats, strict=True)}

    def resampled(self, weights: np.ndarray, source_of: np.ndarray) -> dict[str, np.ndarray]:
        """`map`, `map50` and `mar` for each row of `weights` [R, sources], the times a source is drawn.

        Repeating image ids would not do: COCO evaluators count a repeated id once.
        """
        totals, classes = np.zeros((2, 10, len(weights))), np.zeros(len(weights))
        for image, matched, ignored, truth_image in self._ranked_by_class():
            truths = (
                weights @ np.bincount(source_of[truth_image], minlength=weights.shape[1]).astype(np.float32)
            ).astype(float)
            classes += truths > 0
            rows_at_once = max(_CELLS_AT_ONCE // max(len(truth_image), 1), 16)
            for start in range(0, len(weights), rows_at_once):
                rows = slice(start, start + rows_at_once)
                drawn = torch.tensor(weights[rows].T, dtype=torch.float32).contiguous()
                totals[:, :, rows] += _precision_and_recall(
                    drawn, source_of[image], matched, ignored, truths[rows]
                )
        precision, recall = totals / np.where(classes > 0, classes, np.nan)
        return {"map": precision.mean(0), "map50": precision[0], "mar": recall.mean(0)}

    def _ranked_by_class(self) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
        """Best score first: each detection's image, [10, N] matched and ignored; then each truth's image."""
        evaluator = hotcoco.COCOeval(self._truth, self._found, "bbox")
        evaluator.params.areaRng = [[0, 1e10]]
        evaluator.params.areaRngLbl = ["all"]
        evaluator.evaluate()
        by_class: dict[int, list[dict]] = {}
        for entry in filter(None, evaluator.eval_imgs):
            by_class.setdefault(entry["category_id"], []).append(entry)
        for entries in by_class.values():
            images = np.array([entry["image_id"] - 1 for entry in entries])
            order = np.argsort(-np.concatenate([entry["dtScores"] for entry in entries]), kind="stable")
            matched, ignored = (
                np.hstack([np.array(entry[name], bool).reshape(10, -1) for entry in entries])[:, order]
                for name in ("dtMatches", "dtIgnore")
            )
            image = np.repeat(images, [len(entry["dtScores"]) for entry in entries])[order]
            counted = [len(entry["gtIgnore"]) - sum(entry["gtIgnore"]) for entry in entries]
            yield image, matched, ignored, np.repeat(images, counted)


def _precision_and_recall(
    weights: Tensor, source: np.ndarray, matched: np.ndarray, ignored: np.ndarray, truths: np.ndarray
) -> np.ndarray:
    """[2, 10, R]: COCO's 101-point average precision, and recall.

    `weights` [sources, R] are the times that each is drawn, and `source` [N] is each ranked detection's.
    """
    result, needed = np.zeros((2, 10, len(truths))), _hits_needed(truths)
    for level, (is_match, is_ignored) in enumerate(zip(matched, ignored, strict=True)):
        # Precision only rises at a hit, so the curve is needed nowhere else.
        ranked, hits = (
            torch.from_numpy(source[~is_ignored]),
            torch.from_numpy(is_match[~is_ignored]).nonzero()[:, 0],
        )
        if not len(hits):
            continue
        since_last_hit = functional.pad(hits + 1, (1, 0))
        claimed = functional.embedding_bag(
            ranked[: hits[-1] + 1], weights, since_last_hit, mode="sum", include_last_offset=True
        )
        true, claimed = (each.T.contiguous().cumsum_(1) for each in (weights[ranked[hits]], claimed))
        # A zero at the end of each row stands for the recalls that are never reached.
        precision = functional.pad(true / claimed.clamp_(min=1), (0, 1)).numpy()
        reached = (
            torch.searchsorted(true, needed).numpy() + np.arange(len(truths))[:, None] * precision.shape[1]
        )
        best = np.maximum.reduceat(precision.ravel(), reached.ravel()).reshape(reached.shape)
        envelope = np.maximum.accumulate(best[:, ::-1], axis=1)
        result[:, level] = envelope.mean(1, np.float64), true[:, -1].numpy() / np.maximum(truths, 1)
    return result * (truths > 0)


def _hits_needed(truths: np.ndarray) -> Tensor:
    """[R, 101]: the fewest hits that reach each recall, rounded as COCO's own division rounds."""
    truths = np.maximum(truths, 1)[:, None]
    fewest = np.round(_RECALL_LEVELS * truths)
    return torch.tensor(fewest + (fewest / truths < _RECALL_LEVELS), dtype=torch.float32)
