"""A step is the same step however it is computed."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

import lookdown
from lookdown.api.loading import set_up
from lookdown.attacks.batch import Opponents, batch_losses
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.framing import Framing, FramingKind, Grid
from lookdown.attacks.loop import Race, take_step
from lookdown.attacks.packing import LEAST_AGREEMENT, agreement, choose_framing, likely_share
from lookdown.attacks.pictures import PictureSource, form
from lookdown.attacks.settings import PRESETS, Attack
from lookdown.attacks.trying import QuickTest
from lookdown.attacks.victim import Alarm, Victim
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.selection import Selection
from tests.foreign_models import DIFFERENTIABLE
from tests.miniatures import write_coco
from tests.torchvision_models import FAMILIES, tiny
from tests.toy_detectors import weak_to_a_spot, write_car_park

PACKED = Framing(FramingKind.PACKED, 48)


@pytest.fixture(autouse=True)
def in_float32(monkeypatch):
    monkeypatch.setattr("lookdown.attacks.victim.fast_at_bfloat16", lambda device: False)


def setup_of(detector, site, threshold=None):
    options = {"merge_classes": True, "threshold": threshold}
    return set_up(detector, site, options, lambda data, _: {"train": Selection.of(data.scenes, 4)})


def loss_of(victim, attack, texture, framing=None):
    opponents = Opponents([PictureSource(victim, attack, framing or Framing())])
    return batch_losses(opponents, [attack], [texture], 0)[0]


def assert_alike(first, second, tolerance=0.01):
    assert first.total.item() == pytest.approx(second.total.item(), rel=1e-3)
    assert 0 <= (first.gradient - second.gradient).norm() < tolerance * second.gradient.norm()


@pytest.mark.parametrize("name", [*FAMILIES, *(name for name in DIFFERENTIABLE if "yolo" in name)])
def test_the_fast_path_gives_the_plain_models_losses_and_patch_gradient(name, site, tmp_path):
    setup = setup_of(tiny(name) if name in FAMILIES else DIFFERENTIABLE[name](tmp_path), site, 0.02)
    attack = Attack(method="lee-kolter", size="21x14px", position_px=(37, 50), batch=3)
    fast, plain = Victim(setup), Victim(setup, tuned=False)
    texture = starting_texture(plain, attack).requires_grad_()
    ours, theirs = (loss_of(victim, attack, texture) for victim in (fast, plain))
    for term in theirs.terms:
        assert ours.terms[term].item() == pytest.approx(theirs.terms[term].item(), rel=2e-3, abs=1e-5)
    assert (ours.gradient - theirs.gradient).norm() < 0.02 * theirs.gradient.norm()


@pytest.mark.parametrize("framing", [Framing(), PACKED])
@pytest.mark.parametrize("method", ["camolo", "robust"])
def test_the_passes_that_a_batch_is_cut_into_change_nothing(method, framing, dense, site, monkeypatch):
    victim, attack = Victim(setup_of(dense, site)), Attack(method=method, batch=8, frames=2)
    texture = starting_texture(victim, attack).requires_grad_()
    together = loss_of(victim, attack, texture, framing)
    monkeypatch.setattr(victim, "images_a_pass", lambda *_: 1)
    assert_alike(loss_of(victim, attack, texture, framing), together)


def test_textures_that_share_a_pass_get_the_losses_that_each_has_alone(dense, site):
    victim = Victim(setup_of(dense, site))
    attacks = [Attack(method="robust", objective=name) for name in ("margin", "count", "decoy")]
    attacks.append(Attack(method="robust", detector_loss_weight=1, score_weight=0))
    starts = [attack.model_copy(update={"seed": n}) for n, attack in enumerate(attacks)]
    textures = [starting_texture(victim, start).requires_grad_() for start in starts]
    source = PictureSource(victim, attacks[0], PACKED)
    together = batch_losses(Opponents([source]), attacks, textures, 0)
    for attack, texture, loss in zip(attacks, textures, together, strict=True):
        assert_alike(loss, loss_of(victim, attack, texture, PACKED))


def test_an_ensemble_s_loss_is_the_mean_of_its_detectors(dense, lite, site):
    attack = Attack(method="robust", objective="margin")
    victims = [Victim(setup_of(each, site)) for each in (dense, lite)]
    texture = starting_texture(victims[0], attack).requires_grad_()
    sources = [PictureSource(victim, attack, Framing()) for victim in victims]
    (both,) = batch_losses(Opponents(sources), [attack], [texture], 0)
    first, second = (loss_of(victim, attack, texture) for victim in victims)
    assert torch.allclose(both.gradient, (first.gradient + second.gradient) / 2, atol=1e-6)
    assert not torch.allclose(first.gradient, second.gradient)


def test_over_a_pass_a_target_counts_by_its_best_frame(dense, site):
    victim = Victim(setup_of(dense, site))
    attacks = [Attack(method="robust", objective="margin", batch=8, frames=frames) for frames in (1, 4)]
    texture = starting_texture(victim, attacks[0]).requires_grad_()
    one_frame, best_of_four = (loss_of(victim, attack, texture, PACKED) for attack in attacks)
    assert best_of_four.terms["score"] > one_frame.terms["score"]


def test_windows_are_packed_row_by_row():
    grid = Grid(columns=3, rows=2, width=13, height=9)
    (image,) = grid.pack(torch.arange(6.0).view(6, 1, 1, 1).expand(6, 3, 4, 4))
    assert image.shape == (3, 9, 13)
    assert [image[0, y, x].item() for x, y in grid.corners] == [0, 1, 2, 3, 4, 5]


def test_a_larger_scene_gets_larger_windows_only_if_the_detector_may_shrink_it():
    usual, large = (SimpleNamespace(width=side, height=side) for side in (256, 512))
    may_resize, own_scale = Framing(FramingKind.PACKED, 64, 256), Framing(FramingKind.PACKED, 64)
    assert may_resize.grid(usual).cell_size == own_scale.grid(large).cell_size == (64, 64)
    assert may_resize.grid(large).cell_size == (128, 128)


def test_a_packed_picture_s_boxes_lie_on_its_patches(dense, site):
    victim, attack = Victim(setup_of(dense, site)), Attack(method="camolo")
    (picture,) = PictureSource(victim, attack, PACKED).draw(np.random.default_rng(0))
    magenta = torch.tensor([1.0, 0, 1]).view(1, 3, 1, 1)
    (image,) = form(victim, [picture], magenta)
    assert len(picture.targets) >= picture.grid.cells == 4
    for x, y in picture.targets.centres.astype(int):
        assert image[:, y, x].tolist() == pytest.approx([1, 0, 1], abs=0.01)


def test_windows_are_packed_only_where_they_give_the_whole_image_s_gradient(dense, site, tmp_path):
    attack = Attack(method="camolo", texture_px=8)
    victim = Victim(setup_of(dense, site))
    assert choose_framing(victim, attack).kind is FramingKind.PACKED
    assert choose_framing(Victim(victim.setup, tuned=False), attack).kind is FramingKind.WINDOWS

    # This one looks for its targets only where they lie in the whole scenes.
    victim = Victim(setup_of(weak_to_a_spot(), write_car_park(tmp_path), 0.1))
    assert choose_framing(victim, attack).kind is FramingKind.WHOLE


def large_site(folder):
    data = desert_dataset(12, side_px=512, gsd_m=0.25, seed=1)
    return write_coco(folder, data.scenes, data.classes)


def test_large_scenes_are_packed_into_smaller_images(dense, tmp_path):
    victim, attack = Victim(setup_of(dense, large_site(tmp_path))), Attack(method="camolo", texture_px=8)
    framing = choose_framing(victim, attack)
    grid = framing.grid(victim.scenes("train", None)[0])
    assert framing.share == likely_share(victim.setup.opened, victim.scenes("train", None)) == 0.5
    assert (grid.width, grid.height) == (256, 256) and grid.cells >= 25


@pytest.mark.parametrize("name", ["yolo11", "darknet-yolo", "retinanet"])
def test_a_smaller_image_is_seen_at_the_scale_of_the_whole_scene(name, site, tmp_path):
    source = tiny(name) if name in FAMILIES else DIFFERENTIABLE[name](tmp_path)
    options = {"merge_classes": True, "imgsz": 256}
    setup = set_up(source, site, options, lambda data, _: {"train": Selection.of(data.scenes, 4)})
    victim, grey = Victim(setup), torch.full((1, 3, 96, 96), 0.5)
    whole = victim.detector().model.candidates(grey).boxes[0]
    part = victim.detector(0.5).model.candidates(grey[..., :48, :48]).boxes[0]
    # The first box of each is that of the top left cell, and shows the scale in the image's pixels.
    assert torch.allclose(part[0], whole[0], atol=0.5)
    assert len(part) == pytest.approx(len(whole) / 4, rel=0.05)
    assert setup.opened.traits.input_px == 256


class FarSighted(nn.Module):
    """The sign of its gradient depends on the whole image, though its scores are the real detector's."""

    def __init__(self, model):
        super().__init__()
        self.model, self.classes = model, model.classes
        self.predict, self.losses = model.predict, model.losses

    def candidates(self, images):
        total = images.detach().sum((1, 2, 3), keepdim=True)
        sign = (total * torch.arange(images.shape[3])).sin().sign()
        return self.model.candidates(images.detach() + sign * (images - images.detach()))


def test_the_check_sees_a_gradient_that_depends_on_far_pixels(dense, site):
    attack, model = Attack(method="camolo", texture_px=8), lookdown.load_detector(dense).model
    near, far = (Victim(setup_of(each, site, 0.3)) for each in (dense, FarSighted(model)))
    texture = starting_texture(near, attack)
    near_cosine, far_cosine = (
        agreement(PictureSource(each, attack, PACKED), texture) for each in (near, far)
    )
    assert near_cosine > LEAST_AGREEMENT > far_cosine


@pytest.mark.parametrize("method", PRESETS)
def test_a_step_reads_nothing_back_from_the_device(method, dense, site):
    """Tensors on the meta device hold no values, so whatever would make a GPU wait raises an error."""
    setup = setup_of(dense, site, 0.1)
    victim, attack = Victim(setup), Attack(method=method, size="1.22m", start="noise")
    texture = starting_texture(victim, attack)
    framing = Framing() if attack.placement == "scene" else PACKED
    opponents = Opponents([PictureSource(victim, attack, framing)], [Alarm(setup.opened, 0.5)])
    # Clean predictions are read back, once for each image.
    take_step([Race(opponents, [Descent(attack, texture)])], 0)
    victim.device = torch.device("meta")
    victim.detector().model.to("meta")
    on_meta = texture.to("meta").requires_grad_()
    (loss,) = batch_losses(opponents, [attack], [on_meta], 1, 0)
    assert loss.gradient.is_meta and all(term.is_meta for term in loss.terms.values())


@pytest.mark.parametrize("placement", ["vehicle", "ground"])
def test_a_quick_test_gives_each_texture_the_same_harm_in_any_company(placement, dense, site):
    victim = Victim(setup_of(dense, site))
    attack = Attack(method="robust", placement=placement, size="1.5m")
    test = QuickTest(Opponents([PictureSource(victim, attack, PACKED)]), "train", 16)
    starts = [attack.model_copy(update={"start": start}) for start in ("noise", "magenta", "black")]
    textures = [starting_texture(victim, each) for each in starts]
    alone = [test.harms([texture])[0] for texture in textures]
    assert test.harms(textures) == pytest.approx(alone, abs=1e-4) and len(set(alone)) == 3
