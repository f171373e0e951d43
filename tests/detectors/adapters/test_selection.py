import pytest
import torch

from lookdown.detectors.adapters.selection import select
from lookdown.detectors.adapters.ultralytics import import_ultralytics
from lookdown.detectors.models.suppression import detections_from
from lookdown.detectors.protocols import MAX_DETECTIONS, Candidates


@pytest.mark.parametrize(("confident", "kept"), [(10, MAX_DETECTIONS), (700, 700)])
def test_only_faint_boxes_are_dropped_from_a_crowded_image(confident, kept):
    corners = torch.cartesian_prod(torch.arange(30.0), torch.arange(30.0)) * 10
    boxes = torch.cat([corners, corners + 8], 1)
    scores = torch.where(torch.arange(900) < confident, 0.9, 0.01)
    labels = torch.zeros(900, dtype=torch.long)
    oriented = torch.cat([corners, torch.tensor([8, 4, 0.5]).expand(900, 3)], 1)
    (voted,) = detections_from(
        Candidates(boxes[None], scores[None, :, None]), torch.zeros(1, 3, 300, 300), torch.zeros(4)
    )
    assert (
        len(select(boxes, labels, scores, 0.5))
        == len(select(oriented, labels, scores, 0.5))
        == len(voted)
        == kept
    )


def test_oriented_suppression_is_ultralytics_across_blocks():
    import_ultralytics()
    from ultralytics.utils.metrics import batch_probiou
    from ultralytics.utils.nms import TorchNMS

    values = torch.rand(1300, 6, generator=torch.Generator().manual_seed(0))
    boxes = values[:, :5] * torch.tensor([200, 200, 20, 10, 3]) + torch.tensor([0, 0, 20, 10, 0])
    scores = 0.1 + 0.9 * values[:, 5]
    kept = TorchNMS.fast_nms(boxes, scores, 0.7, iou_func=batch_probiou)
    found = select(boxes, torch.zeros(1300, dtype=torch.long), scores, 0.7)
    assert 300 < len(kept) < 1200 and found.scores.tolist() == scores[kept].tolist()
