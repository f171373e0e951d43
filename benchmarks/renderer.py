"""A `robust` step on `dense`, with a print on each vehicle, beside the bare forward and backward pass."""

import tracemalloc
from dataclasses import replace

import numpy as np
import torch

import lookdown
from acceptance.harness import medians_in_turn, trained_on_oirds
from benchmarks.steps import WAYS, timed_attack
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import WorkingCopy
from lookdown.formation.applying import apply
from lookdown.formation.sampling import Formation
from lookdown.runs.allocator import keeping_freed_memory
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Window
from tests.miniatures import write_coco

ATTACK = Attack(method="robust")
WORKLOADS = ((2, 256), (100, 512))


def _car_park(scene, vehicles):
    """Cars in rows. What the pixels show does not change the cost."""
    across = int(np.ceil(vehicles**0.5))
    centres = (np.indices((across, across)).reshape(2, -1).T[:vehicles] + 0.5) * scene.width / across
    half = np.array([7, 15])
    return replace(
        scene, truth=Detections.of(np.hstack([centres - half, centres + half]), np.zeros(vehicles))
    )


def _works(detector, scenes):
    """The bare pass, and the same with the pictures formed first, on whole images and on windows."""
    opened, scenes = lookdown.load_detector(detector), scenes[: ATTACK.batch]
    images = torch.from_numpy(np.stack([scene.read() for scene in scenes])).to(opened.device)
    working = WorkingCopy(opened, images[:1], tuned=True)
    texture = torch.rand(3, 8, 8, device=opened.device, requires_grad=True)
    rng = np.random.default_rng(0)
    side = opened.traits.context_px
    corners = [(scene.truth.centres[0] - side / 2).clip(min=0).astype(int) for scene in scenes]
    windows = [Window(x, y, side, side) for x, y in corners]
    cut = torch.stack(
        [image[:, y : y + side, x : x + side] for image, (x, y) in zip(images, corners, strict=True)]
    )

    def backward(pictures, leaf):
        with working.precision():
            score = working.model.candidates(pictures).objectness.sum()
        torch.autograd.grad(score, leaf)[0].sum().item()

    def bare(pixels):
        pixels = pixels.contiguous(memory_format=torch.channels_last).detach().requires_grad_()
        backward(pixels, pixels)

    def formed(pixels, windows):
        parameters = ATTACK.formation.sample(scenes, rng).within(windows).trimmed()
        backward(apply(pixels, texture[None], parameters), texture)

    return {
        "bare": lambda: bare(images),
        "bare window": lambda: bare(cut),
        "formed": lambda: formed(images, [scene.window for scene in scenes]),
        "formed window": lambda: formed(cut, windows),
    }


def _renderer_mb(scene, vehicles):
    """What the renderer keeps for the backward pass, and its arrays at their peak."""
    scene, kept = _car_park(scene, vehicles), {}
    lit = Formation(ATTACK.placed, ATTACK.conditions.but(stage="light"))
    parameters = lit.sample([scene], np.random.default_rng(0))
    image, texture = torch.from_numpy(scene.read())[None], torch.rand(3, 8, 8, requires_grad=True)

    def keep(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    tracemalloc.start()
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        apply(image, [texture], parameters)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (sum(kept.values()) + peak) / 1e6


@keeping_freed_memory()
def measure(ledger, folder):
    for vehicles, side_px in WORKLOADS:
        site = desert_dataset(12, side_px=side_px)
        name = f"{vehicles} vehicles in {side_px} px"
        scenes = [_car_park(scene, vehicles) for scene in site.scenes]
        data = write_coco(folder / str(vehicles), scenes, site.classes)
        seconds = medians_in_turn(_works(trained_on_oirds(), scenes), 30, 8)
        ledger.note(f"{name}, ms", {what: round(1000 * each, 1) for what, each in seconds.items()})
        for way, door in WAYS.items():
            how = {"method": "robust", "steps": 200, "merge_classes": True}
            ours, _ = timed_attack(way, trained_on_oirds(), data, folder / "p.png", **how)
            ledger.check(
                f"{door}: {1000 * ours:.1f} ms; over the bare pass", ours / seconds["bare"], "<=", 1.25
            )
        for step, bare in (("formed", "bare"), ("formed window", "bare window")):
            ledger.check(
                f"{step}, over the bare pass on the same pixels", seconds[step] / seconds[bare], "<=", 1.25
            )
    small, large = (desert_dataset(12, side_px=side_px).scenes[0] for side_px in (512, 2048))
    held = [[_renderer_mb(scene, vehicles) for vehicles in (2, 100)] for scene in (small, large)]
    ledger.note("the renderer's MB for 2 and 100 vehicles, in 512 and 2048 px", np.round(held, 1).tolist())
    ledger.check(
        "MB for each vehicle, in 16 times the area", np.diff(held[1])[0] / np.diff(held[0])[0], "<=", 1.1
    )
