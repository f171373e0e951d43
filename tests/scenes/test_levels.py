"""White levels, fills and bands: how stored values become a picture."""

import numpy as np
import pytest
import rasterio

from lookdown.errors import LookdownError
from lookdown.scenes.rasters import open_raster, open_rasters
from tests.scenes.files import read, write_bands

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")


def ramp(top, dtype="uint16", count=3):
    return np.linspace(top / 4, top, count * 40 * 60).reshape(count, 40, 60).astype(dtype)


@pytest.mark.parametrize("driver", ["GTiff", "PNG"])
def test_dark_and_bright_11_bit_images_get_one_level_despite_hot_pixels(tmp_path, driver):
    for top in (400, 2000):
        bands = ramp(top)
        bands[:, 0, 0] = 65535
        pixels = read(open_raster(write_bands(tmp_path / str(top), bands, driver)))
        np.testing.assert_allclose(pixels, (bands / 2047).clip(max=1), atol=1e-6)


def test_a_files_pixels_do_not_depend_on_its_neighbours(tmp_path):
    paths = [write_bands(tmp_path / f"{top}.tif", ramp(top)) for top in (1900, 60_000)]
    among_others, brighter = open_rasters(paths)
    alone = open_raster(paths[0])
    assert (among_others.white, brighter.white) == (2047, 65535)
    assert np.array_equal(read(among_others), read(alone))
    assert among_others.fingerprint() == alone.fingerprint()


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("dtype", "fill", "top", "white"),
    [
        ("uint16", 65535, 900, 2047),
        ("uint16", 9999, 1900, 2047),
        ("int16", 32767, 4000, 4095),
        ("int16", -32768, 1900, 2047),
        ("float32", -9999, 0.5, 1),
        ("float32", float(np.finfo("float32").max), 0.5, 1),
        ("float32", np.nan, 0.5, 1),
    ],
)
def test_a_filled_border_is_black_and_does_not_set_the_level(tmp_path, dtype, fill, top, white, declared):
    bands = ramp(top, dtype)
    bands[:, :25] = fill
    pixels = read(open_raster(write_bands(tmp_path / "a.tif", bands, nodata=fill if declared else None)))
    assert not pixels[:, :25].any()
    np.testing.assert_allclose(pixels[:, 25:], bands[:, 25:] / white, atol=1e-6)


@pytest.mark.parametrize(("top", "limit"), [(1900, 4095), (50_000, 65535)])
def test_a_cloud_at_the_sensors_limit_stays_white(tmp_path, top, limit):
    bands = ramp(top)
    bands[:, :10] = limit
    assert (read(open_raster(write_bands(tmp_path / "a.tif", bands)))[:, :10] == 1).all()


def test_the_option_comes_before_the_header_and_the_header_before_the_pixels(tmp_path):
    path = write_bands(tmp_path / "a.tif", ramp(900), nbits=12)
    assert open_raster(path).white == 4095
    chosen = open_raster(path, white_level=1000)
    np.testing.assert_allclose(read(chosen), ramp(900) / 1000, atol=1e-6)
    assert chosen.fingerprint() != open_raster(path).fingerprint()


@pytest.mark.parametrize("bands", [ramp(-20, "float32"), ramp(4, "float32") - 2.5, ramp(-900, "int16")])
def test_values_that_are_not_brightness_are_refused(tmp_path, bands):
    with pytest.raises(LookdownError, match=r"a.tif holds negative values"):
        read(open_raster(write_bands(tmp_path / "a.tif", bands)))


def test_reflectance_may_dip_below_zero(tmp_path):
    bands = ramp(0.4, "float32") - 0.13
    np.testing.assert_allclose(read(open_raster(write_bands(tmp_path / "a.tif", bands))), bands.clip(min=0))


def test_complex_values_are_refused(tmp_path):
    with pytest.raises(LookdownError, match=r"a.tif holds complex numbers"):
        open_raster(write_bands(tmp_path / "a.tif", ramp(900, "complex64", count=1)))


def test_bands_are_found_by_name_or_asked_for(tmp_path):
    def stored_values(raster):
        return (read(raster) * 255).round().ravel().tolist()

    bands = np.arange(1, 6, dtype=np.uint8).reshape(5, 1, 1)
    path = write_bands(tmp_path / "a.tif", bands, photometric="minisblack")
    with pytest.raises(LookdownError, match=r"a.tif has 5 bands.*--bands"):
        open_raster(path)
    reversed_, single = open_raster(path, bands=[3, 2, 1]), open_raster(path, bands=[4])
    assert (stored_values(reversed_), stored_values(single)) == ([3, 2, 1], [4, 4, 4])
    assert single.grey and single.fingerprint() != reversed_.fingerprint()
    with rasterio.open(path, "r+") as file:
        file.descriptions = "Coastal", "Blue", "Green", "Yellow", "Red"
    assert stored_values(open_raster(path)) == [5, 3, 2]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bands": [1, 2]}, "--bands is 1,2"),
        ({"bands": [0, 1, 2]}, "counted from 1"),
        ({"bands": [4]}, "has no band 4"),
        ({"white_level": 0}, "--white-level is 0"),
    ],
)
def test_useless_options_are_refused(tmp_path, options, message):
    with pytest.raises(LookdownError, match=message):
        open_raster(write_bands(tmp_path / "a.tif", ramp(900)), **options)


def test_real_16_bit_images_are_neither_black_nor_white(real_data):
    for name in ("geotiff/sample_geotiff.tif", "tiff16/22042086_1531_256_1786_511.tif"):
        assert 0.15 < read(open_raster(real_data / "formats" / name)).mean() < 0.6
