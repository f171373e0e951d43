"""What an audit adds to its study for a build: a comparison with a baseline, and the gates."""

from typing import NamedTuple

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.comparison import comparison
from lookdown.conclusions.gates import Limits, gates
from lookdown.results.study import Results
from lookdown.results.trials import scored
from lookdown.runs.folder import COMPARABLE
from lookdown.studies.built_in.subject import DATA, DETECTOR
from lookdown.studies.comparable import ladder_prints
from lookdown.studies.comparison_steps import Side, attacked_baseline, comparison_figures, side_of
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.trial_steps import TrialRunner


class BuildChecks(NamedTuple):
    """What an audit's detector is held to."""

    limits: Limits
    baseline: StudyInputs | Side | None = None
    """A detector that is still to be attacked, or what an earlier run kept."""


class Checked(NamedTuple):
    """An audit's results with its comparison and gates, and further files for its run folder."""

    results: Results
    files: dict[str, bytes]


def with_checks(results: Results, runner: TrialRunner, checks: BuildChecks) -> Checked:
    """`runner` has run the audit's trials, so only the baseline's work is new."""
    files = {}
    # Without labels, a detector is scored against its own detections, which no other can be paired with.
    if runner.inputs.setups[DETECTOR].data.labelled:
        own = side_of(runner)
        files[COMPARABLE] = own.figures.model_dump_json().encode()
        baseline = checks.baseline
        if isinstance(baseline, StudyInputs):
            baseline = attacked_baseline(baseline, runner.builder.attacker.run)
        if baseline:
            prints = ladder_prints(runner.study)
            attacks = [trial for trial in scored(results.trials) if trial.primary and trial.patch in prints]
            compared = comparison(comparison_figures(own, baseline), attacks, Basis.of(results, DATA))
            results = results.model_copy(update={"comparison": compared})
    if checks.limits:
        results = results.model_copy(update={"gates": gates(results, checks.limits)})
    return Checked(results, files)
