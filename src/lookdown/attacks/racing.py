"""The descents of a search: their objectives and starts, and the race among them.

On a GPU, the searches of a study get a head start: all their descents from noise and paint share each pass.
A search's own start may be another search's result, so it is tried afterwards, and dropped early if it lags.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.framing import FramingKind
from lookdown.attacks.loop import Race, optimise
from lookdown.attacks.referee import ValidationReferee
from lookdown.attacks.settings import NOISE, Attack
from lookdown.attacks.starts import FEWEST_STEPS
from lookdown.attacks.trying import QuickTest
from lookdown.attacks.without_gradients import paint_to_start_from
from lookdown.options import Objective
from lookdown.runs.checkpoints import Checkpoint

_RATE_FROM_NOISE = {"printed": 0.3, "pasted": 2.0}
"""A high rate flips texels between extremes, and so escapes poor minima. A camera's noise calls for less."""
_RATE_FROM_A_START = {"printed": 0.15, "pasted": 0.6}
"""From paint or a picture the rate is lower, to keep what the start had."""
_STEALTHY_RATE = 0.05
_CAREFUL_TEST_WINDOWS = 192


class Raced(NamedTuple):
    """A search's descents at their end, each with its best texture as its `average`."""

    descents: list[Descent]
    harms: list[float]
    """Of each best texture, on `test`."""
    converged: bool
    """Whether the best descent stopped for want of progress, and not of steps."""
    test: QuickTest

    @property
    def best(self) -> int:
        """The number of the descent that did most harm."""
        return self.harms.index(max(self.harms))


def race_to_the_end(
    opponents: Opponents,
    attack: Attack,
    worst_paint: str,
    checkpoint: Checkpoint,
    title: str,
    head_start: Race | None = None,
) -> Raced:
    """`head_start` is the finished `new_race` of the same attack from noise."""
    if head_start is None:
        race = new_race(opponents, attack, worst_paint)
        optimise([race], checkpoint, title)
        return _outcome([race])
    variants = _from_its_own_start(opponents, attack, worst_paint)
    if not variants:
        return _outcome([head_start])
    race = _race_of(opponents, variants, pace=_referee_of(head_start).early_harm)
    optimise([race], checkpoint, title)
    return _outcome([head_start, race])


def new_race(opponents: Opponents, attack: Attack, worst_paint: str) -> Race:
    """All the descents of a search, before their first step."""
    return _race_of(opponents, _variants(opponents, attack, worst_paint))


def careful_test(opponents: Opponents, part: str) -> QuickTest:
    """One with enough windows to tell good textures apart, unless the attack is too short to be worth it."""
    return QuickTest(opponents, part, min(opponents.sources[0].attack.steps, _CAREFUL_TEST_WINDOWS))


def _race_of(opponents: Opponents, variants: Sequence[Attack], pace: float = -math.inf) -> Race:
    victim = opponents.sources[0].victim
    descents = [Descent(each, starting_texture(victim, each)) for each in variants]
    packed = all(source.framing.kind is FramingKind.PACKED for source in opponents.sources)
    referee = ValidationReferee(careful_test(opponents, "validation"), descents, packed, pace)
    return Race(opponents, descents, referee)


def _referee_of(race: Race) -> ValidationReferee:
    assert race.referee is not None, "every race of a search has one"
    return race.referee


def _outcome(races: Sequence[Race]) -> Raced:
    referees = [_referee_of(race) for race in races]
    descents = [descent for race in races for descent in race.descents]
    textures = [texture for referee in referees for texture in referee.best_textures]
    for descent, texture in zip(descents, textures, strict=True):
        descent.average = texture
    harms = [harm for referee in referees for harm in referee.best_harms]
    leader = max(referees, key=lambda referee: max(referee.best_harms))
    return Raced(descents, harms, leader.converged, leader.test)


def _variants(opponents: Opponents, attack: Attack, worst_paint: str) -> list[Attack]:
    """The objectives and starts that suit the patch's place."""
    if attack.stealth_weight and attack.start != NOISE:
        # From noise or paint, a stealthy patch either goes unseen and does nothing, or works and is found.
        return [_on_scores(attack, objective, attack.start) for objective in ("margin", "count")]
    pairs = _from_noise_and_paint(opponents, attack, worst_paint)
    variants = [_on_scores(attack, objective, start) for objective, start in pairs]
    variants += _from_its_own_start(opponents, attack, worst_paint)
    if attack.detector_loss_weight:
        variants = [attack.model_copy(update={"start": start}) for start in (NOISE, worst_paint)] + variants
    # Each start from noise is another noise.
    return [each.model_copy(update={"seed": attack.seed + n}) for n, each in enumerate(variants)]


def _from_its_own_start(opponents: Opponents, attack: Attack, worst_paint: str) -> list[Attack]:
    if attack.start in (NOISE, worst_paint):
        return []
    objectives: list[Objective] = ["count"]
    if len(opponents.sources) == 1:
        objectives.insert(0, "margin" if attack.placement in ("scene", "ground") else "score")
    return [_on_scores(attack, objective, attack.start) for objective in objectives]


def _from_noise_and_paint(
    opponents: Opponents, attack: Attack, worst_paint: str
) -> list[tuple[Objective, str]]:
    """Each objective with its start, for the descents that do not use the attack's own start."""
    if attack.placement == "scene":
        return [("margin", worst_paint)]
    if attack.placement == "ground":
        return [("decoy", NOISE), ("decoy", worst_paint), ("margin", worst_paint)]
    if len(opponents.sources) > 1:
        # Every step goes through each of an ensemble's detectors, so it tries fewer.
        return [("count", worst_paint), ("margin", NOISE)]
    hiding_paint = worst_paint
    if attack.steps >= FEWEST_STEPS:
        hiding_paint = paint_to_start_from(opponents, _on_scores(attack, "margin", NOISE))
    pairs: list[tuple[Objective, str]] = [
        ("score", hiding_paint),
        ("margin", hiding_paint),
        ("count", worst_paint),
        ("margin", NOISE),
    ]
    if len(set(opponents.sources[0].victim.setup.detector.labels.tolist())) > 1:
        pairs.append(("wrong-class", worst_paint))
    return pairs


def _on_scores(attack: Attack, objective: Objective, start: str) -> Attack:
    # The printer is simulated and the texture is no finer than the camera, so no regulariser is needed.
    weights = {"score_weight": 1.0, "detector_loss_weight": 0.0, "nps_weight": 0.0, "tv_weight": 0.0}
    kind = "printed" if attack.conditions else "pasted"
    rate = _RATE_FROM_NOISE[kind]
    if start != NOISE:
        rate = _STEALTHY_RATE if attack.stealth_weight else _RATE_FROM_A_START[kind]
    optimiser = {"update": "adam", "rate": rate, "schedule": "constant"}
    return attack.model_copy(update={"objective": objective, "start": start, **weights, **optimiser})
