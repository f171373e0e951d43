"""Which values a calibration has measured, and what limits it."""

import numpy as np

from lookdown.fieldwork.calibration.cells import samples_of_file
from lookdown.fieldwork.calibration.measuring import GAMUT_CORNERS, Calibration
from lookdown.fieldwork.calibration.original import Original

CORNER_NAMES = ("black", "blue", "green", "cyan", "red", "magenta", "yellow", "white")
_COLOUR_KEYS = (
    "medium_colours",
    "medium_gamma",
    "medium_mixing",
    "medium_corrections",
    "white_balance",
    "tone_contrast",
    "headroom_stops",
)
_NEAR_A_CORNER = 70
"""In levels, on every channel."""
_RELIABLE_FROM_PX = 100
_SAME_WIDTH = 1.1
_SOFT_FROM_PX = 1.5
_STRONG_CAST_STOPS = 0.4


def measured_keys(calibration: Calibration) -> list[str]:
    """The camera's fields that were fitted."""
    keys = list(_COLOUR_KEYS)
    if calibration.sharpness:
        keys += ["blur_px", "sharpening"]
        if calibration.sharpness.noise is not None:
            keys.append("noise")
    return keys


def limits_of(calibration: Calibration, original: Original) -> list[str]:
    """What was not measured, and what may not carry over from these photographs to a flight."""
    return [*_about_colours(calibration, original), *_about_optics(calibration)]


def _about_colours(calibration: Calibration, original: Original) -> list[str]:
    notes = []
    colours = samples_of_file(original.pixels).reshape(-1, 1, 3).astype(int)
    is_near = (abs(colours - GAMUT_CORNERS).max(2) <= _NEAR_A_CORNER).any(0)
    if missing := [name for name, near in zip(CORNER_NAMES, is_near, strict=True) if not near]:
        notes.append(
            f"{original.name} has no pure {', '.join(missing)}, so how those print is mostly assumed. "
            "The chart from `lookdown print --chart` has them all."
        )
    side_px = np.median([overview.sighting.side_px for overview in calibration.overviews])
    if side_px < _RELIABLE_FROM_PX:
        notes.append(
            f"The print is only {side_px:.0f} px across, so its colours bleed together and the medium is "
            f"measured less well than the errors suggest. Go closer, to {_RELIABLE_FROM_PX} px or more."
        )
    if abs(np.log2(calibration.camera.white_balance)).max() > _STRONG_CAST_STOPS:
        notes.append(
            "The photographs have a strong colour cast, which every simulated print will now have. Unless "
            "the deployed camera has it too, photograph the print again in daylight."
        )
    return notes


def _about_optics(calibration: Calibration) -> list[str]:
    sharpness = calibration.sharpness
    if sharpness is None:
        return ["The print has no clear edges, so blur, sharpening and noise were not measured."]
    notes = []
    if sharpness.noise is None:
        notes.append("Too little of the print is flat to measure the noise. Go closer, or use the chart.")
    if sharpness.blur_px > _SOFT_FROM_PX:
        notes.append(
            f"A blur of {sharpness.blur_px:.1f} px is more than a camera in focus has, and will make every "
            "simulated print weaker. Check the focus, and stand back until the printer's dots do not show."
        )
    width_px = calibration.sharpness_width_px
    if any(overview.sighting.frame_width_px != width_px for overview in calibration.overviews):
        notes.append(
            f"The pictures differ in size, so blur and noise come from those {width_px} px wide alone."
        )
    start = calibration.start.camera
    if not 1 / _SAME_WIDTH < width_px / start.width_px < _SAME_WIDTH:
        notes.append(
            f"The pictures are {width_px} px wide, and the {start.name} camera's are {start.width_px}. "
            "Unless they were cropped, set width_px, sensor_mm and focal_mm in the camera file, or altitudes "
            "will be wrong."
        )
    return notes
