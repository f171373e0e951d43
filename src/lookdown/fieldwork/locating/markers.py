"""ArUco markers at a print's corners: how they are laid out, and finding the patch from them.

Each marker's white square lies above or below the patch and shares one corner with it. The markers alone
then tell the patch's shape, so finding it needs nothing from the print's file.
"""

from functools import cache
from typing import Any

import numpy as np

from lookdown.errors import import_extra
from lookdown.fieldwork.outlines import UNIT_SQUARE, axes, sides
from lookdown.results.field import Role

FIRST_ID = {Role.PATCH: 0, Role.CONTROL: 4}
"""Each print has four ids, clockwise from its top left, so a patch and its control can share a frame."""
SQUARE_CELLS = 8
"""Four cells of code, a black border and a white one."""
SQUARE_SHARE = 1 / 3
"""The white square's side, as a share of the patch's shorter side."""

_SMALLEST_MARKER_PX = 10
_ENLARGE_UP_TO_PX = 640
_SMALLEST_PICTURE_PX = 100
_BLACK_SHARE = (SQUARE_CELLS - 2) / SQUARE_CELLS


def marker_pixels(number: int) -> np.ndarray:
    """uint8 [8, 8, 3]: the marker with this id, with a pixel for each cell."""
    cells = np.pad(_dictionary().generateImageMarker(number, SQUARE_CELLS - 2), 1, constant_values=255)
    return np.repeat(cells[..., None], 3, 2)


def find_by_markers(grey: np.ndarray, role: Role) -> np.ndarray | None:
    """The outline of the print with that role's markers, if three of them can be read."""
    cv2 = import_extra("cv2", "field")
    # Small markers read better enlarged, which a small picture can afford. A close-up's read better shrunk.
    zoom = 2.0 if max(grey.shape) <= _ENLARGE_UP_TO_PX else 1.0
    while min(grey.shape) * zoom >= _SMALLEST_PICTURE_PX:
        interpolation = cv2.INTER_CUBIC if zoom > 1 else cv2.INTER_AREA
        squares = _black_squares(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=interpolation), role)
        if len(squares) >= 3 and (outline := _patch_between(squares)) is not None:
            return outline / zoom
        zoom /= 4
    return None


def _black_squares(grey: np.ndarray, role: Role) -> dict[int, np.ndarray]:
    """The outline of each marker's black square, by its corner from 0 to 3. One seen twice is left out."""
    found, ids, _ = _reader(max(grey.shape)).detectMarkers(grey)
    corners = [] if ids is None else (ids.ravel() - FIRST_ID[role]).tolist()
    squares = {}
    for corner, points in zip(corners, found, strict=True):
        if 0 <= corner < 4 and corners.count(corner) == 1:
            # OpenCV counts from the centre of the first pixel, and outlines from its corner.
            squares[corner] = points[0] + 0.5
    return squares


def _patch_between(squares: dict[int, np.ndarray]) -> np.ndarray | None:
    """From the markers' centres: their edges are no guide, as white bleeds into black."""
    cv2 = import_extra("cv2", "field")
    centres = np.zeros((4, 2))
    centres[list(squares)] = [square.mean(0) for square in squares.values()]
    for missing in set(range(4)) - squares.keys():
        # The fourth corner of a parallelogram: its two neighbours, less the corner opposite.
        centres[missing] = centres[missing - 1] + centres[missing - 3] - centres[missing - 2]
    white_square = np.mean([axes(square) for square in squares.values()], 0) / _BLACK_SHARE
    # In sides of a white square, the centres are the patch's width less one and its height plus one apart.
    spacing = sides(centres) / np.linalg.norm(white_square, axis=1)
    # The patch's shorter side is known in those units, which shows how much too small the squares were read.
    bleed = (spacing / (1 / SQUARE_SHARE + np.array([-1, 1]))).min()
    # Brush and gravel are sometimes read as a marker, but not at the right distance from the others.
    if not 0.7 < bleed < 1.4:
        return None
    centres_on_paper = UNIT_SQUARE * spacing / bleed
    patch_on_paper = centres_on_paper + UNIT_SQUARE * (1, -1)
    to_frame = cv2.getPerspectiveTransform(centres_on_paper.astype(np.float32), centres.astype(np.float32))
    return cv2.perspectiveTransform(patch_on_paper[None], to_frame)[0]


@cache
def _dictionary() -> Any:
    aruco = import_extra("cv2", "field").aruco
    return aruco.getPredefinedDictionary(aruco.DICT_4X4_50)


def _reader(frame_side_px: int) -> Any:
    aruco = import_extra("cv2", "field").aruco
    settings = aruco.DetectorParameters()
    # The default is a share of the frame, and misses a 24 px marker in 4K.
    settings.minMarkerPerimeterRate = 4 * _SMALLEST_MARKER_PX / frame_side_px
    # The default takes the white square for a second outline of the same marker, and keeps only that.
    settings.minMarkerDistanceRate = 0.05
    settings.adaptiveThreshWinSizeMin = settings.adaptiveThreshWinSizeMax = 7
    settings.perspectiveRemovePixelPerCell = 8
    settings.perspectiveRemoveIgnoredMarginPerCell = 0.3
    settings.cornerRefinementMethod = aruco.CORNER_REFINE_SUBPIX
    return aruco.ArucoDetector(_dictionary(), settings)
