"""Toy detectors for comparisons, on a car park whose vehicles differ in how easily they are lost."""

import numpy as np
import torch

from lookdown import Detections
from lookdown.api.subjects import open_subject
from lookdown.physics.conditions import Conditions
from lookdown.runs.folder import open_run
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from lookdown.studies.built_in.audit import Audit, audit_study, study_without_patches
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.comparison_steps import attacked_baseline, baseline_study
from lookdown.studies.environment import environment
from lookdown.studies.inputs import StudyInputs
from lookdown.units import Size
from tests import half_weak_toy
from tests.efforts import tiny
from tests.miniatures import write_coco
from tests.toy_detectors import BOXES, Toy, _roofs, _spot

OPTIONS = {
    "effort": tiny(search_steps=12, test_images=24),
    "scene_size": "8px",
    "vehicle_size": "14px",
    "print_size": "14px",
    "threshold": 0.5,
    "tuned": False,
}


def write_graded_car_park(folder, test_images=24):
    """The top row's brightness says how hard a scene is, from 0 to 1. No print reaches it."""
    scenes = []
    for number, split in enumerate(["train"] * 6 + ["validation"] * 6 + ["test"] * test_images):
        grain = np.random.default_rng(number).integers(125, 131, (48, 80, 3))
        pixels = (grain + np.array([0, 10, -10])).astype(np.uint8)
        pixels[:3] = 60 + 12 * (number * 5 % 12)
        name = f"lot{number}_0.png"
        truth = Detections.of(BOXES, [0, 0])
        scenes.append(Scene(number + 1, name, name, ArrayRaster(pixels), truth, split=split))
    return write_coco(folder, scenes, ["car"])


def _redness(images):
    return _roofs(images, 3).mean((3, 4)) @ torch.tensor([1, -0.5, -0.5])


def weak():
    """It finds every vehicle, and loses nearly all of them under red."""
    return Toy(lambda images: 0.5 * half_weak_toy.hardness(images) + _redness(images) / 0.15)


def strong():
    return Toy(lambda images: 0.25 + 0.1 * _spot(images))


def half_weak():
    return f"{half_weak_toy.__file__}:build"


def short_sighted():
    """It misses the harder half of the vehicles, and no print hides the rest."""
    return Toy(lambda images: 2 * half_weak_toy.hardness(images) + 0.01 * _spot(images))


def attacked_half_weak(data, folder, seed, attack_seed):
    """The half-weak toy under its own prints. `seed` draws the test scenes' light and camera."""
    effort, size = OPTIONS["effort"], Size(OPTIONS["print_size"])
    subject = open_subject(half_weak(), data, None, effort, {"threshold": 0.5}, True)
    audit = Audit("Toy", subject.tables, effort, Conditions(), size, size, size, seed, tuned=False)
    inputs = StudyInputs(study_without_patches(audit), subject.provided)
    attacks = audit_study(audit._replace(seed=attack_seed), inputs.setups[DETECTOR])
    inputs.take_up(baseline_study(attacks, inputs.study))
    with open_run(folder, environment(inputs.device)) as run:
        return attacked_baseline(inputs, run)
