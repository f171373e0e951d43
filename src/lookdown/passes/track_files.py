"""The three files that hold one clip's tracks: JSON, MOT's text format and an annotated video."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from lookdown.passes.annotated_video import AnnotatedVideo
from lookdown.passes.rows import DetectionRow, JsonRows
from lookdown.runs import workers
from lookdown.runs.atomic import replacing
from lookdown.scenes.own_output import ANNOTATED_SUFFIX

FrameWriter = Callable[[np.ndarray, float, Sequence[DetectionRow]], None]
"""Takes a frame's pixels, its time and its rows."""


def track_files(folder: Path, stem: str) -> list[Path]:
    """The JSON file, the text file and the video. TrackEval looks for a text file named after its clip."""
    return [folder / f"{stem}{suffix}" for suffix in (".json", ".txt", ANNOTATED_SUFFIX)]


@contextmanager
def writing_tracks(folder: Path, stem: str, name: str, frames_a_second: float) -> Iterator[FrameWriter]:
    """The files appear only once they are whole. They call the clip `name`, and hold no path."""
    if workers.rank():
        yield lambda *_: None
        return
    with ExitStack() as stack:
        json_file, text_file, video_file = (
            stack.enter_context(replacing(path)) for path in track_files(folder, stem)
        )
        json_rows = JsonRows(lambda text: json_file.write(text.encode()))
        video = stack.enter_context(AnnotatedVideo(video_file, frames_a_second))

        def write(pixels: np.ndarray, time_s: float, rows: Sequence[DetectionRow]) -> None:
            for row in rows:
                json_rows.add({**row, "image": name})
                if row.get("track_id") is not None:
                    text_file.write(_mot_line(row).encode())
            video.add(pixels, time_s, rows)

        yield write
        json_rows.finish()


def _mot_line(row: DetectionRow) -> str:
    """frame, id, left, top, width, height, score, and -1 for each of the three world coordinates."""
    box = ",".join(f"{number:.2f}" for number in row["bbox"])
    return f"{row['frame']},{row['track_id']},{box},{row['score']:.4f},-1,-1,-1\n"
