"""The calls that test_workers.py makes alone and under torchrun, where one worker is killed on the way."""

import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import lookdown
from lookdown.attacks import loop, victim
from lookdown.detectors import training, weights
from lookdown.runs import checkpoints, workers
from lookdown.runs.atomic import write_json

ATTACKS = {
    "losses": {"method": "lee-kolter", "size": "24px", "batch": 3},
    "one image": {"method": "lee-kolter", "size": "24px"},
    "camera": {"method": "robust", "rate": 0.05},
    "lighting": {"method": "camolo", "rate": 0.05, "noise": 0.1, "rotation_deg": 20},
}


def work(dense, lite, site, folder):
    for name, settings in ATTACKS.items():
        detector = lite if name == "losses" else dense
        lookdown.attack(detector, site, out=folder / f"{name}.png", steps=6, merge_classes=True, **settings)

    opened, seen = lookdown.load_detector(dense), []
    predict = opened.model.predict
    opened.model.predict = lambda images: seen.append(len(images)) or predict(images)
    how = {"patch": folder / "camera.png", "control": "magenta", "camera": "aircraft", "merge_classes": True}
    # Workers take whole batches, and one of the usual size would hold all of these small images.
    how["batch"] = 8
    scores = lookdown.evaluate(opened, site / "train.json", save_detections=folder / "detections.json", **how)
    write_json(folder / "scores.json", scores)
    write_json(folder / "seen.json", workers.gathered(sum(seen), "seen"))

    with patch.object(training, "_validate", wraps=training._validate) as validate:
        lookdown.train(site, out=folder / "trained", start="scratch", steps=25, merge_classes=True)
    write_json(
        folder / "weights.json", workers.gathered(weights.weights_key(validate.call_args.args[:1]), "weights")
    )


def _die_once(marker, take_step):
    def step(*arguments):
        if workers.rank() == 1 and arguments[-1] == 3 and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return take_step(*arguments)

    return step


if __name__ == "__main__":
    places = list(map(Path, sys.argv[1:]))
    checkpoints.SAVE_EVERY_S, victim.fast_at_bfloat16 = 0, lambda device: False
    loop.take_step = _die_once(places[-1] / "killed", loop.take_step)
    with lookdown.sharing_work(), lookdown.show_progress():
        work(*places)
