"""A `robust` step on `dense`, with a print on each vehicle, beside the bare forward and backward pass."""

import tracemalloc
from dataclasses import replace

import numpy as np
import torch

from acceptance.harness import medians_in_turn, trained_on_oirds
from benchmarks.steps import WAYS, timed_attack
from lookdown.api.loading import set_up
from lookdown.attacks.loop import starting_texture, take_step
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.cli.allocator import keeping_freed_memory
from lookdown.formation.applying import apply
from lookdown.formation.sampling import Formation
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.selection import Selection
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


def _works(data):
    setup = set_up(
        trained_on_oirds(), data, {"merge_classes": True}, lambda d, _: {"train": Selection.of(d.scenes)}
    )
    victim, whole = Victim(setup), Victim(setup)
    whole._context_px = None
    texture = starting_texture(victim, ATTACK).requires_grad_()
    adam, steps = torch.optim.Adam([texture], fused=True), iter(range(10**6))
    images = victim.pixels(setup.data.scenes[: ATTACK.batch]).contiguous(memory_format=torch.channels_last)

    def bare(pixels):
        pixels = pixels.detach().requires_grad_()
        with victim.precision(victim.model):
            torch.autograd.grad(victim.model.candidates(pixels).objectness.sum(), pixels)[0].sum().item()

    side = setup.detector.context_px
    return {
        "bare": lambda: bare(images),
        "bare window": lambda: bare(images[..., :side, :side]),
        "step": lambda: take_step(victim, ATTACK, texture, adam, next(steps))["total"].item(),
        "whole step": lambda: take_step(whole, ATTACK, texture, adam, next(steps))["total"].item(),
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
        site, name = desert_dataset(12, side_px=side_px), f"{vehicles} vehicles in {side_px} px"
        data = write_coco(folder / str(vehicles), [_car_park(s, vehicles) for s in site.scenes], site.classes)
        seconds = medians_in_turn(_works(data), 30, 8)
        ledger.note(f"{name}, ms", {what: round(1000 * each, 1) for what, each in seconds.items()})
        for way, door in WAYS.items():
            how = {"method": "robust", "steps": 200, "merge_classes": True}
            ours, _ = timed_attack(way, trained_on_oirds(), data, folder / "p.png", **how)
            ledger.check(
                f"{door}: {1000 * ours:.1f} ms; over the bare pass", ours / seconds["bare"], "<=", 1.25
            )
        for step, bare in (("whole step", "bare"), ("step", "bare window")):
            ledger.check(
                f"{step}, over the bare pass on the same pixels", seconds[step] / seconds[bare], "<=", 1.25
            )
    small, large = (desert_dataset(12, side_px=side_px).scenes[0] for side_px in (512, 2048))
    held = [[_renderer_mb(scene, vehicles) for vehicles in (2, 100)] for scene in (small, large)]
    ledger.note("the renderer's MB for 2 and 100 vehicles, in 512 and 2048 px", np.round(held, 1).tolist())
    ledger.check(
        "MB for each vehicle, in 16 times the area", np.diff(held[1])[0] / np.diff(held[0])[0], "<=", 1.1
    )
