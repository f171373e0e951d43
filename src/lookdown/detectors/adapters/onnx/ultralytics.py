"""Ultralytics' ONNX exports: YOLO with upright or oriented boxes, and RT-DETR."""

import math
from dataclasses import replace

import torch
from torch import Tensor
from torchvision.ops import box_convert

from lookdown.detectors.adapters.naming import label_numbers
from lookdown.detectors.adapters.onnx.graph import Graph
from lookdown.detectors.adapters.resizing import (
    Fit,
    Size,
    as_size,
    fixed_size_error,
    letterbox,
    size_of,
    stretch,
)
from lookdown.detectors.adapters.selection import best_class, select
from lookdown.detectors.adapters.ultralytics.yolo import NMS_IOU
from lookdown.detectors.traits import Traits
from lookdown.scenes.detections import Detections

_FINISHED_COLUMNS = 6
"""A finished row starts with a box, a score and a label."""


class UltralyticsExport:
    """Its layout is told from what it gives for a test image, since older files do not name their head."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.classes = graph.class_names()
        self.size = graph.fixed_size or as_size(graph.literal("imgsz"))
        self.stride = None if graph.fixed_size else graph.literal("stride")
        self.traits = Traits(
            input_px=max(self.size),
            input_sides=self.size,
            unnamed=self.classes == label_numbers(len(self.classes)),
            oriented=graph.metadata["task"] == "obb",
            channels=graph.shape[-3] or int(graph.metadata.get("channels", 3)),
        )
        noise = torch.rand(1, self.traits.channels, *self.size, generator=torch.Generator().manual_seed(0))
        outputs = self._run(noise)
        extra = self._extra_columns(outputs)
        output = outputs[0][0].float()
        if output.ndim != 2:
            raise graph.unrecognised()
        # RT-DETR's boxes are fractions of the image, and a YOLO's are pixels.
        self.rt_detr = bool(0 < output[:, :4].abs().max() <= 1)
        # With two classes, RT-DETR's class scores also make six columns, but are not whole numbers.
        self.finished = output.shape[1] == _FINISHED_COLUMNS + extra and not output[:, 5].frac().any()
        raw_columns = output.shape[1 if self.rt_detr else 0]
        if not self.finished and raw_columns != 4 + len(self.classes) + extra:
            raise graph.unrecognised()

    @property
    def batch(self) -> int:
        """Even a dynamic export unrolls its NMS over the batch that it was traced with."""
        return self.graph.shape[0] or self.graph.literal("batch")

    def set_input_size(self, size: Size) -> None:
        if self.stride:
            height, width = (math.ceil(side / self.stride) * self.stride for side in size)
            self.size = height, width
            self.traits = replace(self.traits, input_px=max(self.size), input_sides=self.size)
        elif size != self.size:
            raise fixed_size_error(self.graph.path, self.size)

    def predict(self, images: Tensor) -> list[Detections]:
        source = size_of(images)
        fit = stretch(source, self.size) if self.rt_detr else letterbox(source, self.size, self.stride)
        decode = self._rt_detr_detections if self.rt_detr else self._yolo_detections
        batches = fit.with_channels(self.traits.channels).deployed(images).split(self.batch)
        outputs = torch.cat([self._run(pixels)[0][: len(pixels)] for pixels in batches])
        return [decode(output, fit) for output in outputs.float()]

    def _run(self, pixels: Tensor) -> list[Tensor]:
        filler = pixels.new_zeros(self.batch - len(pixels), *pixels.shape[1:])
        return self.graph.run(torch.cat([pixels, filler]))

    def _extra_columns(self, outputs: list[Tensor]) -> int:
        """How many values follow a box's classes: an angle, a mask's coefficients, or keypoints."""
        match self.graph.metadata["task"]:
            case "detect":
                return 0
            case "obb":
                return 1
            case "segment":
                return outputs[-1].shape[1]
            case "pose":
                return math.prod(self.graph.literal("kpt_shape"))
        raise self.graph.unrecognised()

    def _yolo_detections(self, output: Tensor, fit: Fit) -> Detections:
        """From finished rows, or from the raw head's [4 + classes + extra, cells]."""
        rows = output if self.finished else output.T
        if self.traits.oriented:
            boxes = rows[:, [0, 1, 2, 3, -1]]
        else:
            boxes = rows[:, :4] if self.finished else box_convert(rows[:, :4], "cxcywh", "xyxy")
        return select(*self._labelled(boxes, rows), None if self.finished else NMS_IOU, fit)

    def _rt_detr_detections(self, rows: Tensor, fit: Fit) -> Detections:
        return select(*self._labelled(fit.from_fractions(box_convert(rows[:, :4], "cxcywh", "xyxy")), rows))

    def _labelled(self, boxes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.finished:
            return boxes, rows[:, 5].long(), rows[:, 4]
        return best_class(boxes, rows[:, 4 : 4 + len(self.classes)])
