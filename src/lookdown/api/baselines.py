"""Opening what `audit` is given for a build: its limits, and a baseline to compare the detector with."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lookdown.api.reporting import Run
from lookdown.api.subjects import StandIns, open_subject
from lookdown.conclusions.gates import Limits
from lookdown.detectors.card import CARD
from lookdown.errors import LookdownError
from lookdown.evaluation.first_look import require_clean_detections
from lookdown.options import Options, Percentage, Share, Weight, check_values
from lookdown.patches.patch import Patch
from lookdown.results.gates import GateKind
from lookdown.runs.folder import RESULTS, read_results
from lookdown.studies.build_checks import BuildChecks
from lookdown.studies.built_in.audit import Audit, study_without_patches
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.comparable import Aspect, read_comparable, require_same_settings, settings
from lookdown.studies.comparison_steps import Side, baseline_study
from lookdown.studies.input_checks import check_inputs
from lookdown.studies.inputs import StudyInputs

_TYPES = {
    GateKind.LOST.value: Percentage,
    GateKind.FALSE_ALARMS.value: Weight,
    GateKind.WORSE.value: Percentage,
    "baseline_threshold": Share,
}


@dataclass(frozen=True)
class BuildRequest:
    """The audit's arguments that concern a build, and those that its baseline shares."""

    limits: dict[GateKind, float | None]
    baseline: Any
    baseline_threshold: float | None
    data: str | Path
    stand_in: StandIns
    options: Options

    def check(self, out: Path) -> None:
        """Refuse what makes no sense, before anything is opened."""
        values = {kind.value: limit for kind, limit in self.limits.items()}
        check_values(values | {"baseline_threshold": self.baseline_threshold}, _TYPES)
        if self.baseline is None and self.limits[GateKind.WORSE] is not None:
            raise LookdownError("--fail-if-worse needs --baseline: an earlier detector, or its run folder.")
        earlier = _run_folder(self.baseline)
        if self.baseline_threshold is not None and (self.baseline is None or earlier):
            raise LookdownError(
                "--baseline-threshold needs a detector as --baseline. A run folder keeps its own threshold."
            )
        if earlier and earlier.resolve() == out.resolve():
            raise LookdownError(
                f"--baseline {earlier} is also this audit's run folder, so the audit would replace the "
                "figures that it is compared with. Give another --out."
            )

    def keywords_to_repeat(self) -> dict[str, object]:
        """For the advice to audit again. That changes a setting, so an earlier run would no longer match."""
        keywords: dict[str, object] = {kind.value: limit for kind, limit in self.limits.items()}
        if isinstance(self.baseline, str | Path) and not _run_folder(self.baseline):
            return keywords | {"baseline": self.baseline, "baseline_threshold": self.baseline_threshold}
        return keywords | {GateKind.WORSE.value: None}

    def opened(self, asked: Audit, inputs: StudyInputs) -> BuildChecks:
        """With the baseline open, and checked against the audit's own inputs."""
        limits: Limits = {kind: limit for kind, limit in self.limits.items() if limit is not None}
        if self.baseline is None:
            return BuildChecks(limits)
        data = inputs.setups[DETECTOR].data
        if not data.labelled:
            raise LookdownError(
                f"--baseline needs labelled data, and {data.where} has no labels. Each detector would be "
                "scored against its own detections, so one that finds less would not look worse."
            )
        if earlier := _run_folder(self.baseline):
            return BuildChecks(limits, _earlier_run(earlier, inputs))
        return BuildChecks(limits, self._detector_inputs(asked, inputs))

    def _detector_inputs(self, asked: Audit, audited: StudyInputs) -> StudyInputs:
        options = self.options.copy()
        options["weights"] = None
        if self.baseline_threshold is not None:
            options["threshold"] = self.baseline_threshold
        given = self.baseline.folder if isinstance(self.baseline, Run) else self.baseline
        subject = open_subject(given, self.data, self.stand_in, asked.effort, options, needs_resolution=True)
        inputs = StudyInputs(study_without_patches(asked._replace(subject=subject.tables)), subject.provided)
        inputs.take_up(baseline_study(audited.study, inputs.study))
        theirs, ours = (settings(each)[Aspect.SCENES] for each in (inputs, audited))
        if theirs.key != ours.key:
            raise LookdownError(
                f"The baseline {subject.detector.name} would be tested on {theirs.description}, and the "
                f"detector on {ours.description}. A comparison needs the same scenes. If the classes differ, "
                "give --classes or --merge-classes. If the images are cut differently, give --tile."
            )
        check_inputs(inputs)
        require_clean_detections(inputs.setups[DETECTOR], asked.conditions)
        return inputs


def _run_folder(baseline: Any) -> Path | None:
    """None for a detector. The folder that `harden` makes is both, and is taken as the detector."""
    if isinstance(baseline, Run):
        baseline = baseline.folder
    if not isinstance(baseline, str | Path):
        return None
    folder = Path(baseline)
    is_a_run = (folder / RESULTS).is_file() or (folder / "steps").is_dir()
    return folder if is_a_run and not (folder / CARD).exists() else None


def _earlier_run(folder: Path, inputs: StudyInputs) -> Side:
    figures = read_comparable(folder)
    require_same_settings(figures, folder, inputs)
    made = read_results(folder)["patches"]
    prints = {name: Patch.load(folder / made[name]["file"]) for rung in figures.rungs for name in rung.prints}
    return Side(figures, prints)
