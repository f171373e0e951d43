"""The geometry of oriented boxes.

An oriented box is a row of five numbers: the centre's x and y, the width and height in pixels, and the angle
of the width's axis in radians, clockwise from the x axis as the image is seen. Ultralytics calls this xywhr.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
_POINTS_AT_ONCE = 2_000_000
_MOST_POINTS_WITHOUT_HULL = 6


def corners_of(oriented: np.ndarray) -> np.ndarray:
    """[N, 4, 2]: the x and y of each box's corners, clockwise as the image is seen."""
    offsets = _CORNER_SIGNS * oriented[:, None, 2:4] / 2
    cos, sin = np.cos(oriented[:, 4:]), np.sin(oriented[:, 4:])
    x = oriented[:, 0:1] + offsets[..., 0] * cos - offsets[..., 1] * sin
    y = oriented[:, 1:2] + offsets[..., 0] * sin + offsets[..., 1] * cos
    return np.stack([x, y], axis=-1)


def upright_around(oriented: np.ndarray) -> np.ndarray:
    """[N, 4]: the smallest upright box, as x0, y0, x1, y1, around each oriented one."""
    cos, sin = abs(np.cos(oriented[:, 4:])), abs(np.sin(oriented[:, 4:]))
    half = (oriented[:, [2, 3]] * cos + oriented[:, [3, 2]] * sin) / 2
    return np.hstack([oriented[:, :2] - half, oriented[:, :2] + half])


def upright_as_oriented(boxes: np.ndarray) -> np.ndarray:
    """[N, 5]: upright boxes written as oriented ones, with an angle of zero."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    return np.hstack([centres, boxes[:, 2:] - boxes[:, :2], np.zeros_like(boxes[:, :1])])


def scaled_oriented(oriented: np.ndarray, x: float, y: float) -> np.ndarray:
    """The boxes in an image that is scaled by `x` across and `y` down.

    Unequal scales turn a rectangle into a parallelogram. The result keeps its long side and its area.
    """
    width, height, angle = oriented[:, 2:].T
    wide = width >= height
    long_axis = np.where(wide, angle, angle + np.pi / 2)
    along_x, along_y = np.cos(long_axis) * x, np.sin(long_axis) * y
    stretch = np.hypot(along_x, along_y)
    turn = (np.arctan2(along_y, along_x) - long_axis + np.pi) % (2 * np.pi) - np.pi
    across = x * y / stretch
    columns = [
        oriented[:, 0] * x,
        oriented[:, 1] * y,
        width * np.where(wide, stretch, across),
        height * np.where(wide, across, stretch),
        angle + turn,
    ]
    return np.stack(columns, axis=1).astype(oriented.dtype)


def visible_parts(oriented: np.ndarray, width: float, height: float) -> np.ndarray:
    """Each box shrunk, at its own angle, to its part inside an image. One wholly outside is unchanged."""
    import shapely

    shrunk = oriented.copy()
    parts = shapely.clip_by_rect(shapely.polygons(corners_of(oriented)), 0, 0, width, height)
    for index in np.flatnonzero(shapely.area(parts) > 0):
        points = shapely.get_coordinates(parts[index])
        shrunk[index] = _smallest_along(points[None], oriented[None, index, 4:])[0]
    return shrunk


def minimum_rectangles(polygons: Sequence[ArrayLike] | np.ndarray) -> np.ndarray:
    """float32 [N, 5]: the oriented box of least area around each polygon, with the long side as its width.

    A polygon is its points, as [K, 2] or as x0, y0, x1, y1, ... Polygons may differ in length, and an array
    [N, K, 2] is quickest. One with fewer than three points, or a point that is not finite, gives NaN.
    """
    if isinstance(polygons, np.ndarray) and len(polygons):
        return _rectangles_around(polygons.reshape(len(polygons), -1, 2).astype(np.float64))
    points = [np.asarray(polygon, np.float64).reshape(-1, 2) for polygon in polygons]
    counts = np.array([len(each) for each in points])
    rectangles = np.empty((len(points), 5), np.float32)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        rectangles[alike] = _rectangles_around(np.stack([points[index] for index in alike]))
    return rectangles


def _rectangles_around(points: np.ndarray) -> np.ndarray:
    """`minimum_rectangles` for [N, K, 2] points."""
    rectangles = np.full((len(points), 5), np.nan, np.float32)
    count = points.shape[1]
    if count < 3:
        return rectangles
    usable = np.flatnonzero(np.isfinite(points).all(axis=(1, 2)))
    at_once = max(_POINTS_AT_ONCE // count**2, 1)
    for start in range(0, len(usable), at_once):
        rows = usable[start : start + at_once]
        rectangles[rows] = _smallest_along(*_hulls_and_directions(points[rows]))
    return rectangles


def _hulls_and_directions(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[N, H, 2] points that include each convex hull's corners, and [N, D] angles that include its sides'.

    The least rectangle lies along one of those sides.
    """
    count = points.shape[1]
    if count <= _MOST_POINTS_WITHOUT_HULL:
        first, second = np.triu_indices(count, 1)
        steps = points[:, second] - points[:, first]
        return points, np.arctan2(steps[..., 1], steps[..., 0])

    import shapely

    corners, owner = shapely.get_coordinates(
        shapely.convex_hull(shapely.linestrings(points)), return_index=True
    )
    counts = np.bincount(owner, minlength=len(points))
    # A hull with fewer corners than the others repeats its last.
    places = np.minimum(np.arange(max(int(counts.max()), 2)), counts[:, None] - 1)
    hulls = corners[(np.cumsum(counts) - counts)[:, None] + places]
    steps = np.diff(hulls, axis=1)
    return hulls, np.arctan2(steps[..., 1], steps[..., 0])


def _smallest_along(points: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """[N, 5]: of the rectangles around [N, K, 2] points at each of [N, D] angles, the one of least area."""
    cos, sin = np.cos(angles), np.sin(angles)
    # The points' axis comes first, where numpy reduces fastest.
    x, y = np.ascontiguousarray(points.T)[..., None]
    along, across = x * cos + y * sin, y * cos - x * sin
    low = np.stack([along.min(0), across.min(0)], axis=-1)
    sides = np.stack([along.max(0), across.max(0)], axis=-1) - low
    best = np.arange(len(points)), (sides[..., 0] * sides[..., 1]).argmin(1)
    low, sides, cos, sin, angle = low[best], sides[best], cos[best], sin[best], angles[best]
    middle_along, middle_across = (low + sides / 2).T
    columns = [
        middle_along * cos - middle_across * sin,
        middle_along * sin + middle_across * cos,
        sides.max(1),
        sides.min(1),
        np.where(sides[:, 0] >= sides[:, 1], angle, angle + np.pi / 2) % np.pi,
    ]
    return np.stack(columns, axis=1)


def oriented_intersections(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N]: the area that each of the first [N, 5] boxes shares with its partner among the second.

    In the frame of the second box, the first one's outline is pressed onto that box, point by point. What
    the pressed outline encloses is the intersection. It bends only at corners and where it crosses the
    line of a side, so those points give its exact area, with no special case for sides that coincide.
    """
    first, second = first.astype(np.float64), second.astype(np.float64)
    cos, sin = np.cos(second[:, 4]), np.sin(second[:, 4])
    x, y = (first[:, :2] - second[:, :2]).T
    columns = [x * cos + y * sin, y * cos - x * sin, first[:, 2], first[:, 3], first[:, 4] - second[:, 4]]
    starts = corners_of(np.stack(columns, axis=1))
    steps = np.roll(starts, -1, axis=1) - starts
    half = second[:, None, 2:4] / 2
    moving = np.where(steps == 0, 1, steps)
    crossings = [np.zeros_like(starts[..., :1]), (-half - starts) / moving, (half - starts) / moving]
    shares = np.sort(np.concatenate(crossings, axis=2).clip(0, 1), axis=2)
    outline = (starts[:, :, None] + shares[..., None] * steps[:, :, None]).reshape(len(first), 20, 2)
    pressed = outline.clip(-half, half)
    following = np.roll(pressed, -1, axis=1)
    return abs((pressed[..., 0] * following[..., 1] - pressed[..., 1] * following[..., 0]).sum(1)) / 2


def probious(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[N]: the ProbIoU of each of the first [N, 5] boxes with its partner (Murrugarra-Llerena et al. 2021).

    It takes each box for a Gaussian, and is one less the Hellinger distance between the two. Ultralytics
    validates oriented models by it. For a close pair it runs well above the true IoU.
    """
    first_spread, second_spread = _covariances(first), _covariances(second)
    pooled = (first_spread + second_spread) / 2
    offsets = (first[:, :2] - second[:, :2]).astype(np.float64)[..., None]
    apart = (offsets * np.linalg.solve(pooled, offsets)).sum(axis=(1, 2)) / 8
    sizes = np.sqrt(np.linalg.det(first_spread) * np.linalg.det(second_spread))
    bhattacharyya_distances = apart + np.log(np.linalg.det(pooled) / sizes) / 2
    return 1 - np.sqrt(np.maximum(1 - np.exp(-bhattacharyya_distances), 0))


def _covariances(oriented: np.ndarray) -> np.ndarray:
    """[N, 2, 2], of points spread evenly over each box. That is a third of its corners' own."""
    offsets = corners_of(oriented.astype(np.float64)) - oriented[:, None, :2]
    return offsets.transpose(0, 2, 1) @ offsets / 12
