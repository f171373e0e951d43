"""Checks that a print can be laid in some scenes, made before any long work starts."""

from collections.abc import Iterator, Sequence

import numpy as np

from lookdown.errors import LookdownError
from lookdown.patches.layout import lay_prints
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import OWN_RESOLUTION, Conditions
from lookdown.scenes.scene import Scene


def check_prints(
    placement: Placement, scenes: Sequence[Scene], conditions: Conditions, scale: float = 1.0
) -> None:
    """Raise if no print can be laid. It stops at the first that can, so few footprints are estimated."""
    conditions.check_medium()
    if placement.size.unit == "px" and conditions.range != OWN_RESOLUTION:
        raise LookdownError(
            f"A print seen from {conditions.range} needs a size on the ground, not {placement.size}. "
            "Give it with --size, as in 1.22m, 4ft or 25%."
        )
    placement.check(scenes, scale)
    any_target = any(len(scene.truth) for scene in scenes)
    if any_target and not any(fits.any() for fits in _fits(placement, scenes, conditions, scale)):
        why = "fits on no roof" if placement.kind == "vehicle" else "has no room beside any target"
        raise LookdownError(
            f"A {placement.size} print {why}. Give a smaller one, with --size or --print-size."
        )


def share_with_room(
    placement: Placement, scenes: Sequence[Scene], conditions: Conditions, scale: float = 1.0
) -> float:
    """The share of the places for a print at which one can be laid."""
    fits = np.concatenate(list(_fits(placement, scenes, conditions, scale)))
    return float(fits.mean()) if len(fits) else 1.0


def _fits(
    placement: Placement, scenes: Sequence[Scene], conditions: Conditions, scale: float
) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    return (lay_prints(placement, scene, conditions, rng, scale).fits for scene in scenes)
