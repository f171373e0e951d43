"""The rows that `detect` returns, and writing them as JSON one at a time."""

import json
import math
from collections.abc import Callable, Sequence
from typing import NotRequired, TypedDict

from lookdown.scenes.detections import Detections

DetectionRow = TypedDict(
    "DetectionRow",
    {
        "image": str,  # The image's or the video's path. A picture in memory is "image 0", "image 1", ...
        "bbox": list[float],  # The upright box: x, y, width and height in pixels.
        "score": float,
        "class": str,
        "oriented_box": NotRequired[list[float]],  # The centre's x and y, width, height, degrees clockwise.
        "corners": NotRequired[list[list[float]]],  # The x and y of the oriented box's four corners.
        "frame": NotRequired[int],  # From 1, as in MOT's files.
        "time_s": NotRequired[float],
        "track_id": NotRequired[int | None],  # None for a box that is part of no confirmed track.
    },
)


def rows_of(image: str, found: Detections, classes: Sequence[str]) -> list[DetectionRow]:
    """A row for each box of one picture."""
    rows: list[DetectionRow] = [
        {"image": image, "bbox": box, "score": score, "class": classes[label]}
        for box, label, score in found.rows_xywh()
    ]
    if found.oriented is not None:
        for row, box, corners in zip(rows, found.rectangles.tolist(), found.corners.tolist(), strict=True):
            row["oriented_box"] = [*box[:4], math.degrees(box[4])]
            row["corners"] = corners
    return rows


class JsonRows:
    """Writes a JSON list without holding it, since an hour of video has millions of rows."""

    def __init__(self, write: Callable[[str], object]) -> None:
        self._write = write
        self._separator = ""
        write("[")

    def add(self, row: DetectionRow) -> None:
        """Write one more row."""
        self._write(self._separator + json.dumps(row))
        self._separator = ", "

    def finish(self) -> None:
        """Close the list."""
        self._write("]\n")
