"""From candidate boxes to detections, for our own small models."""

import torch
from torch import Tensor
from torchvision import ops

from lookdown.detectors.protocols import SCORE_FLOOR, Candidates, worth_keeping
from lookdown.scenes.detections import Detections

_NMS_IOU = 0.5
_VOTE_IOU = 0.6


def detections_from(candidates: Candidates, images: Tensor, box_bias: Tensor) -> list[Detections]:
    """`box_bias` [4] is added to every box: see `box_bias.py`."""
    found = suppressed(candidates, images, box_bias)
    return [Detections.of(*(part.cpu().numpy() for part in each)) for each in found]


def suppressed(candidates: Candidates, images: Tensor, box_bias: Tensor) -> list[tuple[Tensor, ...]]:
    """Boxes, labels and scores for each image."""
    scores, labels = candidates.scores.detach().max(-1)
    boxes = ops.clip_boxes_to_image(candidates.boxes + box_bias, images.shape[2:])
    return [_voted(boxes[n], labels[n], scores[n]) for n in range(len(images))]


def _voted(boxes: Tensor, labels: Tensor, scores: Tensor) -> tuple[Tensor, ...]:
    """One box for each target, averaged over the candidates that agree (Gidaris and Komodakis 2015)."""
    likely = (scores >= SCORE_FLOOR) & (boxes[:, 2:] > boxes[:, :2]).all(1)
    boxes, labels, scores = boxes[likely], labels[likely], scores[likely]
    kept = ops.nms(boxes, scores, _NMS_IOU)
    kept = kept[worth_keeping(scores[kept])]
    votes = (ops.box_iou(boxes[kept], boxes) >= _VOTE_IOU) * scores
    with torch.autocast(boxes.device.type, enabled=False):
        averaged = votes @ boxes / votes.sum(1, keepdim=True)
    return averaged, labels[kept], scores[kept]
