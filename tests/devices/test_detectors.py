"""Every kind of detector is trained, scored and attacked on a GPU as it is on a CPU."""

import numpy as np
import pytest

import lookdown
from lookdown.attacks.settings import Attack
from lookdown.patches.controls import noise
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from tests.devices.steps import Attacking, assert_same_losses
from tests.foreign_models import DIFFERENTIABLE, pictures
from tests.torchvision_models import FAMILIES, tiny

ON_BOTH = ["dense", "lite", "yolo11-obb", "faster-rcnn"]
ON_CUDA = ["yolo26", "ultralytics-rt-detr", "detr", "rt-detr", "darknet-region", "retinanet"]
CASES = [(name, kind) for kind in ("cuda", "mps") for name in ON_BOTH] + [(name, "cuda") for name in ON_CUDA]


@pytest.mark.parametrize(("name", "gpu"), CASES, indirect=["gpu"])
def test_a_detector_gives_the_cpus_scores_and_gradients(name, dense, lite, site, gpu, in_float32, tmp_path):
    source = {"dense": dense, "lite": lite}.get(name)
    if name in DIFFERENTIABLE:
        source = DIFFERENTIABLE[name](tmp_path)
    on_scores = Attack(method="robust", objective="margin")
    on_losses = Attack(method="robust", detector_loss_weight=1, score_weight=0)
    on_gpu, on_cpu = (
        Attacking.on(device, tiny(name) if name in FAMILIES else source, site, [on_scores, on_losses], 0.02)
        for device in (gpu, "cpu")
    )
    (ours,), (plain,) = (each.victim.setup.opened(pictures(1, 80, 112)) for each in (on_gpu, on_cpu))
    # Off the CPU, torchvision rounds a resized picture differently.
    assert ours.scores[:3] == pytest.approx(plain.scores[:3], abs=0.01)
    ours, plain = on_gpu.losses(0), on_cpu.losses(0)
    assert_same_losses(ours[:1], plain[:1], tolerance=0.1)
    # Some training losses sample anchors, and each device has its own generator.
    assert ours[1].terms.keys() == plain[1].terms.keys()
    assert ours[1].gradient.any() and ours[1].gradient.isfinite().all()


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
def test_a_print_is_scored_as_on_a_cpu(dense, site, gpu, in_float32, tmp_path):
    Patch(noise(8, 8, seed=0), Placement(kind="vehicle", size="1.22m")).save(tmp_path / "print.png")
    settings = {"patch": tmp_path / "print.png", "camera": "aircraft", "merge_classes": True, "batch": 4}
    ours, plain = (lookdown.evaluate(dense, site, device=device, **settings) for device in (gpu, "cpu"))
    assert plain["map"] > 0 and ours["map"] == pytest.approx(plain["map"], abs=0.02)


@pytest.mark.parametrize(
    ("model", "gpu"), [("dense", "cuda"), ("faster-rcnn-lite", "cuda"), ("dense", "mps")], indirect=["gpu"]
)
def test_a_stopped_training_carries_on_and_opens_on_a_cpu(model, site, gpu, interrupt, tmp_path):
    settings = {"model": model, "start": "scratch", "steps": 2, "merge_classes": True, "device": gpu}
    interrupt(1)
    with pytest.raises(KeyboardInterrupt):
        lookdown.train(site, out=tmp_path, **settings)
    lookdown.train(site, out=tmp_path, **settings)
    opened = lookdown.load_detector(tmp_path, device="cpu")
    assert opened.card.training.curve[-1].step == 2
    assert np.isfinite(opened(pictures(1, 96, 96))[0].scores).all()
