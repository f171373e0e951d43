"""`audit`, `harden`, `demo` and `run`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Unpack, overload

import torch

from lookdown.api.loading import opened_with
from lookdown.api.options import Options, RunOptions, check_options, conditions_for, reader_settings
from lookdown.api.reporting import Run, report
from lookdown.api.study_files import check_data_is_there, copy_study, study_file
from lookdown.api.usage import DefenceName, EffortName
from lookdown.defences.filtering import guard_of
from lookdown.detectors import exporting
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.defended.publishing import copy_detector
from lookdown.detectors.hardware import choose_device
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.detectors.storage import CARD, read_card
from lookdown.runs.atomic import remove
from lookdown.runs.folder import open_run
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.built_in import (
    DATA,
    DEFENDED,
    DETECTOR,
    Effort,
    Subject,
    audit_study,
    demo_study,
    effort_named,
    hardening_study,
)
from lookdown.studies.data_entries import open_entry
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.plan import step_list
from lookdown.studies.records import environment
from lookdown.studies.runner import prepare, run_study
from lookdown.studies.schema import Data, Study
from lookdown.studies.study_file import read_study
from lookdown.validation import checked

EXPORT = "export"


def audit(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path = "lookdown-audit",
    effort: EffortName = "standard",
    scene_size: str = "80px",
    vehicle_size: str = "25%",
    print_size: str | None = None,
    camera: Any = None,
    altitude: str | float | None = None,
    medium: str | Path | None = None,
    stand_in: str | Path | None = None,
    min_lost: float | None = None,
    min_false_alarms: float | None = None,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Attack a detector digitally and through a simulated camera, and give a verdict. The same call resumes.

    A detector without gradients is attacked through a stand-in: the DETECTOR `stand_in`, or one trained here.
    """
    check_options(options, Options)
    budget, dataset = effort_named(effort), _opened_data(data, options)
    gsd_m = usual_gsd_m(dataset.scenes)
    conditions = conditions_for(gsd_m, camera, altitude, medium)
    opened, subject = _subject(detector, data, stand_in, budget, options)
    sizes = {
        "scene": scene_size,
        "vehicle": vehicle_size,
        "print": print_size or ("1.22m" if gsd_m else "25%"),
    }
    settings = {"min_lost": min_lost, "min_false_alarms": min_false_alarms, "tuned": tuned}
    study = audit_study(
        f"Patch audit of {Path(opened.name).name}",
        subject,
        budget,
        sizes,
        conditions,
        options.get("seed", 0),
        **settings,
    )
    return _carry_out(study, Path(out), opened.device, {DETECTOR: opened, DATA: dataset})


def harden(
    detector: Any,
    data: str | Path,
    *,
    out: str | Path,
    defence: DefenceName = "finetune",
    size: str = "25%",
    effort: EffortName = "standard",
    rounds: int | None = None,
    steps: int | None = None,
    camera: Any = None,
    altitude: str | float | None = None,
    medium: str | Path | None = None,
    stand_in: str | Path | None = None,
    export: bool = False,
    tuned: bool = True,
    **options: Unpack[Options],
) -> Run:
    """Train a defence and attack it again. `out` becomes a DETECTOR, and holds the report.

    `defence` is `finetune`, `guard` or `smoothing`. With a `camera`, it is made and tested against prints.
    `export` also writes files that run without lookdown. The same call resumes.
    """
    check_options(options, Options)
    budget, folder, dataset = effort_named(effort), Path(out), _opened_data(data, options)
    printed = camera or medium or altitude is not None
    conditions = conditions_for(usual_gsd_m(dataset.scenes), camera, altitude, medium) if printed else None
    opened, subject = _subject(detector, data, stand_in, budget, options)
    check_storable(opened, folder)
    if export:
        exporting.check_exportable(opened, filtered=defence != "finetune")
    table = {
        "kind": defence,
        "size": size,
        "conditions": conditions,
        "rounds": budget.rounds if rounds is None else rounds,
    }
    table |= {} if steps is None else {"steps": steps}
    study = hardening_study(
        f"Hardening {Path(opened.name).name}", subject, budget, table, options.get("seed", 0), tuned=tuned
    )

    def publish(inputs: StudyInputs) -> None:
        setup = inputs.setups[DEFENDED]
        made = Path(str(setup.opened.source))
        same = (folder / CARD).exists() and read_card(folder) == read_card(made)
        copy_detector(made, folder)
        # An export of the defence that was here before would pass for this one's.
        for stale in [*folder.glob(f"{EXPORT}/model.*"), *folder.glob(f"{EXPORT}/filter*.onnx")]:
            if not same:
                remove(stale)
        if export:
            exporting.export(
                setup.opened,
                folder / EXPORT,
                torch.from_numpy(setup.part("validation").scenes[0].read())[None],
            )

    return _carry_out(study, folder, opened.device, {DETECTOR: opened, DATA: dataset}, publish)


def _opened_data(data: str | Path, options: Options) -> Dataset:
    return open_entry(checked(Data, path=data, **reader_settings(options)))


def _subject(
    detector: Any, data: str | Path, stand_in: str | Path | None, budget: Effort, options: Options
) -> tuple[OpenDetector, Subject]:
    opened, inference = opened_with(detector, options)
    running = {"tile_px": inference.tile_px, "batch": inference.batch}
    entry = running | {
        "load": opened.name,
        "weights": options.get("weights"),
        "classes": options.get("detector_classes"),
        "class_map": options.get("class_map") or {},
        "threshold": options.get("threshold"),
    }
    maker: dict[str, Any] | None = None
    if stand_in:
        maker = {"load": str(stand_in), **running}
    elif not isinstance(opened.model, Differentiable):
        maker = {"train": {"model": "dense", "steps": budget.training_steps, "seed": options.get("seed", 0)}}
    return opened, Subject(
        {"path": data, **reader_settings(options)}, entry, maker, guard_of(opened) is not None
    )


def demo(
    *,
    out: str | Path = "lookdown-demo",
    effort: EffortName = "standard",
    seed: int = 0,
    device: str | None = None,
) -> Run:
    """Train a small detector on the synthetic desert site and audit it. Nothing is downloaded."""
    return _carry_out(demo_study(effort, seed), Path(out), choose_device(device), {})


@overload
def run(study: str | Path, *, dry_run: Literal[False] = False, **options: Unpack[RunOptions]) -> Run: ...
@overload
def run(study: str | Path, *, dry_run: Literal[True], **options: Unpack[RunOptions]) -> list[str]: ...
@overload
def run(study: str | Path, *, copy_to: str | Path) -> Path: ...
def run(
    study: str | Path,
    *,
    dry_run: bool = False,
    copy_to: str | Path | None = None,
    **options: Unpack[RunOptions],
) -> Run | list[str] | Path:
    """Run a study file, or a paper's study by name. Running it again redoes only what changed.

    `path` moves a data set or a loaded detector, by name. `set` replaces values, by dotted key.
    A dry run returns the steps. `copy_to` only writes a copy of the file, to edit.
    """
    check_options(options, RunOptions)
    file, seed = study_file(study), options.get("seed")
    if copy_to:
        return copy_study(file, Path(copy_to))
    settings = {**(options.get("set") or {}), **({} if seed is None else {"seed": seed})}
    declared = read_study(file, options.get("path"), settings)
    if dry_run:
        return step_list(declared)
    check_data_is_there(declared, file)
    out = Path(options.get("out") or f"lookdown-{file.stem}")
    return _carry_out(declared, out, choose_device(options.get("device")), {})


def _carry_out(
    study: Study,
    out: Path,
    device: torch.device,
    opened: Mapping[str, Any],
    then: Callable[[StudyInputs], None] | None = None,
) -> Run:
    inputs = prepare(study, out, device, opened)
    with open_run(out, environment(device)) as folder:
        run_study(inputs, folder)
        if then:
            then(inputs)
        return report(out)
