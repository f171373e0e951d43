"""Putting the scored files together: frames.csv, the annotated copies, and the figures."""

import csv
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from lookdown.fieldwork.footage.files import FootageFile
from lookdown.fieldwork.scoring.frame_records import STILL, VIDEO, FrameRecord, ScoredClip
from lookdown.fieldwork.scoring.tally import Tally
from lookdown.fieldwork.scoring.time_blocks import Moment
from lookdown.records import Json, Record
from lookdown.results.field import Band, FoundBy, FramesFound, ScoredFile, Summary
from lookdown.runs.atomic import replacing, writing_to
from lookdown.runs.csv_escape import as_text
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of

FRAMES = "frames.csv"
ANNOTATED = "annotated"
_CORNER_COLUMNS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
_COLUMNS = [
    *("file", "print", "frame", "time_s", "altitude_m", "found_by", "side_px"),
    *_CORNER_COLUMNS,
    *("detector", "view", "false_alarms", "vehicle", "vehicle_score"),
]


class Heights(NamedTuple):
    """How a frame's altitude above the print is worked out, and how altitudes are grouped."""

    given_m: float | None
    """In place of what the files say."""
    ground_m: float
    """What the files would say on the ground beside the print."""
    band_m: float

    def above_print(self, recorded_m: float | None) -> float | None:
        """The altitude of a frame whose file records this height."""
        if self.given_m is not None:
            return self.given_m
        return None if recorded_m is None else round(recorded_m - self.ground_m, 3)


class Gathered(Record, frozen=True):
    """The figures of all the footage."""

    files: list[ScoredFile]
    overall: Summary
    bands: list[Band]


def gather(run: RunFolder, clips: Sequence[ScoredClip], heights: Heights, seed: int) -> Gathered:
    """Work out the figures, and put frames.csv and the annotated copies at the top of the run folder."""
    key = key_of([clip.folder.name for clip in clips], heights, seed)
    step = run.step("gather", key, "Gathering the frames", partial(_tally, clips, heights, seed))
    gathered = Gathered.model_validate(step.result)
    # The steps keep the originals, so an earlier run's copies are replaced but not lost.
    copies = {run.path / FRAMES: step.folder / FRAMES}
    for clip, file in zip(clips, gathered.files, strict=True):
        copies[run.path / file.annotated] = clip.folder / (VIDEO if clip.file.is_video else STILL)
    for copy, original in copies.items():
        with replacing(copy) as target, original.open("rb") as source:
            shutil.copyfileobj(source, target)
    return gathered


def _tally(clips: Sequence[ScoredClip], heights: Heights, seed: int, folder: Path) -> Json:
    """Writes frames.csv in `folder`, and returns a `Gathered`."""
    tally = Tally(heights.band_m, seed)
    files = []
    # Without the byte-order mark, Excel misreads accents.
    with writing_to(folder), (folder / FRAMES).open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.DictWriter(file, _COLUMNS)
        table.writeheader()
        for clip in clips:
            found_by: Counter[FoundBy | None] = Counter()
            for stored in clip.frames():
                record = stored.model_copy(update={"height_m": heights.above_print(stored.height_m)})
                tally.add(record, clip.file.role, _moment_of(clip, record))
                found_by[record.found_by] += 1
                table.writerows(_rows(clip.file, record))
            files.append(_scored_file(clip, found_by))
    return Gathered(files=files, overall=tally.overall(), bands=tally.bands()).as_json()


def _moment_of(clip: ScoredClip, record: FrameRecord) -> Moment:
    if clip.record.taken_s is None:
        return Moment(clip.file.name, int(record.time_s))
    # Photos share their camera's clock, so a burst counts as one stretch of time.
    return Moment("", int(clip.record.taken_s))


def _rows(file: FootageFile, record: FrameRecord) -> Iterator[dict[str, object]]:
    """A row for each detector and view, or a single row for a frame that was not scored."""
    frame: dict[str, object] = {
        "file": as_text(file.name),
        "print": file.role,
        "frame": record.frame,
        "time_s": record.time_s,
        "altitude_m": record.height_m,
        "found_by": record.found_by or "not found",
        "side_px": record.side_px,
    }
    if record.outline:
        frame.update(
            zip(_CORNER_COLUMNS, (value for corner in record.outline for value in corner), strict=True)
        )
    if not record.scores:
        yield frame
    for detector, views in record.scores.items():
        for view, scores in views.items():
            yield frame | {
                "detector": as_text(detector),
                "view": view,
                "false_alarms": scores.false_alarms,
                "vehicle": scores.outcome,
                "vehicle_score": scores.score,
            }


def _scored_file(clip: ScoredClip, found_by: Counter[FoundBy | None]) -> ScoredFile:
    file = clip.file
    suffix = ".mp4" if file.is_video else ".jpg"
    # The old suffix stays, or A.MOV and A.MP4 would have one copy.
    copy_name = file.name if file.path.suffix.lower() == suffix else file.name + suffix
    step_in_run = PurePosixPath(*clip.folder.parts[-2:])
    return ScoredFile(
        name=file.name,
        print=file.role,
        decoded=clip.record.decoded,
        frames=FramesFound(
            markers=found_by[FoundBy.MARKERS],
            box=found_by[FoundBy.BOX],
            tracking=found_by[FoundBy.TRACKING],
            not_found=found_by[None],
        ),
        annotated=f"{ANNOTATED}/{file.role}/{copy_name}",
        still=str(step_in_run / STILL) if (clip.folder / STILL).exists() else None,
    )
