"""Running a trial: the clean scenes, the patch and its controls, on held-out scenes."""

from dataclasses import replace
from typing import Any

from lookdown.errors import LookdownError
from lookdown.evaluation.bench import Bench
from lookdown.evaluation.examples import save_examples
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import control
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.resampling import resized
from lookdown.scenes.selection import Selection
from lookdown.studies.materials import Materials
from lookdown.studies.plan import Trial, describe
from lookdown.studies.scoring_steps import colour_trials, score, scorer_for, worst_colours


def run_trial(materials: Materials, run: RunFolder, trial: Trial, patch: Patch) -> dict[str, Any]:
    study = materials.study
    evaluation, own_detector = study.evaluations[trial.evaluation], study.patches[trial.patch].detector
    bench = materials.bench_on(trial.detector, trial.data)
    chosen = Selection.of(bench.part("test").scenes, evaluation.max_images)
    selection = replace(chosen, scenes=[resized(scene, trial.image_scale) for scene in chosen.scenes])
    bench = bench.for_images_scaled(trial.image_scale)
    record: dict[str, Any] = trial._asdict() | {
        "white_box": materials.maker_of(own_detector) == trial.detector,
        "own_data": study.detectors[trial.detector].data == trial.data,
    }
    full_size = trial.patch_scale == trial.image_scale == 1
    try:
        patch.placement.check(selection.scenes, trial.patch_scale)
    except LookdownError as error:
        # Among many pairs of patch and imagery some cannot be made, and the rest still stand.
        return record | {"not_run": str(error)}

    def scored(what: str, applied: Patch | None) -> Any:
        title = f"Scoring {describe(trial)}: {what}"
        return score(bench, selection, Treatment(applied, trial.patch_scale), study.seed, title)

    names: list[str] = [name for name in evaluation.controls if name != "colour"]
    if "colour" in evaluation.controls:
        tried = colour_trials(materials.benches[trial.detector], patch.placement, study.seed)
        names += worst_colours(tried, study.minimums)
    made = {n: control(n, patch.placement, selection.scenes, study.seed, trial.patch_scale) for n in names}
    clean, trained = scored("clean", None), scored("patch", patch)
    results = {name: scored(name, applied) for name, applied in made.items()}
    record["scores"] = {
        "clean": clean.summary,
        **{n: r.summary for n, r in results.items()},
        "patch": trained.summary,
    }
    record["beyond_controls"] = scorer_for(bench, selection, study.seed).beyond(
        trained, list(results.values()), clean
    )
    if evaluation.examples and full_size:
        record["examples"] = _examples(run, bench, selection, Treatment(patch))
    return record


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
