"""`calibrate`, on footage of a print through a known printer and camera."""

import json
import re

import numpy as np
import pytest
from PIL import Image, ImageCms

import lookdown
from lookdown.fieldwork import outlines
from lookdown.fieldwork.calibration.cells import CELL_COUNT, FOLD_OF_CELL, samples_of_file, to_lab
from lookdown.fieldwork.calibration.colour_fit import ColourModel
from lookdown.fieldwork.printing.chart import chart_pixels
from lookdown.patches.controls import noise
from lookdown.physics.conditions import Conditions
from lookdown.physics.media import MEDIA
from tests.fieldwork import chart_shots, flights

KNOWN = {
    "like": "drone-1080p",
    "blur_px": 0.9,
    "sharpening": 1.0,
    "tone_contrast": 1.45,
    "exposure_stops": 0.03,
}
TRUTH = chart_shots.SimulatedCamera(KNOWN, "office", stops=0.2)


@pytest.fixture(scope="module")
def chart_frames():
    frames, _ = chart_shots.film(chart_pixels(), TRUTH, 130, 3)
    return frames


def test_a_known_camera_and_medium_are_recovered_from_h264(chart_frames, tmp_path, cli):
    folder = tmp_path / "secret client"
    chart = lookdown.print(chart=True, out=folder / "chart.pdf")["files"]["chart"]
    flights.write_video(folder / "<b>.mp4", chart_frames, np.arange(3) / 30, crf=21)
    Image.fromarray(chart_frames[0][:100, :100]).save(folder / "ground.jpg")
    command = "calibrate", chart, folder, "--out", folder / "mine.toml"
    code, printed, error = cli(*command, "--json")
    assert code == 0, error
    found = json.loads(printed)
    errors = found["delta_e"]
    assert errors["calibrated"] < 3 < 7 < errors["default"] < errors["pasted"]
    assert any("not found in ground.jpg" in note for note in found["notes"])

    conditions = Conditions(camera=folder / "mine.toml")
    assert (conditions.camera.name, conditions.medium) == ("mine", "calibrated")
    assert conditions.camera.blur_px == pytest.approx(0.9, rel=0.15)
    assert conditions.camera.tone_contrast == pytest.approx(1.45, abs=0.15)
    assert chart_shots.error_on_other_colours(folder / "mine.toml", TRUTH) < 3

    page = (folder / "mine.html").read_text()
    assert all(
        title in page for title in ("The file", "Default simulation", "Calibrated simulation", "Photograph")
    )
    assert "<b>" not in page and "secret client" not in page + (folder / "mine.toml").read_text()
    code, _, error = cli(*command)
    assert (code, "--overwrite" in error) == (2, True)


def test_a_patch_without_markers_is_measured_from_a_box_in_its_photos_own_colours(tmp_path, cli):
    pixels = noise(8, 8, 2)
    Image.fromarray(pixels).save(tmp_path / "patch.png")
    (frame,), outline = chart_shots.film(pixels, TRUTH, 110, 1, markers=False)
    # This profile swaps red and blue, so the photo is right only if the profile is honoured.
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    Image.fromarray(frame[..., ::-1]).save(tmp_path / "photo.tif", icc_profile=swapped)
    x0, y0, x1, y1 = outlines.bounds(outline).round()
    (tmp_path / "boxes.csv").write_text(f"x,y,width,height\n{x0},{y0},{x1 - x0},{y1 - y0}\n")
    arguments = "--boxes", tmp_path / "boxes.csv", "--out", tmp_path / "mine.toml"
    code, printed, error = cli("calibrate", tmp_path / "patch.png", tmp_path, *arguments)
    assert code == 0, error
    assert float(re.search(r"calibrated (\d+\.\d)", printed)[1]) < 3
    assert "so how those print is mostly assumed" in printed
    assert Conditions(camera=tmp_path / "mine.toml").camera.blur_px == pytest.approx(0.9, rel=0.15)


def test_a_cell_that_is_left_out_has_no_say_in_the_fit():
    samples = samples_of_file(chart_pixels())
    model = ColourModel(Conditions(), MEDIA["matte"], samples, [np.full((10, 3), 0.5)])
    photographed = (samples.mean(1)[None] / 300 + 0.1) ** 2.2
    is_seen = FOLD_OF_CELL != 0
    spoilt = np.where(is_seen[:, None], photographed, np.ones((CELL_COUNT, 3)))
    assert model.fit(photographed, is_seen).conditions == model.fit(spoilt, is_seen).conditions


def test_cielab_gives_the_published_values():
    lab = to_lab(np.array([[1.0, 1, 1], [1, 0, 0], [0, 0, 1]]))
    assert lab == pytest.approx(
        np.array([[100, 0, 0], [53.24, 80.09, 67.2], [32.3, 79.19, -107.86]]), abs=0.1
    )


def brighter(frame):
    return (frame * 1.7).clip(0, 255).astype(np.uint8)


def smaller(frame):
    return np.asarray(Image.fromarray(frame).reduce(4))


@pytest.mark.parametrize(
    ("picture", "change", "box", "message"),
    [
        (np.full((8, 8, 3), (200, 0, 90), np.uint8), np.asarray, "", "too few colours.*it has 1,"),
        (noise(200, 200, 0), np.asarray, "", "too few colours"),
        (noise(10, 10, 0)[..., [0, 0, 0]], np.asarray, "", "too few colours"),
        (None, brighter, "", "clipped in photo.png"),
        (None, smaller, "27,21,36,37", "too small to measure in photo.png"),
        (None, smaller, "", "not found in photo.png.*Go closer"),
        (noise(10, 10, 0), np.asarray, "", "does not look like the picture"),
    ],
)
def test_what_cannot_be_measured_is_refused_with_the_cause(
    chart_frames, tmp_path, picture, change, box, message
):
    Image.fromarray(change(chart_frames[0])).save(tmp_path / "photo.png")
    patch = "chart" if picture is None else tmp_path / "patch.png"
    if picture is not None:
        Image.fromarray(picture).save(patch)
    (tmp_path / "boxes.csv").write_text(f"x,y,width,height\n{box}\n")
    with pytest.raises(lookdown.LookdownError, match=message):
        lookdown.calibrate(
            patch, tmp_path / "photo.png", boxes=tmp_path / "boxes.csv", out=tmp_path / "a.toml"
        )
    assert not list(tmp_path.glob("a.*"))
