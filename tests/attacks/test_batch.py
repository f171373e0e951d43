"""A step is the same step however it is computed."""

import copy

import pytest
import torch

from lookdown.api.loading import set_up
from lookdown.attacks.batch import batch_loss
from lookdown.attacks.loop import starting_texture, take_step
from lookdown.attacks.settings import PRESETS, Attack
from lookdown.attacks.victim import Victim
from lookdown.scenes.selection import Selection
from tests.foreign_models import DIFFERENTIABLE
from tests.torchvision_models import FAMILIES, tiny


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("lookdown.attacks.victim.fast_at_bfloat16", lambda device: False)


def bench_of(detector, site, threshold):
    options = {"merge_classes": True, "threshold": threshold}
    return set_up(detector, site, options, lambda data, _: {"train": Selection.of(data.scenes, 4)})


@pytest.mark.parametrize("name", [*FAMILIES, *(name for name in DIFFERENTIABLE if "yolo" in name)])
def test_the_fast_path_gives_the_plain_models_losses_and_patch_gradient(name, site, tmp_path):
    setup = bench_of(tiny(name) if name in FAMILIES else DIFFERENTIABLE[name](tmp_path), site, 0.02)
    attack = Attack(method="lee-kolter", size="21x14px", position_px=(37, 50), batch=3)
    fast, plain = Victim(setup), Victim(setup, tuned=False)
    texture = starting_texture(plain, attack).requires_grad_()
    ours, theirs = (batch_loss(victim, attack, texture, 0) for victim in (fast, plain))
    for term in theirs.terms:
        assert ours.terms[term].item() == pytest.approx(theirs.terms[term].item(), rel=2e-3, abs=1e-5)
    assert (ours.gradient - theirs.gradient).norm() < 0.02 * theirs.gradient.norm()
    if name in FAMILIES:
        assert all(fast.model.reaches.values()) and fast.model.reaches


@pytest.mark.parametrize("method", ["camolo", "robust"])
def test_the_passes_that_a_batch_is_cut_into_change_nothing(method, dense, site, monkeypatch):
    victim, attack = Victim(bench_of(dense, site, None)), Attack(method=method)
    texture = starting_texture(victim, attack).requires_grad_()
    whole = batch_loss(victim, attack, texture, 0)
    monkeypatch.setattr(victim, "images_a_pass", lambda *_: 1)
    cut = batch_loss(victim, attack, texture, 0)
    assert cut.total.item() == pytest.approx(whole.total.item(), rel=1e-3)
    assert (cut.gradient - whole.gradient).norm() < 0.01 * whole.gradient.norm()


@pytest.mark.parametrize("method", PRESETS)
def test_a_step_reads_nothing_back_from_the_device(method, dense, site):
    """Tensors on the meta device hold no values, so whatever would make a GPU wait raises an error."""
    victim, attack = Victim(bench_of(dense, site, 0.1)), Attack(method=method, size="1.22m", start="noise")
    texture = starting_texture(victim, attack)
    batch_loss(victim, attack, texture, 1, 0)  # Clean predictions are read back, once for each image.
    victim.device, victim.precision = torch.device("meta"), lambda model: torch.enable_grad()
    victim.model.to("meta")
    victim.patch_detectors = [(copy.deepcopy(victim.model), 0.5)]
    texture = texture.to("meta").requires_grad_()
    terms = take_step(victim, attack, texture, torch.optim.Adam([texture], amsgrad=True), 0)
    assert all(term.is_meta for term in terms.values()) and len(terms) > 1
