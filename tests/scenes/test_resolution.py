import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.transform import Affine

from lookdown.scenes.opening import open_images


@pytest.mark.parametrize(
    ("crs", "transform", "gsd_m"),
    [
        ("EPSG:32616", Affine(0.5, 0, 733_601, 0, -0.5, 3_725_139), 0.5),
        ("EPSG:32616", Affine(0.3, 0.4, 733_601, 0.4, -0.3, 3_725_139), 0.5),
        ("EPSG:2227", Affine(1, 0, 6e6, 0, -1, 2e6), 0.3048),
        ("EPSG:4326", Affine(5.4e-6, 0, 10, 0, -2.7e-6, 60), 0.3),
        ("EPSG:3857", Affine(0.6, 0, 0, 0, -0.6, 8_399_738), 0.3),
        (None, Affine(2, 0, 0, 0, -2, 0), None),
    ],
    ids=["metres", "turned", "feet", "degrees", "web mercator at 60 north", "no units"],
)
def test_geotiff(tmp_path, crs, transform, gsd_m):
    with rasterio.open(tmp_path / "a.tif", "w", "GTiff", 4, 4, 1, crs, transform, "uint8") as file:
        file.write(np.zeros((1, 4, 4), np.uint8))
    assert open_images([tmp_path])[0].gsd_m == (gsd_m and pytest.approx(gsd_m, rel=0.005))


@pytest.mark.parametrize(("pitch", "gsd_m"), [(-90, 0.5), (-30, 1.0), (-10, None)])
def test_dji_photo(tmp_path, pitch, gsd_m):
    exif = Image.Exif()
    exif.get_ifd(0x8769)[0xA405] = 24
    xmp = f'<d drone-dji:RelativeAltitude="+100.00" drone-dji:GimbalPitchDegree="{pitch}"/>'
    Image.new("RGB", (300, 200)).save(tmp_path / "a.jpg", exif=exif, xmp=xmp.encode())
    assert open_images([tmp_path])[0].gsd_m == pytest.approx(gsd_m)
    assert open_images([tmp_path], gsd_m=0.2)[0].gsd_m == 0.2


def test_real_files(real_data):
    paths = real_data / "formats/geotiff", real_data / "aerial-cars/DJI_0019.JPG"
    assert [scene.gsd_m for scene in open_images(paths)] == pytest.approx([0.1, 0.5, 0.061], rel=0.01)
