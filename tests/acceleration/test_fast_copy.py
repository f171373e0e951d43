import numpy as np
import pytest
import torch
from torch import nn
from torchvision.ops import MultiScaleRoIAlign

import lookdown
from lookdown.acceleration.fast_copy import fast_copy
from lookdown.detectors.models.roi_align import GatheredRoIAlign
from lookdown.detectors.protocols import Candidates
from lookdown.runs.seeding import seeded
from lookdown.scenes.detections import Detections
from tests.foreign_models import pictures
from tests.torchvision_models import FAMILIES, tiny

TARGET = Detections.of([[10, 20, 40, 45], [50, 50, 70, 90]], [0, 0])


def losses_and_gradient(model, images, bfloat16=False):
    images = images.clone().requires_grad_()
    with seeded(images.device, 0), torch.autocast("cpu", torch.bfloat16, bfloat16):
        losses = torch.stack(list(model.losses(images, [TARGET] * len(images)).values()))
    return losses.detach(), torch.autograd.grad(losses.sum(), images)[0].flatten()


@pytest.fixture(params=[*FAMILIES, "dense", "lite"])
def model(request):
    source = tiny(request.param) if request.param in FAMILIES else request.getfixturevalue(request.param)
    return lookdown.load_detector(source).model


@pytest.mark.parametrize("batch", [1, 2])
def test_losses_and_gradient_agree_with_the_plain_model(model, batch):
    images = pictures(batch, 96, 96)
    fast = fast_copy(model, images[:1], bfloat16=False)
    assert not any(isinstance(module, nn.BatchNorm2d) for module in fast.modules())
    (losses, gradient), (fast_losses, fast_gradient) = (losses_and_gradient(m, images) for m in (model, fast))
    assert torch.allclose(fast_losses, losses, rtol=1e-3, atol=1e-5)
    # One ReLU on the brink can move the plain model's own gradient by more than a hundredth.
    wobble = (losses_and_gradient(model, images + 1e-6)[1] - gradient).norm()
    assert (fast_gradient - gradient).norm() < max(
        0.01 * gradient.norm(), min(wobble, 0.03 * gradient.norm())
    )


def test_in_bfloat16_the_gradient_points_the_same_way(model):
    images = pictures(1, 96, 96)
    _, gradient = losses_and_gradient(model, images)
    _, rounded = losses_and_gradient(fast_copy(model, images, bfloat16=True), images, bfloat16=True)
    assert torch.cosine_similarity(rounded, gradient, 0) > 0.7


def test_in_bfloat16_boxes_far_from_the_corner_are_not_rounded():
    model, images = lookdown.load_detector(tiny("retinanet")).model, pictures(1, 96, 96)
    model.model.transform.min_size, model.model.transform.max_size = (1100,), 1100
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
        rounded = fast_copy(model, images, bfloat16=True).candidates(images).boxes
    assert (rounded - model.candidates(images).boxes).abs().max() * 1100 / 96 < 0.5


def test_gathered_roi_align_equals_torchvisions_on_every_level_and_over_the_edge():
    rng = np.random.default_rng(0)
    maps = {
        str(n): torch.tensor(rng.normal(size=(2, 4, 128 >> n, 192 >> n))).float().requires_grad_()
        for n in range(3)
    }
    corners = rng.uniform(-40, 500, (2, 60, 2))
    boxes = list(
        torch.tensor(np.dstack([corners, corners + np.exp(rng.uniform(0, 6.3, (2, 60, 2)))])).float()
    )
    results = []
    for pool in (MultiScaleRoIAlign, GatheredRoIAlign):
        pooled = pool(list(maps), 7, 2)(maps, boxes, [(512, 768)] * 2)
        results.append((pooled, *torch.autograd.grad(pooled.square().sum(), list(maps.values()))))
    for theirs, ours in zip(*results, strict=True):
        assert theirs.any() and torch.allclose(ours, theirs, atol=1e-3)


class Branching(nn.Module):
    """Its convolution feeds the norm and a skip, so folding would change it."""

    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(3, 1, 3), nn.BatchNorm2d(1).eval()
        self.norm.running_mean += 1

    def candidates(self, images):
        features = self.conv(images)
        return Candidates(None, (self.norm(features) + features).sigmoid().flatten(1)[..., None])


def test_a_model_that_cannot_be_folded_runs_unfolded():
    model, images = Branching(), pictures(1, 16, 16)
    fast = fast_copy(model, images, bfloat16=False)
    assert torch.allclose(
        fast.candidates(images).class_scores, model.candidates(images).class_scores, atol=1e-6
    )
