"""Finding the print in photographs and video, and keeping the few pictures of it that can be measured."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import numpy as np

from lookdown import progress
from lookdown.errors import LookdownError, import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.calibration.simulating import to_photograph
from lookdown.fieldwork.footage.boxes import Box
from lookdown.fieldwork.footage.clips import Clip, Frame, Unreadable
from lookdown.fieldwork.footage.files import FootageFile
from lookdown.fieldwork.locating.fitting import PrintFitter
from lookdown.fieldwork.locating.locator import Locator
from lookdown.fieldwork.locating.markers import SQUARE_SHARE, find_by_markers
from lookdown.results.pairing import listed

SMALLEST_SIDE_PX = 40
"""Four pixels to a cell. On fewer, a cell's colour is mostly that of its neighbours."""
MOST_PICTURES = 8
_FRAMES_TRIED_A_VIDEO = 24
_MOST_CLIPPED = 0.2
"""The share of a print that may be clipped. Its white and its strongest colours often are."""
_MARGIN_SHARE = 0.1
_SCENE_SAMPLES_ACROSS = 96
_FEWEST_SCENE_SAMPLES = 500
_MOST_NAMES = 3


@dataclass(frozen=True)
class Sighting:
    """The print in one photograph or frame."""

    file: FootageFile
    frame: int
    is_keyframe: bool
    frame_width_px: int
    """The longer side of the whole frame."""
    from_drone: bool
    """Whether the file records a height."""
    pixels: np.ndarray
    """uint8 sRGB: the part of the frame that holds the print, at the frame's own resolution."""
    outline: np.ndarray
    """The print's, in `pixels`."""
    scene_samples: np.ndarray
    """[N, 3], sRGB from 0 to 1: pixels of the rest of the frame, to judge the light from."""

    @property
    def side_px(self) -> float:
        """Of a square with the print's area."""
        return outlines.area(self.outline) ** 0.5

    @property
    def has_halved_colour(self) -> bool:
        """Whether its format keeps colour at half the resolution, as video and JPEG do."""
        return self.file.path.suffix.lower() not in (".png", ".tif", ".tiff", ".bmp")


class Flaw(Enum):
    """Why a picture cannot be measured. Each value says so of `{files}`, with the way to mend it."""

    TOO_BRIGHT = (
        "The print is clipped in {files}: much of it is recorded as pure white. "
        "Lower the exposure, or keep the sun's reflection off it."
    )
    TOO_DARK = "The print is clipped in {files}: much of it is recorded as pure black. Raise the exposure."
    TOO_SMALL = (
        f"The print is too small to measure in {{files}}: it must be {SMALLEST_SIDE_PX} px across at least. "
        "Go closer, or print it larger."
    )
    ANOTHER_PICTURE = (
        "What was found in {files} does not look like the picture that was given. "
        "Check that it is the one that was printed, and any box in --boxes."
    )
    NOT_FOUND = (
        "The print was not found in {files}: three of its markers could not be read. "
        "Go closer, or say where it is with --boxes."
    )


class Rejections:
    """The files of which no picture could be measured, and why."""

    def __init__(self) -> None:
        self._flaws: dict[str, set[Flaw]] = defaultdict(set)
        self.other_notes: list[str] = []

    def add(self, file: FootageFile, flaw: Flaw) -> None:
        """One of the file's pictures has this flaw."""
        self._flaws[file.name].add(flaw)

    def clear(self, file: FootageFile) -> None:
        """The file has a picture that can be measured after all."""
        self._flaws.pop(file.name, None)

    def notes(self) -> list[str]:
        """A sentence for each flaw. A file with several counts under the first in `Flaw`."""
        names: dict[Flaw, list[str]] = defaultdict(list)
        for name, flaws in self._flaws.items():
            names[next(flaw for flaw in Flaw if flaw in flaws)].append(name)
        sentences = [
            flaw.value.format(files=listed(names[flaw], _MOST_NAMES)) for flaw in Flaw if flaw in names
        ]
        return sentences + self.other_notes

    def error(self) -> LookdownError:
        """For when nothing at all is left to measure."""
        return LookdownError("\n".join(self.notes()))


def find_sightings(
    files: Sequence[FootageFile],
    boxes: Mapping[FootageFile, Sequence[Box]],
    fitter: PrintFitter,
    rejections: Rejections,
) -> list[Sighting]:
    """Up to `MOST_PICTURES`: every file's best sighting first, then every file's next, and so on."""
    kept: list[_Ranked] = []
    for file in progress.track(files, "Finding the print", len(files)):
        try:
            sightings = _sightings_in(file, boxes.get(file, []), fitter, rejections)
        except Unreadable as error:
            rejections.other_notes.append(str(error))
            continue
        kept += [_Ranked(rank, sighting) for rank, sighting in enumerate(sightings)]
        kept = sorted(kept, key=lambda each: (each.rank, -each.sighting.side_px))[:MOST_PICTURES]
    if not kept:
        raise rejections.error()
    return [each.sighting for each in kept]


class _Ranked(NamedTuple):
    rank: int
    """Among those of its own file."""
    sighting: Sighting


def _sightings_in(
    file: FootageFile, boxes: Sequence[Box], fitter: PrintFitter, rejections: Rejections
) -> list[Sighting]:
    """Those that can be measured, the best first: keyframes, and then the largest."""
    clip = file.open()
    sightings = []
    rejections.add(file, Flaw.NOT_FOUND)
    try:
        for frame, pixels, outline in _located(file, clip, boxes, fitter):
            sighting = _cut_out(file, frame, pixels, outline)
            if flaw := _flaw_of(sighting):
                rejections.add(file, flaw)
            else:
                sightings.append(sighting)
                sightings.sort(key=lambda each: (each.is_keyframe, each.side_px), reverse=True)
                del sightings[MOST_PICTURES:]
    except Unreadable:
        rejections.clear(file)
        raise
    if sightings:
        rejections.clear(file)
    rejections.other_notes += clip.notes
    return sightings


def _located(
    file: FootageFile, clip: Clip, boxes: Sequence[Box], fitter: PrintFitter
) -> Iterator[tuple[Frame, np.ndarray, np.ndarray]]:
    """Frames spread over the clip in which the whole print is found, each with its pixels and the outline."""
    cv2 = import_extra("cv2", "field")
    locator = Locator(file.role, boxes, fitter)
    stride = max(math.ceil(clip.count / _FRAMES_TRIED_A_VIDEO), 1)
    # Keyframes are counted apart, so that they are not passed over for the frames between them.
    next_due = {True: 0, False: 0}
    for frame in clip.frames():
        is_due = frame.number >= next_due[frame.is_keyframe]
        if boxes:
            # A print without markers has to be followed through every frame.
            pixels = frame.pixels()
            outline = locator.locate(frame, pixels).outline
        elif is_due:
            pixels = frame.pixels()
            outline = find_by_markers(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), file.role)
        if not is_due:
            continue
        is_found = outline is not None and (outline >= 0).all() and (outline <= pixels.shape[1::-1]).all()
        if outline is not None and is_found:
            yield frame, pixels, outline
        # After a miss it looks again sooner, as the print may be in view only briefly.
        next_due[frame.is_keyframe] = frame.number + (stride if is_found else math.ceil(stride / 4))


def _cut_out(file: FootageFile, frame: Frame, pixels: np.ndarray, outline: np.ndarray) -> Sighting:
    box = outlines.bounds(outline)
    margin_px = _MARGIN_SHARE * (box[2:] - box[:2]).max()
    left, top = (box[:2] - margin_px).clip(min=0).astype(int)
    right, bottom = np.ceil(box[2:] + margin_px).astype(int)
    return Sighting(
        file=file,
        frame=frame.number,
        is_keyframe=frame.is_keyframe,
        frame_width_px=max(pixels.shape[:2]),
        from_drone=frame.height_m is not None,
        pixels=pixels[top:bottom, left:right].copy(),
        outline=outline - (left, top),
        scene_samples=_scene_samples(pixels, outline),
    )


def _scene_samples(pixels: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """From outside the print and its markers, unless they fill the frame."""
    step = max(max(pixels.shape[:2]) // _SCENE_SAMPLES_ACROSS, 1)
    y, x = np.mgrid[: pixels.shape[0] : step, : pixels.shape[1] : step].reshape(2, -1)
    # The sheet is taken to be generously larger than it is: one black pixel of a marker would pass for haze.
    sheet_size = np.array([1, 1 + 2 * SQUARE_SHARE]) + 4 * _MARGIN_SHARE
    on_print = 0.5 + outlines.UNIT_SQUARE * sheet_size
    sheet = import_extra("cv2", "field").perspectiveTransform(on_print[None], to_photograph(outline))[0]
    is_scene = ~outlines.inside(sheet, np.c_[x, y])
    if is_scene.sum() >= _FEWEST_SCENE_SAMPLES:
        x, y = x[is_scene], y[is_scene]
    return pixels[y, x] / np.float32(255)


def _flaw_of(sighting: Sighting) -> Flaw | None:
    if round(outlines.sides(sighting.outline).min()) < SMALLEST_SIDE_PX:
        return Flaw.TOO_SMALL
    step = max(int(sighting.side_px) // 100, 1)
    y, x = np.mgrid[: sighting.pixels.shape[0] : step, : sighting.pixels.shape[1] : step].reshape(2, -1)
    on_print = sighting.pixels[y, x][outlines.inside(sighting.outline, np.c_[x, y] + 0.5)]
    # Compression leaves clipped pixels a few levels short of the ends.
    if (np.median(on_print, axis=1) >= 251).mean() > _MOST_CLIPPED:
        return Flaw.TOO_BRIGHT
    if (on_print.max(axis=1) <= 4).mean() > _MOST_CLIPPED:
        return Flaw.TOO_DARK
    return None
