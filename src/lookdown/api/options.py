"""From the shared options to the settings that the lower layers take."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from lookdown.errors import LookdownError
from lookdown.options import CameraOptions, DataOptions
from lookdown.physics.cameras import CAMERAS, likely_camera
from lookdown.validation import Place, as_option, checked

if TYPE_CHECKING:
    from lookdown.physics.conditions import Conditions


def reader_settings(options: DataOptions) -> Any:
    """The data options as keywords, under the names that `open_data` and a study's data table use."""
    return {
        "format": options.get("format"),
        "gsd_m": options.get("gsd"),
        "classes": options.get("classes"),
        "merge_classes": options.get("merge_classes", False),
        "group_by": options.get("group_by"),
        "bands": options.get("bands"),
        "white_level": options.get("white_level"),
    }


def asks_for_a_camera(options: CameraOptions) -> bool:
    """True if any option of the simulated print and camera is given."""
    return any(options.get(name) is not None for name in CameraOptions.__annotations__)


def conditions_of(options: CameraOptions, gsd_m: float | None) -> Conditions:
    """With no camera named, the kind that takes imagery of this ground resolution."""
    camera, altitude = options.get("camera"), options.get("altitude")
    if camera is None and altitude is None:
        camera = likely_camera(gsd_m)
    return conditions_from(camera, altitude, options.get("medium"), options.get("view_angle"))


def conditions_from(
    camera: Any, altitude: str | float | None, medium: str | Path | None, view_angle: float | None = None
) -> Conditions:
    """The conditions that these options name, checked."""
    # This imports torch, which reading data does without.
    from lookdown.physics.conditions import Conditions

    if altitude is not None and camera is None:
        raise LookdownError(f"--altitude needs --camera: {', '.join(CAMERAS)}, or a TOML file.")

    def option(place: Place) -> str:
        return "--altitude" if place == ("range",) else " ".join([as_option(place[:1]), *map(str, place[1:])])

    conditions = checked(
        Conditions, option, camera=camera, range=altitude, medium=medium, view_angle_deg=view_angle
    )
    conditions.check_medium()
    return conditions
