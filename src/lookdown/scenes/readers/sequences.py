"""What the formats of labelled video share: a folder of frames for each clip, and a file of rows.

Every row begins `frame,id,left,top,width,height`, with frames counted from 1.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.dataset import Skipped
from lookdown.scenes.readers.folder import Folder
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.rows import Rows
from lookdown.scenes.readers.visdrone import Categories
from lookdown.scenes.scene import ClipFrame

USUAL_FRAMES_A_SECOND = 30.0
"""For frames that come with no rate."""
_NO_IMAGE = -1


class LabelledClip(NamedTuple):
    """One clip's files."""

    rows_file: Path
    folder: Path
    """The folder that stands for the clip, and gives it its name."""
    frames_folder: Path
    frames: list[Path]
    frames_a_second: float | None


def in_time_order(name: str) -> list[str | int]:
    """A sort key that puts frame9 before frame10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def images_by_folder(images: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each folder's images."""
    by_folder: dict[Path, list[Path]] = {}
    for image in images:
        by_folder.setdefault(image.parent, []).append(image)
    return by_folder


def clip_labels(
    folder: Folder,
    clips: Sequence[LabelledClip],
    rows: Rows,
    table: np.ndarray,
    classes: Sequence[str],
    categories: Categories,
) -> Labels:
    """`rows` are those of the clips' files, and `table` their numbers. Classes have ids from 1."""
    whole = (table[:, :2] == table[:, :2].round()).all(1)
    rows.require(whole & (table[:, 0] >= 1), "a frame, counted from 1, and a whole number for the id")
    frame_of, track_ids = table[:, :2].astype(np.int64).T
    images: list[ImageEntry] = []
    image_of = np.full(len(table), _NO_IMAGE)
    skipped = list(categories.skipped)
    for number, clip in enumerate(clips):
        entries = _frames_of(folder, clip)
        index_of = {entry.frame.number: len(images) + n for n, entry in enumerate(entries) if entry.frame}
        images += entries
        own = np.flatnonzero(rows.file_of == number)
        image_of[own] = [index_of.get(frame, _NO_IMAGE) for frame in frame_of[own].tolist()]
        missing = np.unique(frame_of[own[image_of[own] == _NO_IMAGE]]).tolist()
        if missing and (image_of[own] == _NO_IMAGE).all():
            raise LookdownError(
                f"{clip.rows_file} labels frames {missing[0]} to {missing[-1]}, and {clip.frames_folder} "
                "holds none of them. Name each frame by its number, as in 000001.jpg."
            )
        skipped += [Skipped(f"{clip.rows_file}, frame {frame}", "frame has no image") for frame in missing]
    _require_one_box_each(rows, frame_of, track_ids, categories.scored & ~categories.ignored)

    kept = np.flatnonzero(categories.scored & (image_of != _NO_IMAGE))
    corners = table[kept, 2:4]
    notes = []
    if any(clip.frames_a_second is None for clip in clips):
        notes.append(
            f"The labels give no frame rate, so times are at {USUAL_FRAMES_A_SECOND:g} frames a second."
        )
    return Labels(
        classes=list(classes),
        category_ids=list(range(1, len(classes) + 1)),
        images=images,
        image_of=image_of[kept],
        boxes=np.hstack([corners, corners + table[kept, 4:6]]),
        class_of=categories.class_of[kept],
        ignored=categories.ignored[kept],
        track_ids=track_ids[kept],
        where=lambda row: rows.where(kept[row]),
        skipped=skipped,
        notes=notes,
        accounted_for={clip.rows_file for clip in clips},
    )


def _frames_of(folder: Folder, clip: LabelledClip) -> list[ImageEntry]:
    if not clip.frames:
        raise LookdownError(
            f"{clip.rows_file} labels a video whose frames are not in {clip.frames_folder}. Put them there, "
            f"as with: ffmpeg -i VIDEO -q:v 2 '{clip.frames_folder / '%06d.jpg'}'"
        )
    frames = sorted(clip.frames, key=lambda path: in_time_order(path.name))
    numbers = list(range(1, len(frames) + 1))
    # Files named by number alone may be a part of the clip. Any others count in order, as CVAT's do.
    if all(re.fullmatch("[0-9]+", frame.stem) for frame in frames):
        named = [int(frame.stem) for frame in frames]
        numbers = named if named[0] else [number + 1 for number in named]
    name = folder.name(clip.folder)
    if name == ".":
        name = clip.folder.resolve().name
    rate = clip.frames_a_second or USUAL_FRAMES_A_SECOND
    return [
        ImageEntry(
            path,
            folder.split(path),
            source=name,
            id=f"{name}/{path.stem}",
            frame=ClipFrame(name, number, rate),
        )
        for path, number in zip(frames, numbers, strict=True)
    ]


def _require_one_box_each(
    rows: Rows, frame_of: np.ndarray, track_ids: np.ndarray, counted: np.ndarray
) -> None:
    """Two targets under one id would be judged as one. A line that is merely repeated is dropped later."""
    own = np.flatnonzero(counted)
    own = own[np.lexsort((track_ids[own], frame_of[own], rows.file_of[own]))]
    keys = np.column_stack([rows.file_of[own], frame_of[own], track_ids[own]])
    for place in np.flatnonzero((keys[1:] == keys[:-1]).all(1)).tolist():
        if rows.lines[own[place]] != rows.lines[own[place + 1]]:
            raise rows.error(own[place + 1], "an id that no other target has in this frame")
