"""Carrying out a study, whether it is built in or comes from a file."""

from collections.abc import Callable, Sequence
from pathlib import Path

from lookdown import progress
from lookdown.api.reporting import Run, report
from lookdown.runs.atomic import check_writable
from lookdown.runs.folder import RESULTS, check_run_folder, open_run
from lookdown.studies.build_checks import BuildChecks
from lookdown.studies.environment import environment
from lookdown.studies.expected_time import expected_seconds
from lookdown.studies.input_checks import check_inputs
from lookdown.studies.inputs import Provided, StudyInputs
from lookdown.studies.runner import run_study
from lookdown.studies.schema import Study


def prepared(study: Study, out: Path, provided: Provided) -> StudyInputs:
    """Open and check all that can be, before anything is written."""
    check_run_folder(out)
    if out.is_dir():
        check_writable(out / RESULTS)
    inputs = StudyInputs(study, provided)
    check_inputs(inputs)
    return inputs


def carry_out(
    inputs: StudyInputs,
    out: Path,
    then: Callable[[], None] | None = None,
    checks: BuildChecks | None = None,
    also_in: Sequence[Path] = (),
) -> Run:
    """Run the study in the folder `out`, and draw its report. `then` runs while the folder is still held.

    Steps that the run folders `also_in` have finished are taken from there.
    """
    seconds = expected_seconds(inputs)
    if checks and isinstance(checks.baseline, StudyInputs):
        seconds += expected_seconds(checks.baseline)
    expected = f"Expect about {progress.duration(seconds)} for the whole run."
    resumes = (out / "steps").exists()
    progress.say(f"{expected} Steps that are already done are reused." if resumes else expected)
    with open_run(out, environment(inputs.device), also_in) as folder:
        run_study(inputs, folder, checks)
        if then:
            then()
        return report(out)
