"""A Lee-Kolter step on Faster R-CNN ResNet-50 FPN, beside ART's RobustDPatch.

Both sides get the same weights, an ImageNet trunk with fresh heads, and its 100 best boxes as their targets.
"""

from dataclasses import replace

import numpy as np
import torch

import lookdown
from benchmarks.steps import WAYS, timed_attack
from benchmarks.with_art import MOST_BOXES, timed_art
from lookdown.detectors.hardware import choose_device, fast_at_bfloat16
from lookdown.detectors.models.catalogue import Training, architecture_for
from lookdown.detectors.models.faster_rcnn import PUBLISHED_INPUT_PX
from lookdown.detectors.models.starting import starting_model
from lookdown.detectors.storage import write_weights
from lookdown.scenes.chipping import crop
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.scene import Window
from tests.miniatures import write_coco

WORKLOADS = {"512 px chip": (512, 512, 160), "1024 x 768 px picture": (1024, 768, 400)}
CROWDED_BOXES = 300


def published_model(folder):
    """Its weights file, and the synthetic site that it is sized for."""
    site, weights = desert_dataset(12, side_px=1024), folder / "faster-rcnn.safetensors"
    training = Training(model="faster-rcnn", start="timm:resnet50.a1_in1k")
    torch.manual_seed(0)
    as_published = {"input_px": PUBLISHED_INPUT_PX, "frozen_norms": True}
    architecture = architecture_for(training, site.classes, site.scenes).model_copy(update=as_published)
    model = starting_model(architecture, training)
    write_weights(weights, model.model)
    return weights, site


def workload(weights, site, folder, width, height, side_px):
    """The data, the attack's settings, and the model's clean scores from the lowest up."""
    crops = (crop(scene, Window(0, 0, width, height)) for scene in site.scenes)
    occupied = [scene for scene in crops if len(scene.truth)]
    # One training image, so that its clean predictions are cached, as all are in a long attack.
    scenes = [
        replace(s, split=part) for s, part in zip(occupied, ("train", "validation", "test"), strict=False)
    ]
    (found,) = lookdown.load_detector(weights)([scenes[0].read()])
    scores = np.sort(found.scores).tolist()
    how = {"size": f"{side_px}px", "steps": 6, "merge_classes": True, "threshold": scores[-MOST_BOXES]}
    return write_coco(folder / str(width), scenes, site.classes), how, scores


def measure(ledger, folder):
    weights, site = published_model(folder)
    for name, (width, height, side_px) in WORKLOADS.items():
        data, how, scores = workload(weights, site, folder, width, height, side_px)
        theirs, _ = timed_art("RobustDPatch", weights, data, side_px, 4)
        ledger.note(f"{name}: ART, s", round(theirs, 2))
        targets = {"float32": 3} | ({"bfloat16": 6} if fast_at_bfloat16(choose_device(None)) else {})
        seconds = {}
        for precision, target in targets.items():
            for way, door in WAYS.items():
                ours, _ = timed_attack(way, weights, data, folder / "p.png", precision == "float32", **how)
                seconds[precision, way] = ours
                ledger.check(
                    f"{name}, {precision}, {door}: {ours:.3f} s; times ART", theirs / ours, ">=", target
                )
        how["threshold"] = scores[-CROWDED_BOXES]
        crowded, _ = timed_attack("cli", weights, data, folder / "p.png", **how)
        usual = seconds.get(("bfloat16", "cli"), seconds["float32", "cli"])
        ledger.check(f"{name}, {CROWDED_BOXES} boxes: times as long a step", crowded / usual, "<=", 1.15)
