"""ART's patch attacks, in a process of their own, on the same weights and scenes as ours."""

import json
import statistics
import sys
import time
from contextlib import redirect_stdout

import numpy as np
import torch
from PIL import Image

from acceptance.harness import python

RATE = 10.0
# torchvision's own cuts, which ART's clean predictions go through.
SCORE_CUT, MOST_BOXES = 0.05, 100


def timed_art(attack, detector, data, side_px, steps, batch=1, out=None, seed=0):
    """The median seconds of a step, and of all the steps."""
    request = [attack, str(detector), str(data), side_px, steps, batch, out and str(out), seed]
    seconds = python("-m", "benchmarks.with_art", json.dumps(request)).result
    return statistics.median(seconds[1:]), sum(seconds)


def _estimator(detector, shape):
    from art.estimators.object_detection import PyTorchFasterRCNN, PyTorchYolo

    import lookdown
    from lookdown.detectors.adapters.ultralytics import import_ultralytics

    # RobustDPatch rounds images to multiples of its step, so they must be on the 0 to 255 scale.
    shared = {"clip_values": (0, 255), "device_type": "gpu" if torch.cuda.is_available() else "cpu"}
    if not detector.endswith(".pt"):
        model = lookdown.load_detector(detector).model.model.requires_grad_(True)
        model.roi_heads.score_thresh, model.roi_heads.detections_per_img = SCORE_CUT, MOST_BOXES
        return PyTorchFasterRCNN(model, **shared)
    model = import_ultralytics().YOLO(detector).model.requires_grad_(True)
    loss = model.loss
    # ART indexes the loss's parts by number, and Ultralytics now names them.
    model.loss = lambda batch: (lambda total, parts: (total, list(parts.values())))(*loss(batch))
    return PyTorchYolo(
        model, shape, attack_losses=("loss_total",), is_ultralytics=True, model_name="yolov8n", **shared
    )


def _attack(name, detector, data, side_px, steps, batch, out, seed):
    from art.attacks import evasion

    from lookdown.scenes.opening import open_data
    from lookdown.scenes.splits import split

    np.random.seed(seed)
    torch.manual_seed(seed)
    scenes = [scene for scene in split(open_data(data)).train if len(scene.truth)]
    size = statistics.mode((scene.height, scene.width) for scene in scenes)
    scenes = [scene for scene in scenes if (scene.height, scene.width) == size]
    if detector.endswith(".pt"):  # ART does not letterbox.
        size = tuple(side // 32 * 32 for side in size)
    estimator = _estimator(detector, (3, *size))
    shared = {"patch_shape": (3, side_px, side_px), "learning_rate": RATE, "max_iter": 1, "batch_size": batch}
    if name == "AdversarialPatchPyTorch":
        scale = side_px / min(size)
        shared |= {"rotation_max": 0.0, "scale_min": scale * 0.999, "scale_max": scale, "targeted": False}
        shared |= {"patch_type": "square", "patch_location": (0, 0), "optimizer": "pgd"}
    attack, seconds = getattr(evasion, name)(estimator, verbose=False, **shared), []
    while len(seconds) < steps:
        drawn = (
            scenes[n].read()[:, : size[0], : size[1]] for n in np.random.randint(len(scenes), size=batch)
        )
        images = np.stack(list(drawn)) * 255
        # This attack takes its clean predictions once for a whole run, so they are not timed.
        clean = estimator.predict(images) if name == "AdversarialPatchPyTorch" else None
        if clean and len({len(each["boxes"]) for each in clean}) > 1:
            clean = _evened(clean)
        started = time.perf_counter()
        patch = attack.generate(images, clean)
        seconds.append(time.perf_counter() - started)
    if name == "AdversarialPatchPyTorch":
        patch, _mask = patch
    if out:
        Image.fromarray(patch.round().astype(np.uint8).transpose(1, 2, 0)).save(out)
    return seconds


def _evened(predictions):
    """Its data loader stacks the images' boxes, so each must have as many."""
    fullest = max(predictions, key=lambda each: len(each["boxes"]))
    return [
        {k: np.resize(v if len(v) else fullest[k], fullest[k].shape) for k, v in p.items()}
        for p in predictions
    ]


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        seconds = _attack(*json.loads(sys.argv[1]))
    print(json.dumps(seconds))
