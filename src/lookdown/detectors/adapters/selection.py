"""From the scored boxes of one image to its detections."""

import torch
from torch import Tensor
from torchvision.ops import batched_nms

from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR
from lookdown.scenes.detections import Detections


def select(boxes: Tensor, labels: Tensor, scores: Tensor, nms_iou: float | None = None) -> Detections:
    """The best boxes above the floor, best first. With `nms_iou`, each class is suppressed apart."""
    kept = scores > SCORE_FLOOR
    boxes, labels, scores = boxes[kept].detach(), labels[kept], scores[kept].detach()
    order = (
        scores.argsort(descending=True) if nms_iou is None else batched_nms(boxes, scores, labels, nms_iou)
    )
    return Detections.of(
        *(values[order[:MAX_DETECTIONS]].cpu().numpy() for values in (boxes, labels, scores))
    )


def best_class(boxes: Tensor, class_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes, labels and scores, with each box once."""
    scores, labels = class_scores.max(dim=1)
    return boxes, labels, scores


def every_class(boxes: Tensor, class_scores: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Boxes, labels and scores, with each box once for every class that scores above the floor."""
    rows, labels = torch.where(class_scores > SCORE_FLOOR)
    return boxes[rows], labels, class_scores[rows, labels]
