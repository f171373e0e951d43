"""ONNX exports of torchvision's detectors, and of our own, which have the same outputs."""

import torch
from torch import Tensor

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.onnx.graph import Graph
from lookdown.detectors.adapters.resizing import letterbox, size_of, stretch
from lookdown.detectors.adapters.selection import select
from lookdown.detectors.traits import Traits
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections

UNNAMED_LABELS = 100
"""A torchvision export does not say how many classes it has. This covers COCO's and xView's ids."""


class TorchvisionExport:
    """Resizing, normalising and NMS are inside the graph."""

    def __init__(self, graph: Graph) -> None:
        if len(graph.outputs) != 3 or (len(graph.shape) == 4 and graph.shape[0] not in (1, None)):
            raise graph.unrecognised()
        self.graph = graph
        unnamed = "names" not in graph.metadata
        self.classes = label_numbers(UNNAMED_LABELS) if unnamed else graph.class_names()
        self.traits = Traits(
            input_px=max(graph.fixed_size) if graph.fixed_size else None,
            input_sides=graph.fixed_size,
            unnamed=unnamed,
        )
        self._run(torch.zeros(3, *(graph.fixed_size or (256, 256))))  # Declared shapes are often unknown.

    def predict(self, images: Tensor) -> list[Detections]:
        source = size_of(images)
        fixed = self.graph.fixed_size
        fit = letterbox(source, fixed) if fixed else stretch(source, source)
        return [select(*self._run(pixels), fit=fit) for pixels in fit.deployed(images)]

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
