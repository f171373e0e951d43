"""Measuring a detector beside its baseline, under the worst print or control of each size.

An attack's luck varies from run to run. So each detector also meets the other's prints and colours, and a
lucky attack on one of them does not pass for a difference between the two.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lookdown import progress
from lookdown.errors import LookdownError
from lookdown.evaluation.scoring import Scorer
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import control
from lookdown.patches.patch import Patch
from lookdown.results.comparison import ComparedFigure, ComparisonFigures, Difference
from lookdown.results.trials import CLEAN, PATCH
from lookdown.runs.folder import RunFolder
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.comparable import (
    Comparable,
    ComparableRung,
    Resampled,
    comparable,
    ladder_prints,
    ordinary_prints,
)
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.plan import PlannedTrial
from lookdown.studies.schema import Study
from lookdown.studies.tasks import StudyTasks
from lookdown.studies.trial_steps import TrialRunner
from lookdown.units import Size


class Side(NamedTuple):
    """One of the two detectors, with the figures and prints of its own attacks."""

    figures: Comparable
    prints: Mapping[str, Patch]
    runner: TrialRunner | None = None
    """None for an earlier run, whose detector is not at hand."""


def baseline_study(audit: Study, detectors: Study) -> Study:
    """The part of an audit that a comparison uses, for the detectors that the other study declares."""
    prints = {name: audit.patches[name] for name in ordinary_prints(audit)}
    evaluations = {}
    for name, evaluation in audit.evaluations.items():
        patches = [each for each in audit.patches_named(evaluation.patches) if each in prints]
        if patches and not evaluation.of_prints:
            evaluations[name] = evaluation.model_copy(update={"patches": patches, "patch_detectors": []})
    return detectors.model_copy(update={"patches": prints, "evaluations": evaluations, "tuned": audit.tuned})


def attacked_baseline(inputs: StudyInputs, run: RunFolder) -> Side:
    """Make and score the baseline's prints, as steps of the audit's own run."""
    progress.say(f"Attacking the baseline, {inputs.setups[DETECTOR].opened.name}.")
    tasks = StudyTasks(inputs, run)
    tasks.do_all()
    return side_of(tasks.runner)


def side_of(runner: TrialRunner) -> Side:
    """The runner's detector under the prints that it made."""
    clean: dict[ComparedFigure, Resampled] = {}
    rungs = []
    for size, trials in _ladder_trials(runner).items():
        try:
            scored = [runner.scored(trial) for trial in trials]
        except LookdownError:
            # No target has room for a print of this size, and the audit has marked it as not run.
            continue
        clean = {figure: _stored(scored[0][CLEAN].figures[figure]) for figure in ComparedFigure}
        attacks = [(name, each) for trial in scored for name, each in trial.items() if name != CLEAN]
        rungs.append(
            ComparableRung(
                size=size,
                recall=_stored(np.min([each.figures["recall"] for _, each in attacks], axis=0)),
                prints=[trial.patch for trial in trials],
                controls=sorted({name for name, _ in attacks} - {PATCH}),
            )
        )
    prints = {name: built.patch for name, built in runner.builder.patches.items()}
    return Side(comparable(runner.inputs, clean, rungs), prints, runner)


def comparison_figures(detector: Side, baseline: Side) -> ComparisonFigures:
    """Both sides were scored with one seed on the same source scenes, so their resamples pair up."""
    assert detector.runner is not None
    if baseline.runner is None and baseline.figures.detector_key == detector.figures.detector_key:
        # The earlier run was of this very detector, so it is at hand after all.
        baseline = baseline._replace(runner=detector.runner)
    setup = detector.runner.inputs.setups[DETECTOR]
    scorer = setup.scorer("test", Treatment(seed=detector.runner.study.seed))
    baseline_rungs = {rung.size: rung for rung in baseline.figures.rungs}
    rungs = []
    for own in detector.figures.rungs:
        if theirs := baseline_rungs.get(own.size):
            before = _lowest_recall(baseline, theirs, detector, own)
            now = _lowest_recall(detector, own, baseline, theirs)
            rungs.append(_difference(ComparedFigure.RECALL, own.size, before, now, scorer))
    return ComparisonFigures(
        detector=detector.figures.detector,
        baseline=baseline.figures.detector,
        from_earlier_run=baseline.runner is None,
        rungs=rungs,
        clean=[
            _difference(figure, None, baseline.figures.clean[figure], now, scorer)
            for figure, now in detector.figures.clean.items()
        ],
    )


def _ladder_trials(runner: TrialRunner) -> dict[Size, list[PlannedTrial]]:
    """By size, in the order in which the study declares its prints."""
    study = runner.study
    as_made = [trial for trial in runner.planned if not study.evaluations[trial.evaluation].of_prints]
    by_size: dict[Size, list[PlannedTrial]] = {}
    for name in ladder_prints(study):
        by_size.setdefault(study.patches[name].size, []).extend(
            each for each in as_made if each.patch == name
        )
    return by_size


def _lowest_recall(side: Side, rung: ComparableRung, other: Side, other_rung: ComparableRung) -> Resampled:
    """Under the side's own attacks of one size and, if its detector is at hand, under the other's."""
    if side.runner is None:
        return rung.recall
    study, setup = side.runner.study, side.runner.inputs.setups[DETECTOR]
    own = Treatment(side.prints[rung.prints[0]], 1.0, study.patches[rung.prints[0]].conditions, study.seed)
    assert own.patch is not None
    scenes = setup.part("test", own.conditions).scenes
    patches = [other.prints[name] for name in other_rung.prints]
    patches += [
        control(name, own.patch.placement, scenes, study.seed)
        for name in other_rung.controls
        if name not in rung.controls
    ]
    title = f"Scoring {side.figures.detector.name} under the other detector's {rung.size} prints"
    recalls = [setup.score("test", replace(own, patch=each), title).figures["recall"] for each in patches]
    return np.min([rung.recall, *map(_stored, recalls)], axis=0).tolist()


def _difference(
    figure: ComparedFigure,
    size: Size | None,
    baseline: Sequence[float],
    detector: Sequence[float],
    scorer: Scorer,
) -> Difference:
    estimate = scorer.resampling.estimate
    difference = np.subtract(detector, baseline)
    targets = sum(len(scene.truth) for scene in scorer.scenes) if figure is ComparedFigure.RECALL else None
    return Difference(
        figure=figure,
        size=size,
        baseline=estimate(np.array(baseline), targets),
        detector=estimate(np.array(detector), targets),
        # The allowance for few targets lies on the side of the difference, and zero has no side.
        difference=estimate(difference, targets if difference[0] else None),
    )


def _stored(figure: np.ndarray) -> Resampled:
    """JSON has no NaN, which is the precision of a detector that finds nothing."""
    return np.nan_to_num(figure.astype(float)).round(6).tolist()
