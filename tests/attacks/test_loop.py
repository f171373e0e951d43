import copy

import numpy as np
import pytest
import torch

import lookdown
from lookdown import Candidates, Detections, LookdownError
from lookdown.attacks.descent import rate_at
from lookdown.attacks.objectives import weighted
from lookdown.attacks.regularisers import median_filtered, non_printability, total_variation
from lookdown.attacks.settings import PRESETS, Attack
from lookdown.conclusions.doubts import objective_moved
from lookdown.scenes.desert import desert_dataset
from tests.foreign_models import DIFFERENTIABLE
from tests.miniatures import write_coco
from tests.torchvision_models import FAMILIES, tiny

SIZES = {"lee-kolter": "28px", "camolo": "40%"}


def attack(detector, site, folder, method="lee-kolter", name="p.png", **settings):
    settings = {"size": SIZES.get(method, "1.22m"), "merge_classes": True, **settings}
    return lookdown.attack(detector, site, out=folder / name, method=method, **settings)


@pytest.fixture(scope="module")
def one_image(tmp_path_factory):
    """What is learned on one image of a random network's says nothing of another, so it gets only one."""
    data = desert_dataset(12, side_px=96, gsd_m=0.25)
    return write_coco(tmp_path_factory.mktemp("one"), data.scenes[::4], data.classes)


def snapshot(model):
    flags = [module.training for module in model.modules()]
    flags += [(weight.requires_grad, weight.grad, weight.stride()) for weight in model.parameters()]
    return flags, {name: value.numpy().tobytes() for name, value in model.state_dict().items()}


@pytest.mark.parametrize("name", [*DIFFERENTIABLE, *FAMILIES, "dense", "lite"])
def test_both_methods_improve_their_objective_on_every_adapter_and_change_nothing(
    name, one_image, tmp_path, request
):
    if name in DIFFERENTIABLE:
        source = DIFFERENTIABLE[name](tmp_path)
    else:
        source = tiny(name) if name in FAMILIES else request.getfixturevalue(name)
    opened = lookdown.load_detector(source)
    models = [opened.model, *([source] if name in FAMILIES else [])]
    before = [snapshot(model) for model in models]
    for method in SIZES:
        # Large, since a random network's highest score may lie anywhere in the image.
        size = (
            {"size": "64px", "threshold": 0.02}
            if method == "lee-kolter"
            else {"size": "100%", "tv_weight": 0, "rate": 0.05, "score_of": "vehicle"}
        )
        # A random Faster R-CNN's proposals come and go, so even its exact gradient fails from some starts.
        starts = (
            attack(
                opened,
                one_image,
                tmp_path,
                method,
                f"{method}{seed}.png",
                steps=20,
                batch=1,
                seed=seed,
                **size,
            )
            for seed in range(3 if name == "faster-rcnn" else 1)
        )
        assert any(objective_moved(patch.recipe["before"], patch.recipe["after"]) for patch in starts), method
    assert [snapshot(model) for model in models] == before


@pytest.mark.parametrize(
    ("model", "method", "figure"),
    [
        ("dense", "lee-kolter", "map"),
        ("lite", "lee-kolter", "map"),
        ("dense", "camolo", "recall"),
        ("lite", "camolo", "recall"),
    ],
)
def test_a_trained_patch_beats_its_controls_on_held_out_scenes(
    model, method, figure, site, tmp_path, request
):
    detector = request.getfixturevalue(model)
    size = {"size": "25%"} if method == "camolo" else {}

    def beats_controls(seed):
        name = f"{seed}.png"
        attack(detector, site, tmp_path, method, name, steps=100, batch=2, seed=seed, **size)
        scoring = {"patch": tmp_path / name, "merge_classes": True}
        patch, *controls = (
            lookdown.evaluate(detector, site, control=control, **scoring)[figure]
            for control in (None, "random", "grey")
        )
        return patch < 0.8 * min(controls)

    # On this small two-stage model, about half of the starts from noise stall at a poor patch.
    seeds = range(5) if model == "lite" else [0]
    assert any(beats_controls(seed) for seed in seeds)


@pytest.mark.parametrize("method", PRESETS)
def test_a_stopped_attack_resumes_to_the_same_patch(method, lite, dense, site, tmp_path, interrupt):
    varied = {
        "steps": 9,
        "batch": 2,
        "scale_range": (0.7, 1.3),
    }
    varied |= {} if method == "robust" else {"rotation_deg": 30, "translation": 0.5, "brightness": 0.1}
    varied |= {"patch_detector": [dense]} if method == "stealthy" else {}
    unbroken = attack(lite, site, tmp_path, method, "a.png", **varied)
    assert attack(lite, site, tmp_path, method, "c.png", seed=1, **varied).key != unbroken.key
    interrupt(13 if method == "stealthy" else 4)
    with pytest.raises(KeyboardInterrupt):
        attack(lite, site, tmp_path, method, "b.png", **varied)
    assert list(tmp_path.glob(".b.png.*.checkpoint"))
    attack(lite, site, tmp_path, method, "b.png", **varied)
    assert (tmp_path / "a.png").read_bytes() == (tmp_path / "b.png").read_bytes()


class Toy:
    """Its loss is the image's brightness, times the next of `signs`."""

    classes = ("car",)

    def __init__(self, signs=(1,), sees=lambda image: True):
        self.signs, self.sees, self.steps = signs, sees, 0

    def predict(self, images):
        return [Detections.of([[0, 0, 9, 9]], [0])[: int(self.sees(image))] for image in images]

    def candidates(self, images):
        return Candidates(torch.zeros(len(images), 1, 4), images.mean((1, 2, 3))[:, None, None])

    def losses(self, images, targets):
        assert all(map(len, targets))
        # The scene reaches the detector as it is, not rounded to the step.
        assert len((images[..., 50:, 50:] * 255).round().remainder(10).unique()) == 10
        sign = self.signs[self.steps % len(self.signs)]
        self.steps += images.requires_grad
        return {"brightness": sign * images.mean()}


def test_each_step_is_a_sign_step_of_ten_levels_on_a_fresh_gradient(site, tmp_path):
    patch = attack(Toy([100, -1, -1, -1]), site, tmp_path, start="grey", steps=4)
    assert np.unique(patch.pixels).tolist() == [128 + 10 - 30]


def test_images_without_a_clean_detection_are_passed_over(site, tmp_path):
    patch = attack(
        Toy(sees=lambda image: image[0, 0, 0] > image[0, -1, -1]), site, tmp_path, start="black", steps=12
    )
    assert np.unique(patch.pixels).tolist() == [120]
    with pytest.raises(LookdownError, match="finds nothing in the training scenes"):
        attack(Toy(sees=lambda image: False), site, tmp_path, name="q.png", steps=2)


def test_a_loss_that_is_not_a_number_stops_the_attack(site, tmp_path):
    with pytest.raises(LookdownError, match="not a number"):
        attack(Toy([1, float("nan")]), site, tmp_path, steps=4)
    assert not (tmp_path / "p.png").exists()


def test_clean_predictions_are_made_once_for_each_image(site, tmp_path):
    seen = []
    attack(
        Toy(sees=lambda image: not seen.append(image.sum().item())), site, tmp_path, steps=150, threshold=0.5
    )
    # Two images are also shown to it for its key.
    assert 30 < len(set(seen)) <= len(seen) <= len(set(seen)) + 2 < 150


def test_the_thys_loss_weighs_its_terms_and_floors_the_variation():
    def total(tv):
        terms = {"score": 0.5, "nps": 2.0, "tv": tv}
        return weighted(
            Attack(method="camolo", tv_weight=2.5),
            {name: torch.tensor(value) for name, value in terms.items()},
        )

    assert (total(0.2), total(0.01)) == pytest.approx((0.5 + 0.02 + 0.5, 0.5 + 0.02 + 0.1))


def test_the_rate_halves_on_a_plateau():
    plan = Attack(method="camolo", schedule="plateau", rate=0.04)
    assert rate_at(plan, 0, [1 / n for n in range(1, 40)]) == 0.04
    assert rate_at(plan, 0, [1.0] * 12) == 0.02


def test_the_regularisers_on_known_textures():
    halves = torch.zeros(3, 4, 4)
    halves[:, :, 2:] = 1
    assert total_variation(halves) == pytest.approx(12 / 48)
    assert non_printability(halves, "grey") == 0
    assert non_printability(torch.full((3, 4, 4), 0.3), "grey") == pytest.approx(0.2 * 3**0.5 / 3)
    speckled = copy.deepcopy(halves)
    speckled[:, 1, 0] = 1
    assert torch.equal(median_filtered(speckled, 3), halves)
