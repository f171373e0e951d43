import numpy as np
import pytest
from PIL import ExifTags, Image
from rasterio.transform import Affine

from lookdown.scenes.opening import open_images
from tests.scenes.files import write_bands

AT_55_NORTH = Affine(0.3, 0, 1e6, 0, -0.3, 7_326_838)
MAPS = {
    "metres": ("EPSG:32616", Affine(0.5, 0, 733_601, 0, -0.5, 3_725_139), 0.5),
    "turned": ("EPSG:32616", Affine(0.3, 0.4, 733_601, 0.4, -0.3, 3_725_139), 0.5),
    "feet": ("EPSG:2227", Affine(1, 0, 6e6, 0, -1, 2e6), 0.3048),
    "degrees": ("EPSG:4326", Affine(5.4e-6, 0, 10, 0, -2.7e-6, 60), 0.3),
    "web Mercator at 60 north": ("EPSG:3857", Affine(0.6, 0, 0, 0, -0.6, 8_399_738), 0.3),
    "world Mercator": ("EPSG:3395", AT_55_NORTH, 0.1725),
    "Google's old code": ("EPSG:900913", AT_55_NORTH, 0.173),
    "Esri's old code": ("ESRI:102113", AT_55_NORTH, 0.173),
    "plate carree at 60 north": ("EPSG:4087", Affine(1, 0, 0, 0, -1, 6_679_169), 0.5**0.5),
    "a site's own grid": ('LOCAL_CS["site",UNIT["metre",1]]', Affine(0.2, 0, 0, 0, -0.2, 0), 0.2),
    "off the Earth": ("EPSG:32616", Affine(0.5, 0, 1e12, 0, -0.5, 1e12), None),
    "no units": (None, Affine(2, 0, 0, 0, -2, 0), None),
}
STATED_SIZE = {ExifTags.Base.ExifImageWidth: 300, ExifTags.Base.ExifImageHeight: 200}


@pytest.mark.parametrize("name", MAPS)
def test_geotiff_gives_true_ground_distance(tmp_path, name):
    crs, transform, gsd_m = MAPS[name]
    write_bands(tmp_path / "a.tif", np.zeros((1, 4, 4), np.uint8), crs=crs, transform=transform)
    assert open_images([tmp_path])[0].gsd_m == (pytest.approx(gsd_m, rel=0.005) if gsd_m else None)


def dji_photo(folder, pitch=-90, size=(300, 200), tags=STATED_SIZE, software="v02.07.499"):
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = software
    exif.get_ifd(ExifTags.IFD.Exif).update({ExifTags.Base.FocalLengthIn35mmFilm: 24, **tags})
    xmp = f'<d drone-dji:RelativeAltitude="+100.00" drone-dji:GimbalPitchDegree="{pitch}"/>'
    Image.new("RGB", size).save(folder / "a.jpg", exif=exif, xmp=xmp.encode())
    return open_images([folder])[0]


@pytest.mark.parametrize(("pitch", "gsd_m", "angle_deg"), [(-90, 0.5, 0), (-30, 1.0, 60), (-10, None, 80)])
def test_dji_photo(tmp_path, pitch, gsd_m, angle_deg):
    scene = dji_photo(tmp_path, pitch)
    assert (scene.gsd_m, scene.view_angle_deg) == (pytest.approx(gsd_m), angle_deg)
    assert open_images([tmp_path], gsd_m=0.2)[0].gsd_m == 0.2


@pytest.mark.parametrize(
    "change",
    [
        {"size": (150, 100)},
        {"size": (200, 200), "tags": {}},
        {"software": "Adobe Photoshop 25.0"},
        {"tags": {**STATED_SIZE, ExifTags.Base.DigitalZoomRatio: 2}},
    ],
    ids=["cropped or resized", "cropped, with no stated size", "edited", "zoomed"],
)
def test_a_dji_photo_that_may_not_be_the_whole_frame_has_no_resolution(tmp_path, change):
    scene = dji_photo(tmp_path, **change)
    assert (scene.gsd_m, scene.view_angle_deg) == (None, 0)


def test_real_files(real_data):
    paths = real_data / "formats/geotiff", real_data / "aerial-cars/DJI_0019.JPG"
    assert [scene.gsd_m for scene in open_images(paths)] == pytest.approx([0.1, 0.5, 0.061], rel=0.01)
