"""Our own models and the filters as ONNX graphs for one image of any size."""

import io
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torchvision.ops import MultiScaleRoIAlign

from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.copying import frozen_copy
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.models.box_bias import box_bias_of
from lookdown.detectors.models.suppression import suppressed
from lookdown.detectors.models.yolt import Yolt
from lookdown.errors import import_extra

_OPSET = 17
_SIDES = {2: "height", 3: "width"}
_DETECTIONS = {name: {0: "count"} for name in ("boxes", "labels", "scores")}


class _PlainOperators(TorchFunctionMode):
    """Stands in for the two operators that the exporter lacks. With one image, no sequence needs padding."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.cartesian_prod:
            return torch.stack(torch.meshgrid(*args, indexing="ij"), -1).flatten(0, -2)
        if function.__name__ == "pad_sequence":
            return torch.stack(args[0])
        return function(*args, **(kwargs or {}))


class _Traced(nn.Module):
    """Makes a function of a model the forward pass."""

    def __init__(self, model: nn.Module, run: Callable[[Any, Tensor], Any]) -> None:
        super().__init__()
        self.model = frozen_copy(model).cpu()
        self.run = run

    def forward(self, images: Tensor) -> Any:
        with _PlainOperators():
            return self.run(self.model, images)


def detector_graph(detector: Any, sample: Tensor, threshold: float) -> bytes:
    """Gives what `predict` does, in the form of a torchvision export, which our ONNX adapter reads."""
    traced = _Traced(detector, _small_detections if box_bias_of(detector) is not None else _stock_detections)
    for module in traced.modules():
        if isinstance(module, MultiScaleRoIAlign):  # Only torchvision's own has an ONNX operator.
            module.__class__ = MultiScaleRoIAlign
    return _graph(traced, sample, _DETECTIONS, {"names": list(detector.classes), "threshold": threshold})


def filter_graph(filter: Any, sample: Tensor) -> bytes:
    """A Masking or a Smoothing. `sample` [1, 3, H, W] is traced."""
    if not isinstance(filter, Masking):
        return _graph(_Traced(filter, type(filter).forward), sample, {"filtered": _SIDES}, filter.settings)
    traced = _Traced(filter, Masking.masked_and_scored)
    # A tiled patch detector lays its tiles in Python, for the size that is traced.
    sides = {} if isinstance(filter.patch_detector, Yolt) else _SIDES
    return _graph(traced, sample, {"filtered": sides, "alarm_score": {}}, filter.settings, sides)


def _small_detections(detector: Any, images: Tensor) -> Sequence[Tensor]:
    return suppressed(detector.candidates(images), images, detector.box_bias)[0]


def _stock_detections(detector: TorchvisionDetector, images: Tensor) -> Sequence[Tensor]:
    (found,) = detector.model([images[0]])
    return found["boxes"], found["labels"] - 1, found["scores"]


def _graph(
    traced: _Traced,
    sample: Tensor,
    outputs: Mapping[str, dict[int, str]],
    metadata: Mapping[str, Any],
    sides: dict[int, str] = _SIDES,
) -> bytes:
    onnx = import_extra("onnx", "export")
    file = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        # torchvision's detection parts are written for the tracing exporter.
        torch.onnx.export(
            traced.eval(),
            (sample[:1].cpu(),),
            file,  # type: ignore[arg-type]
            input_names=["images"],
            output_names=list(outputs),
            dynamic_axes={"images": sides, **outputs},
            opset_version=_OPSET,
            dynamo=False,
        )
    graph = onnx.load_from_string(file.getvalue())
    onnx.helper.set_model_props(graph, {name: str(value) for name, value in metadata.items()})
    return graph.SerializeToString()
