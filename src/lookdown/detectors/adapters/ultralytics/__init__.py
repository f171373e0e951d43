"""Ultralytics' models: checkpoints and Python objects as white boxes, and its exports as black boxes."""

from lookdown.detectors.adapters.ultralytics.base import UltralyticsDetector
from lookdown.detectors.adapters.ultralytics.library import import_ultralytics
from lookdown.detectors.adapters.ultralytics.loading import load
from lookdown.detectors.adapters.ultralytics.yolo import YoloDetector

__all__ = ["UltralyticsDetector", "YoloDetector", "import_ultralytics", "load"]
