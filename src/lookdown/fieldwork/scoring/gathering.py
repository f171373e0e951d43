"""Putting the scored files together: frames.csv, the annotated copies, and the figures."""

import csv
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lookdown.fieldwork.footage.files import FootageFile
from lookdown.fieldwork.scoring.scorer import STILL, VIDEO, Record, records_in
from lookdown.fieldwork.scoring.tally import Tally
from lookdown.runs.atomic import replacing, writing_to
from lookdown.runs.csv_escape import as_text
from lookdown.runs.folder import Step

FRAMES, ANNOTATED = "frames.csv", "annotated"
_CORNERS = [f"{axis}{corner}" for corner in range(1, 5) for axis in "xy"]
_FRAME_COLUMNS = ["file", "print", "frame", "time_s", "altitude_m", "found_by", "side_px", *_CORNERS]
_SCORE_COLUMNS = ["detector", "view", "false_alarms", "vehicle", "vehicle_score"]


class Heights(NamedTuple):
    given_m: float | None
    """In place of what the files say."""
    ground_m: float
    """What the files would say on the ground beside the print."""
    band_m: float

    def of(self, record: Record) -> float | None:
        if self.given_m is not None or record["height_m"] is None:
            return self.given_m
        return round(record["height_m"] - self.ground_m, 3)


def gather(
    scored: Sequence[tuple[FootageFile, Step]], heights: Heights, seed: int, folder: Path
) -> dict[str, Any]:
    """Writes frames.csv in `folder`, and returns JSON."""
    tally, files = Tally(heights.band_m), []
    # Without the byte-order mark, Excel misreads accents.
    with writing_to(folder), (folder / FRAMES).open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file)
        table.writerow(_FRAME_COLUMNS + _SCORE_COLUMNS)
        for take, step in scored:
            found_by: Counter[str] = Counter()
            taken_s = step.result["taken_s"]
            for record in records_in(step.folder):
                record["height_m"] = heights.of(record)
                # Photos share their camera's clock, so a burst counts as one stretch of time.
                moment = (take.name, int(record["time_s"])) if taken_s is None else ("", int(taken_s))
                tally.add(record, take.role, moment)
                found_by[record["found_by"] or "not_found"] += 1
                table.writerows(_rows(take, record))
            files.append(_described(take, step, found_by))
    return {"files": files, **tally.summary(seed)}


def _rows(take: FootageFile, record: Record) -> Iterator[list[Any]]:
    corners = [value for corner in record.get("outline", [[None] * 8]) for value in corner]
    start = [as_text(take.name), take.role, record["frame"], record["time_s"], record["height_m"]]
    start += [record["found_by"] or "not found", record.get("side_px"), *corners]
    if not record["scores"]:
        yield start + [None] * len(_SCORE_COLUMNS)
    for detector, views in record["scores"].items():
        yield from ([*start, as_text(detector), view, *scores] for view, scores in views.items())


def _described(take: FootageFile, step: Step, found_by: Counter[str]) -> dict[str, Any]:
    kept = Path(*step.folder.parts[-2:])
    ending = ".mp4" if take.is_video else ".jpg"
    copy = f"{ANNOTATED}/{take.role}/{take.name.lstrip('/')}" + ending * (take.path.suffix.lower() != ending)
    return {
        "name": take.name,
        "print": take.role,
        "decoded": step.result["decoded"],
        "frames": {how: found_by[how] for how in ("markers", "box", "tracking", "not_found")},
        "annotated": copy,
        "still": (kept / STILL).as_posix() if (step.folder / STILL).exists() else None,
    }


def put_in_place(scored: Sequence[tuple[FootageFile, Step]], gathered: Step, run: Path) -> None:
    """The steps keep the originals, so an earlier run's files are replaced but not lost."""
    copies = {run / FRAMES: gathered.folder / FRAMES}
    for (take, step), described in zip(scored, gathered.result["files"], strict=True):
        copies[run / described["annotated"]] = step.folder / (VIDEO if take.is_video else STILL)
    for copy, original in copies.items():
        with replacing(copy) as file, original.open("rb") as source:
            shutil.copyfileobj(source, file)
