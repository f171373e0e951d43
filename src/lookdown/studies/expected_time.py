"""A rough time for a whole study, from a few passes of each detector and the usual cost of all else."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from lookdown.attacks.packing import likely_share
from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.inference import detect_scenes
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.plan import planned_trials
from lookdown.studies.schema import Hardening
from lookdown.studies.tasks import process_count

# In forward passes. A backward pass to the input costs a little more than one; to the weights, twice that.
_ATTACK_PASSES = 2.2
_TRAINING_PASSES = 3.2
_IN_BFLOAT16 = 0.6

# In seconds on a usual core. Beside a small detector, these are much of the time.
_FORMING_A_PIXEL = 5e-8
_FORMING_A_STEP = 0.03
"""Drawing an attack's windows, laying one texture on them, and the gradient back through that."""
_CUTTING_A_CROP = 6e-4
_PASTING_A_STEP = 0.02
_PATCH_DETECTOR_A_PIXEL = 4e-8
_REPORTING = 8.0

_CROPS_A_STEP = 27
_CROP_PX = 64
_WHOLE_IMAGES_A_STEP = 4
_PATCH_DETECTOR_TRAININGS = 1.3
"""Some are trained on, until they are fit to judge."""
_FRAME_PASSES = 1.3
"""Making a frame of a pass and tracking it add to its detection."""
_TREATMENTS_FLOWN = 3
_SEARCH_STEPS_USED = 0.7
_LEAST_SEARCH_STEPS = 300
"""A search takes this share of its limit, counting each texture's steps, or at least this many."""
_TESTS_A_SEARCH_STEP = 1.5
"""Images without gradients: for the referee, the paints, the search without gradients and the checks."""
_FINALISTS = 3
_SWEEP_IMAGES_USED = 240
_SHARE_IN_ONE_PROCESS = 0.05
"""Of the work: the start, the longest chain of tasks, and the last passes over the verdict's print."""
_TIMED_IMAGES = 8
_SLOW_S = 1


class _Speed:
    """How long one detector takes."""

    def __init__(self, setup: EvaluationSetup, tuned: bool) -> None:
        self.traits = setup.opened.traits
        scenes = setup.parts["test"].scenes
        scenes = scenes[:: math.ceil(len(scenes) / _TIMED_IMAGES)]
        self.pixels = sum(scene.width * scene.height for scene in scenes) / len(scenes)
        self._packed_share = likely_share(setup.opened, scenes) if tuned else 1
        bfloat16 = tuned and self.traits.safe_in_bfloat16 and fast_at_bfloat16(setup.inference.device)
        self._working_copy = _IN_BFLOAT16 if bfloat16 else 1
        # The first passes warm up, unless they are so slow that warming up does not matter.
        for sample in (scenes[:1], scenes, scenes):
            started = time.perf_counter()
            list(detect_scenes(setup.detector, sample, setup.inference))
            self._seconds_an_image = (time.perf_counter() - started) / len(sample)
            if self._seconds_an_image > _SLOW_S:
                break

    def scoring(self, images: float) -> float:
        """For forming that many whole images and detecting in them."""
        return images * (self._seconds_an_image + _FORMING_A_PIXEL * self.pixels)

    def passes(self, images: float, side_px: int | None = None) -> float:
        """For forward passes of that many images, or of crops of that side, in an attack or a training."""
        share = side_px**2 / self.pixels if side_px and not self.traits.input_px else 1
        return self._seconds_an_image * self._working_copy * images * share

    def packed_passes(self, images: float) -> float:
        """For forward passes of that many images of packed windows."""
        return self.passes(images) * self._packed_share**2

    def training(self, steps: int, crops_a_step: int, side_px: int) -> float:
        """For that many steps of training."""
        crops = steps * crops_a_step
        return _TRAINING_PASSES * self.passes(crops, side_px) + _CUTTING_A_CROP * crops

    def search(self, step_limit: int, validation_images: int, packed: bool) -> float:
        """For one search, with its ranking of paints."""
        steps = max(_SEARCH_STEPS_USED * step_limit, min(_LEAST_SEARCH_STEPS, 3 * step_limit))
        images = (_ATTACK_PASSES + _TESTS_A_SEARCH_STEP) * steps
        detecting = self.packed_passes(images) if packed else self.passes(images)
        return detecting + _FORMING_A_STEP * steps + self.scoring(_FINALISTS * validation_images)


def expected_seconds(inputs: StudyInputs) -> float:
    """For the whole study, if none of its steps has been done."""
    study = inputs.study
    processes = process_count(inputs)
    with _threads(1 if processes > 1 else torch.get_num_threads()):
        speeds = {name: _Speed(setup, study.tuned) for name, setup in inputs.setups.items()}
    work = _detector_seconds(inputs, speeds) + _scoring_seconds(inputs, speeds)
    work += sum(_patch_seconds(name, inputs, speeds) for name, each in study.patches.items() if not each.file)
    if passes := study.passes:
        frames = _TREATMENTS_FLOWN * passes.most * passes.seconds * passes.frames_a_second
        work += _FRAME_PASSES * speeds[next(iter(study.detectors))].scoring(frames)
    return _REPORTING + work * (_SHARE_IN_ONE_PROCESS + (1 - _SHARE_IN_ONE_PROCESS) / processes)


@contextmanager
def _threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _detector_seconds(inputs: StudyInputs, speeds: dict[str, _Speed]) -> float:
    """For training and hardening detectors, and training patch detectors."""
    total = 0.0
    for name, entry in inputs.study.detectors.items():
        if entry.train:
            recipe = inputs.training_job(name).recipe
            total += speeds[name].training(recipe.steps, recipe.batch, recipe.crop_px)
        elif entry.harden and entry.harden.kind != "smoothing":
            total += _hardening_seconds(entry.harden, speeds[name])
    for finder in inputs.study.patch_detectors.values():
        crop_px = min(finder.train.crop_px or _CROP_PX, _CROP_PX)  # Larger targets are shrunk.
        a_crop = _CUTTING_A_CROP + _TRAINING_PASSES * _PATCH_DETECTOR_A_PIXEL * crop_px**2
        steps = 0 if finder.load else finder.train.steps or 0
        total += _PATCH_DETECTOR_TRAININGS * steps * (_PASTING_A_STEP + _CROPS_A_STEP * a_crop)
    return total


def _hardening_seconds(defence: Hardening, speed: _Speed) -> float:
    crops = _CROPS_A_STEP if speed.traits.fully_convolutional else _WHOLE_IMAGES_A_STEP
    steps = defence.rounds * defence.steps
    attack_steps = defence.rounds * 2 * defence.attack_steps
    attacking = attack_steps * (_ATTACK_PASSES * speed.packed_passes(1) + _FORMING_A_STEP)
    return speed.training(steps, crops, _CROP_PX) + _PASTING_A_STEP * steps + attacking


def _patch_seconds(name: str, inputs: StudyInputs, speeds: dict[str, _Speed]) -> float:
    patch = inputs.study.patches[name]
    images = len(inputs.setups[patch.detector].parts["validation"].scenes)
    makers = [speeds[maker] for maker in inputs.study.makers_of(name)]
    # Windows are packed into one image, but a patch in the scene needs whole ones.
    packed = patch.placement != "scene" and patch.score_of != "image"
    if patch.search:
        return sum(maker.search(patch.steps, images, packed) for maker in makers)
    starts = patch.every_start
    forward = sum(maker.packed_passes(1) if packed else maker.passes(patch.batch) for maker in makers)
    a_step = _ATTACK_PASSES * forward + _FORMING_A_STEP * len(makers)
    validated = len(starts) if len(starts) > 1 else 0
    if "colour" in starts:
        validated += 2
    return len(starts) * patch.steps * a_step + speeds[patch.detector].scoring(validated * images)


def _scoring_seconds(inputs: StudyInputs, speeds: dict[str, _Speed]) -> float:
    total = 0.0
    controlled = set()
    for trial in planned_trials(inputs.study):
        evaluation = inputs.study.evaluations[trial.evaluation]
        treatments = 1
        # Patches that are laid alike share their controls.
        laying = trial.model_copy(update={"evaluation": "", "patch": ""})
        if laying not in controlled:
            treatments += len(evaluation.controls)
        controlled.add(laying)
        images = len(inputs.setups[trial.detector].parts["test"].scenes)
        images = min(images, evaluation.max_images or images)
        if evaluation.stop_when_settled:
            images = min(images, _SWEEP_IMAGES_USED)
        speed = speeds[trial.detector]
        watching = len(evaluation.patch_detectors) * (_PATCH_DETECTOR_A_PIXEL + _FORMING_A_PIXEL)
        total += speed.scoring(treatments * images) + watching * images * speed.pixels
    return total
