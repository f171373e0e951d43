"""The `detect` command."""

import shutil
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated

from cyclopts import Parameter

from lookdown.cli.app import SINGLE_STEPS, app, working
from lookdown.cli.flags import (
    ClassFlags,
    DetectorArgument,
    DetectorFlags,
    Json,
    Overwrite,
    PixelFlags,
    Tracker,
    keywords,
)
from lookdown.options import COMMON, Positive
from lookdown.runs import workers

if TYPE_CHECKING:
    from lookdown.passes.rows import DetectionRow

_IN_MEMORY_BYTES = 1 << 20
_TRACKING = Parameter(group="Tracking")


@app.command(group=SINGLE_STEPS)
def detect(
    detector: DetectorArgument,
    file: Path,
    /,
    *more: Path,
    json: Json = False,
    track: Annotated[bool, COMMON] = False,
    tracker: Annotated[Tracker, _TRACKING] = None,
    frame_rate: Annotated[Positive | None, _TRACKING] = None,
    out: Annotated[Path | None, _TRACKING] = None,
    overwrite: Annotated[Overwrite, _TRACKING] = False,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
    running: DetectorFlags = None,
) -> None:
    """Run a detector on images of any size, or on video.

    For example:
      lookdown detect best.pt flight.mp4 --track

    Args:
        file: An image, a video, or a folder of them.
        more: Further images, videos or folders.
        track: Follow targets from frame to frame. Writes JSON, MOT's text format and an annotated video.
        frame_rate: Frames a second. By default, a video's own, and 30 for a folder of frames.
        out: The folder for the tracks. By default, tracks.
    """
    options = keywords(
        classes,
        pixels,
        running,
        track=track,
        tracker=tracker,
        frame_rate=frame_rate,
        out=out,
        overwrite=overwrite,
    )
    # The rows wait in a file, so that memory stays flat and a command that fails prints none of them.
    with tempfile.SpooledTemporaryFile(
        _IN_MEMORY_BYTES, "w+", encoding="utf-8", errors="surrogateescape"
    ) as text:
        with working():
            # These import torch, which --help does without.
            from lookdown.api.detecting import each_detection
            from lookdown.passes.rows import JsonRows

            rows = each_detection(detector, [file, *more], options)
            if json:
                json_rows = JsonRows(text.write)
                for row in rows:
                    json_rows.add(row)
                json_rows.finish()
            else:
                _write_lines(rows, text)
            speaks = workers.rank() == 0
        if speaks:
            text.seek(0)
            shutil.copyfileobj(text, sys.stdout)


def _write_lines(rows: Iterable[DetectionRow], text: IO[str]) -> None:
    """Columns with tabs between them. A video's rows end with their frame and their track."""
    row = None
    for row in rows:
        box = " ".join(f"{number:.1f}" for number in row["bbox"])
        columns = [row["image"], row["class"], f"{row['score']:.3f}", box]
        if "oriented_box" in row:
            columns.append("oriented " + " ".join(f"{number:.1f}" for number in row["oriented_box"]))
        if "frame" in row:
            columns.append(f"frame {row['frame']}")
        if row.get("track_id"):
            columns.append(f"track {row['track_id']}")
        print(*columns, sep="\t", file=text)
    if row is None:
        print("No detections.", file=text)
