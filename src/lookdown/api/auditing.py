"""`audit`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.baselines import BuildRequest
from lookdown.api.invocations import Arguments, arguments_of, is_tunable
from lookdown.api.loading import checked_tracker
from lookdown.api.options import conditions_of
from lookdown.api.reporting import Run
from lookdown.api.study_running import carry_out, prepared
from lookdown.api.subjects import StandIns, open_subject
from lookdown.conclusions.status import DEFAULT_MINIMUMS
from lookdown.evaluation.first_look import require_clean_detections
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.options import EffortName, Options, check_options
from lookdown.passes.settings import TrackerGiven
from lookdown.results.gates import GateKind
from lookdown.results.kinds import Harm
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.build_checks import BuildChecks
from lookdown.studies.built_in.audit import Audit, audit_study, study_without_patches
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.effort import Effort, effort_of
from lookdown.studies.input_checks import check_inputs
from lookdown.studies.inputs import Provided, StudyInputs
from lookdown.studies.paths import file_name
from lookdown.studies.schema import Study
from lookdown.units import Size

_SCENE_SIZE = "80px"
_VEHICLE_SIZE = "25%"
_DEFAULTS = {
    "effort": "standard",
    "scene_size": _SCENE_SIZE,
    "vehicle_size": _VEHICLE_SIZE,
    "min_lost": DEFAULT_MINIMUMS[Harm.LOST],
    "min_false_alarms": DEFAULT_MINIMUMS[Harm.FALSE_ALARMS],
}
"""The audit's advice leaves out a keyword that has this value."""


def audit(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path = "lookdown-audit",
    effort: EffortName | Effort | Path = "standard",
    scene_size: str = _SCENE_SIZE,
    vehicle_size: str = _VEHICLE_SIZE,
    print_size: str | None = None,
    stand_in: StandIns = None,
    min_lost: float | None = None,
    min_false_alarms: float | None = None,
    tracker: TrackerGiven = None,
    tuned: bool = True,
    baseline: Any = None,
    baseline_threshold: float | None = None,
    fail_above: float | None = None,
    fail_above_false_alarms: float | None = None,
    fail_if_worse: float | None = None,
    **options: Unpack[Options],
) -> Run:
    """Attack a detector digitally and through a simulated camera, and give a verdict. The same call resumes.

    `effort` is `quick`, `standard` or `thorough`; or an `Effort`, or a TOML file of one.
    `stand_in` is a DETECTOR or a list of them, on which an attacker without the weights makes prints. By
    default two are trained here. For a detector without gradients, every patch is made on them.
    `tracker` is the name or the settings of the tracker that follows whole passes.
    `baseline` is an earlier DETECTOR or audit to compare with. Each `fail_` limit adds to the run's `gates`.
    """
    check_options(options, Options)
    limits = {
        GateKind.LOST: fail_above,
        GateKind.FALSE_ALARMS: fail_above_false_alarms,
        GateKind.WORSE: fail_if_worse,
    }
    build = BuildRequest(limits, baseline, baseline_threshold, data, stand_in, options)
    build.check(Path(out))
    budget = effort_of(effort)
    tracking = checked_tracker(tracker)
    subject = open_subject(detector, data, stand_in, budget, options, needs_resolution=True)
    asked = Audit(
        title=f"Patch audit of {file_name(subject.detector.name)}",
        subject=subject.tables,
        effort=budget,
        conditions=conditions_of(options, usual_gsd_m(subject.data.scenes)),
        scene_size=Size(scene_size),
        vehicle_size=Size(vehicle_size),
        print_size=Size(print_size) if print_size else None,
        seed=options.get("seed", 0),
        tracker=tracking,
        tuned=tuned,
        min_lost=min_lost,
        min_false_alarms=min_false_alarms,
    )
    keywords = {
        **options,
        **build.keywords_to_repeat(),
        "effort": effort,
        "scene_size": scene_size,
        "vehicle_size": vehicle_size,
        "print_size": print_size,
        "stand_in": stand_in,
        "min_lost": min_lost,
        "min_false_alarms": min_false_alarms,
        "tracker": tracker,
        "tuned": tuned,
    }
    to_repeat = {name: value for name, value in keywords.items() if value != _DEFAULTS.get(name)}
    arguments = arguments_of(subject.detector.source, data, out, to_repeat, is_tunable(subject.detector))
    return run_audit(asked, Path(out), subject.provided, arguments, build)


def run_audit(
    asked: Audit,
    out: Path,
    provided: Provided,
    arguments: Arguments,
    build: BuildRequest | None = None,
    then: Callable[[StudyInputs], None] | None = None,
    study_of: Callable[[Audit, EvaluationSetup], Study] = audit_study,
) -> Run:
    """The prints' sizes follow the targets', so the data and the detector are opened first."""
    inputs = prepared(study_without_patches(asked), out, replace(provided, invocation=arguments.invocation))
    setup = inputs.setups[DETECTOR]
    if inputs.study.detectors[DETECTOR].load:
        require_clean_detections(setup, asked.conditions)
    inputs.take_up(study_of(asked, setup))
    check_inputs(inputs)
    checks = build.opened(asked, inputs) if build else BuildChecks({})
    finished = carry_out(inputs, out, partial(then, inputs) if then else None, checks=checks)
    return replace(finished, paths=arguments.paths)
