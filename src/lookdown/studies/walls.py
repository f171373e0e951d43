"""A close-up of a print on a white wall, as the RAND study photographed its own."""

import math

from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.patch import Patch
from lookdown.physics.wall import wall_scenes
from lookdown.scenes.selection import Selection
from lookdown.studies.plan import PlannedTrial

_MOST_PICTURES = 12
_MARGIN_PX = 48


def on_a_wall(
    trial: PlannedTrial, patch: Patch, setup: EvaluationSetup, most_images: int | None, seed: int
) -> tuple[EvaluationSetup, Patch]:
    """A setup whose test scenes are bare walls, and the patch hung in their middle.

    A wall has no grain, so it is drawn at the camera's own resolution.
    """
    conditions, size_m = trial.conditions, trial.size.in_metres
    gsd_m = conditions.gsd_m(None) if conditions else None
    if not conditions or not gsd_m or not size_m:
        raise LookdownError("A print on a wall needs a size in m or ft, and a range in m or ft.")
    print_px = [side * trial.patch_scale / gsd_m for side in size_m]
    side_px = conditions.camera.width_px
    if max(print_px) > side_px:
        raise LookdownError(f"From {conditions.range}, a {trial.size} print overflows the picture.")
    if setup.opened.traits.fully_convolutional:
        # It sees a part of the frame as it would see it in the whole.
        side_px = min(side_px, math.ceil(math.hypot(*print_px)) + 2 * _MARGIN_PX)
    corner = [round((side_px - side) / 2) for side in print_px]
    count = min(most_images or _MOST_PICTURES, _MOST_PICTURES)
    walls = Selection.of(wall_scenes(count, side_px, gsd_m, seed))
    return setup.with_test_scenes(walls), patch.laid(size=trial.size, kind="scene", position_px=corner)
