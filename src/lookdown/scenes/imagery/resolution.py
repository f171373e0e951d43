"""Ground resolution from an image's own metadata."""

import math
import re
from typing import Any

from PIL import ExifTags, Image

_EARTH_RADIUS_M = 6_371_000
_WEB_MERCATOR_RADIUS_M = 6_378_137
_MIN_DEPRESSION_DEG = 30


def georeferenced_gsd_m(file: Any) -> float | None:
    """The side of a square as large as the centre pixel of an open rasterio file."""
    crs, transform = file.crs, file.transform
    if not crs or transform.is_identity:
        return None
    side = math.sqrt(abs(transform.determinant)) * crs.units_factor[1]  # Metres, or radians.
    north = transform.d * file.width / 2 + transform.e * file.height / 2 + transform.f
    if crs.is_geographic:
        side *= _EARTH_RADIUS_M * math.sqrt(abs(math.cos(north * crs.units_factor[1])))
    elif "Pseudo-Mercator" in crs.wkt:  # Its metres are true only at the equator.
        side /= math.cosh(north / _WEB_MERCATOR_RADIUS_M)
    return side or None


def dji_gsd_m(xmp: bytes, exif: Image.Exif, size: tuple[int, int]) -> float | None:
    """Across the centre of a DJI photo, if the ground is level with the take-off point."""
    height_m, pitch_deg = _dji_number(xmp, b"RelativeAltitude"), _dji_number(xmp, b"GimbalPitchDegree")
    if height_m <= 0 or -pitch_deg < _MIN_DEPRESSION_DEG:
        return None
    focal_mm = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.FocalLengthIn35mmFilm)
    if not focal_mm:
        return None
    # Equivalent focal lengths match diagonals. A 16:9 photo is a full-width crop, mostly of a 4:3 sensor.
    frame_mm = 36.0 if math.isclose(max(size) / min(size), 1.5, abs_tol=0.02) else 34.6
    range_m = height_m / math.sin(math.radians(-pitch_deg))
    return range_m * frame_mm / (float(focal_mm) * max(size))


def _dji_number(xmp: bytes, name: bytes) -> float:
    found = xmp and re.search(rb"drone-dji:%b(?:=[\"']|>)([-+]?\d+\.?\d*)" % name, xmp)
    return float(found[1]) if found else 0.0
