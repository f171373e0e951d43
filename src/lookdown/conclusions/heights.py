"""The heights at which a camera is really flown, and which of them some imagery can stand for."""

from typing import Protocol

from lookdown.conclusions.wording import metres_in_words
from lookdown.units import Range

_DRONE_M = (30, 60, 90, 120)
"""Most countries cap a small drone at 120 m."""
_SURVEY_AIRCRAFT_M = (500, 1000, 2000, 3000)
_SMALL_SENSOR_MM = 25
_LARGE_SENSOR_MM = 40
_TELESCOPE_MM = 1000
_CLEARLY_HIGHER = 1.15
_HIGHEST = 3
"""As multiples of the height that the imagery stands for."""
_MULTIPLES = (1.5, 2)


class Optics(Protocol):
    """A camera's geometry."""

    @property
    def sensor_mm(self) -> float: ...
    @property
    def focal_mm(self) -> float: ...
    @property
    def width_px(self) -> int: ...


def usual_heights_m(camera: Optics) -> tuple[int, ...]:
    """Empty for a satellite, whose orbit is fixed, and for a camera that is not known to fly."""
    if camera.sensor_mm < _SMALL_SENSOR_MM:
        return _DRONE_M
    if camera.sensor_mm > _LARGE_SENSOR_MM and camera.focal_mm < _TELESCOPE_MM:
        return _SURVEY_AIRCRAFT_M
    return ()


def ranges_to_try(camera: Optics, coarsest_gsd_m: float | None) -> list[Range]:
    """The imagery's own, and the usual heights above it. With under two of those, multiples of its own."""
    heights = []
    if coarsest_gsd_m:
        own_m = coarsest_gsd_m / _gsd_m(camera, 1)
        heights = [each for each in usual_heights_m(camera) if _CLEARLY_HIGHER <= each / own_m <= _HIGHEST]
    if len(heights) < 2:
        return [Range(f"{multiple}x") for multiple in (1, *_MULTIPLES)]
    return [Range("1x"), *(Range(f"{height}m") for height in heights)]


def finer_imagery_sentence(camera: Optics, own_gsd_m: float | None) -> str | None:
    """What finer imagery would add. None if this imagery reaches the camera's lowest usual height."""
    if own_gsd_m is None:
        return "The imagery has no ground resolution, so the heights are unknown. Give --gsd for them."
    heights = usual_heights_m(camera)
    own_m = own_gsd_m / _gsd_m(camera, 1)
    if not heights or own_m < _CLEARLY_HIGHER * heights[0]:
        return None
    return (
        f"Such a camera is usually flown at {heights[0]:,} to {heights[-1]:,} m. This imagery stands for "
        f"{metres_in_words(own_m)} and cannot be made finer, so nothing lower was tested. From lower, a "
        f"print covers more pixels and may do more harm. Imagery of {_gsd_m(camera, heights[0]):.2g} m a "
        f"pixel would test it down to {heights[0]:,} m."
    )


def _gsd_m(camera: Optics, height_m: float) -> float:
    return height_m * camera.sensor_mm / (camera.focal_mm * camera.width_px)
