"""Attacks as steps of a run, so that each is made once."""

from collections.abc import Sequence
from pathlib import Path

from lookdown import progress
from lookdown.attacks.making import PatchMaker
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.attacks.without_gradients import rank_paints
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of

_FILE = "patch.png"
_OTHER_VICTIMS_KEPT = 2


class Attacker:
    """Makes a run's patches, and ranks plain paints as their rivals."""

    def __init__(self, run: RunFolder, tuned: bool = True) -> None:
        self.run = run
        self.tuned = tuned
        self._victims: dict[EvaluationSetup, Victim] = {}

    def patch_file(
        self,
        setups: EvaluationSetup | Sequence[EvaluationSetup],
        attack: Attack,
        title: str,
        finders: Sequence[PatchFinder] = (),
        judged_by: EvaluationSetup | None = None,
    ) -> Path:
        """The patch that the attack makes on a detector, or on an ensemble. See `PatchMaker` for the rest."""
        attacked = [setups] if isinstance(setups, EvaluationSetup) else list(setups)
        maker = PatchMaker(self._victims_of(attacked), attack, finders, judged_by)

        def work(folder: Path) -> None:
            progress.say(f"{title}: {'up to ' if attack.search else ''}{attack.steps} steps.")
            paint = None
            # An attacker without the weights cannot try paints on the detector either.
            if attack.search and (judged_by or len(attacked) == 1):
                paint = self.worst_paints(
                    judged_by or attacked[0], attack.placed, attack.conditions, attack.seed
                )[0]
            maker.make(folder / _FILE, title, paint)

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

    def _victims_of(self, setups: Sequence[EvaluationSetup]) -> list[Victim]:
        """Only the latest few are kept, as each holds a copy of its model."""
        wanted = {each: self._victims.get(each) or Victim(each, self.tuned) for each in setups}
        others = [(each, victim) for each, victim in self._victims.items() if each not in wanted]
        self._victims = dict(others[-_OTHER_VICTIMS_KEPT:]) | wanted
        return [self._victims[setup] for setup in setups]
