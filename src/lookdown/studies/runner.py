"""The study runner. `audit`, `harden`, `demo` and study files all come through here."""

import re
from collections.abc import Iterable, Sequence

from lookdown import progress
from lookdown.conclusions.study import conclude
from lookdown.results.answers import DefenceFigures
from lookdown.results.inputs import DataSummary, DetectorSummary, StepUse
from lookdown.results.study import Results, StudyFigures
from lookdown.results.trials import ScoredTrial, Trial
from lookdown.runs.folder import PATCHES, TABLE, RunFolder
from lookdown.runs.keys import key_of
from lookdown.scenes.imagery.cache import DECODED
from lookdown.studies import records
from lookdown.studies.build_checks import BuildChecks, with_checks
from lookdown.studies.defence_steps import defence_figures
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.paths import folder_remover
from lookdown.studies.schema import Study
from lookdown.studies.spreadsheet import spreadsheet
from lookdown.studies.tasks import StudyTasks
from lookdown.studies.trial_steps import TrialRunner
from lookdown.studies.verdict_steps import with_a_closer_look

_LONGEST_STEM = 100


def run_study(inputs: StudyInputs, run: RunFolder, checks: BuildChecks | None = None) -> None:
    """Train, attack, score and conclude, and write the results into the run folder."""
    study = inputs.study
    for setup in inputs.setups.values():
        if reason := setup.opened.why_not_reusable:
            progress.say(reason)
    tasks = StudyTasks(inputs, run)
    runner = tasks.runner
    builder = runner.builder
    # Every treatment is scored on the same images.
    with DECODED.keeping_all():
        trials = tasks.do_all()
        figures = with_a_closer_look(_figures(builder, _with_representatives(trials, study)), runner)
    results = conclude(figures, _defences(runner, trials))
    results, files = with_checks(results, runner, checks) if checks else (results, {})
    _publish(results, builder, run, files)


def _figures(builder: PatchBuilder, trials: list[Trial]) -> StudyFigures:
    inputs, study = builder.inputs, builder.study
    data = {name: records.data_summary(inputs, name) for name in study.data}
    detectors = {name: records.detector_summary(inputs, name) for name in study.detectors}
    described: list[DataSummary | DetectorSummary] = [*data.values(), *detectors.values()]
    return StudyFigures(
        title=study.title,
        study=records.study_settings(study),
        data=data,
        detectors=detectors,
        patches={
            name: records.made_patch(inputs, name, builder.patches[name], file)
            for name, file in _patch_files(study.patches).items()
        },
        patch_detectors={
            name: records.made_patch_detector(study, name, opened)
            for name, opened in builder.patch_detectors.items()
        },
        trials=trials,
        invocation=inputs.invocation,
        notes=list(dict.fromkeys(note for each in described for note in each.notes)),
    )


def _defences(runner: TrialRunner, trials: Sequence[Trial]) -> dict[str, DefenceFigures]:
    hardened = [name for name, entry in runner.study.detectors.items() if entry.harden]
    return {name: figures for name in hardened if (figures := defence_figures(runner, name, trials))}


def _publish(results: Results, builder: PatchBuilder, run: RunFolder, files: dict[str, bytes]) -> None:
    files |= {made.file: builder.patches[name].file.read_bytes() for name, made in results.patches.items()}
    files[TABLE] = spreadsheet(results)
    without_folders = folder_remover(builder.study)
    steps = {
        name: StepUse.model_validate(step | {"title": without_folders(step["title"])})
        for name, step in run.steps.items()
    }
    about_the_run = {
        "key": key_of(results.as_json()),
        "environment": run.environment,
        "steps": steps,
    }
    run.publish(results.model_copy(update=about_the_run).as_json(), files)


def _patch_files(names: Iterable[str]) -> dict[str, str]:
    """A file for each patch. Names that differ only in case or punctuation still get one each."""
    files: dict[str, str] = {}
    stems = set()
    for name in names:
        stem = re.sub(r"[^\w.=-]+", "-", name).strip("-.")[:_LONGEST_STEM]
        if not stem or stem.casefold() in stems:
            stem = f"{stem}-{key_of(name)}"
        stems.add(stem.casefold())
        files[name] = f"{PATCHES}/{stem}.png"
    return files


def _with_representatives(trials: Sequence[Trial], study: Study) -> list[Trial]:
    """Where evaluations repeat a trial, the one with most images, and then most controls, speaks."""

    def weight(trial: Trial) -> tuple[int, int]:
        return (trial.clean.images, len(trial.scores)) if isinstance(trial, ScoredTrial) else (0, 0)

    speakers: dict[tuple[str, str, str], Trial] = {}
    for trial in sorted(trials, key=weight, reverse=True):
        if trial.as_made and not study.evaluations[trial.evaluation].of_prints:
            speakers.setdefault((trial.patch, trial.detector, trial.data), trial)

    def marked(trial: Trial) -> Trial:
        speaks = speakers.get((trial.patch, trial.detector, trial.data)) is trial
        own = trial.own_data and trial.detector == study.patches[trial.patch].detector
        return trial.model_copy(update={"representative": speaks, "primary": speaks and own})

    return [marked(trial) for trial in trials]
