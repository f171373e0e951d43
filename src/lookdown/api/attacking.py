"""`attack`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lookdown import progress
from lookdown.api.loading import MAX_THRESHOLD_IMAGES, set_up
from lookdown.api.options import asks_for_a_camera, conditions_of
from lookdown.attacks.job import Attacker
from lookdown.attacks.making import PatchMaker
from lookdown.attacks.settings import Attack, check_placement
from lookdown.attacks.victim import Victim
from lookdown.conclusions.stealth import check_sentence
from lookdown.defences.stealth import make_stealthy
from lookdown.detectors.defended.publishing import copy_detector
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.errors import LookdownError
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.options import Method, Options, check_options
from lookdown.patches.patch import Patch, check_patch_path, stored_recipe
from lookdown.results.stealth import StealthCheck
from lookdown.runs.atomic import refuse_to_overwrite
from lookdown.runs.folder import open_run, reserved
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene, usual_gsd_m
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import train_and_validation
from lookdown.studies.environment import environment
from lookdown.validation import checked

_STEALTH_CHECK = "stealth_check"


def attack(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path,
    method: Method = "lee-kolter",
    patch_detector: Sequence[Any] | None = None,
    tuned: bool = True,
    overwrite: bool = False,
    **settings: Any,
) -> Patch:
    """Make one patch on the training scenes and save it as the PNG `out`. The same call resumes.

    `settings` are the shared options and the fields of an attack, such as `size` and `steps`.
    `patch_detector` lists the DETECTORs that a stealthy patch must evade. Without any, several are trained,
    and the recipe's `stealth_check` says how the patch fares against one that it never met.
    """
    path = Path(out)
    options, own_settings = _divided(settings)
    plan = checked(Attack, method=method, **own_settings)
    check_patch_path(path)
    if patch_detector and not plan.stealth_weight:
        raise LookdownError("--patch-detector goes with --method stealthy, or with a --gamma above 0.")
    in_metres = plan.size.unit == "m" or options.get("altitude") is not None
    setup = set_up(detector, data, options, _parts, in_metres)
    for sentence in [*setup.data.notes, *setup.detector.pairing.sentences()]:
        progress.say(sentence)
    if reason := setup.opened.why_not_reusable:
        progress.say(reason)
    if asks_for_a_camera(options) or (plan.conditions and "conditions" not in own_settings):
        own_settings["conditions"] = conditions_of(options, usual_gsd_m(setup.data.scenes))
        plan = checked(Attack, method=method, **own_settings)
    if setup.data.labelled:
        check_placement(plan, setup.part("train", plan.conditions).scenes)

    def opened(source: Any) -> OpenDetector:
        return open_detector(source, setup.inference.device, trust_code=options.get("trust_code", False))

    finders = [PatchFinder(opened(each), setup) for each in patch_detector or ()]
    maker = PatchMaker([Victim(setup, tuned)], plan, finders)
    with reserved(path):
        if path.exists() and not overwrite:
            if stored_recipe(path).get("key") != maker.key:
                refuse_to_overwrite(path)
            progress.say(f"{path} already holds this patch.")
        elif plan.stealth_weight and not finders:
            _make_with_own_patch_detectors(maker, path)
        else:
            maker.make(path)
        patch = Patch.load(path)
    if plan.stealth_weight:
        progress.say(_about_stealth(patch, setup))
    return patch


def _divided(settings: Mapping[str, object]) -> tuple[Options, dict[str, object]]:
    """The shared options, and the attack's own settings. `batch` and `seed` are both."""
    options: Any = {name: value for name, value in settings.items() if name in Options.__annotations__}
    check_options(options, Options)
    own = {
        name: value for name, value in settings.items() if name in Attack.model_fields or name not in options
    }
    return options, own


def _make_with_own_patch_detectors(maker: PatchMaker, path: Path) -> None:
    """The folder beside the patch opens as the first that was attacked, and holds the independent one."""
    (victim,) = maker.victims
    folder = path.with_name(f"{path.stem}-patch-detector")
    progress.say(f"No --patch-detector was given, so several are trained first, in {folder}.")
    with open_run(folder, environment(victim.device)) as run:
        setup = replace(victim.setup, run=run)
        made = make_stealthy(Attacker(run, victim.tuned), setup, maker.attack)
        copy_detector(Path(str(made.attacked[0].source)), folder)
        copy_detector(Path(str(made.independent.source)), folder / "independent")
    recipe = made.patch.recipe | {"key": maker.key, _STEALTH_CHECK: made.check.as_json()}
    replace(made.patch, recipe=recipe).save(path)


def _about_stealth(patch: Patch, setup: EvaluationSetup) -> str:
    if _STEALTH_CHECK in patch.recipe:
        return check_sentence(StealthCheck.model_validate(patch.recipe[_STEALTH_CHECK]), setup.noun.plural)
    return (
        "The patch has met only the patch detectors that it was made to evade, and another may well find "
        "it. Score it on one with `lookdown evaluate --patch-detector`."
    )


def _parts(data: Dataset, chipped: Callable[[Sequence[Scene]], list[Scene]]) -> dict[str, Selection]:
    train, validation = map(chipped, train_and_validation(data))
    return {"train": Selection.of(train), "validation": Selection.of(validation, MAX_THRESHOLD_IMAGES)}
