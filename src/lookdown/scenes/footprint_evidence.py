"""What the pixels around a target say for each shape that it could have.

The pixels are first brought to one size and one contrast, so no measure depends on the ground resolution or
the exposure. Places on a shape are given in its own terms: along it in lengths and across it in widths, both
from its centre, so that its outline is at plus and minus a half.
"""

import math

import numpy as np
from PIL import Image

from lookdown.scenes.footprint_shapes import Shapes, airframes_in, bodies_in
from lookdown.scenes.scene import Scene, Window

_BOX_PX = 40
_MARGIN_PX = 8
_THINNEST_BOX = 1 / 16
_ALONG = np.linspace(-0.4, 0.4, 8)
_ACROSS = np.linspace(-0.3, 0.3, 3)
_BOTH_SIDES = np.array([-1, 1])
_NEARBY_DEGREES = np.exp(-((np.arange(-12, 13) / 4) ** 2) / 2)
_GROUND_COLOURS = 24
_NOISE = 1 / 255

Evidence = dict[str, np.ndarray]
"""Measures by name, each with a value for every candidate shape."""


class CloseUp:
    """The pixels in and around one upright box, scaled so that the box has a standard area."""

    def __init__(self, scene: Scene, box: np.ndarray) -> None:
        self.centre = (box[:2] + box[2:]) / 2
        sides = np.maximum(box[2:] - box[:2], max(_THINNEST_BOX * (box[2:] - box[:2]).max(), 1))
        self.scale = _BOX_PX / math.sqrt(sides.prod())
        """Pixels of the close-up for each pixel of the scene."""
        self.box_sides = sides * self.scale
        size = np.ceil(self.box_sides).astype(int) + 2 * _MARGIN_PX
        colours = _resampled(scene, self.centre, size / self.scale, size)
        self._width, self._height = size.tolist()
        inside = colours[:, _MARGIN_PX:-_MARGIN_PX, _MARGIN_PX:-_MARGIN_PX]
        colours = colours / (np.sqrt(inside.var(axis=(1, 2)).sum()) + _NOISE)
        edges = _edges(colours)
        self.edges = edges.ravel()
        self.grey = colours.mean(0).ravel()
        self.foreground = _unlike_the_border(colours).ravel()
        around_box = slice(_MARGIN_PX - 1, 1 - _MARGIN_PX)
        self._log_edge_shares = np.log(_shares_by_degree(edges[around_box, around_box].ravel()) + 0.01)

    def places(self, shapes: Shapes, along: np.ndarray, across: np.ndarray) -> np.ndarray:
        """[..., K]: for each shape, the index of the pixel at each place. The two arrays are broadcast."""
        x, y, length, width, heading = shapes.rectangles.T.astype(np.float32)
        cos, sin = np.cos(heading), np.sin(heading)
        along = np.asarray(along, np.float32)[..., None] * length
        across = np.asarray(across, np.float32)[..., None] * width
        columns = (x + self._width / 2 + along * cos - across * sin).astype(np.intp)
        rows = (y + self._height / 2 + along * sin + across * cos).astype(np.intp)
        return rows.clip(0, self._height - 1) * self._width + columns.clip(0, self._width - 1)

    def edges_along(self, shapes: Shapes, places: np.ndarray) -> np.ndarray:
        """From 1 for a strong edge along a shape's heading to -1 for one across it."""
        return -(self.edges[places] * np.exp(-2j * shapes.rectangles[:, 4]).astype(np.complex64)).real

    def edges_at_heading(self, shapes: Shapes) -> np.ndarray:
        """The logarithm of the share of the box's edges that run within a few degrees of each heading."""
        return self._log_edge_shares[np.degrees(shapes.rectangles[:, 4]).round().astype(int) % 180]

    def misfit(self, shapes: Shapes) -> np.ndarray:
        """How far the proportions of each shape's upright box are from the target's."""
        return abs(shapes.box_proportions - math.log(self.box_sides[0] / self.box_sides[1]))


def body_evidence(close_up: CloseUp) -> tuple[Shapes, Evidence]:
    """A solid body has edges on its outline, differs from the ground, and is alike left and right."""
    shapes = bodies_in(*close_up.box_sides)

    def on_both_sides(across: float) -> np.ndarray:
        return close_up.places(shapes, _ALONG, across * _BOTH_SIDES[:, None])

    def edges_at(places: np.ndarray) -> np.ndarray:
        return close_up.edges_along(shapes, places).mean((0, 1))

    middle, inside, rim, outline, outside = map(on_both_sides, (0.15, 0.35, 0.42, 0.5, 0.7))
    ends = close_up.places(shapes, 0.5 * _BOTH_SIDES[:, None], _ACROSS)
    left, right = close_up.grey[np.concatenate([middle, inside], axis=1)]
    log_aspect = np.log(shapes.rectangles[:, 2] / shapes.rectangles[:, 3])
    lengthwise = {
        "edges at its heading": close_up.edges_at_heading(shapes),
        "edges on its sides": (edges_at(rim) + edges_at(outline)) / 2,
        "edges down its middle": edges_at(middle),
    }
    # The longer a shape is, the more its lengthwise edges say.
    by_aspect = {f"{name}, by aspect": measure * log_aspect for name, measure in lengthwise.items()}
    others = {
        "box misfit": close_up.misfit(shapes),
        "log aspect": log_aspect,
        "log aspect squared": log_aspect**2,
        "edges on its ends": -edges_at(ends),
        "edges beside it": edges_at(outside),
        "foreground in its middle": close_up.foreground[middle].mean((0, 1)),
        "foreground inside its sides": close_up.foreground[inside].mean((0, 1)),
        "foreground beside it": close_up.foreground[outside].mean((0, 1)),
        # The root keeps one bright spot from deciding.
        "asymmetry": np.sqrt(abs(left - right)).mean(0),
    }
    return shapes, lengthwise | by_aspect | others


def airframe_evidence(close_up: CloseUp) -> tuple[Shapes, Evidence]:
    """An airframe has a narrow fuselage, bare ground before and behind its wings, and two like halves."""
    shapes = airframes_in(*close_up.box_sides)
    both = _BOTH_SIDES[:, None]
    fuselage = close_up.places(shapes, _ALONG, np.zeros(1))
    flanks = close_up.places(shapes, _ALONG, 0.06 * both)
    gaps = close_up.places(
        shapes, np.array([0.35, 0.3, -0.25, -0.3]), np.array([0.2, 0.35, 0.2, 0.35]) * both
    )
    halves = close_up.places(shapes, _ALONG[:, None], np.linspace(0.06, 0.36, 4) * both[..., None])
    left, right = close_up.grey[halves].reshape(2, -1, len(shapes.rectangles))
    covariance = ((left - left.mean(0)) * (right - right.mean(0))).mean(0)
    ground = close_up.grey[gaps].mean((0, 1))
    fuselage_step = close_up.grey[fuselage].mean(0) - ground
    return shapes, {
        "any airframe": np.ones(len(ground)),
        "box misfit": close_up.misfit(shapes),
        "edges at its heading": close_up.edges_at_heading(shapes),
        "edges on the fuselage": close_up.edges_along(shapes, flanks).mean((0, 1)),
        "fuselage against the ground": abs(fuselage_step),
        "unevenness along the fuselage": close_up.grey[fuselage].std(0),
        "foreground on the fuselage": close_up.foreground[fuselage].mean(0),
        "foreground in the gaps": close_up.foreground[gaps].mean((0, 1)),
        "mirror likeness": covariance / (left.std(0) * right.std(0) + 0.02),
    }


def _resampled(scene: Scene, centre: np.ndarray, sides: np.ndarray, size: np.ndarray) -> np.ndarray:
    """[3, height, width]: a rectangle of the scene at `size`. Past the scene's edge, the edge is repeated."""
    start, end = centre - sides / 2, centre + sides / 2
    first, last = np.floor(start).astype(int), np.ceil(end).astype(int)
    columns = np.arange(first[0], last[0]).clip(0, scene.width - 1)
    rows = np.arange(first[1], last[1]).clip(0, scene.height - 1)
    left, top = int(columns[0]), int(rows[0])
    pixels = scene.read(Window(left, top, int(columns[-1]) + 1 - left, int(rows[-1]) + 1 - top))
    if pixels.shape[1:] != (len(rows), len(columns)):
        pixels = pixels[:, rows - top][:, :, columns - left]
    box = np.concatenate([start - first, end - first]).tolist()
    planes = [
        Image.fromarray(plane).resize(tuple(size.tolist()), Image.Resampling.BILINEAR, box)
        for plane in pixels
    ]
    return np.stack([np.asarray(plane) for plane in planes])


def _edges(colours: np.ndarray) -> np.ndarray:
    """A complex number for each pixel, whose size, below 1, is the strength of the edge there.

    Its angle is twice the gradient's, so that dark to light and light to dark are the same edge.
    """
    down, across = np.gradient(colours, axis=(1, 2))
    doubled = ((across + 1j * down) ** 2).sum(0)
    strength = np.sqrt(abs(doubled))
    return doubled / (strength * (strength + strength.mean()) + 1e-9)


def _shares_by_degree(edges: np.ndarray) -> np.ndarray:
    """[180]: the share of the edges' strength that runs at about each heading."""
    degrees = (np.angle(-edges, deg=True) / 2).round().astype(int) % 180
    strengths = np.bincount(degrees, abs(edges) ** 2, 180)
    smoothed = np.convolve(np.tile(strengths, 3), _NEARBY_DEGREES, mode="same")[180:360]
    return smoothed / (strengths.sum() + 1e-9)


def _unlike_the_border(colours: np.ndarray) -> np.ndarray:
    """From 0 to 1 for each pixel: how far its colour is from those of the ground around the box."""
    border = np.hstack([colours[:, 2], colours[:, -3], colours[:, :, 2], colours[:, :, -3]])
    ground = border[:, :: border.shape[1] // _GROUND_COLOURS]
    pixels = colours.reshape(3, -1)
    squared = (ground**2).sum(0)[:, None] - 2 * ground.T @ pixels + (pixels**2).sum(0)
    likeness = (1 / (1 + 10 * np.maximum(squared, 0))).mean(0)
    return (1 - likeness / (likeness.max() + 1e-9)).reshape(colours.shape[1:])
