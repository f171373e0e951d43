"""The optimisation loop, which every method runs."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown import progress
from lookdown.attacks.batch import batch_loss
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.settings import Attack, check_placement
from lookdown.attacks.victim import Victim
from lookdown.errors import LookdownError
from lookdown.patches.controls import SOLIDS, noise
from lookdown.patches.patch import Patch, read_picture, texture_of
from lookdown.runs.checkpoints import Checkpoint

_CURVE_POINTS = 100
_PLATEAU_POINTS = 10
_PROBE_IMAGES = 8
_GRADIENT_CHECKS, _CHECK_STEP = 6, 0.03
_STEPS, _PROBES = 1, 2


def optimise(victim: Victim, attack: Attack, checkpoint: Checkpoint, title: str = "Attacking") -> Patch:
    """The patch's recipe records the attack, its loss curve, and its objective before and after."""
    check_placement(attack, victim.scenes_for(attack))
    texture = starting_texture(victim, attack).requires_grad_()
    adam = torch.optim.Adam([texture], attack.rate, amsgrad=True, fused=True)
    state: dict[str, Any] = {"step": 0, "curve": [], "recent": []}
    if saved := checkpoint.load():
        texture.detach().copy_(saved.pop("texture"))
        adam.load_state_dict(saved.pop("adam"))
        state = saved
        progress.say(f"Resuming at step {state['step']} of {attack.steps}.")
    else:
        state["before"] = _probe(victim, attack, texture)
        state["gradient_checks"] = _gradient_checks(victim, attack, texture)

    def sound_state() -> dict[str, Any]:
        if state["recent"]:
            _mean(state["recent"])  # Raises, so that a spoilt texture never replaces a good checkpoint.
        return {**state, "texture": texture, "adam": adam.state_dict()}

    remaining = range(state["step"], attack.steps)
    for step in progress.track(remaining, title, attack.steps, state["step"], show_eta=True):
        adam.param_groups[0]["lr"] = rate_at(attack, step, [point["total"] for point in state["curve"]])
        terms = take_step(victim, attack, texture, adam, step)
        state["step"] = step + 1
        state["recent"].append(terms)
        if len(state["recent"]) >= attack.steps / _CURVE_POINTS or step + 1 == attack.steps:
            state["curve"].append({"step": step + 1, **_mean(state["recent"])})
            state["recent"] = []
        checkpoint.save_if_due(sound_state)

    record = {"before": state["before"], "after": _probe(victim, attack, texture), "curve": state["curve"]}
    record["gradient_checks"] = state["gradient_checks"]
    recipe = {"attack": attack.model_dump(mode="json"), "detector": victim.name, **record}
    return Patch.from_texture(median_filtered(texture, attack.median_px), attack.placed, recipe)


def rate_at(attack: Attack, step: int, totals: list[float]) -> float:
    """`totals` are the points of the loss curve so far."""
    if attack.schedule == "cosine":
        return attack.rate * (1 + math.cos(math.pi * step / attack.steps)) / 2
    rate, best, waited = attack.rate, math.inf, 0
    for total in totals if attack.schedule == "plateau" else ():
        best, waited = (total, 0) if total < best else (best, waited + 1)
        if waited > _PLATEAU_POINTS:
            rate, waited = rate / 2, 0
    return rate


def starting_texture(victim: Victim, attack: Attack) -> Tensor:
    width, height = attack.placed.typical_px(victim.scenes_for(attack))
    zoom = attack.texture_px / max(width, height) if attack.texture_px else 1
    shape = max(round(height * zoom), 1), max(round(width * zoom), 1)
    if attack.start == "noise":
        pixels = noise(*shape, attack.seed)
    elif attack.start in SOLIDS:
        pixels = np.full((*shape, 3), SOLIDS[attack.start], np.uint8)
    else:
        pixels, _ = read_picture(Path(attack.start))
    texture = functional.interpolate(texture_of(pixels)[None], shape, mode="bilinear", antialias=True)[0]
    return texture.contiguous().to(victim.device)


def take_step(
    victim: Victim, attack: Attack, texture: Tensor, adam: torch.optim.Adam, step: int
) -> dict[str, Tensor]:
    terms, total, gradient = batch_loss(victim, attack, texture, _STEPS, step)
    with torch.no_grad():
        if attack.update == "sign":
            texture -= adam.param_groups[0]["lr"] * gradient.sign()
        else:
            texture.grad = gradient.contiguous()
            adam.step()
        texture.clamp_(0, 1)
    # A gradient that is not finite spoils the total, which is checked when the curve is next drawn.
    return terms | {"total": total + 0 * gradient.sum()}


def _gradient_checks(victim: Victim, attack: Attack, texture: Tensor) -> list[bool]:
    """On each of a few batches: does a step down the detector's gradient beat a step up it?

    An objective can move under a useless gradient, as a random walk changes the patch's colours too.
    """
    bare, checks = attack.model_copy(update={"nps_weight": 0, "tv_weight": 0, "stealth_weight": 0}), []
    for probe in range(min(_GRADIENT_CHECKS, math.ceil(attack.steps / 20))):
        step = _CHECK_STEP * batch_loss(victim, bare, texture, _PROBES, probe).gradient.sign()
        with torch.no_grad():
            tried = ((texture + way * step).clamp(0, 1) for way in (-1, 1))
            down, up = (batch_loss(victim, bare, each, _PROBES, probe).total for each in tried)
        checks.append(bool(down < up))
    return checks


def _mean(steps: list[dict[str, Tensor]]) -> dict[str, float]:
    means = {name: torch.stack([terms[name].cpu() for terms in steps]).mean().item() for name in steps[0]}
    if not all(map(math.isfinite, means.values())):
        raise LookdownError(
            "The attack's loss or its gradient is not a number. Check the detector's weights, "
            "or run with --no-tuned to attack it in plain float32."
        )
    return means


def _probe(victim: Victim, attack: Attack, texture: Tensor) -> dict[str, float]:
    """The terms on fixed images under fixed conditions, so that before and after can be compared."""
    count = min(math.ceil(_PROBE_IMAGES / attack.batch), math.ceil(attack.steps / 20))
    with torch.no_grad():
        return _mean([batch_loss(victim, attack, texture, _PROBES, probe).terms for probe in range(count)])
