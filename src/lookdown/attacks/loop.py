"""The optimisation loop, which every method runs, and the checks on what it did."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Protocol

import torch
from torch import Tensor

from lookdown import progress
from lookdown.attacks.batch import Opponents, batch_losses
from lookdown.attacks.descent import Descent, mean_terms
from lookdown.attacks.settings import Attack
from lookdown.runs.checkpoints import Checkpoint, State

_PROBE_WINDOWS = 8
_GRADIENT_CHECKS = 6
_CHECK_STEP = 0.03
_STEPS_FOR_EACH_PROBE = 20
# These keep the random draws of the steps and of the probes apart.
_STEP_DRAWS = 1
_PROBE_DRAWS = 2


class Referee(Protocol):
    """Watches the descents, and may slow or stop any of them."""

    def review(self, descents: Sequence[Descent], steps_done: int) -> None:
        """Called after every step."""

    def state(self) -> State:
        """All that is needed to carry on."""

    def restore(self, state: State) -> None:
        """Carry on from a `state`."""


def optimise(
    opponents: Opponents,
    descents: Sequence[Descent],
    checkpoint: Checkpoint,
    title: str,
    referee: Referee | None = None,
) -> None:
    """Step all the descents together, until the attack's steps are spent or the referee has stopped all."""
    if saved := checkpoint.load():
        for descent, its_state in zip(descents, saved["descents"], strict=True):
            descent.restore(its_state)
        if referee:
            referee.restore(saved["referee"])
    steps = descents[0].attack.steps
    done = max(descent.steps for descent in descents)
    if saved:
        progress.say(f"Resuming at step {done} of {steps}.")

    def state() -> State:
        return {"descents": [each.state() for each in descents], "referee": referee and referee.state()}

    with replaying(opponents):
        for step in progress.track(range(done, steps), title, steps, done, show_eta=referee is None):
            active = [descent for descent in descents if descent.active]
            if not active:
                break
            take_step(opponents, active, step)
            for descent in active:
                descent.extend_curve()
            if referee:
                referee.review(descents, step + 1)
            checkpoint.save_if_due(state)
    for descent in descents:
        descent.extend_curve(finished=True)


@contextmanager
def replaying(opponents: Opponents) -> Iterator[None]:
    """A block of steps, whose passes a GPU replays as CUDA graphs where the detector allows."""
    with ExitStack() as blocks:
        for source in opponents.sources:
            if source.victim.replayer:
                blocks.enter_context(source.victim.replayer.replaying())
        yield


def take_step(opponents: Opponents, descents: Sequence[Descent], step: int) -> None:
    """Draw one batch, and move every descent's texture down its gradient on it."""
    attacks = [descent.attack for descent in descents]
    losses = batch_losses(opponents, attacks, [each.texture for each in descents], _STEP_DRAWS, step)
    for descent, loss in zip(descents, losses, strict=True):
        descent.step(loss)


def gradient_checks(opponents: Opponents, attack: Attack, texture: Tensor) -> list[bool]:
    """On each of a few batches: does a step down the detector's gradient beat a step up it?

    An objective can move under a useless gradient, as a random walk changes the patch's colours too.
    """
    bare = attack.model_copy(update={"nps_weight": 0, "tv_weight": 0, "stealth_weight": 0})
    texture = texture.detach().requires_grad_()
    checks = []
    for number in range(min(_GRADIENT_CHECKS, math.ceil(attack.steps / _STEPS_FOR_EACH_PROBE))):
        (loss,) = batch_losses(opponents, [bare], [texture], _PROBE_DRAWS, number)
        step = _CHECK_STEP * loss.gradient.sign()
        with torch.no_grad():
            tried = [(texture - step).clamp(0, 1), (texture + step).clamp(0, 1)]
            down, up = batch_losses(opponents, [bare, bare], tried, _PROBE_DRAWS, number)
        checks.append(bool(down.total < up.total))
    return checks


@torch.no_grad()
def probe(opponents: Opponents, attack: Attack, texture: Tensor) -> dict[str, float]:
    """The loss terms on fixed pictures, so that the texture before and after can be compared."""
    count = min(math.ceil(_PROBE_WINDOWS / attack.batch), math.ceil(attack.steps / _STEPS_FOR_EACH_PROBE))
    losses = [batch_losses(opponents, [attack], [texture], _PROBE_DRAWS, n)[0] for n in range(count)]
    return mean_terms([loss.terms for loss in losses])
