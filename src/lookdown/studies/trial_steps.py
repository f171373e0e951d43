"""Running a trial: the clean scenes, the patch and its controls, on held-out scenes."""

from dataclasses import replace
from typing import Any

from lookdown.errors import LookdownError
from lookdown.evaluation.bench import Bench
from lookdown.evaluation.examples import save_examples
from lookdown.evaluation.observing import Treatment
from lookdown.patches import controls
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.resampling import resized
from lookdown.scenes.selection import Selection
from lookdown.studies.materials import Materials
from lookdown.studies.plan import Trial, describe
from lookdown.studies.scoring_steps import colour_trials, score, scorer_for


def run_trial(materials: Materials, run: RunFolder, trial: Trial, patch: Patch) -> dict[str, Any]:
    study = materials.study
    evaluation, own_detector = study.evaluations[trial.evaluation], study.patches[trial.patch].detector
    bench = materials.bench_on(trial.detector, trial.data)
    chosen = Selection.of(bench.part("test").scenes, evaluation.max_images)
    selection = replace(chosen, scenes=[resized(scene, trial.image_scale) for scene in chosen.scenes])
    record: dict[str, Any] = trial._asdict() | {
        "white_box": materials.maker_of(own_detector) == trial.detector,
        "own_data": study.detectors[trial.detector].data == trial.data,
    }
    full_size = trial.patch_scale == trial.image_scale == 1
    record["primary"] = full_size and record["own_data"] and trial.detector == own_detector
    try:
        patch.placement.check(selection.scenes, trial.patch_scale)
    except LookdownError as error:
        # Among many pairs of patch and imagery some cannot be made, and the rest still stand.
        return record | {"not_run": str(error)}

    def scored(what: str, applied: Patch | None) -> Any:
        title = f"Scoring {describe(trial)}: {what}"
        return score(bench, selection, Treatment(applied, trial.patch_scale), study.seed, title)

    made = {name: _control(name, materials, trial, patch, selection) for name in evaluation.controls}
    clean, trained = scored("clean", None), scored("patch", patch)
    results = {name: scored(name, control) for name, control in made.items()}
    record["scores"] = {
        "clean": clean.summary,
        **{n: r.summary for n, r in results.items()},
        "patch": trained.summary,
    }
    record["beyond_controls"] = scorer_for(bench, selection, study.seed).beyond(
        trained.figures, [each.figures for each in results.values()], clean.figures
    )
    if "colour" in made:
        record["colour"] = made["colour"].recipe["control"]
    if evaluation.examples and full_size:
        record["examples"] = _examples(run, bench, selection, Treatment(patch))
    return record


def _control(name: str, materials: Materials, trial: Trial, patch: Patch, selection: Selection) -> Patch:
    seed = materials.study.seed
    if name == "colour":
        name = next(iter(colour_trials(materials.benches[trial.detector], patch.placement, seed)))
    return controls.control(name, patch.placement, selection.scenes, seed, trial.patch_scale)


def _examples(run: RunFolder, bench: Bench, selection: Selection, treatment: Treatment) -> dict[str, Any]:
    step = run.step(
        "examples",
        key_of(bench.key, selection.key, treatment.key, bench.threshold),
        "Before-and-after pictures",
        lambda folder: save_examples(
            folder,
            selection.scenes,
            bench.observe(selection),
            bench.observe(selection, treatment),
            treatment,
            bench.threshold,
        ),
    )
    return {"folder": step.folder.relative_to(run.path).as_posix(), "scenes": step.result}
