"""`YOLO(...)` and `RTDETR(...)` objects, and the networks inside them."""

import copy
import sys
from pathlib import Path
from typing import Any

from torch import nn

from lookdown.detectors.adapters.ultralytics.base import UltralyticsDetector
from lookdown.detectors.adapters.ultralytics.library import import_ultralytics
from lookdown.detectors.adapters.ultralytics.loading import as_detector
from lookdown.detectors.adapters.ultralytics.yolo import NMS_IOU, YoloDetector
from lookdown.errors import LookdownError

_NOT_FOLLOWED = ("agnostic_nms", "augment", "classes")
"""Settings of Ultralytics' predictor that change its boxes, and that our own pass does not have."""


def is_ultralytics(model: object) -> bool:
    """Without importing the library: if the caller has not, this is not one of its objects."""
    wrappers = sys.modules.get("ultralytics.engine.model")
    networks = sys.modules.get("ultralytics.nn.tasks")
    if wrappers and isinstance(model, wrappers.Model):
        return True
    return networks is not None and isinstance(model, networks.BaseModel)


def exported_file(model: Any) -> Path | None:
    """The export that a `YOLO("best.onnx")` stands for. None if the object holds a network."""
    return None if isinstance(model.model, nn.Module) else Path(model.model)


def adapt(model: Any, name: str) -> UltralyticsDetector:
    """A detector of a copy, so that the user's own object is not fused or moved."""
    if isinstance(model, import_ultralytics().nn.tasks.BaseModel):
        settings = dict(vars(model).get("args", {}))  # A network that was never trained has none.
        return as_detector(copy.deepcopy(model).float().cpu(), settings, name, model.end2end)
    _check_nothing_is_bypassed(model, name)
    overrides = model.overrides
    settings = {**model.ckpt.get("train_args", {}), **overrides}
    network = copy.deepcopy(model.model).float().cpu()
    detector = as_detector(network, settings, name, end_to_end=overrides.get("nms") is False)
    if isinstance(detector, YoloDetector):
        detector.nms_iou = overrides.get("iou", NMS_IOU)
    if model.ckpt_path and "iou" not in overrides:
        detector.checkpoint = Path(model.ckpt_path).resolve()
    return detector


def _check_nothing_is_bypassed(model: Any, name: str) -> None:
    """We run the network ourselves, so a defence written into `predict` would silently not be tested."""
    changed = [setting for setting in _NOT_FOLLOWED if model.overrides.get(setting)]
    methods = {"predict": model.predict, "__call__": model.__call__}
    changed += [method for method, code in methods.items() if not code.__module__.startswith("ultralytics.")]
    if changed:
        raise LookdownError(
            f"{name} has its own `{changed[0]}`, which lookdown would bypass by running the network itself. "
            "Give a function that calls it on a list of images and returns `boxes`, `labels` and `scores`."
        )
