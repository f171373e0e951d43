"""A patch that was saved by another program opens as a viewer shows it."""

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageCms

from lookdown import LookdownError, Patch
from lookdown.patches.controls import noise

RAMP = np.tile(np.linspace(0, 1, 64), (4, 1))


def loaded(image, path, **options):
    image.save(path, **options)
    return Patch.load(path, size="1m").pixels


@pytest.mark.parametrize(
    ("levels", "name"),
    [
        ((RAMP * 65535).round().astype("<u2"), "p.png"),
        ((RAMP * 65535).round().astype(">u2"), "p.tif"),
        ((RAMP * 65535).round().astype(np.int32), "p.tif"),
        (RAMP.astype(np.float32), "p.tif"),
    ],
)
def test_a_deep_grey_ramp_is_still_a_ramp(levels, name, tmp_path):
    pixels = loaded(Image.fromarray(levels), tmp_path / name)
    assert abs(pixels - 255 * RAMP[..., None]).max() <= 0.51


@pytest.mark.parametrize("odd", [np.inf, np.nan, -0.5, 255])
def test_a_float_picture_with_values_that_are_no_colour_is_refused(odd, tmp_path):
    levels = RAMP.astype(np.float32)
    levels[0, 0] = odd
    with pytest.raises(LookdownError, match=r"p.tif holds values that are not from 0 to 1"):
        loaded(Image.fromarray(levels), tmp_path / "p.tif")


def test_transparent_parts_are_bare_paper(tmp_path):
    red = Image.fromarray(np.array([[[200, 0, 0, 255], [200, 0, 0, 128], [0, 0, 0, 0]]], np.uint8))
    assert loaded(red, tmp_path / "p.png").tolist() == [[[200, 0, 0], [227, 127, 127], [255, 255, 255]]]
    palette = Image.fromarray(np.array([[0, 90]], np.uint8)).convert("P")
    assert loaded(palette, tmp_path / "q.png", transparency=0).tolist() == [[[255] * 3, [90] * 3]]
    deep = Image.fromarray(np.array([[0, 90 * 257]], np.uint16))
    assert loaded(deep, tmp_path / "r.png", transparency=0).tolist() == [[[255] * 3, [90] * 3]]


def test_a_picture_is_turned_as_its_exif_asks(tmp_path):
    pixels, exif = noise(3, 5, 0), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    assert np.array_equal(
        loaded(Image.fromarray(pixels), tmp_path / "p.png", exif=exif), np.rot90(pixels, -1)
    )


def test_a_colour_profile_is_honoured(real_data, tmp_path):
    press = (real_data / "formats/icc/FOGRA39L_coated.icc").read_bytes()
    red, green, blue = loaded(
        Image.new("CMYK", (2, 2), (255, 0, 0, 0)), tmp_path / "p.tif", icc_profile=press
    )[0, 0]
    assert red < 40 and 140 < green < 175 and 210 < blue < 240, "a press's cyan, not the screen's"


def test_an_srgb_profile_changes_nothing_and_a_broken_one_is_refused(tmp_path):
    pixels, srgb = noise(8, 8, 0), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    assert np.array_equal(loaded(Image.fromarray(pixels), tmp_path / "p.png", icc_profile=srgb), pixels)
    with pytest.raises(LookdownError, match=r"colour profile in the patch .*q.png"):
        loaded(Image.fromarray(pixels), tmp_path / "q.png", icc_profile=b"not a profile")
