"""`audit`."""

from pathlib import Path
from typing import Any, Unpack

from lookdown.api.options import conditions_of
from lookdown.api.reporting import Run
from lookdown.api.study_running import carry_out, prepared
from lookdown.api.subjects import open_subject, open_subject_data
from lookdown.evaluation.first_look import require_clean_detections
from lookdown.options import Options, check_options
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.built_in.audit import Audit, audit_study
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.effort import Effort, effort_of
from lookdown.studies.paths import file_name
from lookdown.units import Size


def audit(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path = "lookdown-audit",
    effort: Effort | str | Path = "standard",
    scene_size: str = "80px",
    vehicle_size: str = "25%",
    print_size: str | None = None,
    stand_in: str | Path | None = None,
    min_lost: float | None = None,
    min_false_alarms: float | None = None,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Attack a detector digitally and through a simulated camera, and give a verdict. The same call resumes.

    `effort` is `quick`, `standard` or `thorough`; or an `Effort`, or a TOML file of one.
    A detector without gradients is attacked through a stand-in: the DETECTOR `stand_in`, or one trained here.
    """
    check_options(options, Options)
    budget = effort_of(effort)
    dataset = open_subject_data(data, options)
    gsd_m = usual_gsd_m(dataset.scenes)
    conditions = conditions_of(options, gsd_m)
    subject = open_subject(detector, dataset, stand_in, budget, options)
    asked = Audit(
        title=f"Patch audit of {file_name(subject.detector.name)}",
        subject=subject.tables,
        effort=budget,
        conditions=conditions,
        scene_size=Size(scene_size),
        vehicle_size=Size(vehicle_size),
        print_size=Size(print_size or ("1.22m" if gsd_m else "25%")),
        seed=options.get("seed", 0),
        tuned=tuned,
        min_lost=min_lost,
        min_false_alarms=min_false_alarms,
    )
    inputs = prepared(audit_study(asked), Path(out), subject.provided)
    require_clean_detections(inputs.setups[DETECTOR], conditions)
    return carry_out(inputs, Path(out))
