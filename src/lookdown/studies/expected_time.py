"""A rough time for a whole study, scaled from a few passes of each detector."""

import time

from lookdown.detectors.inference import detect_scenes
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.plan import planned_trials
from lookdown.studies.schema import Hardening

# In forward passes. A backward pass to the input costs a little more than one; to the weights, twice that.
_ATTACK_PASSES = 2.2
_TRAINING_PASSES = 3.2
_FRAME_PASSES = 1.6
"""Making a frame of a pass and tracking it add to its detection."""
_TREATMENTS_FLOWN = 3
_CROPS_A_STEP = 27
_CROP_PX = 64
_WHOLE_IMAGES_A_STEP = 4
_PATCH_DETECTOR_SHARE = 0.3
"""Of the time of the detector that it watches."""
_SEARCH_PASSES_A_STEP = 4.5
"""For each step of a search's limit: several textures at first, their tests, and an early stop."""
_SEARCH_PASSES = 300
"""For ranking paints and checking packed windows."""
_FINALISTS = 5
_TIMED_IMAGES = 4
_SLOW_S = 1


class _Speed:
    """How long one detector takes."""

    def __init__(self, setup: EvaluationSetup) -> None:
        self.traits = setup.opened.traits
        scenes = setup.parts["test"].scenes[:_TIMED_IMAGES]
        self._pixels = scenes[0].width * scenes[0].height
        # The first pass warms up, unless it is so slow that warming up does not matter.
        for sample in (scenes[:1], scenes):
            started = time.perf_counter()
            list(detect_scenes(setup.detector, sample, setup.inference))
            self._seconds_an_image = (time.perf_counter() - started) / len(sample)
            if self._seconds_an_image > _SLOW_S:
                break

    def seconds(self, images: float, side_px: int | None = None) -> float:
        """For forward passes of that many images, or of crops of that side."""
        share = side_px**2 / self._pixels if side_px and not self.traits.input_px else 1
        return self._seconds_an_image * images * share


def expected_seconds(inputs: StudyInputs) -> float:
    """For the whole study, if none of its steps has been done."""
    study = inputs.study
    speeds = {name: _Speed(setup) for name, setup in inputs.setups.items()}
    total = _scoring_seconds(inputs, speeds)
    if passes := study.passes:
        frames = _TREATMENTS_FLOWN * passes.most * passes.seconds * passes.frames_a_second
        total += _FRAME_PASSES * speeds[next(iter(study.detectors))].seconds(frames)
    for name, entry in study.detectors.items():
        if entry.train:
            recipe = inputs.training_job(name).recipe
            total += _TRAINING_PASSES * speeds[name].seconds(recipe.steps * recipe.batch, recipe.crop_px)
        elif entry.harden and entry.harden.kind != "smoothing":
            total += _hardening_seconds(entry.harden, speeds[name])
    for finder in study.patch_detectors.values():
        crops = 0 if finder.load else (finder.train.steps or 0) * _CROPS_A_STEP
        total += _PATCH_DETECTOR_SHARE * _TRAINING_PASSES * speeds[finder.detector].seconds(crops, _CROP_PX)
    return total + sum(
        _patch_seconds(name, inputs, speeds) for name, each in study.patches.items() if not each.file
    )


def _hardening_seconds(defence: Hardening, speed: _Speed) -> float:
    crops = _CROPS_A_STEP if speed.traits.fully_convolutional else _WHOLE_IMAGES_A_STEP
    training = _TRAINING_PASSES * speed.seconds(defence.rounds * defence.steps * crops, _CROP_PX)
    attacked = defence.rounds * 2 * defence.attack_steps * defence.attack(0).batch
    return training + _ATTACK_PASSES * speed.seconds(attacked, speed.traits.context_px)


def _patch_seconds(name: str, inputs: StudyInputs, speeds: dict[str, _Speed]) -> float:
    patch = inputs.study.patches[name]
    images = len(inputs.setups[patch.detector].parts["validation"].scenes)
    if patch.search:
        passes = _SEARCH_PASSES_A_STEP * patch.steps + _SEARCH_PASSES + _FINALISTS * images
        return sum(speeds[maker].seconds(passes) for maker in inputs.study.makers_of(name))
    starts = patch.every_start
    attacking = 0.0
    for maker in map(speeds.__getitem__, inputs.study.makers_of(name)):
        window_px = None if patch.placement == "scene" else maker.traits.context_px
        attacking += _ATTACK_PASSES * maker.seconds(len(starts) * patch.steps * patch.batch, window_px)
    validated = len(starts) if len(starts) > 1 else 0
    if "colour" in starts:
        validated += 2
    return attacking + speeds[patch.detector].seconds(validated * images)


def _scoring_seconds(inputs: StudyInputs, speeds: dict[str, _Speed]) -> float:
    total = 0.0
    controlled = set()
    for trial in planned_trials(inputs.study):
        evaluation = inputs.study.evaluations[trial.evaluation]
        passes = 1 + _PATCH_DETECTOR_SHARE * len(evaluation.patch_detectors)
        # Patches that are laid alike share their controls.
        laying = trial.model_copy(update={"patch": ""})
        if laying not in controlled:
            passes += len(evaluation.controls)
        controlled.add(laying)
        images = len(inputs.setups[trial.detector].parts["test"].scenes)
        total += speeds[trial.detector].seconds(passes * min(images, evaluation.max_images or images))
    return total
