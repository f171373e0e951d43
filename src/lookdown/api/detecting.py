"""`detect`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from lookdown import progress
from lookdown.api.loading import opened_with
from lookdown.defences.filtering import guard_of
from lookdown.detectors.inference import detect_scenes
from lookdown.detectors.matching import match_classes
from lookdown.metrics.outcomes import DEFAULT_THRESHOLD
from lookdown.options import DetectorOptions, check_options
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.opening import open_images
from lookdown.scenes.scene import Scene

_ALARM = "patch alarm"


def detect(
    detector: Any,
    *files: str | Path,
    classes: list[str] | None = None,
    merge_classes: bool = False,
    **options: Unpack[DetectorOptions],
) -> list[dict[str, Any]]:
    """Detections at or above the threshold: `image`, `bbox` (x, y, width, height), `score` and `class`.

    A guarded detector's alarms follow, with the class `patch alarm`.
    """
    check_options(options, DetectorOptions)
    scenes = open_images(files)
    opened, inference = opened_with(detector, options)
    images = select_classes(
        Dataset("the images", "images", [], [], scenes, labelled=False), classes, merge_classes
    )
    images = replace(images, asked_classes=list(classes or opened.model.classes))
    _, matched = match_classes(opened.model, opened.name, images, {})
    threshold = options.get("threshold")
    if threshold is None:
        threshold = opened.card["threshold"] if opened.card else DEFAULT_THRESHOLD
    each = progress.track(detect_scenes(matched, scenes, inference), "Detecting", len(scenes))
    rows = _rows(scenes, each, threshold, matched.classes)
    if guard := guard_of(opened):
        alarms = progress.track(
            detect_scenes(guard[0].model, scenes, inference), "Looking for patches", len(scenes)
        )
        rows += _rows(scenes, alarms, guard[1], [_ALARM])
    return rows


def _rows(
    scenes: Sequence[Scene], each: Iterable[Detections], threshold: float, classes: Sequence[str]
) -> list[dict[str, Any]]:
    return [
        {"image": scene.name, "bbox": box, "score": score, "class": classes[label]}
        for scene, found in zip(scenes, each, strict=True)
        for box, label, score in found.above(threshold).rows_xywh()
    ]
