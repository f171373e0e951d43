"""`dense`: a one-stage detector with a box, an objectness and class scores at every cell."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from lookdown.detectors.models.suppression import detections_from
from lookdown.detectors.models.trunk import Trunk, conv_block
from lookdown.detectors.protocols import Candidates
from lookdown.detectors.traits import Traits
from lookdown.runs.devices import to_device
from lookdown.scenes.detections import Detections

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
_BOX_WEIGHT = 5.0


class Outputs(NamedTuple):
    """What the network gives for each of its N cells, row by row."""

    shape: torch.Size
    """The rows and columns of cells."""
    boxes: Tensor
    """[B, N, 4]."""
    objectness: Tensor
    """[B, N] logits."""
    classes: Tensor
    """[B, N, classes] logits."""


class Dense(nn.Module):
    """The detector. `vehicle_px` is the median diagonal of its targets, which its boxes are scaled from."""

    traits = Traits(safe_in_bfloat16=True)
    mean: Tensor
    std: Tensor
    box_bias: Tensor

    def __init__(self, classes: Sequence[str], trunk: Trunk, vehicle_px: float) -> None:
        super().__init__()
        self.classes = list(classes)
        self.trunk = trunk
        self.vehicle_px = vehicle_px
        self.tower = conv_block(trunk.out_channels, trunk.out_channels)
        self.head = nn.Conv2d(trunk.out_channels, 5 + len(classes), 1)
        nn.init.normal_(self.head.weight, std=0.01)
        self.head.bias = nn.Parameter(torch.tensor([0, 0, 0, 0, -4.0] + [0] * len(classes)))
        self.register_buffer("box_bias", torch.zeros(4))
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Outputs:
        normalised = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        grid = self.head(self.tower(self.trunk(normalised))).float()
        raw = grid.flatten(2).transpose(1, 2)
        centres = self.cell_centres(grid.shape[2:], grid.device) + raw[..., :2] * self.trunk.stride_px
        halves = raw[..., 2:4].clamp(max=4).exp() * (self.vehicle_px / math.sqrt(8))
        boxes = torch.cat([centres - halves, centres + halves], -1)
        return Outputs(grid.shape[2:], boxes, objectness=raw[..., 4], classes=raw[..., 5:])

    def cell_centres(self, shape: torch.Size, device: torch.device) -> Tensor:
        """[N, 2]: x and y in the image, for a map with these rows and columns."""
        rows, columns = (torch.arange(count, device=device) for count in shape)
        # A padded stride-2 convolution centres cell i on pixel 2i, not between 2i and 2i + 1.
        return torch.cartesian_prod(rows, columns).flip(1) * self.trunk.stride_px + 0.5 / self.trunk.scale

    def candidates(self, images: Tensor) -> Candidates:
        _, boxes, objectness, classes = self(images)
        return Candidates(boxes.detach(), classes.sigmoid(), objectness.sigmoid())

    def predict(self, images: Tensor) -> list[Detections]:
        return detections_from(self.candidates(images), images, self.box_bias)

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        shape, boxes, objectness, classes = self(images)
        # Cells are assigned on the CPU, where the targets are, so that a GPU need not be waited for.
        cells = self.cell_centres(shape, torch.device("cpu"))
        assigned = [_assign(cells, target, self.trunk.stride_px) for target in targets]
        wanted, labels, distance = (torch.cat(parts) for parts in zip(*assigned, strict=True))
        # Cells a little off centre learn the box too, so that their duplicates are suppressed.
        near = (distance <= 1.6).nonzero()[:, 0]
        central = (distance[near] <= 1).float()
        count = max(int(central.sum()), 1)
        weight = 0.25 + 0.75 * central
        weight /= weight.sum().clamp(min=1)
        one_hot = functional.one_hot(labels[near], len(self.classes))
        wanted, one_hot, central, weight = (
            to_device(each, boxes) for each in (wanted[near], one_hot, central, weight)
        )
        near = to_device(near, boxes.device)
        misfit = _giou_loss(boxes.flatten(0, 1)[near], wanted)
        # Objectness is trained towards the box's fit, so that good boxes rank first.
        fit = (1 - misfit.detach()).clamp(0, 1) * central
        wanted_objectness = objectness.new_zeros(objectness.numel()).index_copy(0, near, fit)
        cross_entropy = functional.binary_cross_entropy_with_logits
        objectness_loss = cross_entropy(objectness.flatten(), wanted_objectness, reduction="sum")
        class_loss = cross_entropy(classes.flatten(0, 1)[near], one_hot, central[:, None], reduction="sum")
        return {
            "objectness": objectness_loss / count,
            "class": class_loss / count,
            "box": _BOX_WEIGHT * (misfit * weight).sum(),
        }


def _giou_loss(first: Tensor, second: Tensor) -> Tensor:
    """torchvision's indexes by a mask, which makes a GPU wait."""

    def area(low: Tensor, high: Tensor) -> Tensor:
        sides = (high - low).clamp(min=0)
        return sides[:, 0] * sides[:, 1]

    (a_low, a_high), (b_low, b_high) = first.split(2, 1), second.split(2, 1)
    shared = area(a_low.maximum(b_low), a_high.minimum(b_high))
    union = area(a_low, a_high) + area(b_low, b_high) - shared + 1e-7
    return 2 - shared / union - union / (area(a_low.minimum(b_low), a_high.maximum(b_high)) + 1e-7)


def _assign(cells: Tensor, target: Detections, stride_px: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each cell's nearest target: its box, its label, and the distance in units of its central region."""
    if not len(target):
        nothing = cells.new_zeros(len(cells))
        return cells.new_zeros(len(cells), 4), nothing.long(), nothing + math.inf
    boxes, labels = map(torch.as_tensor, (target.boxes, target.labels))
    reach = ((boxes[:, 2:] - boxes[:, :2]) / 4).clamp(min=stride_px)
    offsets = (cells[:, None] - (boxes[:, :2] + boxes[:, 2:]) / 2) / reach
    distance, nearest = offsets.norm(dim=-1).min(1)
    return boxes[nearest], labels[nearest], distance
