"""What every reader returns: a list of images and one table of all their boxes."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.scene import ClipFrame


@dataclass
class ImageEntry:
    """An image file, and what the labels say about it."""

    path: Path
    split: str | None = None
    source: str | None = None
    """Set where the format says what a source scene is."""
    gsd_m: float | None = None
    id: int | str | None = None
    stated_size: tuple[float, float] | None = None
    """Width and height, where the annotations give them."""
    stated_in: str = ""
    """The label file that lists the image, for messages."""
    frame: ClipFrame | None = None
    """Set for a frame of labelled video."""


class Polygons(NamedTuple):
    """Polygons of one number of points, each of which belongs to a box."""

    rows: np.ndarray
    """[M]: each polygon's index into `Labels.boxes`."""
    points: np.ndarray
    """[M, 2K]: x, y, x, y and so on, in the same unit as the boxes."""
    are_boxes: bool = False
    """True where the format means them as oriented boxes, and False for traced outlines."""


@dataclass
class Labels:
    """All the boxes of a data set, as its files state them."""

    classes: list[str]
    category_ids: list[int]
    images: list[ImageEntry]
    image_of: np.ndarray
    """[N]: each box's index into `images`."""
    boxes: np.ndarray
    """[N, 4] xyxy, not yet clipped."""
    class_of: np.ndarray
    """[N]: indices into `classes`, or ANY_CLASS."""
    where: Callable[[int], str]
    """The file, and the line or record, of a box."""
    ignored: np.ndarray | None = None
    """[N]: True for crowds, difficult objects and ignored regions."""
    outline_areas: np.ndarray | None = None
    """[N] in square pixels, where a COCO file states them."""
    rotations_deg: np.ndarray | None = None
    """[N]: how far each box is to be turned clockwise about its centre. NaN where that is not stated."""
    polygons: list[Polygons] = field(default_factory=list)
    """Corners or outlines, for the boxes that have them."""
    track_ids: np.ndarray | None = None
    """[N]: which object each box shows, in labelled video."""
    normalised: bool = False
    """True when boxes are in shares of their image's size."""
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Sentences on how the labels were understood. They hold no paths."""
    accounted_for: set[Path] | None = None
    """The label files and masks that were read, and the files already in `skipped`. Any other file that
    could be an image or a label file is reported as unread. With None, label files are not reported."""

    @property
    def ignored_mask(self) -> np.ndarray:
        """`ignored`, with False for every box if the format has no such thing."""
        return np.zeros(len(self.boxes), bool) if self.ignored is None else self.ignored

    def account_for(self, files: Iterable[Path]) -> None:
        """Record files that were read, so that they are not reported as unread."""
        self.accounted_for = {*(self.accounted_for or ()), *files}

    def skip_files(self, files: Sequence[Path], reason: str) -> None:
        """Report files that were left out. They are listed before single boxes."""
        self.skipped = [*(Skipped(str(path), reason) for path in files), *self.skipped]
        self.account_for(files)


def classes_by_name(names: Sequence[str]) -> tuple[list[str], list[int], np.ndarray]:
    """Classes, category ids and each box's class, for formats that only name them."""
    classes = sorted(set(names))
    index = {name: number for number, name in enumerate(classes)}
    return classes, list(range(1, len(classes) + 1)), np.array([index[name] for name in names], np.int64)


def hulls(points: np.ndarray) -> np.ndarray:
    """The upright boxes around polygons given as [N, 2K] rows of x, y, x, y."""
    # The points' axis comes first, where numpy reduces fastest.
    xs, ys = points[:, 0::2].T.copy(), points[:, 1::2].T.copy()
    return np.stack([xs.min(axis=0), ys.min(axis=0), xs.max(axis=0), ys.max(axis=0)], axis=1)


def grouped_polygons(points_by_row: dict[int, list[float]]) -> list[Polygons]:
    """Traced outlines, in a few arrays. Each is filled out to a power of two by repeating its last point."""
    rows_by_length: dict[int, list[int]] = {}
    for row, points in points_by_row.items():
        rows_by_length.setdefault(2 ** math.ceil(math.log2(len(points))), []).append(row)

    def filled_out(points: list[float], length: int) -> list[float]:
        return points + points[-2:] * ((length - len(points)) // 2)

    return [
        Polygons(np.array(rows), np.array([filled_out(points_by_row[row], length) for row in rows], float))
        for length, rows in rows_by_length.items()
    ]


def stated_gsd_m(value: object, where: str) -> float | None:
    """The ground resolution that a label file gives, or None if it says that there is none."""
    if value is None or str(value).strip().lower() in ("", "null", "none"):
        return None
    try:
        if 0 < float(str(value)) < math.inf:
            return float(str(value))
    except ValueError:
        pass
    raise LookdownError(f"{where}: gsd is {value!r}. Give metres a pixel, such as 0.15, or null.")
