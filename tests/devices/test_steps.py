"""A step on a GPU is the step that a CPU takes, and the CPU never waits for it."""

import pytest
import torch

import lookdown
from lookdown.acceleration.graphs import waits_refused
from lookdown.attacks import batch
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.loop import replaying, take_step
from lookdown.attacks.settings import PRESETS, Attack
from tests.devices.steps import Attacking, assert_same_losses
from tests.foreign_models import DIFFERENTIABLE

SEARCH = [Attack(method="robust", objective=name, batch=8) for name in ("margin", "count", "decoy")]
VARIED = {"scale_range": (0.5, 2.5), "rotation_deg": 30, "brightness": 0.1, "noise": 0.05, "median_px": 3}
REPLAYED = {
    "a search's starts": ("dense", SEARCH),
    "pasted, in changing sizes": ("dense", [Attack(method="camolo", **VARIED)]),
    "in the scene": ("dense", [Attack(method="camolo", placement="scene", size="24px", texture_px=None)]),
    "stealthy": ("dense", [Attack(method="stealthy", start="noise", conditions={}, frames=2)]),
    "yolo11": ("yolo11", [Attack(method="robust", objective="margin", placement="strips")]),
    "darknet": ("darknet-yolo", [Attack(method="robust", objective="margin")]),
}


@pytest.mark.parametrize("case", REPLAYED)
def test_a_replayed_step_is_the_cpus_plain_step(case, dense, site, gpu, in_float32, said, tmp_path):
    name, attacks = REPLAYED[case]
    detector = dense if name == "dense" else DIFFERENTIABLE[name](tmp_path)
    on_gpu, on_cpu = (Attacking.on(device, detector, site, attacks) for device in (gpu, "cpu"))
    replayer = on_gpu.victim.replayer
    with replaying(on_gpu.opponents):
        for step in range(30):
            replays = replayer.replays
            losses = on_gpu.losses(step)
            if replayer.replays > replays:
                assert_same_losses(losses, on_cpu.losses(step))
            if replayer.replays == 2:
                break
    assert replayer.refusal is None and replayer.replays == 2 and said == []


@pytest.mark.parametrize("method", PRESETS)
def test_no_step_waits_for_the_gpu(method, dense, site, gpu):
    attack = Attack(method=method, size="1.22m", start="noise", steps=100)
    victim, opponents, _ = Attacking.on(gpu, dense, site, [attack])
    descent = Descent(attack, starting_texture(victim, attack))
    # Constants are sent once, and so is each image for its clean predictions.
    for scene in victim.scenes("train", attack.conditions):
        victim.clean_predictions(scene)
    take_step(opponents, [descent], 0)
    with waits_refused():
        for step in (1, 2):
            take_step(opponents, [descent], step)
            descent.extend_curve()
        with pytest.raises(RuntimeError, match="synchroniz"):
            descent.texture.sum().item()
    descent.extend_curve(finished=True)
    assert [point["step"] for point in descent.curve] == [2, 3]


def test_all_the_starts_of_a_search_share_one_pass(dense, site, gpu, monkeypatch):
    sizes = passes_of_at_most(1000, monkeypatch)
    Attacking.on(gpu, dense, site, SEARCH).losses(0)
    assert sizes == [6]


def passes_of_at_most(images, monkeypatch):
    """Makes larger passes run out of memory. The list fills with the images of each pass that is tried."""
    sizes, run_pass = [], batch.run_pass

    def run_if_it_fits(given):
        sizes.append(len(given.pictures.drawn) // given.pictures.grid.cells)
        if sizes[-1] > images:
            raise torch.OutOfMemoryError
        return run_pass(given)

    monkeypatch.setattr(batch, "run_pass", run_if_it_fits)
    return sizes


def test_passes_shrink_until_they_fit_and_give_the_same_step(dense, site, gpu, in_float32, monkeypatch):
    attacking = Attacking.on(gpu, dense, site, SEARCH)
    whole = attacking.losses(0)
    sizes = passes_of_at_most(2, monkeypatch)
    assert_same_losses(attacking.losses(0), whole)
    attacking.losses(1)
    assert sizes == [6, *[2] * 6]
    passes_of_at_most(0, monkeypatch)
    with pytest.raises(torch.OutOfMemoryError):
        attacking.losses(2)


def test_a_two_stage_detector_takes_plain_steps(lite, site, gpu, said):
    attacking = Attacking.on(gpu, lite, site, [Attack(method="camolo", batch=1)])
    with replaying(attacking.opponents):
        gradients = [attacking.losses(0)[0].gradient for _ in range(4)]
    assert all(gradient.any() for gradient in gradients)
    with replaying(attacking.opponents):
        assert not attacking.victim.replayer.active and said == []


@pytest.mark.parametrize("gpu", ["cuda", "mps"], indirect=True)
def test_a_stopped_attack_carries_on(dense, site, gpu, in_float32, interrupt, tmp_path):
    def attack(name):
        settings = {"method": "robust", "steps": 7, "batch": 1, "rate": 0.01, "merge_classes": True}
        return lookdown.attack(dense, site, out=tmp_path / name, device=gpu, **settings)

    unbroken = attack("unbroken.png")
    interrupt(3)
    with pytest.raises(KeyboardInterrupt):
        attack("resumed.png")
    resumed = attack("resumed.png")
    assert abs(resumed.pixels.astype(int) - unbroken.pixels).mean() < 1
    totals = [[point["total"] for point in patch.recipe["curve"]] for patch in (resumed, unbroken)]
    assert len(totals[0]) == 7 and totals[0] == pytest.approx(totals[1], rel=0.02)
