"""`sample` and `apply`: what attacks, scoring and training rely on."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from lookdown.formation.applying import apply
from lookdown.formation.parameters import Parameters
from lookdown.formation.sampling import Formation, Variation
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.physics.tensors import map_columns
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster, to_8_bit
from lookdown.scenes.scene import Window

SCENES = [scene for scene in desert_dataset(12, side_px=96, gsd_m=0.25).scenes if len(scene.truth)][:4]
ROOF = Placement(kind="vehicle", size="1.22m")
FORMATIONS = {
    "printed": Formation(ROOF, Conditions(), (0.7, 2.0)),
    "pasted": Formation(ROOF, None, (0.7, 2.0), Variation(20, 0.1, 0.1, 0.2, 0.1)),
}
each_formation = pytest.mark.parametrize("formation", FORMATIONS.values(), ids=FORMATIONS)


def bare(scenes=SCENES):
    return torch.from_numpy(np.stack([scene.read() for scene in scenes]))


def texture(height=5, width=5, seed=0):
    return torch.rand(3, height, width, generator=torch.Generator().manual_seed(seed))


def rngs(count=4, seed=0):
    return np.random.default_rng(seed).spawn(count)


def shapes(parameters):
    return [(stamp, map_columns(lambda column: column.shape, copies)) for stamp, copies in parameters.groups]


@each_formation
def test_shapes_do_not_depend_on_the_draw(formation):
    first, *others = (formation.sample(SCENES, rngs(seed=seed)) for seed in range(8))
    assert all(shapes(other) == shapes(first) for other in others)
    assert not torch.equal(first.groups[0].copies.angles, others[0].groups[0].copies.angles)


@each_formation
def test_padding_gives_any_scenes_the_same_shapes_and_the_same_pictures(formation):
    everything = formation.sample(SCENES, rngs())
    parts = [everything[:2], everything[2:]]
    padded = [part.padded(40, like=everything) for part in parts]
    assert shapes(padded[0]) == shapes(padded[1])
    for images, part, fixed in zip(bare().split(2), parts, padded, strict=True):
        assert torch.allclose(apply(images, [texture()], fixed), apply(images, [texture()], part), atol=1e-5)
    with pytest.raises(ValueError, match="do not fit"):
        everything.padded(1, like=everything)


@each_formation
def test_nothing_is_read_back_from_the_device(formation):
    """Tensors on the meta device hold no values, so reading one, or indexing by a mask, raises an error."""
    textures = torch.zeros(2, 3, 5, 5, device="meta", requires_grad=True)
    parameters = formation.sample(SCENES, rngs()).showing([0, 1, 0, 1]).to(textures.device)
    apply(bare().to("meta"), textures, parameters).sum().backward()
    assert textures.grad.shape == textures.shape


@each_formation
def test_a_picture_is_the_same_alone_sliced_or_in_a_batch_with_other_textures(formation):
    textures = [texture(), texture(9, 4, 1), texture(1, 1, 2), texture(3, 12, 3)]
    batch = formation.sample(SCENES, rngs())
    together = apply(bare(), textures, batch.showing(range(4)))
    for n, rng in enumerate(rngs()):
        for alone in (batch[[n]].trimmed(), formation.sample([SCENES[n]], rng)):
            assert torch.allclose(apply(bare()[[n]], [textures[n]], alone)[0], together[n], atol=1 / 255)


def test_several_sizes_share_a_pass_and_each_texture_gets_its_own_gradient():
    sizes = [Formation(Placement(kind="scene", size=size), Conditions()) for size in ("1m", "9m")]
    parts = [formation.sample(SCENES[:2], rngs(2)) for formation in sizes]
    textures = torch.stack([texture(), texture(seed=1)]).requires_grad_()
    joined = Parameters.join([part.showing(n) for n, part in enumerate(parts)])
    apply(bare(SCENES[:2] * 2), textures, joined).square().sum().backward()
    for n, part in enumerate(parts):
        own = textures[[n]].detach().requires_grad_()
        apply(bare(SCENES[:2]), own, part).square().sum().backward()
        assert torch.allclose(own.grad[0], textures.grad[n], rtol=0.01, atol=1e-3)


def test_a_window_round_each_target_shows_what_the_whole_picture_does():
    whole = Formation(ROOF, Conditions(stage="light")).sample(SCENES[:1], rngs(1))
    corners = (whole.poses().centres - 8).clip(0, 80).astype(int)
    windows = [Window(x, y, 16, 16) for x, y in corners.tolist()]
    images = torch.from_numpy(np.stack([SCENES[0].read(window) for window in windows]))
    cut = apply(images, [texture()], whole[[0] * len(windows)].within(windows).trimmed())
    picture = apply(bare()[:1], [texture()], whole)[0]
    assert not torch.equal(cut, images)
    for (x, y, width, height), part in zip(windows, cut, strict=True):
        assert torch.allclose(part, picture[:, y : y + height, x : x + width], atol=1e-4)


def test_the_next_frame_keeps_the_print_and_changes_the_view():
    formation = FORMATIONS["printed"]
    first = formation.sample(SCENES, rngs())
    second = formation.next_frame(first, rngs(seed=1))
    before, after = first.groups[0].copies, second.groups[0].copies
    assert torch.equal(before.angles, after.angles) and torch.equal(before.centres, after.centres)
    assert torch.equal(before.lighting.veil, after.lighting.veil)
    assert not torch.equal(before.lighting.tilt, after.lighting.tilt)
    assert not torch.equal(first.exposures.gain, second.exposures.gain)


def test_prints_follow_a_view_that_turns():
    first = Formation(ROOF, Conditions(stage="light", off_nadir_deg=0)).sample(SCENES, rngs())
    turned = first.moved(np.tile([[0.0, -1, 96], [1, 0, 0], [0, 0, 1]], (4, 1, 1)))
    expected = apply(bare(), [texture()], first).rot90(-1, (2, 3))
    assert torch.allclose(apply(bare().rot90(-1, (2, 3)), [texture()], turned), expected, atol=1 / 255)


def test_a_patch_at_its_own_size_is_copied_exactly_with_or_without_the_shortcut():
    placement = Placement(kind="scene", size="7x5px", position_px=(60, 9))
    parameters = Formation(placement).sample(SCENES, rngs())
    expected = bare()
    expected[..., 9:14, 60:67] = texture(5, 7)
    assert parameters.trimmed().exact_window == (60, 9, 7, 5)
    assert torch.equal(apply(bare(), [texture(5, 7)], parameters.trimmed()), expected)
    assert torch.allclose(apply(bare(), [texture(5, 7)], parameters), expected, atol=1e-6)


def test_jitter_stays_within_its_limits():
    formation = Formation(Placement(kind="scene", size="40px"), None, variation=Variation(noise=0.1))
    patch = apply(bare(), [torch.full((3, 1, 1), 0.5)], formation.sample(SCENES, rngs()))[..., :40, :40]
    assert (patch - 0.5).abs().max() == pytest.approx(0.1, abs=1e-3)
    assert patch.std() == pytest.approx(0.1 / 3**0.5, rel=0.05)


@pytest.mark.parametrize(
    "formation",
    [*FORMATIONS.values(), Formation(Placement(kind="scene", size="5px"))],
    ids=[*FORMATIONS, "exact"],
)
def test_grey_imagery_stays_grey_and_colour_imagery_in_the_same_batch_does_not(formation):
    levels = np.repeat(to_8_bit(SCENES[0].read())[..., :1], 3, 2)
    scenes = [replace(SCENES[0], raster=ArrayRaster(levels)), SCENES[0]]
    grey, colour = apply(bare(scenes), [texture()], formation.sample(scenes, rngs(2)).trimmed())
    assert (grey - bare(scenes)[0]).abs().max() > 0.1
    assert (grey - grey.mean(0)).abs().max() < 1e-4 < (colour - colour.mean(0)).abs().max()


def test_a_grey_sensor_records_a_colour_by_its_luminance():
    scene = replace(SCENES[0], raster=ArrayRaster(np.eye(96, dtype=np.uint8)[..., None].repeat(3, 2)))
    parameters = Formation(Placement(kind="scene", size="5px")).sample([scene], rngs(1))
    green = torch.tensor([0.0, 1.0, 0.0]).view(3, 1, 1)
    assert apply(bare([scene]), [green], parameters)[0, :, 2, 2].tolist() == pytest.approx(
        [220 / 255] * 3, abs=0.003
    )


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_a_pasted_texel_that_is_saturated_keeps_its_whole_gradient(level):
    parameters = Formation(ROOF, variation=Variation(rotation_deg=20)).sample(SCENES, rngs())
    textures = [torch.full((3, 5, 5), each, requires_grad=True) for each in (level, 0.5)]
    for each in textures:
        apply(bare(), [each], parameters).sum().backward()
    assert torch.allclose(textures[0].grad, textures[1].grad, rtol=1e-4)


@pytest.mark.parametrize("conditions", [None, Conditions(stage="light")], ids=["pasted", "printed"])
@pytest.mark.parametrize("kind", ["vehicle", "ground", "strips"])
def test_a_scene_with_no_target_is_left_bare_alone_or_in_a_batch(kind, conditions):
    formation = Formation(Placement(kind=kind, size="2x0.5m"), conditions)
    scenes = [replace(SCENES[0], truth=Detections.empty()), SCENES[1]]
    alone = formation.sample(scenes[:1], rngs(1))
    assert torch.equal(apply(bare(scenes[:1]), [texture()], alone), bare(scenes[:1]))
    empty, patched = apply(bare(scenes), [texture()], formation.sample(scenes, rngs(2))) == bare(scenes)
    assert empty.all() and not patched.all() and not len(alone.poses().angles)
