"""Drawing what was found in a frame on a small copy of it."""

from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.clips import Frame
from lookdown.fieldwork.locating.locator import Located
from lookdown.fieldwork.scoring.judging import Judgement
from lookdown.results.field import Role
from lookdown.scenes.scene import Window

Colour = tuple[int, int, int]
_LONGEST_SIDE_PX = 960
_SHORTEST_LONG_SIDE_PX = 480
_PRINT_COLOUR = (255, 239, 61)
_TARGET_COLOUR = (255, 255, 255)
_FALSE_ALARM_COLOUR = (255, 90, 0)
_DETECTOR_COLOURS = [(53, 194, 255), (60, 230, 150), (240, 150, 220), (170, 160, 255)]
_LINE_PX = 18
_NAME_LETTERS = 24
_INSET_SHARE = 0.4
_PRINTS_ACROSS_INSET = 6
_LEAST_INSET_ZOOM = 1.5


class Seen(NamedTuple):
    """What one detector was shown of a frame as it was filmed, and what it made of it."""

    detector: str
    window: Window
    judgement: Judgement


def annotated(
    frame: Frame, pixels: np.ndarray, role: Role, located: Located, seen: Sequence[Seen], noun: str
) -> np.ndarray:
    """A small copy of the frame with its outlines, boxes and a caption. `noun` names the target."""
    cv2 = import_extra("cv2", "field")
    frame_size = np.array(pixels.shape[1::-1])
    long_side_px = np.clip(frame_size.max(), _SHORTEST_LONG_SIDE_PX, _LONGEST_SIDE_PX)
    # H.264 takes even sides only.
    size = 2 * (frame_size * long_side_px / frame_size.max() / 2).round().clip(min=1).astype(int)
    picture = cv2.resize(pixels, size.tolist(), interpolation=cv2.INTER_LINEAR)
    lines = _lines_to_draw(located, seen, Window(0, 0, *frame_size.tolist()))
    _draw(picture, lines, np.zeros(2), size / frame_size)
    if located.outline is not None:
        _add_inset(picture, pixels, located.outline, lines)

    caption = [(_heading(frame, noun if role is Role.BARE else "print", located), _PRINT_COLOUR)]
    for each, colour in zip(seen, cycle(_DETECTOR_COLOURS)):
        caption.append((_finding(each, role, noun), colour))
    picture[: _LINE_PX * len(caption) + 6] //= 4
    for row, (text, colour) in enumerate(caption, 1):
        origin = 6, _LINE_PX * row - 2
        cv2.putText(picture, text, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA)
    return picture


def _heading(frame: Frame, sought: str, located: Located) -> str:
    height = "" if frame.height_m is None else f", {frame.height_m:.1f} m"
    how = f"located by {located.by}" if located.by else "not located"
    return f"Frame {frame.number}, {frame.time_s:.2f} s{height}. {sought.capitalize()} {how}"


def _finding(seen: Seen, role: Role, noun: str) -> str:
    parts = []
    if seen.judgement.outcome:
        parts.append(f"{noun} {seen.judgement.outcome}")
    if role is not Role.BARE:
        parts.append(f"false alarms on the print: {seen.judgement.false_alarms.sum()}")
    return f"{seen.detector[-_NAME_LETTERS:]}: {', '.join(parts)}"


class _Line(NamedTuple):
    outline: np.ndarray
    colour: Colour
    width_px: int = 1


def _lines_to_draw(located: Located, seen: Sequence[Seen], whole_frame: Window) -> list[_Line]:
    lines = []
    if located.target is not None:
        lines.append(_Line(outlines.of_box(located.target), _TARGET_COLOUR))
    if located.outline is not None:
        lines.append(_Line(located.outline, _PRINT_COLOUR))
    for each, colour in zip(seen, cycle(_DETECTOR_COLOURS)):
        if each.window != whole_frame:
            x, y, width, height = each.window
            lines.append(_Line(outlines.of_box((x, y, x + width, y + height)), colour))
        for corners, is_false in zip(each.judgement.found.corners, each.judgement.false_alarms, strict=True):
            lines.append(_Line(corners, _FALSE_ALARM_COLOUR, 2) if is_false else _Line(corners, colour))
    return lines


def _add_inset(picture: np.ndarray, pixels: np.ndarray, outline: np.ndarray, lines: list[_Line]) -> None:
    """An enlargement in the bottom corner that is further from the print, which from a height is a speck."""
    cv2 = import_extra("cv2", "field")
    side = int(_INSET_SHARE * min(picture.shape[:2]))
    zoom = side / (_PRINTS_ACROSS_INSET * outlines.area(outline) ** 0.5)
    if zoom < _LEAST_INSET_ZOOM * len(picture) / len(pixels):
        return
    corner = outline.mean(0) - side / zoom / 2
    inset = cv2.warpAffine(pixels, np.c_[zoom * np.eye(2), zoom * (0.5 - corner) - 0.5], (side, side))
    _draw(inset, lines, corner, np.full(2, zoom))
    cv2.rectangle(inset, (0, 0), (side - 1, side - 1), (0, 0, 0), 2)
    left = 0 if outline[:, 0].mean() > pixels.shape[1] / 2 else picture.shape[1] - side
    picture[-side:, left : left + side] = inset


def _draw(picture: np.ndarray, lines: list[_Line], corner: np.ndarray, scale: np.ndarray) -> None:
    """`picture` shows the frame from `corner` on, with `scale` of its pixels for each of the frame's."""
    cv2 = import_extra("cv2", "field")
    for line in lines:
        sixteenths = (16 * ((line.outline - corner) * scale - 0.5)).round().astype(np.int32)
        cv2.polylines(picture, [sixteenths], True, line.colour, line.width_px, cv2.LINE_AA, shift=4)
