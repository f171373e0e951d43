"""One attack, from its key to its file."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
from torch import Tensor

from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.loop import Race, gradient_checks, optimise, probe
from lookdown.attacks.packing import choose_framing
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.racing import new_race, race_to_the_end
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.search import choose_winner
from lookdown.attacks.settings import NOISE, PLAIN, Attack, check_placement
from lookdown.attacks.starts import with_start_chosen
from lookdown.attacks.trying import harm
from lookdown.attacks.victim import Alarm, Victim
from lookdown.attacks.without_gradients import rank_paints
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.patch import Patch
from lookdown.patches.pictures import read_picture
from lookdown.records import Json
from lookdown.runs.atomic import remove
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.keys import key_of


class HeadStart(NamedTuple):
    """A search's descents from noise and paint, which can be run before its own start is known."""

    race: Race
    worst_paint: str


@dataclass(frozen=True)
class PatchMaker:
    """An attack on one detector, or on an ensemble of them."""

    victims: Sequence[Victim]
    attack: Attack
    finders: Sequence[PatchFinder] = ()
    """The patch detectors that a stealthy patch must evade."""
    judged_by: EvaluationSetup | None = None
    """The detector on which a search picks its winner, where that is not the victims themselves."""

    @cached_property
    def key(self) -> str:
        """It follows everything that decides the patch."""
        attack = self.attack
        start = attack.start
        if attack.starts_from_a_picture:
            start = Patch(read_picture(Path(start)).pixels, attack.placed).key
        settings = attack.model_dump(exclude={"start", "conditions"})
        setups = [victim.setup for victim in self.victims]
        detectors = [(each.key, each.part("train").key, each.threshold) for each in setups]
        judges = [(each.key, each.part("validation").key, each.threshold) for each in self._judges]
        alarms = [(alarm.opened.key, alarm.threshold) for alarm in self._alarms]
        conditions = attack.conditions and attack.conditions.key
        return key_of(settings, conditions, start, detectors, judges, alarms, self.victims[0].tuned)

    @property
    def takes_a_head_start(self) -> bool:
        """Only a GPU has room for several searches in a pass, and only those on scores alone can share it."""
        attack, victim = self.attack, self.victims[0]
        on_scores = not (attack.detector_loss_weight or attack.stealth_weight)
        return attack.search and on_scores and victim.tuned and victim.device.type == "cuda"

    @property
    def from_noise(self) -> PatchMaker:
        """The same without its own start, which a head start does not depend on."""
        return replace(self, attack=self.attack.model_copy(update={"start": NOISE}))

    def new_head_start(self, paint: str | None) -> HeadStart:
        """Its race is still to be run. `paint` is the worst, if that is known."""
        attack = self.from_noise.attack
        opponents = self.opponents(attack)
        paint = paint or rank_paints(opponents)[0]
        return HeadStart(new_race(opponents, attack, paint), paint)

    def make(
        self, path: Path, title: str = "Attacking", paint: str | None = None, head_start: Race | None = None
    ) -> None:
        """Write the patch, resuming from any checkpoint beside it. `paint` is the worst, if that is known."""
        # After a head start fewer descents are left, so neither can resume from the other's checkpoint.
        stage = ".own-start" if head_start else ""
        checkpoint = Checkpoint(path.with_name(f".{path.name}.{self.key}{stage}.checkpoint"))
        twin = path.with_name(f".{path.name}.{self.key}.plain.png")
        attack = self.attack
        if attack.start == PLAIN:
            if not twin.exists():
                replace(self, attack=attack.plain_twin, finders=()).make(twin, f"{title}, plain at first")
            attack = attack.model_copy(update={"start": str(twin)})
        opponents = self.opponents(attack)
        attack = with_start_chosen(opponents, attack, title)
        if attack.search:
            paint = paint or rank_paints(opponents)[0]
            raced = race_to_the_end(opponents, attack, paint, checkpoint, title, head_start)
            found = choose_winner(opponents, attack, paint, raced, self._validated_harm)
            recipe = self._recipe(opponents, found.best_descent, found.best_descent.average)
            recipe["search"] = found.record.as_json()
            texture = found.texture
        else:
            descent = Descent(attack, starting_texture(self.victims[0], attack))
            optimise([Race(opponents, [descent])], checkpoint, title)
            recipe = self._recipe(opponents, descent, descent.texture)
            texture = descent.texture
        self._patch(texture, recipe).save(path)
        checkpoint.discard()
        remove(twin)

    def opponents(self, attack: Attack) -> Opponents:
        """The sources of the attack's pictures, each framed as its detector allows."""
        sources = []
        for victim in self.victims:
            check_placement(attack, victim.scenes("train", attack.conditions))
            sources.append(PictureSource(victim, attack, choose_framing(victim, attack, self._alarms)))
        return Opponents(sources, self._alarms)

    @cached_property
    def _alarms(self) -> list[Alarm]:
        if not self.attack.stealth_weight:
            return []
        return [Alarm(each.opened, each.alarm_threshold(self.attack.conditions)) for each in self.finders]

    @property
    def _judges(self) -> list[EvaluationSetup]:
        if not self.attack.search:
            return []
        return [self.judged_by] if self.judged_by else [victim.setup for victim in self.victims]

    def _patch(self, texture: Tensor, recipe: Json) -> Patch:
        return Patch.from_texture(median_filtered(texture, self.attack.median_px), self.attack.placed, recipe)

    def _validated_harm(self, texture: Tensor) -> float:
        """Of its 8-bit patch, on whole validation scenes and the unchanged detectors."""
        attack = self.attack
        treatment = Treatment(self._patch(texture, {}), conditions=attack.conditions, seed=attack.seed)
        finders = self.finders if attack.stealth_weight else ()
        found = max((each.score("validation", treatment).found or 0 for each in finders), default=0)
        scores = [each.score("validation", treatment, "Validating").scores for each in self._judges]
        harms = [
            harm(attack.placement, each.lost or 0, each.added_false_alarms or 0, found) for each in scores
        ]
        return float(np.mean(harms))

    def _recipe(self, opponents: Opponents, descent: Descent, texture: Tensor) -> Json:
        """The attack, its loss curve, and its loss terms before and after on the same pictures."""
        setups = [victim.setup for victim in self.victims]
        start = starting_texture(self.victims[0], descent.attack)
        seen = {mark for each in setups for mark in each.part("train").marks()}
        # A patch gets passed around, and should not say where its maker keeps files.
        return {
            "attack": self.attack.shareable(),
            "detector": ", ".join(Path(victim.name).name for victim in self.victims),
            "framing": [source.framing.kind.value for source in opponents.sources],
            "before": probe(opponents, descent.attack, start),
            "after": probe(opponents, descent.attack, texture),
            "curve": descent.curve,
            "gradient_checks": gradient_checks(opponents, descent.attack, start),
            "key": self.key,
            "seen": sorted(seen),
            "synthetic": setups[0].data.synthetic,
        }
