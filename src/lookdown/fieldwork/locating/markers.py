"""ArUco markers at a print's corners: how they are laid out, and finding the patch from them.

Each marker's white square lies above or below the patch and shares one corner with it. The markers alone
then tell the patch's shape, so finding it needs nothing from the print's file.
"""

from functools import cache
from typing import Any

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork.outlines import UNIT_SQUARE, axes

FIRST_ID = {"patch": 0, "control": 4}
"""Each print has four ids, clockwise from its top left, so a patch and its control can share a frame."""
SQUARE_CELLS = 8
"""Four cells of code, a black border and a white one."""
SQUARE_SHARE = 1 / 3
"""The white square's side, as a share of the patch's shorter side."""

_MIN_SIDE_PX = 10
_ENLARGE_UP_TO_PX, _SMALLEST_PICTURE_PX = 640, 100
_BLACK_SHARE = (SQUARE_CELLS - 2) / SQUARE_CELLS


@cache
def _dictionary() -> Any:
    aruco = import_extra("cv2", "field").aruco
    return aruco.getPredefinedDictionary(aruco.DICT_4X4_50)


def marker_pixels(number: int) -> np.ndarray:
    """uint8 [8, 8, 3]: a pixel for each cell."""
    cells = np.pad(_dictionary().generateImageMarker(number, SQUARE_CELLS - 2), 1, constant_values=255)
    return np.repeat(cells[..., None], 3, 2)


def find_by_markers(grey: np.ndarray, role: str) -> np.ndarray | None:
    """The patch's corners [4, 2], clockwise from its own top left, if three of its markers can be read."""
    cv2 = import_extra("cv2", "field")
    # Small markers read better enlarged, which a small picture can afford. A close-up's read better shrunk.
    zoom = 2.0 if max(grey.shape) <= _ENLARGE_UP_TO_PX else 1.0
    while min(grey.shape) * zoom >= _SMALLEST_PICTURE_PX:
        how = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        squares = _squares(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=how), role)
        if len(squares) >= 3 and (corners := _patch_between(squares)) is not None:
            return corners / zoom
        zoom /= 4
    return None


def _squares(grey: np.ndarray, role: str) -> dict[int, np.ndarray]:
    """The outline of each marker's black square, by its place. One that is seen twice is left out."""
    found, ids, _ = _reader(max(grey.shape)).detectMarkers(grey)
    places = [] if ids is None else (ids.ravel() - FIRST_ID[role]).tolist()
    # OpenCV counts from the centre of the first pixel, and boxes from its corner.
    return {
        n: each[0] + 0.5 for n, each in zip(places, found, strict=True) if 0 <= n < 4 and places.count(n) == 1
    }


def _patch_between(squares: dict[int, np.ndarray]) -> np.ndarray | None:
    """From the markers' centres: their edges are no guide, as white bleeds into black."""
    cv2 = import_extra("cv2", "field")
    centres = np.zeros((4, 2))
    centres[list(squares)] = [square.mean(0) for square in squares.values()]
    for missing in set(range(4)) - squares.keys():
        centres[missing] = centres[missing - 1] + centres[missing - 3] - centres[missing - 2]
    white_square = np.mean([axes(square) for square in squares.values()], 0) / _BLACK_SHARE
    # In sides of a white square, the centres are the patch's width less one and its height plus one apart.
    apart = np.linalg.norm(axes(centres), axis=1) / np.linalg.norm(white_square, axis=1)
    bleed = (apart / (1 / SQUARE_SHARE + np.array([-1, 1]))).min()
    # Brush and gravel are sometimes read as a marker, but not at the right distance from the others.
    if not 0.7 < bleed < 1.4:
        return None
    on_paper = UNIT_SQUARE * apart / bleed
    to_frame = cv2.getPerspectiveTransform(on_paper.astype(np.float32), centres.astype(np.float32))
    return cv2.perspectiveTransform((on_paper + UNIT_SQUARE * (1, -1))[None], to_frame)[0]


def _reader(frame_side_px: int) -> Any:
    aruco = import_extra("cv2", "field").aruco
    settings = aruco.DetectorParameters()
    # The default is a share of the frame, and misses a 24 px marker in 4K.
    settings.minMarkerPerimeterRate = 4 * _MIN_SIDE_PX / frame_side_px
    # The default takes the white square for a second outline of the same marker, and keeps only that.
    settings.minMarkerDistanceRate = 0.05
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 7
    settings.perspectiveRemovePixelPerCell, settings.perspectiveRemoveIgnoredMarginPerCell = 8, 0.3
    settings.cornerRefinementMethod = aruco.CORNER_REFINE_SUBPIX
    return aruco.ArucoDetector(_dictionary(), settings)
