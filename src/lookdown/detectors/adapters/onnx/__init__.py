"""ONNX exports from Ultralytics and torchvision, run as black boxes."""

from pathlib import Path

from lookdown.detectors.adapters.onnx.graph import Graph
from lookdown.detectors.adapters.onnx.torchvision import TorchvisionExport
from lookdown.detectors.adapters.onnx.ultralytics import UltralyticsExport


def load(path: str | Path) -> UltralyticsExport | TorchvisionExport:
    """Open an `.onnx` file. Only Ultralytics writes a `task` in the metadata."""
    graph = Graph(Path(path))
    return UltralyticsExport(graph) if "task" in graph.metadata else TorchvisionExport(graph)
