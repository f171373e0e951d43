"""Training `dense` from scratch on the synthetic site, scoring it, and a quick audit of it."""

import time

import torch

from benchmarks.gpu.check import milliseconds_each
from lookdown.api.loading import set_up
from lookdown.cli import main
from lookdown.evaluation.observing import observe
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import noise
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.selection import Selection
from tests.efforts import tiny, write_effort
from tests.miniatures import write_coco

# Its searches are just long enough to pack windows and to be replayed.
_MINIATURE = tiny(search_steps=20, passes=1, stand_ins=("dense",))


def measure(check):
    if check.rehearsal:
        data = desert_dataset(48, side_px=96, gsd_m=0.25)
        steps = 80
        effort = write_effort(check.folder, _MINIATURE)
    else:
        data = desert_dataset(200, side_px=160)
        steps = 400
        effort = "quick"
    site = write_coco(check.folder / "site", data.scenes, data.classes)
    detector = check.folder / "dense"
    training = ["train", site, "--start", "scratch", "--steps", steps, "--out", detector]
    check.row(f"Training `dense` for {steps} steps", _seconds_of(training), "s")
    _scoring(check, detector, site)
    auditing = ["audit", detector, site, "--effort", effort, "--out", check.folder / "audit"]
    check.row("A quick audit of it", _seconds_of(auditing), "s")


def _seconds_of(command):
    started = time.perf_counter()
    main([*map(str, command), "--merge-classes", "--device", "cuda"])
    return time.perf_counter() - started


def _scoring(check, detector, site):
    """If the camera and its JPEG starved the GPU, the first time would be far above the second."""
    options = {"merge_classes": True, "device": "cuda"}
    setup = set_up(detector, site, options, lambda data, _: {"test": Selection.of(data.scenes, None)})
    scenes = setup.parts["test"].scenes
    patch = Patch(noise(8, 8, seed=0), Placement(kind="vehicle", size="1.22m"))
    printed = Treatment(patch, conditions=Conditions())
    images = torch.stack([torch.from_numpy(scene.read()) for scene in scenes]).to(setup.inference.device)
    batches = images.split(setup.inference.batch_size(setup.detector, scenes[0].window))
    works = {
        "Scoring a print through the camera": lambda _: observe(
            setup.detector, scenes, printed, setup.inference
        ),
        "The detector alone": torch.no_grad()(lambda _: list(map(setup.detector.predict, batches))),
    }
    for name, work in works.items():
        each_pass = milliseconds_each(work, calls=1 if check.rehearsal else 3, warm_up=1)
        check.row(name, each_pass / len(scenes), "ms an image")
