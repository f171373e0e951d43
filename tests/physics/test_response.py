"""The camera's processing, the range of light on a print, and camera files that carry a calibration."""

import numpy as np
import pytest
import torch

from lookdown.formation.applying import apply
from lookdown.formation.sampling import Formation
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import draw_lighting
from lookdown.physics.media import MEDIA
from lookdown.physics.response import Response
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from lookdown.scenes.srgb import to_linear

DEFAULT = Conditions().response
GROUND = Scene(1, "a", "a", ArrayRaster(np.full((40, 40, 3), (125, 118, 100), np.uint8)))
STEADY = {"heading_deg": 0, "off_nadir_deg": 0, "shadow": 0, "cover": 0, "burn_out": 0}


def greys(*levels):
    return torch.tensor(levels)[:, None].expand(-1, 3)


def photographed(texture, **camera):
    conditions = Conditions(camera={"like": "aircraft", "noise": 0, **camera}, **STEADY)
    formation = Formation(Placement(kind="scene", size="20px", position_px=(10, 10)), conditions)
    parameters = formation.sample([GROUND], np.random.default_rng(0))
    return apply(torch.from_numpy(GROUND.read())[None], [texture], parameters)[0]


def test_the_tone_curve_keeps_middle_grey_deepens_black_and_clips_at_its_headroom():
    black, middle, white, beyond = to_linear(DEFAULT.developed(greys(0.02, 0.18, 1.43, 3.0)))[:, 0].tolist()
    assert black < 0.016 and middle == pytest.approx(0.18, abs=1e-4)
    assert 0.99 < white < 1 and beyond == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("response", [DEFAULT, Response(0.6, 0.6), Response(2.4, 30)])
def test_undoing_the_tone_curve_and_doing_it_again_leaves_a_scene_as_it_was(response):
    picture = torch.cat([torch.rand(500, 3, generator=torch.Generator().manual_seed(0)), greys(0.0, 1.0)])
    assert (response.developed(response.light_of(picture)) - picture).abs().max() < 0.5 / 255


def test_sharpening_puts_a_halo_on_a_print_and_leaves_the_scene_alone():
    white = torch.full((3, 1, 1), 0.8)
    plain, sharp = (photographed(white, sharpening=amount, blur_px=0.3)[1, 20] for amount in (0, 1.5))
    assert sharp.max() > plain.max() + 0.03 and sharp.min() < plain.min() - 0.01
    assert torch.allclose(sharp[[0, 3, 20]], plain[[0, 3, 20]], atol=1e-4)


def test_the_light_ranges_from_deep_blacks_to_a_print_that_the_sun_burns_out():
    lighting = draw_lighting(GROUND, 4000, Conditions(), np.random.default_rng(0))
    black, white = (
        255 * DEFAULT.developed(torch.tensor(reflectance * lighting.gain + lighting.veil))[:, 1]
        for reflectance in (0.019, 0.906)
    )
    assert black.min() < 25 and 28 < black.median() < 45
    assert ((black > 168) & (white > 254)).any() and (black > 100).float().mean() < 0.02


def test_a_camera_files_calibration_is_used_throughout(tmp_path):
    colours = [list(colour) for colour in MEDIA["office"].colours]
    (tmp_path / "mine.toml").write_text(f'like = "aircraft"\nmedium_colours = {colours}\n')
    mine = Conditions(camera=tmp_path / "mine.toml")
    assert mine.medium == mine.but(range="2x").medium == Conditions().but(camera=mine.camera).medium
    assert mine.inks == MEDIA["office"] and mine.but(medium="fabric").inks == "fabric"
    assert mine.but(camera="phone").medium == "matte" and Conditions(**mine.model_dump()).key == mine.key

    texture = torch.rand(3, 5, 5, generator=torch.Generator().manual_seed(0))
    changes = {
        "medium_colours": colours,
        "tone_contrast": 1.6,
        "headroom_stops": 5,
        "white_balance": (1.2, 1, 0.8),
        "exposure_bias_stops": 0.5,
        "blur_px": 1.2,
        "sharpening": 1.5,
    }
    for name, value in changes.items():
        assert (photographed(texture, **{name: value}) - photographed(texture)).abs().max() > 0.02, name
        assert Conditions(camera={"like": "aircraft", name: value}).key != Conditions().key
