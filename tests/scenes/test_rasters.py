import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pillow_heif
import pytest
import rasterio
from PIL import Image, ImageOps

from lookdown.errors import LookdownError
from lookdown.scenes.chipping import crop
from lookdown.scenes.imagery import photo
from lookdown.scenes.imagery.cache import DecodedImages
from lookdown.scenes.opening import check_images, open_images
from lookdown.scenes.rasters import ArrayRaster, open_raster, open_rasters
from lookdown.scenes.resampling import resized
from lookdown.scenes.scene import Window
from tests.scenes.files import read, write_bands

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
PIXELS = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)


def planes(pixels):
    return np.asarray(pixels).transpose(2, 0, 1) / np.float32(255)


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


@pytest.mark.parametrize(
    ("suffix", "format"),
    [("jfif", "JPEG"), ("jp2", "JPEG2000"), ("j2k", "JPEG2000"), ("ppm", "PPM"), ("avif", "AVIF")],
)
def test_less_usual_formats_are_found_and_read(tmp_path, suffix, format):
    path = tmp_path / f"image.{suffix}"
    Image.fromarray(PIXELS).save(path, format)
    (scene,) = open_images([tmp_path])
    with Image.open(path) as image:
        np.testing.assert_allclose(scene.read(), planes(image), atol=1e-6)


def test_heic_is_read(tmp_path):
    picture = Image.new("RGB", (64, 48), (200, 90, 30))
    pillow_heif.from_pillow(picture).save(tmp_path / "image.heic", quality=90)
    (scene,) = open_images([tmp_path])
    np.testing.assert_allclose(scene.read(), planes(picture), atol=0.02)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_grey_imagery_is_known_however_it_is_stored(tmp_path, suffix):
    grey = Image.fromarray(PIXELS).convert("L")
    with_a_red_car = grey.convert("RGB")
    with_a_red_car.paste("red", (40, 20, 46, 24))
    pictures = [grey, grey.convert("RGB"), with_a_red_car, Image.new("RGB", grey.size, "white")]
    for number, picture in enumerate(pictures):
        picture.save(tmp_path / f"{number}.{suffix}")
    scenes = open_images([tmp_path])
    assert [scene.grey for scene in scenes] == [True, True, False, False]
    parts = [resized(crop(scene, Window(0, 0, 16, 16)), 0.5) for scene in scenes]
    assert [part.grey for part in parts] == [True, True, False, False]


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
