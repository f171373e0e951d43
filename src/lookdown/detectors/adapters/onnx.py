"""ONNX exports from Ultralytics and torchvision, run as black boxes."""

import ast
import os
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchvision.ops import box_convert

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.resizing import Size, letterbox, size_of, stretch
from lookdown.detectors.adapters.selection import best_class, select
from lookdown.detectors.adapters.ultralytics import DETECTION_HEADS, NMS_IOU
from lookdown.detectors.traits import OldTraitNames, Traits
from lookdown.errors import LookdownError, import_extra
from lookdown.scenes.detections import Detections

UNNAMED_LABELS = 100
"""A torchvision export does not say how many classes it has. This covers COCO's and xView's ids."""
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


class Graph:
    """An ONNX Runtime session whose first input is images."""

    def __init__(self, path: Path) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read once, when the library starts.
        runtime = import_extra("onnxruntime", "onnx")
        runtime.disable_telemetry_events()
        self.path = path
        try:
            self.session = runtime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # Its errors share no narrower base.
            raise LookdownError(f"ONNX Runtime cannot load {path}: {error}\nExport it again.") from error
        self.metadata = self.session.get_modelmeta().custom_metadata_map
        self.inputs, self.outputs = self.session.get_inputs(), self.session.get_outputs()
        if len(self.inputs) != 1 or self.inputs[0].type not in INPUT_TYPES:
            raise self.unrecognised()
        self.shape = [side if isinstance(side, int) else None for side in self.inputs[0].shape]
        if len(self.shape) not in (3, 4) or self.shape[-3] not in (3, None):
            raise self.unrecognised()

    def __deepcopy__(self, memo: Any) -> "Graph":
        """A session cannot be copied, and has no state to keep apart."""
        return self

    @property
    def fixed_size(self) -> Size | None:
        height, width = self.shape[-2:]
        return (height, width) if height and width else None

    def run(self, pixels: Tensor) -> list[Tensor]:
        images = self.inputs[0]
        feed = {images.name: np.ascontiguousarray(pixels.numpy(force=True), INPUT_TYPES[images.type])}
        try:
            return [torch.from_numpy(output) for output in self.session.run(None, feed)]
        except Exception as error:
            raise LookdownError(
                f"{self.path} fails on an input of shape {list(pixels.shape)}: {error}\n"
                "Export it again with a fixed input size."
            ) from error

    def literal(self, key: str) -> Any:
        """Ultralytics writes metadata as Python literals."""
        try:
            return ast.literal_eval(self.metadata[key])
        except (KeyError, ValueError, SyntaxError) as error:
            raise LookdownError(
                f"{self.path} has no readable `{key}` in its metadata. Export it again."
            ) from error

    def class_names(self) -> list[str]:
        names = self.literal("names")
        names = dict(enumerate(names)) if isinstance(names, list) else names
        return [str(names.get(label, label)) for label in range(max(names) + 1)]

    def unrecognised(self) -> LookdownError:
        def describe(values: list[Any]) -> str:
            return ", ".join(f"{value.name} {value.type} {value.shape}" for value in values)

        return LookdownError(
            f"{self.path} is not a YOLO detector exported by Ultralytics, or a torchvision detector exported "
            f"for one image. It takes {describe(self.inputs)} and gives {describe(self.outputs)}. "
            "Decode these in a function of your own and give file.py:function."
        )


class UltralyticsExport(OldTraitNames):
    def __init__(self, graph: Graph) -> None:
        if (
            graph.metadata.get("task") != "detect"
            or graph.metadata.get("head", "Detect") not in DETECTION_HEADS
        ):
            raise graph.unrecognised()
        self.graph = graph
        self.classes = graph.class_names()
        self.size = graph.fixed_size or tuple(graph.literal("imgsz"))
        self.stride = None if graph.fixed_size else graph.literal("stride")
        self.traits = Traits(
            input_px=max(self.size), unnamed=self.classes == label_numbers(len(self.classes))
        )
        # The raw head's last axis is its cells, which no real input size makes six.
        self.finished = graph.run(self._filled(torch.zeros(1, 3, *self.size)))[0].shape[-1] == 6

    @property
    def batch(self) -> int:
        """Even a dynamic export unrolls its NMS over the batch that it was traced with."""
        return self.graph.shape[0] or self.graph.literal("batch")

    def predict(self, images: Tensor) -> list[Detections]:
        fit = letterbox(size_of(images), self.size, self.stride)
        found = []
        for pixels in fit.deployed(images).split(self.batch):
            for output in self.graph.run(self._filled(pixels))[0][: len(pixels)].float():
                boxes, labels, scores = self._columns(output)
                found.append(select(fit.to_source(boxes), labels, scores, None if self.finished else NMS_IOU))
        return [detections.clipped(*fit.source[::-1]) for detections in found]

    def _filled(self, pixels: Tensor) -> Tensor:
        return torch.cat([pixels, pixels.new_zeros(self.batch - len(pixels), *pixels.shape[1:])])

    def _columns(self, output: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Rows of xyxy, score and label; or the raw head's [4 + classes, cells]."""
        if self.finished:
            return output[:, :4], output[:, 5].long(), output[:, 4]
        return best_class(box_convert(output[:4].T, "cxcywh", "xyxy"), output[4:].T)


class TorchvisionExport(OldTraitNames):
    """Resizing, normalising and NMS are inside the graph."""

    def __init__(self, graph: Graph) -> None:
        if len(graph.outputs) != 3 or (len(graph.shape) == 4 and graph.shape[0] not in (1, None)):
            raise graph.unrecognised()
        self.graph = graph
        unnamed = "names" not in graph.metadata
        self.classes = label_numbers(UNNAMED_LABELS) if unnamed else graph.class_names()
        self.traits = Traits(input_px=max(graph.fixed_size) if graph.fixed_size else None, unnamed=unnamed)
        self._run(torch.zeros(3, *(graph.fixed_size or (256, 256))))  # Declared shapes are often unknown.

    def predict(self, images: Tensor) -> list[Detections]:
        source, fixed = size_of(images), self.graph.fixed_size
        fit = letterbox(source, fixed) if fixed else stretch(source, source)
        return [
            select(fit.to_source(boxes), labels, scores).clipped(*source[::-1])
            for boxes, labels, scores in map(self._run, fit.deployed(images))
        ]

    def _run(self, pixels: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Boxes, labels and scores, told apart by form: their names and order differ between families."""
        outputs = self.graph.run(pixels if len(self.graph.shape) == 3 else pixels[None])
        forms = {(output.ndim, *output.shape[1:], output.is_floating_point()): output for output in outputs}
        try:
            boxes, labels, scores = forms[2, 4, True], forms[1, False], forms[1, True]
        except KeyError:
            raise self.graph.unrecognised() from None
        if (labels >= len(self.classes)).any():
            raise LookdownError(
                f"{self.graph.path} gave label {int(labels.max())}, but only {len(self.classes)} classes are "
                "known. List them all, background included, as `names` in the file's metadata."
            )
        return boxes.float(), labels, scores.float()


def load(path: str | Path) -> UltralyticsExport | TorchvisionExport:
    graph = Graph(Path(path))
    return UltralyticsExport(graph) if "task" in graph.metadata else TorchvisionExport(graph)
