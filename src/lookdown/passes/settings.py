"""The settings of a pass and of its tracker. Checking them needs neither torch nor the tracker."""

import re
import tomllib
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import yaml
from pydantic import BaseModel, BeforeValidator, Field, model_validator

from lookdown.records import Json
from lookdown.results.passes import TrackerUsed
from lookdown.validation import Place, checked

TrackerGiven = str | Path | Mapping[str, Any] | None
"""A tracker's name, a file of its settings, or the settings themselves."""

_Share = Annotated[float, Field(ge=0, le=1)]
_BYTETRACK_LOWEST_SCORE = 0.1
"""The ByteTrack paper's, and Ultralytics'."""
_FROM_ULTRALYTICS = {
    "tracker_type": "tracker",
    "new_track_thresh": "track_activation_threshold",
    "track_high_thresh": "high_conf_det_threshold",
    "track_low_thresh": "lowest_score",
    "track_buffer": "lost_track_buffer",
}
_NOT_SETTINGS_HERE = ("frame_rate", "fuse_score")
"""The frames have their own rate. Weighting the overlap by the score is peculiar to Ultralytics."""


class TrackerSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Made from a tracker's name, a file or a table. `TrackerUsed` says what each setting means.

    The names are those of Roboflow's `trackers`. The keys of Ultralytics' bytetrack.yaml are understood too.
    """

    tracker: Literal["bytetrack", "sort"] = "bytetrack"
    track_activation_threshold: _Share | None = None
    high_conf_det_threshold: _Share | None = None
    lowest_score: _Share | None = None
    minimum_consecutive_frames: Annotated[int, Field(ge=1)] | None = None
    minimum_iou_threshold: Annotated[float, Field(gt=0, le=1)] | None = None
    lost_track_buffer: Annotated[int, Field(ge=0, le=10**6)] = 30

    @model_validator(mode="before")
    @classmethod
    def _from_name_or_file(cls, given: Any) -> Any:
        if isinstance(given, str | Path):
            given = _read(Path(given)) if Path(given).suffix else {"tracker": given}
        if not isinstance(given, Mapping):
            return given
        table = {
            _FROM_ULTRALYTICS.get(key, key): value
            for key, value in given.items()
            if key not in _NOT_SETTINGS_HERE
        }
        if table.get("tracker", "bytetrack") not in ("bytetrack", "sort"):
            raise ValueError(
                f"There is no tracker {table['tracker']} here. Choose bytetrack or sort, or give a file of "
                "settings for one of them. BoT-SORT's thresholds mean the same in ByteTrack"
            )
        if isinstance(table.get("match_thresh"), int | float):
            # Ultralytics gives the largest cost, which is one less the overlap.
            table["minimum_iou_threshold"] = round(1 - table.pop("match_thresh"), 6)
        return table

    def for_threshold(self, threshold: float) -> TrackerUsed:
        """With the defaults filled in, for a detector whose boxes count from this score.

        Tracks start at the detector's own threshold, so a frame and a pass are judged by the same standard.
        """
        is_bytetrack = self.tracker == "bytetrack"
        starts_at = threshold if self.track_activation_threshold is None else self.track_activation_threshold
        defaults = {
            "track_activation_threshold": starts_at,
            "high_conf_det_threshold": starts_at,
            # SORT has no second round for low-scored boxes, so it is deployed without them.
            "lowest_score": min(_BYTETRACK_LOWEST_SCORE, starts_at) if is_bytetrack else starts_at,
            "minimum_consecutive_frames": 2 if is_bytetrack else 3,
            "minimum_iou_threshold": 0.1 if is_bytetrack else 0.3,
        }
        return TrackerUsed.model_validate(defaults | self.model_dump(exclude_none=True))


def _read(path: Path) -> Json:
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text) if path.suffix.lower() == ".toml" else yaml.safe_load(text)
    except (OSError, ValueError, yaml.YAMLError) as error:
        raise ValueError(f"Cannot read the tracker's settings in {path}: {error}") from error
    if not isinstance(table, dict):
        raise ValueError(f"{path} holds no table of settings. Write lines such as `lost_track_buffer: 30`")
    return table


def _seconds(given: object) -> object:
    if not isinstance(given, str):
        return given
    if match := re.fullmatch(r"(\d+\.?\d*) *s?", given.strip().lower()):
        return float(match[1])
    raise ValueError(f"'{given}' is not a length of time. Give seconds, as in 3s")


class PassSettings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """How passes are flown and followed. A length alone, such as "3s", stands for a whole table."""

    seconds: Annotated[float, BeforeValidator(_seconds), Field(ge=1, le=3600)] = 3.0
    """The length of a pass."""
    frames_a_second: Annotated[float, Field(ge=2, le=120)] = 5.0
    """The rate of a simulated pass. Labelled video keeps its own."""
    most: Annotated[int, Field(ge=1)] = 200
    """The most passes to fly. They are drawn evenly from the sources."""
    tracker: TrackerSettings = TrackerSettings()
    """As `--tracker`, or a table of its settings."""

    @model_validator(mode="before")
    @classmethod
    def _from_length(cls, given: Any) -> Any:
        return {"seconds": given} if isinstance(given, str | int | float) else given


def pass_settings(
    seconds: str | float | None, frames_a_second: float | None = None, tracker: TrackerGiven = None
) -> PassSettings:
    """The settings that --pass, --pass-rate and --tracker give, checked."""

    def flag(place: Place) -> str:
        if place[0] != "tracker":
            return "--pass" if place[0] == "seconds" else "--pass-rate"
        if len(place) == 1:
            return "--tracker"
        return f"{tracker if isinstance(tracker, str | Path) else '--tracker'}, {place[1]}"

    return checked(PassSettings, flag, seconds=seconds, frames_a_second=frames_a_second, tracker=tracker)


def tracker_settings(tracker: TrackerGiven) -> TrackerSettings:
    """The settings that --tracker gives, checked."""
    return pass_settings(None, tracker=tracker).tracker


def can_track() -> bool:
    """Whether the `track` extra is installed."""
    return find_spec("trackers") is not None
