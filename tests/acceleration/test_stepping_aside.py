"""A library that changes under a trick costs speed, never the run or its gradient."""

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.models.detection.rpn import RPNHead
from torchvision.ops import MultiScaleRoIAlign, poolers

from lookdown import progress
from lookdown.acceleration import folded_norms, windowed_backward
from lookdown.acceleration.anchor_matching import SparselyMatched
from lookdown.acceleration.fast_copy import fast_copy
from lookdown.acceleration.faster_rcnn import SparseRPNHead
from lookdown.acceleration.windowed_backward import gradient_within
from lookdown.detectors.adapters import ultralytics
from lookdown.detectors.models.roi_align import GatheredRoIAlign
from lookdown.detectors.opening import open_detector
from lookdown.runs.seeding import seeded
from lookdown.scenes.detections import Detections
from tests.detectors.stand_ins import CPU
from tests.foreign_models import pictures, write_ultralytics
from tests.torchvision_models import tiny

IMAGES = pictures(2, 96, 96)
TARGETS = [Detections.of([[10, 20, 40, 45], [50, 50, 70, 90]], [0, 0]), Detections.of([[4, 4, 30, 24]], [0])]
PATCH = np.array([[2, 2, 15, 15]])


@pytest.fixture
def said(monkeypatch):
    messages = []
    monkeypatch.setattr(progress, "say", messages.append)
    return messages


@pytest.fixture(scope="module")
def yolos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("yolos")
    return {
        name: write_ultralytics(f"{name}.yaml", folder) for name in ("yolov8n", "yolov8n-obb", "yolo26n-obb")
    }


def patch_gradient(model, images=IMAGES[:1], targets=TARGETS[:1]):
    images = images.clone().requires_grad_()
    with seeded(CPU, 0), gradient_within(model, images, PATCH):
        loss = sum(model.losses(images, targets).values())
    return torch.autograd.grad(loss, images)[0][..., 2:15, 2:15]


def assert_close(ours, plain):
    assert plain.any() and (ours - plain).norm() < 0.01 * plain.norm()


def checked_fast_copy(model):
    fast = fast_copy(model, IMAGES[:1], bfloat16=False)
    assert_close(patch_gradient(fast), patch_gradient(model))
    return fast


def test_every_trick_is_on_with_the_installed_torchvision(said):
    fast = checked_fast_copy(open_detector(tiny("faster-rcnn"), CPU).model)
    assert type(fast.model.roi_heads.box_roi_pool) is GatheredRoIAlign
    assert type(fast.model.rpn.head) is SparseRPNHead
    assert type(fast.model.rpn) is SparselyMatched
    assert said == []


@pytest.mark.parametrize(
    ("name", "end_to_end"), [("yolov8n", False), ("yolov8n-obb", False), ("yolo26n-obb", True)]
)
def test_a_yolos_batch_gives_each_image_its_own_gradient(yolos, name, end_to_end, said):
    model = ultralytics.load(yolos[name], end_to_end)
    fast = checked_fast_copy(model)
    alone = torch.cat([patch_gradient(model, IMAGES[n : n + 1], TARGETS[n : n + 1]) for n in range(2)])
    assert_close(2 * patch_gradient(fast, IMAGES, TARGETS), alone)
    assert fast.traits.losses_by_image and not model.traits.losses_by_image and said == []


def test_roi_align_that_samples_elsewhere(monkeypatch, said):
    original = poolers.roi_align
    monkeypatch.setattr(poolers, "roi_align", lambda *given, **more: original(*given, **more, aligned=True))
    fast = checked_fast_copy(open_detector(tiny("faster-rcnn"), CPU).model)
    assert type(fast.model.roi_heads.box_roi_pool) is MultiScaleRoIAlign and len(said) == 1


def test_a_proposal_head_with_another_activation(said):
    model = open_detector(tiny("faster-rcnn"), CPU).model
    model.model.rpn.head.conv[0][1] = nn.GELU()
    assert type(checked_fast_copy(model).model.rpn.head) is RPNHead and len(said) == 1


def test_norms_that_cannot_be_folded(monkeypatch, said):
    monkeypatch.setattr(folded_norms, "_fold", lambda convolution, norm: norm.renamed_weight)
    fast = checked_fast_copy(open_detector(tiny("retinanet"), CPU).model)
    assert any(isinstance(module, nn.BatchNorm2d) for module in fast.modules()) and len(said) == 1


@pytest.mark.parametrize("change", ["raises", "scales"])
def test_a_convolutions_gradient_that_has_changed(yolos, change, monkeypatch, said):
    original = windowed_backward.conv2d_input
    changed = {"raises": lambda: None, "scales": lambda *given: 2 * original(*given)}[change]
    monkeypatch.setattr(windowed_backward, "conv2d_input", changed)
    patch_gradient(checked_fast_copy(ultralytics.load(yolos["yolov8n"])))
    assert len(said) == 1 and "windowed backward" in said[0]


def test_a_layer_that_hides_a_part_of_the_patchs_reach(yolos, said):
    class SwallowsNan(nn.Module):
        def forward(self, features):
            return features + features.nan_to_num().flip(2, 3)

    model = ultralytics.load(yolos["yolov8n"])
    model.model.model[0].act = SwallowsNan()
    checked_fast_copy(model)
    assert len(said) == 1 and "windowed backward" in said[0]


@pytest.mark.parametrize("change", ["bypassed", "renamed"])
def test_an_ultralytics_loss_that_the_hooks_no_longer_fit(yolos, change, monkeypatch, said):
    model = ultralytics.load(yolos["yolov8n"])
    criterion = type(model.criterion())
    original = criterion.__init__

    def changed(self, *given):
        original(self, *given)
        if change == "renamed":
            self.bce = self.bce.forward
        else:
            self.bbox_loss.register_forward_pre_hook = lambda hook: None

    monkeypatch.setattr(criterion, "__init__", changed)
    assert not checked_fast_copy(model).traits.losses_by_image and len(said) == 1
