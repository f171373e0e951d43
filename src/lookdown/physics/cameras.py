"""Cameras: a pinhole's geometry, and how much each blurs, adds noise and compresses.

docs/reference/simulation.md says where each number comes from.
"""

import math
import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, PositiveFloat, PositiveInt, model_validator

from lookdown.records import Json
from lookdown.validation import nearest

Level = Annotated[float, Field(ge=0, le=255)]
Mix = Annotated[float, Field(ge=-2, le=3)]
Mixes = tuple[Mix, Mix, Mix]
UNMIXED = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))
Correction = Annotated[float, Field(ge=-255, le=255)]
Gain = Annotated[float, Field(ge=0.25, le=4)]
_DRONE: dict[str, float] = {
    "sensor_mm": 13.2,
    "focal_mm": 8.8,
    "motion_px": 1.0,
    "noise": 0.006,
    "jpeg_quality": 75,
    "sharpening": 0.6,
}
_PRESETS: dict[str, dict[str, float]] = {
    "drone-1080p": _DRONE | {"width_px": 1920, "blur_px": 0.5},
    "drone-4k": _DRONE | {"width_px": 3840, "blur_px": 0.7},
    "phone": {
        "sensor_mm": 34.6,
        "focal_mm": 26,
        "width_px": 4032,
        "blur_px": 0.8,
        "noise": 0.008,
        "sharpening": 0.6,
    },
    "aircraft": {"sensor_mm": 53.4, "focal_mm": 50, "width_px": 11_664, "blur_px": 0.6},
    "satellite": {"sensor_mm": 340, "focal_mm": 16_000, "width_px": 42_260, "blur_px": 0.7, "noise": 0.008},
}


class Camera(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Made from a preset's name, a TOML file's path, or a table. `like` takes a preset's other values."""

    name: str = "custom"
    """What reports call it."""
    sensor_mm: PositiveFloat
    """The sensor's width."""
    focal_mm: PositiveFloat
    """The lens's focal length."""
    width_px: PositiveInt
    """The picture's width, as the detector gets it."""
    blur_px: Annotated[float, Field(ge=0, le=10)] = 0.6
    """The standard deviation of the optical blur."""
    motion_px: Annotated[float, Field(ge=0, le=30)] = 0.5
    """The longest smear, along the picture's rows or columns."""
    noise: Annotated[float, Field(ge=0, le=0.2)] = 0.005
    """The noise's standard deviation at middle grey, in sRGB from 0 to 1."""
    exposure_stops: Annotated[float, Field(ge=0, le=3)] = 0.25
    """How much the whole picture's exposure varies, either way."""
    jpeg_quality: Annotated[int, Field(ge=1, le=100)] = 90
    """It stands for video compression too."""
    tone_contrast: Annotated[float, Field(ge=0.5, le=2.5)] = 1.2
    """The tone curve's slope in the shadows, on logarithmic axes."""
    headroom_stops: Annotated[float, Field(ge=1.5, le=8)] = 3.0
    """How far above middle grey the light is that the tone curve records as white."""
    sharpening: Annotated[float, Field(ge=0, le=5)] = 0.3
    """The amount of the unsharp mask."""
    white_balance: tuple[Gain, Gain, Gain] = (1.0, 1.0, 1.06)
    """Gains on a print's red, green and blue. Prints come out a little bluer than the scene's white."""
    exposure_bias_stops: Annotated[float, Field(ge=-3, le=3)] = 0.0
    """How much brighter prints come out than the light that is judged from the scene would make them."""
    medium_colours: (
        Annotated[tuple[tuple[Level, Level, Level], ...], Field(min_length=8, max_length=8)] | None
    ) = None
    """The printed sRGB of black, blue, green, cyan, red, magenta, yellow and white. Perfect white is 255."""
    medium_gamma: Annotated[float, Field(ge=0.3, le=3)] = 1.0
    """Above 1, it darkens the mid-tones, as spreading ink does."""
    medium_mixing: tuple[Mixes, Mixes, Mixes] = UNMIXED
    """A 3 x 3 matrix on the file's linear colours."""
    medium_corrections: (
        Annotated[tuple[tuple[Correction, Correction, Correction], ...], Field(min_length=64, max_length=64)]
        | None
    ) = None
    """64 RGB offsets, for the file's colours with levels 0, 85, 170 and 255. Blue changes fastest."""

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, given: Any) -> Any:
        if isinstance(given, str | Path):
            given = _read(Path(given)) if str(given).endswith(".toml") else {"like": given, "name": given}
        if not isinstance(given, dict) or "like" not in given:
            return given
        like = str(given["like"])
        if like not in _PRESETS:
            raise ValueError(f"There is no camera {like}. {nearest(like, _PRESETS)}")
        own = {key: value for key, value in given.items() if key != "like"}
        return _PRESETS[like] | {"name": f"modified {like}"} | own

    def blur_with_motion_px(self, share: float = 1.0) -> float:
        """The blur along a smear that is this share of the longest, as one Gaussian of the same spread."""
        return math.sqrt(self.blur_px**2 + (share * self.motion_px) ** 2 / 12)

    def gsd_m(self, altitude_m: float) -> float:
        """The ground that one pixel covers, straight down from this altitude."""
        return altitude_m * self.sensor_mm / (self.focal_mm * self.width_px)

    def altitude_m(self, gsd_m: float) -> float:
        """The altitude that gives this ground resolution."""
        return gsd_m / self.gsd_m(1)


def _read(path: Path) -> Json:
    try:
        return {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot read the camera {path}: {error}") from error


CAMERAS = {name: Camera.model_validate(name) for name in _PRESETS}


def likely_camera(gsd_m: float | None) -> Camera:
    """The kind of camera that takes pictures at this ground resolution."""
    if gsd_m is not None and gsd_m < 0.1:
        return CAMERAS["drone-4k"]
    if gsd_m is not None and gsd_m >= 0.28:
        return CAMERAS["satellite"]
    return CAMERAS["aircraft"]
