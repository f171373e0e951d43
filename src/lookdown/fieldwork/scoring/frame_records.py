"""What is kept of each scored frame, and of each file, in the file's step of the run."""

from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from pydantic import Field

from lookdown.fieldwork.footage.files import FootageFile
from lookdown.records import Record
from lookdown.results.field import FieldView, FoundBy

RECORDS = "frames.jsonl"
STILL = "still.jpg"
VIDEO = "annotated.mp4"


class TargetOutcome(StrEnum):
    """What became of the target in one picture."""

    FOUND = "found"
    DISTORTED = "distorted"
    HIDDEN = "hidden"


class ViewRecord(Record, frozen=True):
    """What one detector made of one view of a frame."""

    false_alarms: int | None
    """On the print. None where there is no print."""
    outcome: TargetOutcome | None
    """None where there is no target to judge."""
    score: float | None
    """Of the box that found the target."""
    nearby: list[list[float]]
    """Every box on the print or the target, however low its score, as x0, y0, x1, y1 and the score."""


class FrameRecord(Record, frozen=True):
    """One scored frame. Only its first three fields are set where nothing was found in it."""

    frame: int
    time_s: float
    height_m: float | None
    found_by: FoundBy | None = None
    outline: list[tuple[float, float]] | None = None
    side_px: float | None = None
    """Of a square with the print's area."""
    gsd_m: float | None = None
    target: list[float] | None = None
    """Its upright box."""
    scores: dict[str, dict[FieldView, ViewRecord]] = Field(default_factory=dict)
    """By detector, and then by view."""


class ClipRecord(Record, frozen=True):
    """What is known of a file once all its frames have been read."""

    decoded: int
    frames_a_second: float
    taken_s: float | None
    notes: list[str]
    unused_boxes: list[int]
    """Which of the file's boxes lie past its end."""


class ScoredClip(NamedTuple):
    """A file whose frames have been scored, and the folder of its step."""

    file: FootageFile
    folder: Path
    record: ClipRecord

    def frames(self) -> Iterator[FrameRecord]:
        """Read from the disk one at a time."""
        with (self.folder / RECORDS).open("rb") as lines:
            yield from map(FrameRecord.model_validate_json, lines)
