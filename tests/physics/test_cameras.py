import io
import math

import numpy as np
import pytest
import torch
from PIL import Image

from lookdown import LookdownError
from lookdown.physics.ambient import ambient_of
from lookdown.physics.cameras import CAMERAS, Camera
from lookdown.physics.conditions import Conditions
from lookdown.physics.filming import filmed
from lookdown.physics.sensor import compressed, draw_exposures, recorded, with_halved_colour
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene, Window
from lookdown.scenes.srgb import to_linear, to_srgb


def picture(grey, gsd_m=0.1, boxes=()):
    raster = ArrayRaster(np.repeat(np.asarray(grey, np.uint8)[..., None], 3, 2))
    return Scene(1, "a.png", "a", raster, Detections.of(boxes, [0] * len(boxes)), gsd_m=gsd_m)


def test_ground_resolution_is_the_pinhole_s():
    field_of_view = 2 * math.atan(13.2 / 2 / 8.8)
    swath_m = 2 * 400 * 0.3048 * math.tan(field_of_view / 2)
    assert Conditions(camera="drone-1080p", range="400 ft").gsd_m(None) == pytest.approx(swath_m / 1920)
    assert Conditions(camera="drone-4k", range=121.92).gsd_m(None) == pytest.approx(swath_m / 3840)
    assert Conditions(camera="satellite", range="617km").gsd_m(None) == pytest.approx(0.31, rel=0.01)
    assert all(camera.altitude_m(camera.gsd_m(75)) == pytest.approx(75) for camera in CAMERAS.values())


def test_a_camera_comes_from_a_file_or_a_table(tmp_path):
    (tmp_path / "mine.toml").write_text('\ufefflike = "phone"\r\nwidth_px = 1008\r\n', encoding="utf-8")
    mine = Camera.model_validate(tmp_path / "mine.toml")
    assert (mine.name, mine.gsd_m(1)) == ("mine", pytest.approx(4 * CAMERAS["phone"].gsd_m(1)))
    assert Conditions(camera=mine).key == Conditions(camera={"like": "phone", "width_px": 1008}).key
    assert Conditions(**Conditions(camera=mine).model_dump()).camera == mine


def test_imagery_is_never_made_finer_and_an_altitude_needs_a_resolution():
    flat, low = np.zeros((64, 64)), Conditions(camera="drone-1080p", range="100ft")
    with pytest.raises(
        LookdownError, match=r"resolves 0.0238 m a pixel, but a.png has only 0.1.*128m or more"
    ):
        filmed(picture(flat), low)
    with pytest.raises(LookdownError, match=r"no ground resolution.*--gsd"):
        filmed(picture(flat, None), low)
    same = picture(flat, 0.1524)
    assert filmed(same, Conditions(range="0.15m/px")) is same


def test_a_coarser_view_averages_light_and_keeps_its_boxes_on_their_vehicles():
    grey = (np.indices((96, 120)).sum(0) % 2) * 255
    grey[30:60, 60:90] = 0
    seen = filmed(picture(grey, boxes=[[60, 30, 90, 60]]), Conditions(range="0.3m/px"))
    pixels = seen.read()[0]
    assert (pixels.shape, seen.gsd_m) == ((32, 40), pytest.approx(0.3))
    assert pixels[5, 5] == pytest.approx(0.735, abs=0.005)
    darkness = pixels[5, 5] ** 2.2 - pixels[5:25, 15:35] ** 2.2
    middle = [(darkness * (axis + 0.5)).sum() / darkness.sum() for axis in np.mgrid[5:25, 15:35][::-1]]
    assert middle == pytest.approx(seen.truth.centres[0], abs=0.1)
    assert np.allclose(seen.read(Window(18, 7, 9, 9))[0], pixels[7:16, 18:27], atol=1e-6)


def test_the_frame_keeps_its_size_for_a_detector_that_resizes():
    scene = picture(np.full((64, 64), 90), boxes=[[8, 8, 40, 24]])
    seen = filmed(scene, Conditions(range="2x"), frame_px=4096)
    assert (seen.width, seen.truth.boxes.tolist()) == (64, [[4, 4, 20, 12]])
    assert np.allclose(seen.read(), 90 / 255, atol=1e-3)


def test_light_follows_the_scene():
    ground = np.random.default_rng(0).uniform(0, 1, (64, 64))
    dusk, noon, hazy, sand = (
        ambient_of(picture(darkest + ground * span), Conditions().response)
        for darkest, span in ((0, 40), (0, 220), (60, 160), (120, 60))
    )
    assert dusk.white < 0.1 and noon.white >= 0.8
    assert noon.airlight == 0 and hazy.airlight > 0.03
    assert sand.airlight == 0, "nothing in it is dark enough to read haze from"


def test_exposure_and_noise_are_as_stated():
    camera = CAMERAS["phone"]
    exposures = draw_exposures(camera, np.random.default_rng(0).spawn(200), [False] * 200)
    shots = recorded(torch.full((200, 3, 16, 16), 0.46), camera, exposures)
    stops = 2.2 * torch.log2(shots.mean((1, 2, 3)) / 0.46)
    assert stops.abs().max() == pytest.approx(camera.exposure_stops, rel=0.1)
    assert shots.std((1, 2, 3)).mean() == pytest.approx(camera.noise, rel=0.1)


@pytest.mark.parametrize("stops", [-1, -0.25, 0.25, 1])
def test_exposure_in_srgb_agrees_with_a_gain_on_the_light(stops):
    camera = Camera.model_validate({"like": "phone", "noise": 0})
    ramp = torch.linspace(0, 1, 256).expand(1, 3, 1, 256)
    exposures = draw_exposures(camera, [np.random.default_rng(0)], [False])._replace(
        gain=torch.tensor([2.0**stops])
    )
    expected = to_srgb((to_linear(ramp) * 2**stops).clamp(max=1))
    assert (recorded(ramp, camera, exposures) - expected).abs().max() < 1.1 / 255


def test_compression_is_the_real_codec_and_its_stand_in_is_near_it():
    blocks = torch.rand(1, 3, 11, 11, generator=torch.Generator().manual_seed(0))
    image = (blocks.repeat_interleave(3, 2).repeat_interleave(3, 3) * 255).round() / 255
    file = io.BytesIO()
    Image.fromarray((image[0] * 255).round().byte().permute(1, 2, 0).numpy()).save(file, "JPEG", quality=90)
    real = compressed(image, [90])
    assert np.array_equal((real[0] * 255).round().permute(1, 2, 0), np.asarray(Image.open(file)))
    assert (with_halved_colour(image) - real).abs().mean() < 0.4 * (image - real).abs().mean()
