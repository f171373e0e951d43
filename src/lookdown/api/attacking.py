"""`attack`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lookdown import progress
from lookdown.api.loading import MAX_THRESHOLD_IMAGES, set_up
from lookdown.api.options import Options, check_options, conditions_from
from lookdown.attacks.job import attack_key, make_patch
from lookdown.attacks.settings import Attack, check_placement
from lookdown.attacks.victim import Victim
from lookdown.patches.patch import Patch, check_patch_path, stored_recipe
from lookdown.physics.cameras import likely_camera
from lookdown.runs.atomic import check_writable, refuse_to_overwrite
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene, usual_gsd_m
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import split
from lookdown.validation import checked


def attack(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path,
    method: str = "lee-kolter",
    camera: Any = None,
    altitude: str | float | None = None,
    medium: str | Path | None = None,
    patch_detector: Sequence[Any] | None = None,
    tuned: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> Patch:
    """Make one patch on the training scenes and save it as the PNG `out`. The same call resumes.

    `settings` are the shared options and the fields of an attack, such as `size` and `steps`.
    """
    options: Any = {name: value for name, value in settings.items() if name in Options.__annotations__}
    check_options(options, Options)
    own = {
        name: value for name, value in settings.items() if name in Attack.model_fields or name not in options
    }
    plan, path = checked(Attack, method=method, **own), Path(out)
    check_patch_path(path)
    bench = set_up(detector, data, options, _parts)
    if camera or altitude is not None or medium or (plan.conditions and "conditions" not in own):
        camera = camera or (likely_camera(usual_gsd_m(bench.data.scenes)) if altitude is None else None)
        plan = checked(
            Attack, method=method, **own | {"conditions": conditions_from(camera, altitude, medium)}
        )
    if bench.data.labelled:
        check_placement(plan, bench.filmed(bench.parts["train"], plan.conditions).scenes)
    key = attack_key(bench, plan, tuned)
    if path.exists() and not overwrite:
        if stored_recipe(path).get("key") == key:
            progress.say(f"{path} already holds this patch.")
            return Patch.load(path)
        refuse_to_overwrite(path)
    check_writable(path)
    make_patch(Victim(bench, tuned), plan, path, key)
    return Patch.load(path)


def _parts(data: Dataset, chipped: Callable[[Sequence[Scene]], list[Scene]]) -> dict[str, Selection]:
    splits = split(data)
    validation = Selection.of(chipped(splits.validation), MAX_THRESHOLD_IMAGES)
    return {"train": Selection.of(chipped(splits.train)), "validation": validation}
