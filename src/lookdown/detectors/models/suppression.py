"""From candidate boxes to detections, for our own small models."""

from torch import Tensor
from torchvision import ops

from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR, Candidates
from lookdown.scenes.detections import Detections

_NMS_IOU = 0.5
_VOTE_IOU = 0.6


def detections_from(candidates: Candidates, images: Tensor, box_bias: Tensor) -> list[Detections]:
    scores, labels = candidates.class_scores.detach().max(-1)
    if candidates.objectness is not None:
        scores = scores * candidates.objectness.detach()
    boxes = ops.clip_boxes_to_image(candidates.boxes + box_bias, images.shape[2:])
    return [_voted(*each) for each in zip(boxes, labels, scores, strict=True)]


def _voted(boxes: Tensor, labels: Tensor, scores: Tensor) -> Detections:
    """One box for each vehicle, averaged over the candidates that agree (Gidaris and Komodakis 2015)."""
    likely = (scores >= SCORE_FLOOR) & (boxes[:, 2:] > boxes[:, :2]).all(1)
    boxes, labels, scores = boxes[likely], labels[likely], scores[likely]
    kept = ops.nms(boxes, scores, _NMS_IOU)[:MAX_DETECTIONS]
    votes = ((ops.box_iou(boxes[kept], boxes) >= _VOTE_IOU) * scores)[..., None]
    # Not a matrix product, which autocast would round to bfloat16.
    averaged = (votes * boxes).sum(1) / votes.sum(1)
    return Detections.of(averaged.cpu().numpy(), labels[kept].cpu().numpy(), scores[kept].cpu().numpy())
