"""Attacks as steps of a run, so that each is made once."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from lookdown import progress
from lookdown.attacks.loop import optimise
from lookdown.attacks.making import HeadStart, PatchMaker
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.attacks.without_gradients import rank_paints
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of

_FILE = "patch.png"
_OTHER_VICTIMS_KEPT = 2
_MOST_SIDE_BY_SIDE = 12
"""With about five starts each, this many searches fill the largest batch."""


class Attacker:
    """Makes a run's patches, and ranks plain paints as their rivals."""

    def __init__(self, run: RunFolder, tuned: bool = True) -> None:
        self.run = run
        self.tuned = tuned
        self._victims: dict[EvaluationSetup, Victim] = {}
        self._head_starts: dict[str, HeadStart] = {}
        """Those that have been run and not yet used, by the key of their search from noise."""

    def patch_file(
        self,
        setups: EvaluationSetup | Sequence[EvaluationSetup],
        attack: Attack,
        title: str,
        finders: Sequence[PatchFinder] = (),
        judged_by: EvaluationSetup | None = None,
        later: Iterable[Attack] = (),
    ) -> Path:
        """The patch that the attack makes on a detector, or on an ensemble. See `PatchMaker` for the rest.

        `later` are attacks that will be asked for on the same detectors. On a GPU, searches share passes.
        """
        attacked = [setups] if isinstance(setups, EvaluationSetup) else list(setups)
        maker = PatchMaker(self._victims_of(attacked), attack, finders, judged_by)

        def work(folder: Path) -> None:
            progress.say(f"{title}: {'up to ' if attack.search else ''}{attack.steps} steps.")
            if head_start := self._head_start(maker, later, folder):
                maker.make(folder / _FILE, title, head_start.worst_paint, head_start.race)
            else:
                maker.make(folder / _FILE, title, self._worst_paint(maker))

        return self.run.step("attack", maker.key, title, work).folder / _FILE

    def worst_paints(
        self, setup: EvaluationSetup, placement: Placement, conditions: Conditions | None, seed: int
    ) -> list[str]:
        """Every paint's name, the most harmful on validation scenes first. It needs no gradients."""
        attack = Attack.laid_as(placement, conditions, seed)

        def work(_: Path) -> list[str]:
            return rank_paints(PatchMaker(self._victims_of([setup]), attack).opponents(attack))

        scenes = setup.part("train").key, setup.part("validation").key
        key = key_of(
            setup.key, scenes, setup.threshold, placement, conditions and conditions.key, seed, self.tuned
        )
        return self.run.step("paints", key, f"Trying paints at {placement.size}", work).result

    def _worst_paint(self, maker: PatchMaker) -> str | None:
        """None for an ensemble: an attacker without the weights cannot try paints on the detector either."""
        attack = maker.attack
        if not attack.search or (len(maker.victims) > 1 and not maker.judged_by):
            return None
        setup = maker.judged_by or maker.victims[0].setup
        return self.worst_paints(setup, attack.placed, attack.conditions, attack.seed)[0]

    def _head_start(self, maker: PatchMaker, later: Iterable[Attack], folder: Path) -> HeadStart | None:
        """The first search that is really made runs the head starts of the later ones beside its own."""
        if not maker.takes_a_head_start:
            return None
        key = maker.from_noise.key
        if key not in self._head_starts:
            others = (replace(maker, attack=attack).from_noise for attack in later)
            suited = (each for each in others if each.takes_a_head_start)
            waiting = (each for each in suited if each.key not in self._head_starts)
            if companions := list(islice(waiting, _MOST_SIDE_BY_SIDE - 1)):
                self._run_head_starts([maker.from_noise, *companions], folder)
        return self._head_starts.pop(key, None)

    def _run_head_starts(self, makers: Sequence[PatchMaker], folder: Path) -> None:
        head_starts = {maker.key: maker.new_head_start(self._worst_paint(maker)) for maker in makers}
        checkpoint = Checkpoint(folder / f".{key_of(list(head_starts))}.checkpoint")
        races = [each.race for each in head_starts.values()]
        optimise(races, checkpoint, f"Starting {len(races)} searches side by side")
        checkpoint.discard()
        self._head_starts |= head_starts

    def _victims_of(self, setups: Sequence[EvaluationSetup]) -> list[Victim]:
        """Only the latest few are kept, as each holds a copy of its model."""
        wanted = {each: self._victims.get(each) or Victim(each, self.tuned) for each in setups}
        others = [(each, victim) for each, victim in self._victims.items() if each not in wanted]
        self._victims = dict(others[-_OTHER_VICTIMS_KEPT:]) | wanted
        return [self._victims[setup] for setup in setups]
