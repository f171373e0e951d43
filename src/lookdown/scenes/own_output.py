"""Marking and recognising the files that lookdown writes, so that they are never read back as data."""

import re
from pathlib import Path

from PIL.PngImagePlugin import PngInfo

JPEG_MARK = b"Made by lookdown"
"""Save a JPEG file with `comment=JPEG_MARK`."""
ANNOTATED_SUFFIX = ".tracks.mp4"
"""The end of the name of a video with tracks drawn on it."""

_HEAD_BYTES = 1024
_PICTURE_MARKS = (
    b"tEXtSoftware\0lookdown",  # Written by `png_mark`.
    b"iTXtlookdown\0\0\0\0\0{",  # A patch's placement and recipe, as uncompressed JSON.
    JPEG_MARK,
)
_FOLDER_MARKERS = ("run.json", "detector.json")
_STORED_RECORD = re.compile(rb'\s*\{\s*"format_version"\s*:')
# Detections and footprints are lists. Labels have no score, and do not say whether they were estimated.
_RESULT_LIST = re.compile(rb'\s*\[\s*(\]\s*$|\{\s*"image(_id)?"\s*:[^{}]*"(score|estimated)"\s*:)')
# MOT's text format has no place for a mark, so it is known by its exact digits and its want of a class.
_TRACK_ROW = re.compile(rb"\d+,\d+,(-?\d+\.\d\d,){4}[01]\.\d{4},-1,-1,-1\n")


def png_mark() -> PngInfo:
    """Save a PNG file with `pnginfo=png_mark()`. More chunks can be added to it."""
    chunks = PngInfo()
    chunks.add_text("Software", "lookdown")
    return chunks


def is_own_picture(path: Path) -> bool:
    """True for a patch, a print, a proof or a contact sheet."""
    head = _head(path)
    return any(mark in head for mark in _PICTURE_MARKS)


def is_own_json(path: Path) -> bool:
    """True for saved detections, footprints and stored records."""
    head = _head(path)
    return bool(_RESULT_LIST.match(head) or _STORED_RECORD.match(head))


def is_own_video(path: Path) -> bool:
    """True for the annotated video of `detect --track`."""
    return path.name.endswith(ANNOTATED_SUFFIX)


def is_own_text(path: Path) -> bool:
    """True for the tracks of `detect --track`, unless they were renamed to serve as a clip's labels."""
    if path.name == "gt.txt":
        return False
    head = _head(path)
    return bool(_TRACK_ROW.match(head)) if head else path.with_name(path.stem + ANNOTATED_SUFFIX).exists()


def is_own_folder(folder: Path) -> bool:
    """True for a run folder, finished or not, and for a detector folder."""
    return any(_STORED_RECORD.match(_head(folder / marker)) for marker in _FOLDER_MARKERS)


def _head(path: Path) -> bytes:
    """Empty for a file that cannot be read. That is for its reader to report."""
    try:
        with path.open("rb", buffering=0) as file:
            return file.read(_HEAD_BYTES)
    except OSError:
        return b""
