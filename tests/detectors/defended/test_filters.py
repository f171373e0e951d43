import pytest
import torch

from lookdown.acceleration.fast_copy import fast_copy
from lookdown.detectors.defended.detector import Defended
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Detector, Differentiable
from tests.detectors.adapters.foreign_checks import TARGETS
from tests.detectors.stand_ins import CPU, MagentaFinder, architecture, assert_same, untrained
from tests.foreign_models import pictures

MAGENTA = torch.tensor([1.0, 0.0, 1.0]).view(3, 1, 1)


def _two_fields():
    image = torch.full((2, 3, 40, 80), 0.2)
    image[:, 0, :, 40:] = 0.9
    return image


def test_each_patch_takes_the_colour_around_it_and_raises_an_alarm():
    images, guard = _two_fields(), Masking(MagentaFinder(), 1.0)
    images[0, :, 20:30, 10:20] = images[0, :, 0:10, 70:80] = MAGENTA
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(guard(images), _two_fields(), atol=1e-4, rtol=0)
    assert torch.equal(guard(images)[1], images[1])
    patched, clean = Defended(Defended(MagentaFinder(), guard), torch.nn.Identity()).alarms(images)
    assert sorted(patched.centres.tolist()) == [pytest.approx(c, abs=1) for c in ([15, 25], [75, 5])]
    assert not len(clean)


def test_a_patch_under_the_threshold_stays():
    images = _two_fields()
    images[0, :, 20:29, 10:20] = MAGENTA
    assert torch.equal(Masking(MagentaFinder(), 0.95)(images), images)
    assert not torch.equal(Masking(MagentaFinder(), 0.85)(images), images)


def test_an_image_that_is_all_patch_stays_finite():
    assert Masking(MagentaFinder(), 0.0)(pictures(1, 24, 24)).isfinite().all()


@pytest.mark.parametrize("corner", [(10, 10), (33, 63)])
def test_smoothing_darkens_noise_and_leaves_quiet_ground(corner):
    images = torch.linspace(0.4, 0.6, 77).expand(1, 3, 47, 77).clone()
    noisy = ..., slice(corner[0], corner[0] + 14), slice(corner[1], corner[1] + 14)
    images[noisy] = torch.rand(3, 14, 14, generator=torch.Generator().manual_seed(0))
    smoothed = Smoothing()(images)
    assert smoothed[noisy].mean() < 0.4 * images[noisy].mean()
    assert torch.equal(smoothed[..., 42:48], images[..., 42:48])
    assert torch.equal(Smoothing()(torch.full((1, 3, 4, 4), 0.5)), torch.full((1, 3, 4, 4), 0.5))


def _guard(threshold=0.25):
    return Masking(untrained(architecture(classes=["patch"]), seed=1), threshold)


@pytest.mark.parametrize("make", [Smoothing, _guard])
def test_values_are_the_filtered_systems_and_gradients_pass_straight_through(make):
    base, images = untrained(architecture()), pictures(2, 64, 96).requires_grad_()
    defended = Defended(base, make())
    filtered = defended.filter(images).detach().requires_grad_()
    assert not torch.equal(filtered, images)
    assert (defended.traits.tile_px, defended.traits.context_px, defended.classes) == (
        1024,
        96,
        ["car", "van", "bus"],
    )
    assert_same(defended.predict(images)[0], base.predict(filtered)[0], tolerance=0)
    for measure in (lambda m, x: m.candidates(x).scores.max(), lambda m, x: m.losses(x, TARGETS)["box"]):
        ours, plain = measure(defended, images), measure(base, filtered)
        assert ours == plain
        assert torch.equal(torch.autograd.grad(ours, images)[0], torch.autograd.grad(plain, filtered)[0])


def test_it_is_differentiable_exactly_when_its_base_is():
    class BlackBox:
        classes, predict = ("patch",), staticmethod(MagentaFinder().predict)

    assert isinstance(Defended(MagentaFinder(), Smoothing()), Differentiable)
    closed = Defended(BlackBox(), Smoothing())
    assert isinstance(closed, Detector) and not isinstance(closed, Differentiable)


@pytest.mark.parametrize("bfloat16", [False, True])
def test_the_fast_copy_is_still_defended(bfloat16):
    defended, images = Defended(untrained(architecture()), _guard()), pictures(1, 64, 64).requires_grad_()
    fast = fast_copy(defended, images.detach(), bfloat16)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in fast.modules())
    with torch.autocast("cpu", torch.bfloat16, bfloat16):
        scores = fast.candidates(images).scores
    error, effect = (
        (scores - each.candidates(images).scores).abs().mean() for each in (defended, defended.base)
    )
    assert error < 0.3 * effect
    assert torch.autograd.grad(scores.max(), images)[0].any()


def test_the_key_follows_the_filter():
    base = untrained(architecture())
    filters = [Smoothing(), Smoothing(strength=1.5), _guard(), _guard(0.5), _guard()]
    keys = [OpenDetector("a", model, CPU).key for model in (base, *(Defended(base, f) for f in filters))]
    assert len(set(keys)) == 5 and keys[3] == keys[5]
