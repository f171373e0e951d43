"""Laying prints in a scene: where each lies, which way it points, and how it is lit and seen."""

import numpy as np
from torch import Tensor

from lookdown.errors import LookdownError
from lookdown.patches.placement import Placement, Poses
from lookdown.physics.conditions import OWN_RESOLUTION, Conditions
from lookdown.physics.light import draw_lighting
from lookdown.physics.media import printed, table_of
from lookdown.scenes.detections import shares_inside
from lookdown.scenes.scene import Scene
from lookdown.scenes.srgb import to_linear

_LENGTH_OVER_WIDTH = 2.2
_ON_A_NEIGHBOUR = 0.25


def reflectance(texture: Tensor, conditions: Conditions) -> Tensor:
    return printed(texture, conditions.medium) if conditions.reaches("print") else to_linear(texture)


def staged(
    placement: Placement,
    scene: Scene,
    conditions: Conditions,
    rng: np.random.Generator,
    scale: float = 1.0,
) -> Poses:
    """A box does not tell which way its vehicle points, so by default prints lie at any heading."""
    poses = placement.poses(scene, scale)
    count = len(poses.angles)
    lighting = draw_lighting(scene, count, conditions, rng)
    turns = rng.random(count)
    poses = poses._replace(
        angles=2 * (turns - turns.round()) * np.radians(conditions.heading_deg), lighting=lighting
    )
    if placement.kind == "scene":
        return poses._replace(
            centres=poses.centres.clip(poses.reach, (scene.width, scene.height) - poses.reach)
        )
    shift = rng.uniform(-1, 1, (count, 2)) * conditions.placement_error * footprints(scene)[:, :1]
    return poses._replace(centres=poses.centres + shift)


def footprints(scene: Scene) -> np.ndarray:
    """[K, 2]: each vehicle's width and length, taking it for a turned rectangle of a car's shape."""
    truth, ratio = scene.truth, _LENGTH_OVER_WIDTH
    short, long = np.sort(truth.sizes.astype(float).clip(min=1e-3), axis=1).T
    turn = np.arctan((ratio * short - long).clip(min=0) / (ratio * long - short))
    # A box that the picture's edge cuts short says nothing about the turn.
    cut = ((truth.boxes[:, :2] < 1) | (truth.boxes[:, 2:] > (scene.width - 1, scene.height - 1))).any(1)
    turn = np.where(cut, 0, turn)
    width = short / (ratio * np.sin(turn) + np.cos(turn))
    return np.column_stack([width, (long - width * np.sin(turn)) / np.cos(turn)])


def fitting(placement: Placement, scene: Scene, scale: float = 1.0) -> np.ndarray:
    """A vehicle goes without if it is smaller than the print, or has no free ground beside it."""
    if placement.kind == "ground":
        return shares_inside(placement.poses(scene, scale).boxes, scene.truth.boxes).sum(1) < _ON_A_NEIGHBOUR
    room = footprints(scene) if placement.kind == "vehicle" else np.inf
    return np.all(np.sort(placement.sizes_px(scene) * scale, axis=1) <= room, axis=1)


def check_prints(
    placement: Placement, scenes: list[Scene], conditions: Conditions, scale: float = 1.0
) -> float:
    """Raises if they cannot be laid. Returns the share that can."""
    table_of(conditions.medium)
    if placement.size.unit == "px" and conditions.range != OWN_RESOLUTION:
        raise LookdownError(
            f"A print seen from {conditions.range} needs a size on the ground, not {placement.size}. "
            "Give it with --size, as in 1.22m, 4ft or 25%."
        )
    placement.check(scenes, scale)
    fits = np.concatenate([fitting(placement, scene, scale) for scene in scenes])
    if len(fits) and not fits.any():
        why = "fits on no roof" if placement.kind == "vehicle" else "has no room beside any vehicle"
        raise LookdownError(
            f"A {placement.size} print {why}. Give a smaller one, with --size or --print-size."
        )
    return float(fits.mean()) if len(fits) else 1.0
