"""`load_detector`, and setting a detector up against data for `attack` and `evaluate`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lookdown.api.options import reader_settings
from lookdown.api.resolution import with_resolution
from lookdown.detectors.hardware import choose_device
from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import match_classes
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.evaluation.setup import EvaluationSetup, require_vehicles
from lookdown.options import DetectorOptions, Options
from lookdown.passes.settings import TrackerGiven, TrackerSettings, tracker_settings
from lookdown.passes.tracker import require_tracker
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.opening import check_images, open_data
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

MAX_THRESHOLD_IMAGES = 200
Parts = Callable[[Dataset, Callable[[Sequence[Scene]], list[Scene]]], dict[str, Selection]]
"""Chooses a command's scenes, given the data and a way to chip them for the detector."""


def load_detector(
    detector: Any,
    *,
    weights: str | Path | None = None,
    detector_classes: Sequence[str] | None = None,
    device: str | None = None,
    imgsz: int | None = None,
    trust_code: bool = False,
) -> OpenDetector:
    """Open DETECTOR, or wrap a Python object. The result is also a MAITE object-detection model."""
    return open_detector(
        detector,
        choose_device(device),
        Path(weights) if weights else None,
        detector_classes,
        trust_code=trust_code,
        imgsz=imgsz,
    )


def opened_with(detector: Any, options: DetectorOptions) -> tuple[OpenDetector, Inference]:
    """The detector as the options describe it, and how images are to reach it."""
    opened = load_detector(
        detector,
        weights=options.get("weights"),
        detector_classes=options.get("detector_classes"),
        device=options.get("device"),
        imgsz=options.get("imgsz"),
        trust_code=options.get("trust_code", False),
    )
    return opened, Inference(opened.device, options.get("batch"), options.get("tile"))


def checked_tracker(given: TrackerGiven) -> TrackerSettings:
    """The tracker's settings. One that is asked for must be installed, whereas the default is optional."""
    settings = tracker_settings(given)
    if given is not None:
        require_tracker()
    return settings


def set_up(
    detector: Any, data: str | Path, options: Options, choose: Parts, in_metres: bool = False
) -> EvaluationSetup:
    """Open both, pair their classes, and check the scenes that `choose` picks.

    With `in_metres`, imagery that states no ground resolution gets an estimate, where its targets allow one.
    """
    dataset = open_data(data, **reader_settings(options))
    opened, inference = opened_with(detector, options)
    if in_metres:
        dataset = with_resolution(dataset, opened, inference)
    dataset, matched = match_classes(opened.model, opened.name, dataset, options.get("class_map") or {})
    inference = inference.settled(matched, dataset.scenes)
    parts = choose(dataset, lambda scenes: inference.chipped(matched, scenes))
    for name, selection in parts.items():
        check_images(selection.scenes)
        if name != "validation":
            require_vehicles(dataset, name, selection)
    return EvaluationSetup(opened, matched, dataset, inference, parts, options.get("threshold"))
