import numpy as np
import pytest
import torch

from lookdown.patches.layout import lay_pasted
from lookdown.patches.placement import Placement, Poses
from lookdown.patches.rendering import render
from tests.miniatures import scene


def poses(*rows):
    rows = np.array(rows, float).reshape(-1, 5)
    return Poses(rows[:, :2], rows[:, 2:4], rows[:, 4])


def pasted(placement, scene):
    return lay_pasted(placement, scene, np.random.default_rng(0)).poses


def noise(*shape, seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def test_an_upright_patch_is_copied_exactly_at_x_then_y_and_nothing_else_changes():
    image, texture = noise(1, 3, 64, 96).float(), noise(3, 10, 20, seed=1).float()
    at = pasted(Placement(kind="scene", size="20x10px", position_px=(60, 5)), scene("a"))
    original = image.clone()
    result = render(image, texture, [at])
    assert torch.equal(image, original)
    assert torch.allclose(result[0, :, 5:15, 60:80], texture, atol=1e-6)
    result[0, :, 5:15, 60:80] = image[0, :, 5:15, 60:80]
    assert torch.equal(result, image)


def test_the_gradient_matches_finite_differences():
    images = noise(2, 3, 14, 16)
    placed = [poses([5.3, 6.1, 6.5, 4.2, 0.4], [8, 7, 5, 5, -1]), poses([15, 1, 7, 7, 0.2])]
    texture = noise(3, 4, 5, seed=1).requires_grad_()
    assert torch.autograd.gradcheck(lambda t: render(images, t, placed, 0.7), [texture])


@pytest.mark.parametrize("angle", [0, 0.3])
def test_detail_finer_than_a_pixel_averages_out(angle):
    check = ((torch.arange(128)[:, None] + torch.arange(128)) % 2).float().expand(3, -1, -1)
    result = render(torch.zeros(1, 3, 20, 20), check, [poses([10.2, 9.7, 11, 11, angle])])
    assert (result[0, :, 7:13, 7:13] - 0.5).abs().max() < 0.02


@pytest.mark.parametrize("side", [3.3, 9.5, 40])
def test_a_turned_patch_agrees_with_point_sampling_16_times_finer(side):
    texture, centre, angle = noise(3, 8, 8).float(), 32.3, 0.5
    x = (torch.arange(64 * 16) + 0.5) / 16 - centre
    u, v = np.cos(angle) * x + np.sin(angle) * x[:, None], np.cos(angle) * x[:, None] - np.sin(angle) * x
    column, row = ((each / side + 0.5).mul(8).floor().long() for each in (u, v))
    inside = (column >= 0) & (column < 8) & (row >= 0) & (row < 8)
    expected = torch.nn.functional.avg_pool2d(texture[:, row.clamp(0, 7), column.clamp(0, 7)] * inside, 16)
    result = render(torch.zeros(1, 3, 64, 64), texture, [poses([centre, centre, side, side, angle])])[0]
    assert (result - expected)[expected > 0].abs().mean() < 2 / 255


def test_every_vehicle_is_covered_whatever_its_class_and_even_by_black():
    cars = scene("a", [[0, 0, 24, 32], [30, 0, 54, 32], [60, 0, 84, 32]], [0, 1, 2])
    at = pasted(Placement(kind="vehicle", size="25%"), cars)
    darkened = 1 - render(torch.ones(1, 3, 64, 96), torch.zeros(3, 4, 4), [at])[0, 0]
    assert [darkened[:, x : x + 30].sum().item() for x in (0, 30, 60)] == pytest.approx([100] * 3)


def test_opacity_blends_and_overlaps_stay_in_range():
    result = render(torch.zeros(1, 3, 8, 8), torch.ones(3, 2, 2), [poses([2, 2, 4, 4, 0])], 0.25)
    assert result.max() == pytest.approx(0.25)
    result = render(torch.zeros(1, 3, 8, 8), torch.ones(3, 2, 2), [poses([2, 2, 4, 4, 0], [3, 3, 4, 4, 0])])
    assert result.max() == pytest.approx(1)


def test_a_patch_over_the_edge_does_not_wrap_round():
    result = render(torch.zeros(2, 3, 8, 8), torch.ones(3, 2, 2), [poses([8, 8, 4, 4, 0]), poses()])
    assert result.sum() == pytest.approx(12)
    assert result[0, :, 6:, 6:].min() == pytest.approx(1)


def test_copies_of_very_different_sizes_are_drawn_as_they_are_alone():
    image, texture = noise(1, 3, 64, 96).float(), noise(3, 6, 6, seed=1).float()
    car, bus = [8, 9, 5, 5, 0.3], [60, 30, 40, 40, 0.2]
    in_turn = render(render(image, texture, [poses(car)]), texture, [poses(bus)])
    assert torch.allclose(render(image, texture, [poses(bus, car)]), in_turn, atol=1e-6)
