"""`attack`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lookdown import progress
from lookdown.api.loading import MAX_THRESHOLD_IMAGES, set_up
from lookdown.api.options import Options, check_options
from lookdown.attacks.job import attack_key, make_patch
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.patches.patch import Patch, check_patch_path, stored_recipe
from lookdown.runs.atomic import check_writable, refuse_to_overwrite
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import split
from lookdown.validation import checked


def attack(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path,
    method: str = "lee-kolter",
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
    if bench.data.labelled:
        plan.placed.check(bench.parts["train"].scenes, plan.scale_range[1])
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
