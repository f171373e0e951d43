"""The `[region]` head of YOLOv2 (Redmon and Farhadi, 2017) and the `[yolo]` head of YOLOv3 and v4."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_convert

from lookdown.detectors.adapters.darknet.cfg import Section
from lookdown.detectors.adapters.darknet.layers import Layer, Shape
from lookdown.detectors.adapters.resizing import Size
from lookdown.physics.tensors import constant


class Grid(NamedTuple):
    """A head's output in float32. Both are [B, anchors, rows, columns, ...]."""

    logits: Tensor
    """x, y, width, height, objectness, then the classes."""
    boxes: Tensor
    """xyxy, in fractions of the network's input."""


class Head(Layer):
    """Turns the last convolution's map into boxes around its anchors."""

    anchors: Tensor
    """[N, 2]: width and height of all the network's anchors, in fractions of its input."""
    own_anchors: Tensor
    """Those that this head's `mask` names."""

    def __init__(self, section: Section, shape: Shape, input_size: Size) -> None:
        super().__init__()
        self.section = section
        self.shape = shape
        self.region = section.kind == "region"
        self.class_count = section.integer("classes", 20)
        self.softmax = self.region and section.flag("softmax")
        self.scale_xy = section.number("scale_x_y", 1.0)
        self.new_coords = section.flag("new_coords")
        # Darknet takes any other `nms_kind` for its default, which is plain NMS.
        exponents = {"greedynms": 0.6, "diounms": section.number("beta_nms", 0.6)}
        self.distance_exponent = None if self.region else exponents.get(section.values.get("nms_kind", ""))
        """For `distance_iou_nms`. None for plain NMS."""
        count = section.integer("num", 1)
        self.mask = section.numbers("mask", int) if "mask" in section.values else list(range(count))
        sides = section.numbers("anchors", float)
        self._check(sides, count)
        unit = (shape.width, shape.height) if self.region else input_size[::-1]
        anchors = torch.tensor(sides[: 2 * count]).view(-1, 2) / torch.tensor(unit)
        self.register_buffer("anchors", anchors, persistent=False)
        self.register_buffer("own_anchors", anchors[self.mask], persistent=False)

    def _check(self, sides: list[float], count: int) -> None:
        if len(sides) < 2 * count:
            raise self.section.error(f"`num={count}` needs {2 * count} numbers in `anchors`.", "anchors")
        if not all(0 <= anchor < count for anchor in self.mask):
            raise self.section.error(f"`mask` must lie between 0 and {count - 1}.", "mask")
        channels = len(self.mask) * (5 + self.class_count)
        if self.shape.channels != channels:
            raise self.section.error(
                f"gets {self.shape.channels} channels for {len(self.mask)} anchors and {self.class_count} "
                f"classes. Set filters={channels} in the layer before it, or correct `classes`."
            )

    def forward(self, features: Tensor) -> Tensor:
        """Later layers may route from a head, so it passes its input on. `decode` does the work."""
        return features

    def decode(self, features: Tensor) -> Grid:
        """`features` is [B, anchors * (5 + classes), rows, columns]."""
        logits = features.float().unflatten(1, (len(self.mask), -1)).permute(0, 1, 3, 4, 2)
        if self.new_coords:  # The layer before has already applied the logistic function.
            logits = logits.logit(eps=1e-6)
        rows, columns = (torch.arange(side, device=logits.device) for side in self.shape[1:])
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1)
        offsets = (logits[..., :2].sigmoid() - 0.5) * self.scale_xy + 0.5
        centres = (cells + offsets) / constant((self.shape.width, self.shape.height), logits)
        # The cap keeps an untrained network's areas finite.
        growth = (
            (2 * logits[..., 2:4].sigmoid()) ** 2 if self.new_coords else logits[..., 2:4].clamp(max=20).exp()
        )
        sizes = growth * self.own_anchors[:, None, None]
        return Grid(logits, box_convert(torch.cat([centres, sizes], dim=-1), "cxcywh", "xyxy"))

    def class_scores(self, grid: Grid) -> Tensor:
        """0 to 1, before they are multiplied by the objectness."""
        logits = grid.logits[..., 5:]
        return logits.softmax(dim=-1) if self.softmax else logits.sigmoid()
