"""The renderer's path for prints, against brute force."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from lookdown.patches.placement import Poses
from lookdown.patches.rendering import render
from lookdown.physics.light import PrintLighting
from lookdown.scenes.srgb import to_linear, to_srgb

FINER = 8


def print_at(centre, side, angle, blur=(0.6, 0.6), tilt=(0, 0), gain=1.0, shadow=-10, cover=-10):
    parts = [gain] * 3, [0] * 3, [1, 0, shadow], [0, 1, cover], tilt, blur, [0]
    lighting = PrintLighting(*(np.array([part], float) for part in parts))
    return Poses(
        np.array([centre], float), np.array([[side, side]], float), np.array([angle], float), lighting
    )


def brute_force(image, texture, poses):
    """Point samples 8 times finer, blurred by convolution, and averaged down. Also gives the coverage."""
    (centre,), ((side, _),), (angle,), lighting = poses[:4]
    along = (torch.arange(image.shape[-1] * FINER) + 0.5) / FINER
    offsets = torch.stack(torch.meshgrid(along - centre[0], along - centre[1], indexing="xy"), -1).double()
    tilt = torch.tensor(lighting.tilt[0])
    x, y = (offsets + (offsets @ tilt)[..., None] * tilt).unbind(-1)
    u, v = np.cos(angle) * x + np.sin(angle) * y, np.cos(angle) * y - np.sin(angle) * x
    texels = texture.shape[-1]
    column, row = ((each / side + 0.5).mul(texels).floor().long() for each in (u, v))
    inside = (column >= 0) & (column < texels) & (row >= 0) & (row < texels)
    layers = torch.cat(
        [texture[:, row.clamp(0, texels - 1), column.clamp(0, texels - 1)] * inside, inside[None]]
    )
    for sigma in lighting.blur_px[0] * FINER:
        kernel = torch.exp(-0.5 * (torch.arange(-32, 33) / sigma) ** 2)
        layers = functional.conv2d(layers[:, None], (kernel / kernel.sum())[None, None, None], padding="same")
        layers = layers[:, 0].transpose(1, 2)
    colour, coverage = functional.avg_pool2d(layers, FINER).split([3, 1])
    return to_srgb(to_linear(image) * (1 - coverage) + colour), coverage[0]


@pytest.mark.parametrize("side", [3, 8.1, 20, 47, 100])
@pytest.mark.parametrize(
    "view", [{"angle": 0}, {"angle": 0.6}, {"angle": 2, "blur": (0.5, 0.9), "tilt": (0.3, 0.25)}]
)
def test_it_agrees_with_brute_force_within_2_of_255(side, view):
    rng, width = torch.Generator().manual_seed(0), int(1.5 * side) + 10
    image = torch.rand(3, width, width, generator=rng)
    # Saturated noise is the hardest case. Finer texels than this would alias in the reference itself.
    texels = min(int(2 * side), 128)
    texture = torch.rand(3, texels, texels, generator=rng).round() * 0.85 + 0.03
    poses = print_at((width / 2 + 0.31, width / 2 - 0.17), side, **view)
    expected, coverage = brute_force(image, texture, poses)
    result = render(image[None], texture, [poses])[0]
    assert (result - expected)[:, coverage > 0.5].abs().mean() < 2 / 255
    assert (result - expected)[:, coverage > 0.01].abs().mean() < 2 / 255


@pytest.mark.parametrize("angle", [0, 0.4])
def test_a_fine_black_and_white_check_comes_out_near_0_735(angle):
    check = ((torch.arange(128)[:, None] + torch.arange(128)) % 2).float().expand(3, -1, -1)
    result = render(torch.zeros(1, 3, 30, 30), check, [print_at((15.2, 14.9), 16, angle)])
    assert (result[0, :, 12:18, 12:18] - 0.735).abs().max() < 0.005


def test_the_scene_around_a_print_is_not_blurred_again():
    image = torch.rand(1, 3, 40, 40, generator=torch.Generator().manual_seed(0))
    changed = (render(image, torch.ones(3, 2, 2), [print_at((20, 20), 8, 0)]) - image).abs().amax(1)[0] > 1e-3
    assert changed[15, 20] and not changed[:13].any() and not changed[:, 27:].any()


def test_shadow_darkens_one_side_and_cover_shows_the_scene():
    def drawn(**light):
        return render(
            torch.full((1, 3, 20, 20), 0.2), torch.ones(3, 1, 1), [print_at((10, 10), 16, 0, **light)]
        )[0]

    shadowed, covered = drawn(gain=0.8, shadow=0), drawn(cover=-0.5)
    assert shadowed[1, 10, 5] == pytest.approx(0.906, abs=0.01) and shadowed[1, 10, 14] < 0.55
    assert covered[0, 16, 10] == pytest.approx(0.2, abs=0.02) and covered[0, 8, 10] > 0.99


def test_the_gradient_matches_finite_differences():
    rng = torch.Generator().manual_seed(0)
    image = torch.rand(1, 3, 12, 12, generator=rng, dtype=torch.float64)
    texture = torch.rand(3, 3, 3, generator=rng, dtype=torch.float64).requires_grad_()
    poses = [print_at((4.2, 6), 6, 0.5, tilt=(0.2, 0), gain=0.7, shadow=0.2, cover=-0.6)]
    assert torch.autograd.gradcheck(lambda t: render(image, t, poses), [texture])
