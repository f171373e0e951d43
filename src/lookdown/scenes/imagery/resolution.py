"""Ground resolution and view angle, from an image's own metadata."""

import math
import re
from typing import Any

import numpy as np
from PIL import ExifTags, Image

_EARTH_CENTRED_METRES = "EPSG:4978"
_TRUE_TO_SCALE = 0.005
_MAX_VIEW_ANGLE_DEG = 60
_FRAME_SHAPES = (5 / 4, 4 / 3, 3 / 2, 16 / 9)
_MIN_DJI_PHOTO_PX = 3000


def georeferenced_gsd_m(file: Any) -> float | None:
    """The side of a square that covers as much ground as the centre pixel of an open rasterio file."""
    if not file.crs or file.transform.is_identity or file.transform.is_degenerate:
        return None
    on_ground_m = _centre_pixel_side_m(file)
    if file.crs.is_geographic:
        return on_ground_m
    on_map_m = math.sqrt(abs(file.transform.determinant)) * file.crs.units_factor[1]
    if not file.crs.is_projected:  # A site's own grid has no place on the Earth, and no distortion.
        return on_map_m
    # Tiles of one map, in a projection such as UTM, should not differ in the fourth digit.
    if on_ground_m and math.isclose(on_ground_m, on_map_m, rel_tol=_TRUE_TO_SCALE):
        return on_map_m
    return on_ground_m


def _centre_pixel_side_m(file: Any) -> float | None:
    """None where the pixel has no place on the Earth."""
    from rasterio import transform, warp
    from rasterio._err import (
        CPLE_BaseError,
    )  # rasterio raises GDAL's errors, and has no public name for them.

    column, row = file.width / 2, file.height / 2
    xs, ys = transform.xy(file.transform, [row, row, row + 1], [column, column + 1, column], offset="ul")
    try:
        corner, across, down = np.transpose(
            warp.transform(file.crs, _EARTH_CENTRED_METRES, xs, ys, [0, 0, 0])
        )
    except CPLE_BaseError:
        return None
    side_m = math.sqrt(np.linalg.norm(np.cross(across - corner, down - corner)))
    return side_m if 0 < side_m < math.inf else None


def dji_view_angle_deg(xmp: bytes) -> float | None:
    """Degrees from straight down. A gimbal's pitch is 0 at the horizon and -90 straight down."""
    pitch_deg = _dji_number(xmp, b"GimbalPitchDegree")
    return None if pitch_deg is None else round(abs(90 + pitch_deg), 2)


def dji_gsd_m(xmp: bytes, exif: Image.Exif, size: tuple[int, int]) -> float | None:
    """Across the centre of a DJI photo, if the ground is level with the take-off point."""
    height_m = _dji_number(xmp, b"RelativeAltitude")
    angle_deg = dji_view_angle_deg(xmp)
    if height_m is None or height_m <= 0 or angle_deg is None or angle_deg > _MAX_VIEW_ANGLE_DEG:
        return None
    focal_mm = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not focal_mm or not _is_whole_frame(xmp, exif, size):
        return None
    # Equivalent focal lengths match diagonals. A 16:9 photo is a full-width crop, mostly of a 4:3 sensor.
    frame_mm = 36.0 if _has_shape(size, 3 / 2) else 34.6
    distance_m = height_m / math.cos(math.radians(angle_deg))
    return distance_m * frame_mm / (float(focal_mm) * max(size))


def _is_whole_frame(xmp: bytes, exif: Image.Exif, size: tuple[int, int]) -> bool:
    """Whether the photo is as the camera saved it. Metadata cannot tell a crop from a resized copy."""
    tags = exif.get_ifd(ExifTags.IFD.Exif)
    stated_size = {tags.get(ExifTags.Base.ExifImageWidth), tags.get(ExifTags.Base.ExifImageHeight)}
    if stated_size not in ({None}, set(size)):
        return False
    # Editors bring the stated size up to date, so the other signs of a crop count too.
    edited = re.search("[A-Za-z]{4}", str(exif.get(ExifTags.Base.Software, "")))  # DJI writes "v02.07.499".
    cropped = re.search(rb"crs:HasCrop(=[\"']|>)True", xmp)
    zoomed = tags.get(ExifTags.Base.DigitalZoomRatio, 1) > 1
    too_small = str(exif.get(ExifTags.Base.Model)).startswith("FC") and max(size) < _MIN_DJI_PHOTO_PX
    if edited or cropped or zoomed or too_small:
        return False
    return any(_has_shape(size, shape) for shape in _FRAME_SHAPES)


def _has_shape(size: tuple[int, int], shape: float) -> bool:
    return math.isclose(max(size) / min(size), shape, abs_tol=0.02)


def _dji_number(xmp: bytes, name: bytes) -> float | None:
    found = re.search(rb"drone-dji:%b(?:=[\"']|>)([-+]?\d+\.?\d*)" % name, xmp) if xmp else None
    return float(found[1]) if found else None
