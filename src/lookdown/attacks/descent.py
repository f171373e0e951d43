"""One texture on its way down one objective: its optimiser, its loss curve, and its saved state."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown.attacks.batch import Loss
from lookdown.attacks.objectives import Terms
from lookdown.attacks.settings import AUTO, NOISE, Attack
from lookdown.attacks.victim import Victim
from lookdown.errors import LookdownError
from lookdown.patches.controls import noise
from lookdown.patches.paints import PAINTS
from lookdown.patches.patch import texture_of
from lookdown.patches.pictures import read_picture
from lookdown.runs.checkpoints import State

_CURVE_POINTS = 100
_PLATEAU_POINTS = 10
_STEPS_BETWEEN_READS = 50
"""Reading a loss makes a GPU wait, so the curve's points are read in bunches."""
_AVERAGING = 0.15
"""The weight of the latest step in the running average of the texture."""


class Descent:
    """A texture that is being optimised under one attack's objective, from that attack's start."""

    def __init__(self, attack: Attack, texture: Tensor) -> None:
        self.attack = attack
        self.texture = texture.clone().requires_grad_()
        self.average = texture.clone()
        """Each step sees other pictures and jolts the texture. This is steadier, and usually better."""
        self.rate_factor = 1.0
        self.active = True
        self.steps = 0
        self.curve: list[dict[str, float]] = []
        self._recent: list[Terms] = []
        self._unread: dict[int, list[Terms]] = {}
        """The steps of each point that is not in the curve yet, by the number of its last."""
        self._adam = torch.optim.Adam([self.texture], attack.rate, amsgrad=True, fused=True)

    def step(self, loss: Loss) -> None:
        """Move the texture down the gradient. Nothing is read back from the device."""
        totals = [point["total"] for point in self.curve]
        rate = self.rate_factor * rate_at(self.attack, self.steps, totals)
        with torch.no_grad():
            if self.attack.update == "sign":
                self.texture -= rate * loss.gradient.sign()
            else:
                self._adam.param_groups[0]["lr"] = rate
                self.texture.grad = loss.gradient.contiguous()
                self._adam.step()
            self.texture.clamp_(0, 1)
            self.average.lerp_(self.texture, _AVERAGING)
        self.steps += 1
        # A gradient that is not finite spoils the total, which is checked when the curve is next read.
        self._recent.append(loss.terms | {"total": loss.total + 0 * loss.gradient.sum()})

    def extend_curve(self, finished: bool = False) -> None:
        """Add the mean of the latest steps to the curve, once there are enough or no more will come."""
        if self._recent and (finished or len(self._recent) >= self.attack.steps / _CURVE_POINTS):
            self._unread[self.steps] = self._recent
            self._recent = []
        due = sum(map(len, self._unread.values())) >= _STEPS_BETWEEN_READS
        if due or finished or self.texture.is_cpu or self.attack.schedule == "plateau":
            self._read_points()

    def _read_points(self) -> None:
        self.curve += [{"step": step, **mean_terms(steps)} for step, steps in self._unread.items()]
        self._unread = {}

    def state(self) -> State:
        """All that is needed to carry on. Raises if the texture is spoilt, to keep the good checkpoint."""
        self._read_points()
        if self._recent:
            mean_terms(self._recent)
        return {
            "texture": self.texture,
            "average": self.average,
            "rate_factor": self.rate_factor,
            "active": self.active,
            "steps": self.steps,
            "curve": self.curve,
            "recent": self._recent,
            "adam": self._adam.state_dict(),
        }

    def restore(self, state: State) -> None:
        """Carry on from a `state`."""
        self.texture.detach().copy_(state["texture"])
        self.average.copy_(state["average"])
        self.rate_factor = state["rate_factor"]
        self.active = state["active"]
        self.steps = state["steps"]
        self.curve = state["curve"]
        device = self.texture.device
        self._recent = [{name: term.to(device) for name, term in each.items()} for each in state["recent"]]
        self._adam.load_state_dict(state["adam"])


def rate_at(attack: Attack, step: int, totals: list[float]) -> float:
    """The step size that the attack's schedule gives. `totals` are the points of the loss curve so far."""
    if attack.schedule == "constant":
        return attack.rate
    if attack.schedule == "cosine":
        return attack.rate * (1 + math.cos(math.pi * step / attack.steps)) / 2
    rate = attack.rate
    lowest = math.inf
    waited = 0
    for total in totals:
        waited = 0 if total < lowest else waited + 1
        lowest = min(lowest, total)
        if waited > _PLATEAU_POINTS:
            rate /= 2
            waited = 0
    return rate


def mean_terms(steps: list[Terms]) -> dict[str, float]:
    """Each term's mean over some steps. Raises if one is not a number."""
    means = {name: torch.stack([terms[name] for terms in steps]).mean().item() for name in steps[0]}
    if not all(map(math.isfinite, means.values())):
        raise LookdownError(
            "The attack's loss or its gradient is not a number. Check the detector's weights, "
            "or run with --no-tuned to attack it in plain float32."
        )
    return means


def starting_texture(victim: Victim, attack: Attack) -> Tensor:
    """The attack's start, at the size at which its texture is optimised. Until a trial, `auto` is noise."""
    width, height = attack.placed.texture_px(victim.scenes("train", attack.conditions))
    zoom = attack.texture_px / max(width, height) if attack.texture_px else 1
    shape = max(round(height * zoom), 1), max(round(width * zoom), 1)
    if attack.start in (NOISE, AUTO):
        pixels = noise(*shape, attack.seed)
    elif attack.start in PAINTS:
        pixels = np.full((*shape, 3), PAINTS[attack.start], np.uint8)
    else:
        pixels = read_picture(Path(attack.start)).pixels
    texture = functional.interpolate(texture_of(pixels)[None], shape, mode="bilinear", antialias=True)[0]
    if attack.start_contrast < 1:
        texture = 0.5 + attack.start_contrast * (texture - 0.5)
    return texture.contiguous().to(victim.device)
