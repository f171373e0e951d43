"""What every adapter for another library's models must show."""

import copy

import numpy as np
import torch
from torch import nn

from lookdown.detectors.adapters.resizing import to_bytes
from lookdown.detectors.protocols import Differentiable, worth_keeping
from lookdown.scenes.detections import Detections
from tests.foreign_models import pictures

SIZES = [(96, 96), (150, 150), (70, 131), (201, 117)]
TARGETS = [Detections.of([[10, 12, 40, 36], [60, 30, 76, 50]], [0, 2]), Detections.empty()]


def as_array(image):
    return np.ascontiguousarray(to_bytes(image).permute(1, 2, 0).numpy())


def trimmed(found):
    """A library's uncapped detections, best first, without the faint ones that lookdown drops."""
    return found[worth_keeping(torch.from_numpy(found.scores)).numpy()]


def without_masks(oracle):
    """Options for `predict`. Its own predictor drops a box whose mask is empty, as random masks often are."""
    from ultralytics.models.yolo.segment import SegmentationPredictor

    class BoxesOnly(SegmentationPredictor):
        def construct_result(self, *given):
            return super(SegmentationPredictor, self).construct_result(*given[:4])

    return {"predictor": BoxesOnly} if oracle.task == "segment" else {}


def from_ultralytics(result):
    if result.obb is not None:
        boxes = result.obb.numpy()
        found = Detections.of_oriented(boxes.xywhr, boxes.cls, boxes.conf)
        return trimmed(found).clipped(*result.orig_shape[::-1])
    boxes = result.boxes.numpy()
    return trimmed(Detections.of(boxes.xyxy, boxes.cls, boxes.conf))


def assert_agree(ours, theirs, at_least=10):
    """Every box of each has a twin in the other: same class, within 1 px and 0.01."""
    assert len(ours) == len(theirs)
    assert len(np.unique(theirs.boxes.round(), axis=0)) >= at_least
    assert np.ptp(theirs.scores) > 0.05
    twins = (
        (np.abs(ours.boxes[:, None] - theirs.boxes).max(axis=2) <= 1)
        & (np.abs(ours.scores[:, None] - theirs.scores) <= 0.01)
        & (ours.labels[:, None] == theirs.labels)
    )
    assert (ours.oriented is None) == (theirs.oriented is None)
    if theirs.oriented is not None:
        apart = np.abs(ours.oriented[:, None] - theirs.oriented)
        twins &= (apart[..., :4].max(axis=2) <= 1) & (apart[..., 4] <= np.radians(1))
    assert twins.any(axis=0).all() and twins.any(axis=1).all()


def assert_differentiable(detector):
    assert isinstance(detector, Differentiable)
    before = copy.deepcopy(detector.state_dict())
    with torch.inference_mode():  # Nothing cached here may reach a later backward pass.
        detector.predict(pictures(2, 70, 131))
    _assert_detections_are_candidates(detector)
    _assert_gradient_is_the_slope(detector)
    _assert_gradients(detector)
    with torch.autocast("cpu", torch.bfloat16):
        _assert_gradients(_in_bfloat16(detector))
    assert not any(module.training for module in detector.modules())
    torch.testing.assert_close(detector.state_dict(), before, rtol=0, atol=0)


def _final_scores(found):
    return (
        found.class_scores if found.objectness is None else found.class_scores * found.objectness[..., None]
    )


@torch.no_grad()
def _assert_detections_are_candidates(detector):
    """Most, not all: only `predict` rounds to 8 bits, which can change the queries that RT-DETR picks."""
    images = pictures(1, 70, 131)
    best, found = detector.predict(images)[0][:10].clipped(131, 70), detector.candidates(images)
    boxes = found.boxes[0].numpy().clip(0, [131, 70] * 2)
    scores = _final_scores(found)[0].numpy()[:, best.labels]
    twins = (np.abs(boxes[:, None] - best.boxes).max(axis=2) < 1) & (np.abs(scores - best.scores) < 0.05)
    assert twins.any(axis=0).sum() >= 7


def _assert_gradient_is_the_slope(detector):
    """Fails where any path from the image to the best score is detached."""
    images = pictures(1, 70, 131).requires_grad_()
    score = _final_scores(detector.candidates(images)).max()
    (gradient,) = torch.autograd.grad(score, images)
    step = 1e-3 * gradient / gradient.norm()
    with torch.no_grad():
        rise = _final_scores(detector.candidates(images + step)).max() - score
    torch.testing.assert_close(rise, (gradient * step).sum(), rtol=0.05, atol=0)


def _assert_gradients(detector):
    images = pictures(2, 70, 131).requires_grad_()
    found = detector.candidates(images)
    losses = detector.losses(images, TARGETS)
    assert found.boxes.dtype == found.class_scores.dtype == torch.float32
    assert found.class_scores.shape == (2, found.boxes.shape[1], len(detector.classes))
    without_targets = sum(detector.losses(images, [Detections.empty()] * 2).values())
    for value in [_final_scores(found).max(), without_targets, *losses.values()]:
        assert value.shape == () and value.dtype == torch.float32
        (gradient,) = torch.autograd.grad(value, images, retain_graph=True)
        assert gradient.isfinite().all() and gradient.any()


def _in_bfloat16(detector):
    fast = copy.deepcopy(detector).requires_grad_(False).to(memory_format=torch.channels_last)
    for module in fast.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.bfloat16()
    return fast
