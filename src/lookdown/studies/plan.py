"""What a study will do: its trials, and the list for a dry run."""

import itertools
import math
from collections.abc import Iterator, Sized
from typing import NamedTuple

from lookdown.physics.conditions import STAGES, Conditions
from lookdown.results.settings import PlacementKind
from lookdown.results.trials import TrialBasics
from lookdown.studies.paths import file_name
from lookdown.studies.schema import DetectorEntry, Evaluation, Making, Print, Study
from lookdown.units import Size


class PlannedTrial(TrialBasics, frozen=True):
    """A trial that is yet to run, with conditions that can be simulated."""

    conditions: Conditions | None
    """None for a patch that is pasted digitally."""

    @property
    def at_full_scale(self) -> bool:
        """Whether neither the patch nor the images are resized."""
        return self.patch_scale == self.image_scale == 1


class _Scales(NamedTuple):
    patch_scale: float = 1.0
    image_scale: float = 1.0


class _Laying(NamedTuple):
    size: Size
    placement: PlacementKind
    conditions: Conditions | None


def planned_trials(study: Study) -> list[PlannedTrial]:
    """Every trial of every evaluation, in the order in which they are run and stored."""
    planned = []
    for name, evaluation in study.evaluations.items():
        for patch in study.patches_named(evaluation.patches):
            ways = list(itertools.product(_layings(study, evaluation, patch), _scales(evaluation)))
            for detector in evaluation.detectors or [study.patches[patch].detector]:
                for data in evaluation.data or [study.detectors[detector].data]:
                    planned += [
                        PlannedTrial(
                            evaluation=name,
                            patch=patch,
                            detector=detector,
                            data=data,
                            **scales._asdict(),
                            **laying._asdict(),
                        )
                        for laying, scales in ways
                    ]
    return planned


def trial_count(study: Study, evaluation: Evaluation) -> int:
    """How many `planned_trials` would list for it, without listing them."""

    def product(*axes: Sized) -> int:
        return math.prod(len(axis) or 1 for axis in axes)

    layings = product(evaluation.prints, evaluation.placements, evaluation.ranges)
    if evaluation.waterfall:
        layings = layings * len(STAGES) + 1
    settings = product(evaluation.detectors or (), evaluation.data or (), _scales(evaluation))
    return len(study.patches_named(evaluation.patches)) * settings * layings


def describe(trial: PlannedTrial) -> str:
    """A trial in one line."""
    details = [f"{trial.patch} against {trial.detector} on {trial.data}"]
    if trial.patch_scale != 1:
        details.append(f"patch at {trial.patch_scale:.1%}")
    if trial.image_scale != 1:
        details.append(f"image at {trial.image_scale:.1%}")
    if seen := trial.conditions:
        medium = file_name(seen.medium)
        details.append(f"{trial.size} on {medium} ({trial.placement}), {seen.camera.name} at {seen.range}")
        if seen.stage != "camera":
            details.append(f"up to {seen.stage}")
    return ", ".join(details)


def step_list(study: Study) -> list[str]:
    """From the file alone, so it works before the data has been fetched."""
    steps = [
        f"Read {name} from {entry.path or 'the synthetic desert site'}" for name, entry in study.data.items()
    ]
    steps += [_detector_step(name, entry) for name, entry in study.detectors.items()]
    steps += [_making_step(study, making) for making in study.making_order()]
    for trial in planned_trials(study):
        controls = ", ".join(study.evaluations[trial.evaluation].controls) or "none"
        steps.append(f"Score {describe(trial)} ({trial.evaluation}; controls: {controls})")
    return [*steps, "Write results.json, results.csv and report.html"]


def _scales(evaluation: Evaluation) -> list[_Scales]:
    """The patch and the image are resized one at a time."""
    of_patch = [_Scales(patch_scale=scale) for scale in evaluation.patch_scales]
    of_image = [_Scales(image_scale=scale) for scale in evaluation.image_scales]
    return sorted({_Scales(), *of_patch, *of_image})


def _layings(study: Study, evaluation: Evaluation, patch: str) -> Iterator[_Laying]:
    entry = study.patches[patch]
    conditions = evaluation.conditions or entry.conditions or (Conditions() if evaluation.of_prints else None)
    if evaluation.waterfall:
        yield _Laying(entry.size, entry.placement, None)
    # The papers' scene patch has no printed size or place of its own, and is laid by the targets.
    own_place: PlacementKind = (
        "ground" if evaluation.prints and entry.placement == "scene" else entry.placement
    )
    for each, placement, distance, stage in itertools.product(
        evaluation.prints or [Print(size=entry.size)],
        evaluation.placements or [own_place],
        evaluation.ranges or (None,),
        STAGES if evaluation.waterfall else (None,),
    ):
        seen = conditions.but(medium=each.medium, range=distance, stage=stage) if conditions else None
        yield _Laying(each.size, placement, seen)


def _detector_step(name: str, entry: DetectorEntry) -> str:
    if entry.harden:
        return f"Harden {entry.harden.of} as {name} ({entry.harden.kind})"
    if entry.train:
        return f"Train {name} ({entry.train.model}) on {entry.data}"
    return f"Load {name} ({entry.load}) on {entry.data}"


def _making_step(study: Study, making: Making) -> str:
    name = making.name
    if making.table == "patch_detectors":
        entry = study.patch_detectors[name]
        return f"Load {name} ({entry.load})" if entry.load else f"Train {name} on {', '.join(entry.library)}"
    patch = study.patches[name]
    if patch.file:
        return f"Read {name} from {patch.file}"
    starts = ", ".join(patch.every_start)
    return (
        f"Make {name} on {patch.detector}: {patch.method}, {patch.size}, {patch.steps} steps, from {starts}"
    )
