"""Darknet's training losses.

Darknet writes gradients, not losses. These are the functions that have those gradients: squared errors
for `[region]`, cross-entropies for `[yolo]`. Each is summed over an image and averaged over the batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, one_hot, softplus
from torchvision import ops

from lookdown.detectors.adapters.darknet.heads import Grid, Head

IOU_LOSSES = {
    "iou": lambda found, true: 1 - _paired_iou(found, true),
    "giou": ops.generalized_box_iou_loss,
    "diou": ops.distance_box_iou_loss,
    "ciou": ops.complete_box_iou_loss,
}


class Truth(NamedTuple):
    """The boxes of a whole batch."""

    images: Tensor
    labels: Tensor
    boxes: Tensor
    """xyxy, in fractions of the network's input."""


class Matches(NamedTuple):
    """One row for each pair of a true box and an anchor that answers for it."""

    slots: tuple[Tensor, ...]
    """Indices into a grid: image, anchor, row, column."""
    labels: Tensor
    boxes: Tensor
    offsets: Tensor
    """The centre within its cell, 0 to 1."""
    growth: Tensor
    """Width and height over the anchor's."""


def losses(
    heads: Sequence[Head], grids: Sequence[Grid], truth: Truth, cross_entropies: bool
) -> dict[str, Tensor]:
    """With `cross_entropies`, a `[region]` head takes the losses of a `[yolo]` head."""
    totals: dict[str, Tensor] = {}
    for head, grid in zip(heads, grids, strict=True):
        squared = head.region and not cross_entropies
        terms = (_region_terms if squared else _yolo_terms)(head, grid, truth, _match(head, truth))
        totals = {name: term / len(grid.logits) + totals.get(name, 0) for name, term in terms.items()}
    return totals


def _region_terms(head: Head, grid: Grid, truth: Truth, matches: Matches) -> dict[str, Tensor]:
    option = head.section.number
    logits = grid.logits[matches.slots]
    centre = _half_square(logits[:, :2].sigmoid() - matches.offsets)
    size = _half_square(logits[:, 2:4] - matches.growth.log())
    wanted = (
        _paired_iou(grid.boxes[matches.slots].detach(), matches.boxes) if head.section.flag("rescore") else 1
    )
    background = _background(grid, truth, matches, option("thresh", 0.5))
    return {
        "box": option("coord_scale", 1) * (_smallness(matches) * (centre + size)).sum(),
        "object": option("object_scale", 1) * _half_square(logits[:, 4].sigmoid() - wanted).sum(),
        "no_object": option("noobject_scale", 1)
        * (_half_square(grid.logits[..., 4].sigmoid()) * background).sum(),
        "class": option("class_scale", 1) * _class_loss(head, logits[:, 5:], matches.labels),
    }


def _yolo_terms(head: Head, grid: Grid, truth: Truth, matches: Matches) -> dict[str, Tensor]:
    option = head.section.number
    logits = grid.logits[matches.slots]
    background = _background(grid, truth, matches, option("ignore_thresh", 0.5))
    return {
        "box": option("iou_normalizer", 0.75) * _yolo_box_loss(head, grid, matches),
        "object": option("obj_normalizer", 1) * softplus(-logits[:, 4]).sum(),
        "no_object": option("obj_normalizer", 1) * (softplus(grid.logits[..., 4]) * background).sum(),
        "class": option("cls_normalizer", 1) * _class_loss(head, logits[:, 5:], matches.labels),
    }


def _yolo_box_loss(head: Head, grid: Grid, matches: Matches) -> Tensor:
    kind = head.section.choice("iou_loss", "mse", ["mse", *IOU_LOSSES])
    if kind != "mse":
        return IOU_LOSSES[kind](grid.boxes[matches.slots], matches.boxes).sum()
    logits = grid.logits[matches.slots]
    offsets = (matches.offsets - 0.5) / head.scale_xy + 0.5
    centre = binary_cross_entropy_with_logits(logits[:, :2], offsets, reduction="none")
    sizes = logits[:, 2:4]
    errors = sizes.sigmoid() - matches.growth.sqrt() / 2 if head.new_coords else sizes - matches.growth.log()
    return (_smallness(matches) * (centre + _half_square(errors))).sum()


def _class_loss(head: Head, logits: Tensor, labels: Tensor) -> Tensor:
    if head.softmax:
        return cross_entropy(logits, labels, reduction="sum")
    return binary_cross_entropy_with_logits(
        logits, one_hot(labels, head.class_count).float(), reduction="sum"
    )


def _match(head: Head, truth: Truth) -> Matches:
    """A box goes to the cell under its centre and the anchor most like it, which may be another head's."""
    centres, sizes = ops.box_convert(truth.boxes, "xyxy", "cxcywh").split(2, dim=1)
    shared = torch.minimum(sizes[:, None], head.anchors).prod(dim=2)
    likeness = shared / (sizes.prod(dim=1, keepdim=True) + head.anchors.prod(dim=1) - shared)
    chosen = one_hot(likeness.argmax(dim=1), len(head.anchors)).bool()
    chosen |= likeness > head.section.number("iou_thresh", 1)
    usable = ((sizes > 0) & (centres >= 0) & (centres < 1)).all(dim=1, keepdim=True)
    rows, anchors = torch.where(chosen[:, head.mask] & usable)
    positions = centres[rows] * centres.new_tensor([head.shape.width, head.shape.height])
    cells = positions.long()
    slots = truth.images[rows], anchors, cells[:, 1], cells[:, 0]
    growth = sizes[rows] / head.own_anchors[anchors]
    return Matches(slots, truth.labels[rows], truth.boxes[rows], positions - cells, growth)


def _background(grid: Grid, truth: Truth, matches: Matches, ignore_above: float) -> Tensor:
    """Slots that answer for no box and are not already close to one."""
    close = [
        (ops.box_iou(boxes.reshape(-1, 4), truth.boxes[truth.images == image]) > ignore_above).any(dim=1)
        for image, boxes in enumerate(grid.boxes.detach())
    ]
    background = ~torch.stack(close).view(grid.boxes.shape[:-1])
    background[matches.slots] = False
    return background


def _smallness(matches: Matches) -> Tensor:
    return 2 - ops.box_area(matches.boxes)[:, None]


def _half_square(errors: Tensor) -> Tensor:
    return errors.square() / 2


def _paired_iou(first: Tensor, second: Tensor) -> Tensor:
    sides = torch.minimum(first[:, 2:], second[:, 2:]) - torch.maximum(first[:, :2], second[:, :2])
    shared = sides.clamp(min=0).prod(dim=1)
    return shared / (ops.box_area(first) + ops.box_area(second) - shared)
