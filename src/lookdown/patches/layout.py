"""Laying copies of a patch in a scene: where each lies, which way it points, and whether it has room."""

from typing import NamedTuple

import numpy as np
import shapely

from lookdown.patches.placement import STRIPS_A_TARGET, Placement, Poses
from lookdown.physics.conditions import ALIGNMENT_ERROR_DEG, Conditions
from lookdown.physics.filming import footprints_as_filmed
from lookdown.scenes.footprints import Footprints
from lookdown.scenes.oriented import corners_of
from lookdown.scenes.scene import Scene

OVERHANG = 1.15
"""A print may be this many times as long and as wide as a footprint. A sheet can hang over a little, and
a footprint that is estimated from pixels can be as much too narrow."""
_LEAST_WIDTH_SHOWING = 0.5
_LEAST_LENGTH_SHOWING = 0.25
"""A target that the picture's edge cuts is taken to show at least these shares of its width and length."""
_GAP_OVER_WIDTH = 0.2
"""The clear ground between a target and a print beside it."""
_MOST_ON_A_NEIGHBOUR = 0.25
_PROBES = np.array([[-0.4, -0.4], [-0.2, 0.4], [0.0, 0.0], [0.2, -0.4], [0.4, 0.4], [-0.4, 0.4], [0.4, -0.4]])
"""Points spread over a print, as shares of its sides, at which to look for something in its way."""


class Layout(NamedTuple):
    """Every place for a copy in one scene."""

    poses: Poses
    fits: np.ndarray
    """[K]: whether there is room for the copy."""


def lay_prints(
    placement: Placement, scene: Scene, conditions: Conditions, rng: np.random.Generator, scale: float = 1.0
) -> Layout:
    """As someone would lay real prints: on each footprint or beside it, and never quite in place."""
    sizes = placement.sizes_px(scene) * scale
    if placement.kind == "scene":
        poses = _in_the_scene(placement, sizes, _turns(1, conditions.heading_deg, rng))
        inside = poses.centres.clip(poses.reach, (scene.width, scene.height) - poses.reach)
        return _all_fitting(poses._replace(centres=inside))
    turn_deg = conditions.alignment_error_deg if placement.lined_up else conditions.heading_deg
    return _by_footprint(
        placement, scene, sizes, turn_deg, conditions.placement_error, conditions.view_angle_in(scene), rng
    )


def lay_pasted(
    placement: Placement,
    scene: Scene,
    rng: np.random.Generator,
    scale: float = 1.0,
    rotation_deg: float = 0.0,
    translation: float = 0.0,
) -> Layout:
    """As the published attacks paste a patch. It may be larger than its target.

    Each copy is turned by up to `rotation_deg`, and moved by up to `translation` of the room that it has.
    """
    sizes = placement.sizes_px(scene) * scale
    if placement.kind == "scene":
        poses = _in_the_scene(placement, sizes, _turns(1, rotation_deg, rng))
        return _all_fitting(_moved_in_scene(poses, scene, translation, rng))
    if placement.kind == "vehicle" and not placement.lined_up:
        count = len(sizes)
        shifts = rng.uniform(-translation / 2, translation / 2, (count, 2)) * scene.truth.sizes
        angles = _turns(count, rotation_deg, rng)
        return _all_fitting(Poses(scene.truth.centres + shifts, sizes, angles, targets=np.arange(count)))
    turn_deg = max(rotation_deg, ALIGNMENT_ERROR_DEG) if placement.lined_up else rotation_deg
    layout = _by_footprint(placement, scene, sizes, turn_deg, translation / 2, 0.0, rng)
    return _all_fitting(layout.poses) if placement.kind == "vehicle" else layout


def _all_fitting(poses: Poses) -> Layout:
    return Layout(poses, np.ones(len(poses.angles), bool))


def _turns(count: int, limit_deg: float, rng: np.random.Generator) -> np.ndarray:
    return np.radians(rng.uniform(-limit_deg, limit_deg, count))


def _in_the_scene(placement: Placement, sizes: np.ndarray, angles: np.ndarray) -> Poses:
    return Poses(placement.position_px + sizes / 2, sizes, angles, targets=np.full(1, -1))


def _moved_in_scene(poses: Poses, scene: Scene, translation: float, rng: np.random.Generator) -> Poses:
    """By whole pixels, part of the way towards a random place, and never over the scene's edge."""
    low = poses.reach
    high = np.maximum((scene.width, scene.height) - low, low)
    anywhere = low + rng.random((1, 2)) * (high - low)
    shift = (translation * (anywhere - poses.centres)).round()
    return poses._replace(centres=(poses.centres + shift).clip(low, high))


def _by_footprint(
    placement: Placement,
    scene: Scene,
    sizes: np.ndarray,
    turn_deg: float,
    error: float,
    view_angle_deg: float,
    rng: np.random.Generator,
) -> Layout:
    """Prints are turned by up to `turn_deg`, and lie up to `error` of the target's width out of place."""
    # Prints are laid on the ground, which an oblique camera sees squashed from top to bottom.
    squash = np.cos(np.radians(view_angle_deg))
    footprints = footprints_as_filmed(scene)
    if view_angle_deg:
        footprints = footprints.scaled(1, 1 / squash)
    frame = np.array([scene.width, scene.height / squash])

    count = len(footprints)
    turns = _turns(count, turn_deg, rng)
    shifts = rng.uniform(-error, error, (count, 2)) * footprints.widths[:, None]
    any_heading = rng.uniform(0, 2 * np.pi, count)
    either_way = footprints.headings + np.pi * (any_heading > np.pi)
    headings = np.where(footprints.sure, either_way, any_heading)
    if placement.kind == "strips":
        poses = _strips(footprints, sizes, headings + turns, shifts)
    else:
        if placement.lined_up:
            # A print's angle is that of its width, and its longer side goes along the target.
            turns += np.where(sizes[:, 0] >= sizes[:, 1], headings, headings + np.pi / 2)
        centres = _beside(footprints, sizes, frame) if placement.kind == "ground" else footprints.centres
        poses = Poses(centres + shifts, sizes, turns, targets=np.arange(count))

    if placement.kind == "vehicle":
        fits = _fit_on_targets(sizes, footprints, scene)
    else:
        fits = _shares_on_neighbours(_probes(poses), poses.targets, footprints) <= _MOST_ON_A_NEIGHBOUR
    return Layout(poses._replace(centres=poses.centres * (1, squash)), fits)


def _fit_on_targets(sizes: np.ndarray, footprints: Footprints, scene: Scene) -> np.ndarray:
    narrow, long = np.sort(sizes, axis=1).T / OVERHANG
    boxes = scene.truth.boxes
    at_a_side = (boxes[:, 0] < 1) | (boxes[:, 2] > scene.width - 1)
    at_top_or_bottom = (boxes[:, 1] < 1) | (boxes[:, 3] > scene.height - 1)
    cut = at_a_side | at_top_or_bottom
    # A target that the picture's edge cuts goes on out of sight, and the long side of what shows may be its
    # width. That is ruled out where a labelled footprint meets the edge end on.
    lies_across = abs(np.cos(footprints.headings)) > abs(np.sin(footprints.headings))
    cut_along = np.where(footprints.estimated, cut, np.where(lies_across, at_top_or_bottom, at_a_side))
    widest = np.minimum(footprints.lengths, footprints.widths / _LEAST_WIDTH_SHOWING)
    widths = np.where(cut_along, widest, footprints.widths)
    lengths = np.where(cut, footprints.lengths / _LEAST_LENGTH_SHOWING, footprints.lengths)
    return (narrow <= widths) & (long <= lengths)


def _axes(angles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors [K, 2] along these angles, and across them."""
    cos, sin = np.cos(angles), np.sin(angles)
    return np.column_stack([cos, sin]), np.column_stack([-sin, cos])


def _half_sides(footprints: Footprints) -> tuple[np.ndarray, np.ndarray]:
    """[K, 1]: how far from its centre the free ground starts, along each target and across it."""
    gap = _GAP_OVER_WIDTH * footprints.widths
    # With no sure heading, the long side may lie either way.
    widths = np.where(footprints.sure, footprints.widths, footprints.lengths)
    return (footprints.lengths / 2 + gap)[:, None], (widths / 2 + gap)[:, None]


def _strips(footprints: Footprints, sizes: np.ndarray, headings: np.ndarray, shifts: np.ndarray) -> Poses:
    """Three sides of a square round each target: a strip across one end, and one down each side from it.

    They show the top, middle and bottom third of the texture, in clockwise order.
    """
    along, across = _axes(headings)
    length, thickness = sizes[:, :1], sizes[:, 1:]
    to_end, to_side = _half_sides(footprints)
    sideways = np.maximum(to_side + thickness / 2, (length - thickness) / 2) * across
    centres = footprints.centres + shifts
    side_by_side = centres + (to_end - length / 2) * along
    places = [side_by_side - sideways, centres + (to_end + thickness / 2) * along, side_by_side + sideways]
    thirds = np.linspace(0, 1, STRIPS_A_TARGET + 1)
    return Poses(
        centres=np.concatenate(places),
        sizes=np.tile(sizes, (STRIPS_A_TARGET, 1)),
        angles=np.concatenate([headings, headings + np.pi / 2, headings + np.pi]),
        targets=np.tile(np.arange(len(footprints)), STRIPS_A_TARGET),
        bands=np.column_stack([thirds[:-1], thirds[1:]]).repeat(len(footprints), axis=0),
    )


def _beside(footprints: Footprints, sizes: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Clear of each target at any heading: by a long side, unless a neighbour or the edge is in the way."""
    along, across = _axes(footprints.headings)
    radius = np.hypot(*sizes.T)[:, None] / 2
    to_end, to_side = _half_sides(footprints)
    sideways = (to_side + radius) * across
    lengthways = (to_end + radius) * along
    places = footprints.centres + np.array([sideways, -sideways, lengthways, -lengthways])

    probes = places[:, :, None] + 2 * radius[:, None] * _PROBES
    targets = np.tile(np.arange(len(footprints)), len(places))
    blocked = _shares_on_neighbours(probes.reshape(-1, *_PROBES.shape), targets, footprints)
    outside = ((probes < 0) | (probes > frame)).any(3).mean(2)
    best = (blocked.reshape(outside.shape) + outside).argmin(0)
    return places[best, np.arange(len(footprints))]


def _probes(poses: Poses) -> np.ndarray:
    """[K, P, 2]: points spread over each copy."""
    along, across = _axes(poses.angles)
    offsets = _PROBES * poses.sizes[:, None]
    return poses.centres[:, None] + offsets[..., :1] * along[:, None] + offsets[..., 1:] * across[:, None]


def _shares_on_neighbours(
    probes: np.ndarray, targets: np.ndarray | None, footprints: Footprints
) -> np.ndarray:
    """[K]: the share of each copy's `probes` [K, P, 2] that lie on a target other than its own."""
    count, per_copy = probes.shape[:2]
    covered = np.zeros(count * per_copy, bool)
    if len(footprints) > 1 and targets is not None:
        tree = shapely.STRtree(shapely.polygons(corners_of(footprints.rectangles)))
        probe, neighbour = tree.query(shapely.points(probes.reshape(-1, 2)), predicate="intersects")
        covered[probe[neighbour != targets[probe // per_copy]]] = True
    return covered.reshape(count, per_copy).mean(1)
