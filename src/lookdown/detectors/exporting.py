"""Writing a detector, defended or not, in forms that run without lookdown."""

from pathlib import Path
from typing import Any

from torch import Tensor

from lookdown.detectors.adapters import darknet, ultralytics
from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.defended.detector import filters_of, undefended
from lookdown.detectors.onnx_graphs import detector_graph, filter_graph
from lookdown.detectors.opened import OpenDetector
from lookdown.detectors.storage import write_weights
from lookdown.errors import LookdownError, import_extra
from lookdown.runs.atomic import write_bytes

_WITH_WEIGHTS = (TorchvisionDetector, ultralytics.UltralyticsDetector)


def check_exportable(opened: OpenDetector, filtered: bool = False) -> None:
    """Find out before the long work. `filtered` says that a filter is yet to be put in front."""
    model = undefended(opened.model)
    if filtered or filters_of(opened.model) or _has_graph(opened):
        import_extra("onnx", "export")
    elif not isinstance(model, (*_WITH_WEIGHTS, darknet.DarknetDetector)):
        raise LookdownError(
            f"{opened.name} cannot be exported: that covers lookdown's own models, torchvision's, "
            "Ultralytics' and Darknet's, and the filter in front of any detector. Use it as it is."
        )


def export(opened: OpenDetector, folder: Path, sample: Tensor) -> list[Path]:
    """Writes the filters in the order that an image meets them, then the model if it is of a known kind.

    `sample` [1, 3, H, W] is a typical image, which is traced.
    """
    check_exportable(opened)
    written = []
    for place, each in enumerate(filters_of(opened.model), start=1):
        written.append(folder / ("filter.onnx" if place == 1 else f"filter-{place}.onnx"))
        write_bytes(written[-1], filter_graph(each, sample))
    model = undefended(opened.model)
    if isinstance(model, darknet.DarknetDetector):
        written += darknet.save(model, folder / "model.cfg")
    if isinstance(model, _WITH_WEIGHTS) and not opened.traits.fully_convolutional:
        written.append(folder / "model.safetensors")
        write_weights(written[-1], model.model)
    if _has_graph(opened):
        written.append(folder / "model.onnx")
        write_bytes(written[-1], _model_graph(opened, model, sample))
    return written


def _has_graph(opened: OpenDetector) -> bool:
    if opened.architecture:
        return opened.architecture.model != "yolt"
    return isinstance(undefended(opened.model), ultralytics.UltralyticsDetector)


def _model_graph(opened: OpenDetector, model: Any, sample: Tensor) -> bytes:
    if opened.architecture and opened.card:
        return detector_graph(model, sample, opened.card.threshold)
    return model.onnx_graph()
