"""What a study will do: its trials, the list for a dry run, and the time to expect."""

import itertools
import time
from typing import NamedTuple

from lookdown.detectors.inference import detect_scenes
from lookdown.evaluation.bench import Bench
from lookdown.patches.controls import COLOURS
from lookdown.studies.materials import Materials
from lookdown.studies.schema import Study

# A backward pass to the input costs a little more than a forward pass; one to the weights, twice that.
_ATTACK_PASSES, _TRAINING_PASSES = 2.2, 3.2


class Trial(NamedTuple):
    """One patch on one detector and data set, at one size."""

    evaluation: str
    patch: str
    detector: str
    data: str
    patch_scale: float
    image_scale: float


def trials(study: Study) -> list[Trial]:
    found = []
    for (name, evaluation), (patch, entry) in itertools.product(
        study.evaluations.items(), study.patches.items()
    ):
        if evaluation.patches is not None and not {entry.group, patch} & set(evaluation.patches):
            continue
        scales = {
            (1.0, 1.0),
            *((s, 1.0) for s in evaluation.patch_scales),
            *((1.0, s) for s in evaluation.image_scales),
        }
        for detector in evaluation.detectors or [entry.detector]:
            for data in evaluation.data or [study.detectors[detector].data]:
                found += [Trial(name, patch, detector, data, *pair) for pair in sorted(scales)]
    return found


def describe(trial: Trial) -> str:
    resized = [
        f", {what} at {s:.1%}"
        for what, s in (("patch", trial.patch_scale), ("image", trial.image_scale))
        if s != 1
    ]
    return f"{trial.patch} against {trial.detector} on {trial.data}{''.join(resized)}"


def step_list(study: Study) -> list[str]:
    """From the file alone, so it works before the data has been fetched."""
    steps = [
        f"Read {name} from {entry.path or 'the synthetic desert site'}" for name, entry in study.data.items()
    ]
    for name, detector in study.detectors.items():
        how = f"Train {name} ({detector.train.model})" if detector.train else f"Load {name} ({detector.load})"
        steps.append(f"{how} on {detector.data}")
    for name, patch in study.patches.items():
        starts = "from " + ", ".join(patch.starts or [patch.start])
        steps.append(
            f"Make {name} on {patch.detector}: {patch.method}, {patch.size}, {patch.steps} steps, {starts}"
        )
    for trial in trials(study):
        controls = ", ".join(study.evaluations[trial.evaluation].controls) or "none"
        steps.append(f"Score {describe(trial)} ({trial.evaluation}; controls: {controls})")
    return [*steps, "Write results.json, results.csv and report.html"]


def _seconds_an_image(bench: Bench) -> tuple[float, int]:
    """And that image's pixels. The first pass warms up, unless it is slow enough not to matter."""
    scene = bench.parts["test"].scenes[0]
    for _ in range(2):
        started = time.perf_counter()
        list(detect_scenes(bench.detector, [scene], bench.inference))
        if (seconds := time.perf_counter() - started) > 1:
            break
    return seconds, scene.width * scene.height


def expected_seconds(materials: Materials) -> float:
    """A rough figure for a run from the start, scaled from one pass of each detector."""
    study, benches = materials.study, materials.benches
    timed = {name: _seconds_an_image(bench) for name, bench in benches.items()}

    def seconds(name: str, images: float, side_px: int | None = None) -> float:
        each, pixels = timed[name]
        return each * images * (side_px**2 / pixels if side_px and not benches[name].detector.input_px else 1)

    total = 0.0
    for name in (name for name, entry in study.detectors.items() if entry.train):
        recipe = materials.training_job(name).recipe
        total += _TRAINING_PASSES * seconds(name, recipe.steps * recipe.batch, recipe.crop_px)
    for patch in study.patches.values():
        maker, starts = materials.maker_of(patch.detector), patch.starts or [patch.start]
        window_px = benches[maker].detector.context_px if patch.placement == "vehicle" else None
        total += _ATTACK_PASSES * seconds(maker, len(starts) * patch.steps * patch.batch, window_px)
        tried = len(starts) + len(COLOURS) * ("colour" in starts) if len(starts) > 1 else 0
        total += seconds(patch.detector, tried * len(benches[patch.detector].parts["validation"].scenes))
    for trial in trials(study):
        evaluation, images = (
            study.evaluations[trial.evaluation],
            len(benches[trial.detector].parts["test"].scenes),
        )
        total += seconds(
            trial.detector, (1.5 + len(evaluation.controls)) * min(images, evaluation.max_images or images)
        )
    return total
