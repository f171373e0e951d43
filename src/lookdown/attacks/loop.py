"""The optimisation loop, which every method runs."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lookdown import progress
from lookdown.attacks.objectives import detector_terms, stealth_term, texture_terms, weighted
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.settings import Attack, check_placement
from lookdown.attacks.victim import Sample, Victim
from lookdown.errors import LookdownError
from lookdown.patches.controls import SOLIDS, noise
from lookdown.patches.patch import Patch, read_picture, texture_of
from lookdown.patches.rendering import Recolour, render
from lookdown.patches.staging import reflectance
from lookdown.physics.sensor import exposed, with_halved_colour
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.seeding import seeded

_CURVE_POINTS = 100
_PLATEAU_POINTS = 10
_PROBE_IMAGES = 8
_GRADIENT_CHECKS, _CHECK_STEP = 6, 0.03
_STEPS, _PROBES = 1, 2


def optimise(victim: Victim, attack: Attack, checkpoint: Checkpoint, title: str = "Attacking") -> Patch:
    """The patch's recipe records the attack, its loss curve, and its objective before and after."""
    check_placement(attack, victim.scenes_for(attack))
    texture = starting_texture(victim, attack).requires_grad_()
    adam = torch.optim.Adam([texture], attack.rate, amsgrad=True)
    state: dict[str, Any] = {"step": 0, "curve": [], "recent": []}
    if saved := checkpoint.load():
        texture.detach().copy_(saved.pop("texture"))
        adam.load_state_dict(saved.pop("adam"))
        state = saved
        progress.say(f"Resuming at step {state['step']} of {attack.steps}.")
    else:
        state["before"] = _probe(victim, attack, texture)
        state["gradient_checks"] = _gradient_checks(victim, attack, texture)

    remaining = range(state["step"], attack.steps)
    for step in progress.track(remaining, title, attack.steps, state["step"], foretell=True):
        adam.param_groups[0]["lr"] = rate_at(attack, step, [point["total"] for point in state["curve"]])
        with seeded(victim.device, attack.seed, _STEPS, step) as generator:
            terms = take_step(
                victim,
                attack,
                texture,
                adam,
                generator,
            )
        state["step"] = step + 1
        state["recent"].append(terms)
        if len(state["recent"]) >= attack.steps / _CURVE_POINTS or step + 1 == attack.steps:
            state["curve"].append({"step": step + 1, **_mean(state["recent"])})
            state["recent"] = []
        checkpoint.save_if_due(lambda: {**state, "texture": texture, "adam": adam.state_dict()})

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
    return texture.to(victim.device)


def loss_terms(
    victim: Victim, attack: Attack, texture: Tensor, generator: np.random.Generator
) -> dict[str, Tensor]:
    """Draw a batch, paste the patch under random conditions, and ask the detector."""
    drawn, conditions = median_filtered(texture, attack.median_px), attack.conditions
    drawn = reflectance(drawn, conditions) if conditions else drawn
    by_size: dict[tuple[int, int], list[Sample]] = {}
    for _ in range(attack.batch):
        sample = victim.draw(attack, generator)
        by_size.setdefault((sample.view.width, sample.view.height), []).append(sample)
    terms: dict[str, Tensor] = {}
    for samples in by_size.values():
        views, poses, clean = zip(*samples, strict=True)
        images = render(victim.pixels(views), drawn, poses, attack.opacity, _lighting(attack, generator))
        if conditions and conditions.reaches("camera"):
            images = with_halved_colour(exposed(images, conditions.camera, generator))
        with victim.precision():
            found = detector_terms(
                attack, victim.model, victim.counted, images, [v.truth for v in views], clean
            )
            if victim.patch_detectors:
                found["stealth"] = stealth_term(attack, victim.patch_detectors, images, poses)
        for name, term in found.items():
            terms[name] = terms.get(name, 0) + term * (len(samples) / attack.batch)
    return terms | texture_terms(attack, texture)


def _lighting(attack: Attack, generator: np.random.Generator) -> Recolour | None:
    if not (attack.contrast or attack.brightness or attack.noise):
        return None

    def recolour(colours: Tensor) -> Tensor:
        def within(limit: float, shape: tuple[int, ...]) -> Tensor:
            return colours.new_tensor(generator.uniform(-limit, limit, shape))

        each = (len(colours), 1, 1, 1)
        lit = colours * (1 + within(attack.contrast, each)) + within(attack.brightness, each)
        return (lit + within(attack.noise, colours.shape)).clamp(0, 1)

    return recolour


def take_step(
    victim: Victim, attack: Attack, texture: Tensor, adam: torch.optim.Adam, generator: np.random.Generator
) -> dict[str, Tensor]:
    terms = loss_terms(victim, attack, texture, generator)
    total = weighted(attack, terms)
    gradient = _gradient(total, texture)
    with torch.no_grad():
        if attack.update == "sign":
            texture -= adam.param_groups[0]["lr"] * gradient.sign()
        else:
            texture.grad = gradient
            adam.step()
        texture.clamp_(0, 1)
    # A gradient that is not finite spoils the total, which is checked when the curve is next drawn.
    return {name: term.detach() for name, term in terms.items()} | {
        "total": total.detach() + 0 * gradient.sum()
    }


def _gradient(loss: Tensor, texture: Tensor) -> Tensor:
    # A detector that cuts its gradient leaves the patch as it was, and the objective then shows it.
    gradient = torch.autograd.grad(loss, texture, allow_unused=True)[0] if loss.requires_grad else None
    return torch.zeros_like(texture) if gradient is None else gradient


def _gradient_checks(victim: Victim, attack: Attack, texture: Tensor) -> list[bool]:
    """On each of a few batches: does a step down the detector's gradient beat a step up it?

    An objective can move under a useless gradient, as a random walk changes the patch's colours too.
    """

    def objective(probe: int, tried: Tensor) -> Tensor:
        with seeded(victim.device, attack.seed, _PROBES, probe) as generator:
            terms = loss_terms(victim, attack, tried, generator)
        return weighted(
            attack, {name: term for name, term in terms.items() if name not in ("nps", "tv", "stealth")}
        )

    checks = []
    for probe in range(min(_GRADIENT_CHECKS, math.ceil(attack.steps / 20))):
        step = _CHECK_STEP * _gradient(objective(probe, texture), texture).sign()
        with torch.no_grad():
            down, up = (objective(probe, (texture + way * step).clamp(0, 1)) for way in (-1, 1))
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
    steps = []
    for probe in range(min(math.ceil(_PROBE_IMAGES / attack.batch), math.ceil(attack.steps / 20))):
        with torch.no_grad(), seeded(victim.device, attack.seed, _PROBES, probe) as generator:
            steps.append(loss_terms(victim, attack, texture, generator))
    return _mean(steps)
