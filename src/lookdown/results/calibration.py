"""What `lookdown calibrate` measured."""

from lookdown.records import Json, Record


class ColourErrors(Record, frozen=True):
    """Mean CIE76 differences from the photographs, over the inner 8 x 8 cells of a 10 x 10 view."""

    pasted: float
    """The file's own colours."""
    default: float
    """The simulation before calibration, in the typical light of the scene."""
    calibrated: float
    """The simulation after it, with each photograph's light fitted. Each cell is left out of its own fit."""


class UsedPicture(Record, frozen=True):
    """One photograph, or one frame of a video, that was measured."""

    file: str
    frame: int
    side_px: float
    """Of a square with the print's area."""
    delta_e: ColourErrors


class CalibrationResults(Record, frozen=True):
    """A calibration: the camera that was fitted, and how well it matches the photographs."""

    out: str
    """The camera file."""
    page: str
    patch: str
    """The name of the picture that was printed."""
    started_from: str
    """The name of the camera whose other values are kept."""
    camera: Json
    """The camera file's values."""
    measured: list[str]
    """Those of its keys that were fitted."""
    delta_e: ColourErrors
    delta_e_in_typical_light: float
    """As `delta_e.calibrated`, but in the light that is judged from the scene, as `delta_e.default` is."""
    pictures: list[UsedPicture]
    notes: list[str]
