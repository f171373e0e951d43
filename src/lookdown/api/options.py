"""Options that mean the same in every function, under the command line's names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict

from lookdown.api.usage import check_usage
from lookdown.errors import LookdownError
from lookdown.physics.cameras import CAMERAS, likely_camera
from lookdown.validation import Place, as_option, checked

if TYPE_CHECKING:
    from lookdown.physics.conditions import Conditions


class DataOptions(TypedDict, total=False):
    format: str | None
    gsd: float | None
    classes: Sequence[str] | None
    merge_classes: bool
    group_by: str | None


class DetectorOptions(TypedDict, total=False):
    weights: str | Path | None
    detector_classes: Sequence[str] | None
    threshold: float | None
    tile: int | None
    batch: int | None
    device: str | None


class Options(DataOptions, DetectorOptions, total=False):
    class_map: Mapping[str, str] | None
    seed: int


class RunOptions(TypedDict, total=False):
    out: str | Path | None
    path: Mapping[str, str | Path] | None
    set: Mapping[str, Any] | None
    seed: int | None
    device: str | None


def check_options(options: Mapping[str, Any], allowed: type) -> None:
    if unknown := options.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    check_usage(options)


def reader_settings(options: DataOptions) -> dict[str, Any]:
    """As `open_data` and a study's data table name them."""
    given: dict[str, Any] = {name: options.get(name) for name in ("format", "classes", "group_by")}
    return given | {"gsd_m": options.get("gsd"), "merge_classes": options.get("merge_classes", False)}


def conditions_from(camera: Any, altitude: str | float | None, medium: str | Path | None) -> "Conditions":
    # These import torch, which reading data does without.
    from lookdown.physics.conditions import Conditions
    from lookdown.physics.media import table_of

    if altitude is not None and camera is None:
        raise LookdownError(f"--altitude needs --camera: {', '.join(CAMERAS)}, or a TOML file.")

    def option(place: Place) -> str:
        return "--altitude" if place == ("range",) else " ".join([as_option(place[:1]), *map(str, place[1:])])

    conditions = checked(Conditions, option, camera=camera, range=altitude, medium=medium)
    table_of(conditions.medium)
    return conditions


def conditions_for(
    gsd_m: float | None, camera: Any, altitude: str | float | None, medium: str | Path | None
) -> "Conditions":
    """With no camera named, the kind that takes imagery of this ground resolution."""
    return conditions_from(camera or (likely_camera(gsd_m) if altitude is None else None), altitude, medium)
