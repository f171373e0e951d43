"""From the scored boxes of one image to its detections."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from lookdown.detectors.adapters.oriented import probabilistic_ious
from lookdown.detectors.adapters.resizing import Fit
from lookdown.detectors.protocols import FAINT_BELOW, MAX_DETECTIONS, SCORE_FLOOR, worth_keeping
from lookdown.scenes.detections import Detections

_ROWS_A_BLOCK = 512


def select(
    boxes: Tensor, labels: Tensor, scores: Tensor, nms_iou: float | None = None, fit: Fit | None = None
) -> Detections:
    """The best boxes above the floor, best first. With `nms_iou`, each class is suppressed apart.

    `boxes` are xyxy [N, 4], or oriented [N, 5]. With a `fit` they lie on its canvas: they are suppressed
    there, and then brought back to the image and clipped to it.
    """
    likely = scores > SCORE_FLOOR
    boxes, labels, scores = boxes[likely].detach(), labels[likely], scores[likely].detach()
    oriented = boxes.shape[1] == 5
    if nms_iou is None:
        order = scores.argsort(descending=True)
    else:
        order = (_oriented_nms if oriented else batched_nms)(boxes, scores, labels, nms_iou)
    order = order[worth_keeping(scores[order])]
    boxes = fit.to_source(boxes[order]) if fit else boxes[order]
    kept = (values.cpu().numpy() for values in (boxes, labels[order], scores[order]))
    found = Detections.of_oriented(*kept) if oriented else Detections.of(*kept)
    return found.clipped(*fit.source[::-1]) if fit else found


def _oriented_nms(boxes: Tensor, scores: Tensor, labels: Tensor, limit: float) -> Tensor:
    """Ultralytics' rule: a box goes if any better one overlaps it, even one that goes itself."""
    order = scores.argsort(descending=True)
    boxes, labels = boxes[order], labels[order]
    kept = order[:0]
    # In blocks, as a large image has tens of thousands of boxes and only the best are wanted.
    for first in range(0, len(order), _ROWS_A_BLOCK):
        block, so_far = slice(first, first + _ROWS_A_BLOCK), slice(first + _ROWS_A_BLOCK)
        overlapping = probabilistic_ious(boxes[block], boxes[so_far]) > limit
        rivals = overlapping & (labels[block, None] == labels[so_far])
        beaten = rivals.tril(diagonal=first - 1).any(dim=1)
        kept = torch.cat([kept, order[block][~beaten]])
        if len(kept) >= MAX_DETECTIONS and scores[order[block][-1]] < FAINT_BELOW:
            break
    return kept


def best_class(boxes: Tensor, class_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes, labels and scores, with each box once."""
    scores, labels = class_scores.max(dim=1)
    return boxes, labels, scores


def every_class(boxes: Tensor, class_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes, labels and scores, with each box once for every class that scores above the floor."""
    rows, labels = torch.where(class_scores > SCORE_FLOOR)
    return boxes[rows], labels, class_scores[rows, labels]
