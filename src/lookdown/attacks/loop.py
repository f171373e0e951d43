"""The optimisation loop, which every method runs, and the checks on what it did."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from lookdown import progress
from lookdown.attacks.batch import Batch, Opponents, batch_losses, losses_side_by_side
from lookdown.attacks.descent import Descent, mean_terms
from lookdown.attacks.referee import ValidationReferee
from lookdown.attacks.settings import Attack
from lookdown.runs.checkpoints import Checkpoint, State

_PROBE_WINDOWS = 8
_GRADIENT_CHECKS = 6
_CHECK_STEP = 0.03
_STEPS_FOR_EACH_PROBE = 20
# These keep the random draws of the steps and of the probes apart.
_STEP_DRAWS = 1
_PROBE_DRAWS = 2


class Race(NamedTuple):
    """Descents of one patch, which see the same pictures at every step."""

    opponents: Opponents
    descents: Sequence[Descent]
    referee: ValidationReferee | None = None

    @property
    def budget(self) -> int:
        """The most steps that it may take."""
        return self.descents[0].attack.steps

    @property
    def running(self) -> list[Descent]:
        """The descents that the referee has not stopped."""
        return [descent for descent in self.descents if descent.active]

    def state(self) -> State:
        """All that is needed to carry on."""
        descents = [descent.state() for descent in self.descents]
        return {"descents": descents, "referee": self.referee and self.referee.state()}

    def restore(self, state: State) -> None:
        """Carry on from a `state`."""
        for descent, its_state in zip(self.descents, state["descents"], strict=True):
            descent.restore(its_state)
        if self.referee:
            self.referee.restore(state["referee"])


def optimise(races: Sequence[Race], checkpoint: Checkpoint, title: str) -> None:
    """Step the races side by side, each until its steps are spent or its referee has stopped it."""
    if saved := checkpoint.load():
        for race, its_state in zip(races, saved["races"], strict=True):
            race.restore(its_state)
    descents = [descent for race in races for descent in race.descents]
    steps = max(race.budget for race in races)
    done = max(descent.steps for descent in descents)
    if saved:
        progress.say(f"Resuming at step {done} of {steps}.")
    runs_to_the_end = all(race.referee is None for race in races)
    with replaying(*(race.opponents for race in races)):
        for step in progress.track(range(done, steps), title, steps, done, show_eta=runs_to_the_end):
            unfinished = [race for race in races if race.running and step < race.budget]
            if not unfinished:
                break
            take_step(unfinished, step)
            for race in unfinished:
                for descent in race.running:
                    descent.extend_curve()
                if race.referee:
                    race.referee.review(race.descents, step + 1)
            checkpoint.save_if_due(lambda: {"races": [race.state() for race in races]})
    for descent in descents:
        descent.extend_curve(finished=True)


@contextmanager
def replaying(*opponents: Opponents) -> Iterator[None]:
    """A block of steps, whose passes a GPU replays as CUDA graphs where the detector allows."""
    with ExitStack() as blocks:
        for victim in {source.victim for each in opponents for source in each.sources}:
            if victim.replayer:
                blocks.enter_context(victim.replayer.replaying())
        yield


def take_step(races: Sequence[Race], step: int) -> None:
    """Draw one batch for each race, and move each of its running descents down its gradient on it."""
    batches = [
        Batch(race.opponents, [each.attack for each in race.running], [each.texture for each in race.running])
        for race in races
    ]
    for race, losses in zip(races, losses_side_by_side(batches, _STEP_DRAWS, step), strict=True):
        for descent, loss in zip(race.running, losses, strict=True):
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
