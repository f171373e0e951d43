"""`run` and `demo`."""

from pathlib import Path
from typing import Literal, Unpack, overload

from lookdown.api.auditing import run_audit
from lookdown.api.invocations import arguments_of
from lookdown.api.reporting import Run
from lookdown.api.study_files import check_data_is_there, copy_study, study_file
from lookdown.api.study_running import carry_out, prepared
from lookdown.detectors.defended.publishing import copy_detector
from lookdown.detectors.hardware import choose_device
from lookdown.options import EffortName, RunOptions, check_options
from lookdown.studies.built_in.demo import demo_audit, demo_study, site_name
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.effort import Effort, effort_of
from lookdown.studies.inputs import Provided, StudyInputs
from lookdown.studies.plan import step_list
from lookdown.studies.study_file import read_study

_DEMO_DETECTOR = "detector"


def demo(
    *,
    out: str | Path = "lookdown-demo",
    effort: EffortName | Effort | Path = "standard",
    seed: int = 0,
    device: str | None = None,
) -> Run:
    """Train a small detector on the synthetic desert site and audit it. Nothing is downloaded.

    The detector is kept in the run's folder, so that the verdict's command can harden it.
    """
    budget, folder = effort_of(effort), Path(out)
    keywords: dict[str, object] = {"merge_classes": True, "seed": seed or None, "device": device}
    keywords["effort"] = None if effort == "standard" else effort
    arguments = arguments_of(
        str(folder / _DEMO_DETECTOR), site_name(budget), out, keywords, can_be_tuned=True
    )

    def keep_detector(inputs: StudyInputs) -> None:
        copy_detector(Path(str(inputs.setups[DETECTOR].opened.source)), folder / _DEMO_DETECTOR)

    return run_audit(
        demo_audit(budget, seed),
        folder,
        Provided(choose_device(device)),
        arguments,
        then=keep_detector,
        study_of=demo_study,
    )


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
    file = study_file(study)
    if copy_to:
        return copy_study(file, Path(copy_to))
    settings = dict(options.get("set") or {})
    if options.get("seed") is not None:
        settings["seed"] = options.get("seed")
    declared = read_study(file, options.get("path"), settings)
    if dry_run:
        return step_list(declared)
    check_data_is_there(declared, file)
    out = Path(options.get("out") or f"lookdown-{file.stem}")
    provided = Provided(choose_device(options.get("device")), options.get("trust_code", False))
    return carry_out(prepared(declared, out, provided), out)
