import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rasterio
from PIL import Image, ImageOps

from lookdown.errors import LookdownError
from lookdown.scenes.imagery import photo
from lookdown.scenes.imagery.cache import DecodedImages
from lookdown.scenes.opening import check_images, open_images
from lookdown.scenes.rasters import ArrayRaster, open_raster, open_rasters
from lookdown.scenes.scene import Window

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def read(raster):
    return raster.read(Window(0, 0, raster.width, raster.height))


def planes(pixels):
    return np.asarray(pixels).transpose(2, 0, 1) / np.float32(255)


def write_bands(path, bands, driver="GTiff", **profile):
    count, height, width = bands.shape
    with rasterio.open(path, "w", driver, width, height, count, dtype=bands.dtype, **profile) as file:
        file.write(bands)
    return path


@pytest.fixture
def cache(monkeypatch):
    monkeypatch.setattr(photo, "DECODED", DecodedImages(3 * PIXELS.nbytes))
    return photo.DECODED


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(suffix, mode) for suffix in ("png", "tif") for mode in ("RGB", "RGBA", "L", "LA", "P", "1")]
    + [("tif", "CMYK"), ("jpg", "CMYK"), ("jpg", "L"), ("bmp", "RGB"), ("webp", "RGB")],
)
def test_every_kind_of_image_reads_as_rgb(tmp_path, suffix, mode):
    path = tmp_path / f"image.{suffix}"
    Image.fromarray(PIXELS).convert(mode).save(path)
    with Image.open(path) as image:
        expected = planes(image.convert("RGB"))
    window = open_raster(path).read(Window(7, 3, 20, 10))
    assert window.dtype == np.float32 and window.flags.c_contiguous
    np.testing.assert_allclose(window, expected[:, 3:13, 7:27], atol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(tmp_path, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(PIXELS).save(tmp_path / "a.jpg", exif=exif)
    with Image.open(tmp_path / "a.jpg") as image:
        assert np.array_equal(read(open_raster(tmp_path / "a.jpg")), planes(ImageOps.exif_transpose(image)))


@pytest.mark.parametrize("driver", ["GTiff", "PNG"])
def test_11_bit_images_share_one_scale(tmp_path, driver):
    bright = PIXELS.transpose(2, 0, 1).astype(np.uint16) * 8
    bright[:, 0, 0] = 65535
    paths = [write_bands(tmp_path / str(n), bright // n, driver) for n in (1, 4)]
    first, second = open_rasters(paths)
    np.testing.assert_allclose(read(first), (bright / 2047).clip(max=1), atol=1e-6)
    np.testing.assert_allclose(read(second), (bright // 4 / 2047).clip(max=1), atol=1e-6)
    assert second.fingerprint() == open_raster(paths[1]).fingerprint()


@pytest.mark.parametrize(
    ("dtype", "nodata", "value", "white"), [("uint16", 65535, 900, 2047), ("float32", np.nan, 0.5, 1)]
)
def test_no_data_is_black_and_does_not_set_the_scale(tmp_path, dtype, nodata, value, white):
    bands = np.full((3, 20, 20), value, dtype)
    bands[:, :10] = nodata
    pixels = read(open_raster(write_bands(tmp_path / "a.tif", bands, nodata=nodata)))
    assert not pixels[:, :10].any()
    np.testing.assert_allclose(pixels[:, 10:], value / white)


def test_colour_bands_are_found_among_many(tmp_path):
    path = write_bands(
        tmp_path / "a.tif", np.arange(5, dtype=np.uint8).reshape(5, 1, 1), photometric="minisblack"
    )
    with pytest.raises(LookdownError, match=r"a.tif has 5 bands.*--bands"):
        open_raster(path)
    assert (read(open_raster(path, bands=[3, 2, 1])) * 255).round().ravel().tolist() == [2, 1, 0]
    with rasterio.open(path, "r+") as file:
        file.descriptions = "Coastal", "Blue", "Green", "Yellow", "Red"
    assert (read(open_raster(path)) * 255).round().ravel().tolist() == [4, 2, 1]


def test_real_16_bit_images_are_neither_black_nor_white(real_data):
    for name in ("geotiff/sample_geotiff.tif", "tiff16/22042086_1531_256_1786_511.tif"):
        assert 0.15 < read(open_raster(real_data / "formats" / name)).mean() < 0.6


def test_crops_are_cached_within_a_bound_and_whole_reads_are_not(tmp_path, cache):
    paths = [tmp_path / f"{n}.png" for n in range(6)]
    for number, path in enumerate(paths):
        Image.fromarray(PIXELS + np.uint8(number)).save(path)
    rasters = open_rasters(paths)
    for raster in rasters:
        read(raster)
    assert cache.held_bytes == PIXELS.nbytes
    with ThreadPoolExecutor(3) as pool:
        crops = list(pool.map(lambda raster: raster.read(Window(0, 0, 1, 1)), rasters * 5))
    assert [round(crop[0, 0, 0] * 255) - PIXELS[0, 0, 0] for crop in crops] == [*range(6)] * 5
    assert cache.held_bytes == 3 * PIXELS.nbytes


def test_an_image_larger_than_the_cache_is_decoded_once(tmp_path, cache):
    cache.limit_bytes = 10
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    raster = open_raster(tmp_path / "a.png")
    read(raster)[:] = 0
    (tmp_path / "a.png").unlink()
    assert np.array_equal(read(raster), planes(PIXELS))


def test_a_window_outside_the_raster_is_refused():
    with pytest.raises(ValueError, match="not inside"):
        ArrayRaster(PIXELS).read(Window(50, 0, 20, 20))


def test_fingerprints_follow_the_pixels_not_the_file(tmp_path):
    for name, pixels in (("a", PIXELS), ("b", PIXELS), ("c", PIXELS[::-1])):
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    os.utime(tmp_path / "b.png", (0, 0))
    a, b, c = (open_raster(tmp_path / f"{name}.png").fingerprint() for name in "abc")
    assert a == b != c


def test_large_images_are_converted_in_strips(tmp_path, monkeypatch):
    monkeypatch.setattr(photo, "_STRIP_PIXELS", 420)
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    assert np.array_equal(read(open_raster(tmp_path / "a.png")), planes(PIXELS))


def test_a_large_image_that_is_needed_again_is_unpacked(tmp_path, cache, monkeypatch):
    monkeypatch.setattr(photo, "_UNPACK_OVER_PIXELS", 1)
    Image.fromarray(PIXELS).save(tmp_path / "a.png")
    first, other = open_rasters([tmp_path / "a.png"] * 2)
    for raster in (first, other, first, other):
        read(raster)
    (tmp_path / "a.png").unlink()
    assert np.array_equal(first.read(Window(7, 3, 20, 10)), planes(PIXELS[3:13, 7:27]))


def test_a_huge_tiff_is_read_by_window_without_torch(tmp_path):
    path = tmp_path / "huge.tif"
    with rasterio.open(
        path, "w", "GTiff", 20_000, 20_000, 3, dtype="uint8", tiled=True, sparse_ok=True
    ) as file:
        file.write(PIXELS.transpose(2, 0, 1), window=((19_960, 20_000), (19_940, 20_000)))
    assert np.array_equal(open_raster(path).read(Window(19_940, 19_960, 60, 40)), planes(PIXELS))
    code = "import sys, lookdown.api.inspecting; sys.exit(bool({'torch', 'rasterio'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_vrt_is_not_followed_whatever_its_name(tmp_path):
    write_bands(tmp_path / "private.tif", PIXELS.transpose(2, 0, 1))
    source = f"<SimpleSource><SourceFilename>{tmp_path}/private.tif</SourceFilename></SimpleSource>"
    vrt = (
        f'<VRTDataset rasterXSize="60" rasterYSize="40"><VRTRasterBand>{source}</VRTRasterBand></VRTDataset>'
    )
    for start in (b"", b"II*\0"):
        (tmp_path / "a.tif").write_bytes(start + vrt.encode())
        with pytest.raises(LookdownError, match="not an image"):
            open_raster(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "bmp"])
def test_cut_off_images_are_found_before_they_are_read(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(PIXELS).save(path)
    whole = path.read_bytes()
    path.write_bytes(whole + b"a camera's trailer")
    check_images(open_images([path]))
    path.write_bytes(whole[:-300])
    scenes = open_images([path])
    for use in (lambda: check_images(scenes), scenes[0].read):
        with pytest.raises(LookdownError, match=rf"a.{suffix} is cut off"):
            use()
