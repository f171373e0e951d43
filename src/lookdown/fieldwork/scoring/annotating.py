"""Drawing a frame's findings on a small copy of it."""

from collections.abc import Mapping

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork import outlines
from lookdown.fieldwork.footage.clips import Frame
from lookdown.fieldwork.locating.locator import Located
from lookdown.fieldwork.scoring.judging import Verdict

_MOST_SIDE_PX, _LEAST_SIDE_PX = 960, 480
_PRINT, _VEHICLE, _FALSE_ALARM = (255, 239, 61), (255, 255, 255), (255, 90, 0)
_DETECTORS = [(53, 194, 255), (60, 230, 150), (240, 150, 220), (170, 160, 255)]
_LINE_PX = 18
_INSET_SHARE, _INSET_PRINTS = 0.4, 6


def annotated(
    frame: Frame, pixels: np.ndarray, located: Located, verdicts: Mapping[str, Verdict]
) -> np.ndarray:
    cv2 = import_extra("cv2", "field")
    longest = max(pixels.shape)
    scale = min(max(longest, _LEAST_SIDE_PX), _MOST_SIDE_PX) / longest
    # H.264 takes even sides only.
    size = [max(2 * round(side * scale / 2), 2) for side in pixels.shape[1::-1]]
    picture = cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)
    _draw(picture, located, verdicts, np.zeros(2), np.array(size) / pixels.shape[1::-1])
    if located.patch is not None:
        _add_inset(picture, pixels, located, verdicts)
    height = "" if frame.height_m is None else f", {frame.height_m:.1f} m"
    how = f"found by {located.by}" if located.by else "not found"
    lines = [(f"Frame {frame.number}, {frame.time_s:.2f} s{height}. Print {how}", _PRINT)]
    for number, (name, verdict) in enumerate(verdicts.items()):
        vehicle = f"vehicle {verdict.vehicle}, " if verdict.vehicle else ""
        text = f"{name[-24:]}: {vehicle}false alarms on the print: {verdict.on_print.sum()}"
        lines.append((text, _DETECTORS[number % len(_DETECTORS)]))
    picture[: _LINE_PX * len(lines) + 6] //= 4
    for row, (text, colour) in enumerate(lines, 1):
        cv2.putText(
            picture, text, (6, _LINE_PX * row - 2), cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, 1, cv2.LINE_AA
        )
    return picture


def _add_inset(
    picture: np.ndarray, pixels: np.ndarray, located: Located, verdicts: Mapping[str, Verdict]
) -> None:
    """From a height, the print is a speck in the small copy."""
    assert located.patch is not None
    cv2 = import_extra("cv2", "field")
    side = int(_INSET_SHARE * min(picture.shape[:2]))
    zoom = side / (_INSET_PRINTS * outlines.area(located.patch) ** 0.5)
    if zoom < 1.5 * len(picture) / len(pixels):
        return
    corner = located.patch.mean(0) - side / zoom / 2
    inset = cv2.warpAffine(pixels, np.c_[zoom * np.eye(2), zoom * (0.5 - corner) - 0.5], (side, side))
    _draw(inset, located, verdicts, corner, np.full(2, zoom))
    cv2.rectangle(inset, (0, 0), (side - 1, side - 1), (0, 0, 0), 2)
    left = 0 if located.patch[:, 0].mean() > pixels.shape[1] / 2 else picture.shape[1] - side
    picture[-side:, left : left + side] = inset


def _draw(
    picture: np.ndarray,
    located: Located,
    verdicts: Mapping[str, Verdict],
    corner: np.ndarray,
    scale: np.ndarray,
) -> None:
    cv2 = import_extra("cv2", "field")

    def trace(outline: np.ndarray, colour: tuple[int, int, int], width: int = 1) -> None:
        sixteenths = (16 * ((outline - corner) * scale - 0.5)).round().astype(np.int32)
        cv2.polylines(picture, [sixteenths], True, colour, width, cv2.LINE_AA, 4)

    if located.vehicle is not None:
        trace(outlines.of_box(tuple(located.vehicle)), _VEHICLE)
    if located.patch is not None:
        trace(located.patch, _PRINT)
    for number, verdict in enumerate(verdicts.values()):
        colour = _DETECTORS[number % len(_DETECTORS)]
        if verdict.window:
            x, y, width, height = verdict.window
            trace(outlines.of_box((x, y, x + width, y + height)), colour)
        for box, false in zip(verdict.found.boxes, verdict.on_print, strict=True):
            trace(outlines.of_box(tuple(box)), _FALSE_ALARM if false else colour, 1 + int(false))
