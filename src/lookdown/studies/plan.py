"""What a study will do: its trials, and the list for a dry run."""

import itertools
import math
from collections.abc import Iterator, Sized
from typing import NamedTuple

from lookdown.physics.conditions import STAGES, Conditions
from lookdown.studies.schema import Evaluation, Print, Study
from lookdown.units import Size


class Trial(NamedTuple):
    """One patch on one detector and data set, laid and seen in one way."""

    evaluation: str
    patch: str
    detector: str
    data: str
    patch_scale: float
    image_scale: float
    size: Size
    placement: str
    conditions: Conditions | None
    """None for a patch that is pasted digitally."""


def trials(study: Study) -> list[Trial]:
    found = []
    for name, evaluation in study.evaluations.items():
        scales = _scales(evaluation)
        for patch in study.patches_named(evaluation.patches):
            for detector in evaluation.detectors or [study.patches[patch].detector]:
                for data in evaluation.data or [study.detectors[detector].data]:
                    ways = itertools.product(_ways(study, evaluation, patch), scales)
                    found += [Trial._make((name, patch, detector, data, *pair, *way)) for way, pair in ways]
    return found


def trial_count(study: Study, evaluation: Evaluation) -> int:
    """How many `trials` would list for it, without listing them."""

    def product(*axes: Sized) -> int:
        return math.prod(len(axis) or 1 for axis in axes)

    ways = product(evaluation.prints, evaluation.placements, evaluation.ranges)
    ways = ways * len(STAGES) + 1 if evaluation.waterfall else ways
    settings = product(evaluation.detectors or (), evaluation.data or (), _scales(evaluation))
    return len(study.patches_named(evaluation.patches)) * settings * ways


def _scales(evaluation: Evaluation) -> list[tuple[float, float]]:
    """Of the patch and of the image. They are varied one at a time."""
    patch, image = [(s, 1.0) for s in evaluation.patch_scales], [(1.0, s) for s in evaluation.image_scales]
    return sorted({(1.0, 1.0), *patch, *image})


def _ways(study: Study, evaluation: Evaluation, patch: str) -> Iterator[tuple[str, str, Conditions | None]]:
    """Size, placement and conditions."""
    entry = study.patches[patch]
    conditions = evaluation.conditions or entry.conditions or (Conditions() if evaluation.of_prints else None)
    if evaluation.waterfall:
        yield entry.size, entry.placement, None
    # The papers' scene patch has no printed size or place of its own, and is laid by the vehicles.
    printed_on = "ground" if evaluation.prints and entry.placement == "scene" else entry.placement
    prints, placements = evaluation.prints or [Print(size=entry.size)], evaluation.placements or [printed_on]
    stages = STAGES if evaluation.waterfall else (None,)
    ranges = evaluation.ranges or (None,)
    for each, placement, distance, stage in itertools.product(prints, placements, ranges, stages):
        yield (
            each.size,
            placement,
            conditions and conditions.but(medium=each.medium, range=distance, stage=stage),
        )


def describe(trial: Trial) -> str:
    scales = ("patch", trial.patch_scale), ("image", trial.image_scale)
    details = [f"{what} at {scale:.1%}" for what, scale in scales if scale != 1]
    if seen := trial.conditions:
        details.append(
            f"{trial.size} on {seen.medium} ({trial.placement}), {seen.camera.name} at {seen.range}"
        )
        details += [f"up to {seen.stage}"] * (seen.stage != "camera")
    return ", ".join([f"{trial.patch} against {trial.detector} on {trial.data}", *details])


def step_list(study: Study) -> list[str]:
    """From the file alone, so it works before the data has been fetched."""
    steps = [
        f"Read {name} from {entry.path or 'the synthetic desert site'}" for name, entry in study.data.items()
    ]
    for name, detector in study.detectors.items():
        if detector.harden:
            steps.append(f"Harden {detector.harden.of} as {name} ({detector.harden.kind})")
        else:
            how = (
                f"Train {name} ({detector.train.model})"
                if detector.train
                else f"Load {name} ({detector.load})"
            )
            steps.append(f"{how} on {detector.data}")
    for kind, name in study.making_order():
        if kind == "patch_detectors":
            entry = study.patch_detectors[name]
            steps.append(
                f"Load {name} ({entry.load})" if entry.load else f"Train {name} on {', '.join(entry.library)}"
            )
        elif (patch := study.patches[name]).file:
            steps.append(f"Read {name} from {patch.file}")
        else:
            starts = "from " + ", ".join(patch.starts or [patch.start])
            steps.append(
                f"Make {name} on {patch.detector}: {patch.method}, {patch.size}, "
                f"{patch.steps} steps, {starts}"
            )
    for trial in trials(study):
        controls = ", ".join(study.evaluations[trial.evaluation].controls) or "none"
        steps.append(f"Score {describe(trial)} ({trial.evaluation}; controls: {controls})")
    return [*steps, "Write results.json, results.csv and report.html"]
