"""Darknet `.cfg` and `.weights` detectors: YOLOv2 to YOLOv4, and YOLT."""

from lookdown.detectors.adapters.darknet.detector import DarknetDetector, load, save

__all__ = ["DarknetDetector", "load", "save"]
