"""One Lee-Kolter step on Faster R-CNN ResNet-50 FPN, beside ART's RobustDPatch, in one process.

    python -m benchmarks.attack_step [--rounds N]

The workload: a 512 px chip, resized to 800 px inside, a 160 px patch, batch 1. Both sides get the same
weights: an ImageNet trunk with fresh heads, since the cost does not depend on what the heads have learned.
"""

import argparse
import copy
import json
import statistics
import time

import numpy as np
import torch
from art.attacks.evasion import RobustDPatch
from art.estimators.object_detection import PyTorchFasterRCNN

from lookdown.attacks.loop import starting_texture, take_step
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.detectors.hardware import choose_device, fast_at_bfloat16
from lookdown.detectors.inference import Inference
from lookdown.detectors.matching import match_classes
from lookdown.detectors.models.catalogue import Training, architecture_for, starting_model
from lookdown.detectors.opening import OpenDetector
from lookdown.evaluation.bench import Bench
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.selection import Selection

# torchvision's own cuts, which ART's clean predictions go through.
SCORE_CUT, MOST_BOXES = 0.05, 100


def art_step(model, scene, device):
    estimator = PyTorchFasterRCNN(
        copy.deepcopy(model), clip_values=(0, 255), device_type="gpu" if device.type == "cuda" else "cpu"
    )
    attack = RobustDPatch(
        estimator, (3, 160, 160), learning_rate=10.0, max_iter=1, batch_size=1, verbose=False
    )
    image = scene.read()[None] * 255
    return lambda: attack.generate(image)


def lookdown_step(detector, data, scene, device, bfloat16):
    _, matched = match_classes(detector, "faster-rcnn", data, {})
    opened = OpenDetector("faster-rcnn", detector, device)
    bench = Bench(opened, matched, data, Inference(device), {"train": Selection.of([scene])}, SCORE_CUT)
    victim, attack = Victim(bench, bfloat16=bfloat16), Attack(method="lee-kolter", size="160px")
    texture, generator = starting_texture(victim, attack).requires_grad_(), np.random.default_rng(0)
    adam = torch.optim.Adam([texture])
    return lambda: take_step(victim, attack, texture, adam, generator)["total"].item()


def measure(rounds):
    torch.manual_seed(0)
    device, data = choose_device(None), desert_dataset(12, side_px=512)
    scene = data.scenes[0]
    training = Training(model="faster-rcnn", start="timm:resnet50.a1_in1k")
    detector = starting_model(architecture_for(training, data.classes, data.scenes), training).to(device)
    heads = detector.model.roi_heads
    heads.score_thresh, heads.detections_per_img = SCORE_CUT, MOST_BOXES
    steps = {"ART 1.20.1": art_step(detector.model, scene, device)}
    steps["lookdown, fp32"] = lookdown_step(detector, data, scene, device, bfloat16=False)
    if fast_at_bfloat16(device):
        steps["lookdown, bf16"] = lookdown_step(detector, data, scene, device, bfloat16=True)
    seconds = {name: [] for name in steps}
    # In turn, so that a busy moment falls on both. The first round warms up and fills the cache.
    for _ in range(rounds + 1):
        for name, step in steps.items():
            started = time.perf_counter()
            step()
            seconds[name].append(time.perf_counter() - started)
    medians = {name: statistics.median(times[1:]) for name, times in seconds.items()}
    return {
        name: {"seconds": each, "speed_up": medians["ART 1.20.1"] / each} for name, each in medians.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    print(json.dumps(measure(parser.parse_args().rounds), indent=1))
