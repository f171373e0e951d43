"""A rough time for a whole study, scaled from one pass of each detector."""

import time

from lookdown.detectors.inference import detect_scenes
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.controls import COLOURS
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.plan import trials

# A backward pass to the input costs a little more than a forward pass; one to the weights, twice that.
_ATTACK_PASSES, _TRAINING_PASSES = 2.2, 3.2
_CROPS_A_STEP, _CROP_PX = 27, 64
_PATCH_DETECTOR_SHARE = 0.3
"""Of the vehicle detector's time."""


def _seconds_an_image(setup: EvaluationSetup) -> tuple[float, int]:
    """And that image's pixels. The first pass warms up, unless it is slow enough not to matter."""
    scene = setup.parts["test"].scenes[0]
    for _ in range(2):
        started = time.perf_counter()
        list(detect_scenes(setup.detector, [scene], setup.inference))
        if (seconds := time.perf_counter() - started) > 1:
            break
    return seconds, scene.width * scene.height


def expected_seconds(inputs: StudyInputs) -> float:
    study, setups = inputs.study, inputs.setups
    timed = {name: _seconds_an_image(setup) for name, setup in setups.items()}

    def seconds(name: str, images: float, side_px: int | None = None) -> float:
        each, pixels = timed[name]
        return each * images * (side_px**2 / pixels if side_px and not setups[name].detector.input_px else 1)

    total = 0.0
    for name, entry in study.detectors.items():
        if entry.train:
            recipe = inputs.training_job(name).recipe
            total += _TRAINING_PASSES * seconds(name, recipe.steps * recipe.batch, recipe.crop_px)
        elif (defence := entry.harden) and defence.kind != "smoothing":
            crops = _CROPS_A_STEP if setups[name].detector.context_px else 4
            total += _TRAINING_PASSES * seconds(name, defence.rounds * defence.steps * crops, _CROP_PX)
            attacked = defence.rounds * 2 * defence.attack_steps * defence.attack(0).batch
            total += _ATTACK_PASSES * seconds(name, attacked, setups[name].detector.context_px)
    for finder in study.patch_detectors.values():
        crops = 0 if finder.load else (finder.train.steps or 0) * _CROPS_A_STEP
        total += _PATCH_DETECTOR_SHARE * _TRAINING_PASSES * seconds(finder.detector, crops, _CROP_PX)
    for patch in (patch for patch in study.patches.values() if not patch.file):
        maker, starts = inputs.maker_of(patch.detector), patch.starts or [patch.start]
        window_px = setups[maker].detector.context_px if patch.placement != "scene" else None
        total += _ATTACK_PASSES * seconds(maker, len(starts) * patch.steps * patch.batch, window_px)
        tried = len(starts) + len(COLOURS) * ("colour" in starts) if len(starts) > 1 else 0
        total += seconds(patch.detector, tried * len(setups[patch.detector].parts["validation"].scenes))
    shared = set()
    for trial in trials(study):
        evaluation, test = study.evaluations[trial.evaluation], setups[trial.detector].parts["test"].scenes
        # Patches that are laid alike share their controls.
        way = trial._replace(patch="")
        passes = (
            1
            + len(evaluation.controls) * (way not in shared)
            + _PATCH_DETECTOR_SHARE * len(evaluation.patch_detectors)
        )
        shared.add(way)
        total += seconds(trial.detector, passes * min(len(test), evaluation.max_images or len(test)))
    return total
