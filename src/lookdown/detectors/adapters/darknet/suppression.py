"""Darknet's `greedynms` and `diounms`: distance-IoU suppression (Zheng et al. 2020, arXiv:1911.08287)."""

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.protocols import FAINT_BELOW, MAX_DETECTIONS
from lookdown.scenes.detections import ious


def distance_iou_nms(boxes: Tensor, labels: Tensor, scores: Tensor, limit: float, exponent: float) -> Tensor:
    """The indices of the boxes that stay, best first. Each class is suppressed apart.

    From the IoU of two boxes is taken the squared distance between their centres, as a share of the squared
    diagonal around both, raised to `exponent`. So neighbours survive that plain NMS would drop.
    """
    corners, classes = boxes.numpy(force=True), labels.numpy(force=True)
    waiting = scores.argsort(descending=True).numpy(force=True)
    kept: list[int] = []
    while len(waiting) and (len(kept) < MAX_DETECTIONS or scores[waiting[0]] >= FAINT_BELOW):
        best, waiting = waiting[0], waiting[1:]
        kept.append(best)
        box, others = corners[best], corners[waiting]
        offsets = (others[:, :2] + others[:, 2:] - box[:2] - box[2:]) / 2
        diagonals = np.maximum(others[:, 2:], box[2:]) - np.minimum(others[:, :2], box[:2])
        distances = (offsets**2).sum(1) / (diagonals**2).sum(1).clip(min=1e-12)
        overlaps = ious(box[None], others)[0] - distances**exponent
        waiting = waiting[(overlaps <= limit) | (classes[waiting] != classes[best])]
    return torch.tensor(kept, dtype=torch.long, device=boxes.device)
