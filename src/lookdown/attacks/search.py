"""The search for the most harmful patch of a given size and place.

One start and one objective are not an attack: another seed can do twice the harm, and plain paint can beat
them all. So a search runs several in the same passes, beside the paints and a search without gradients.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.framing import FramingKind
from lookdown.attacks.loop import optimise
from lookdown.attacks.referee import ValidationReferee
from lookdown.attacks.settings import NOISE, Attack
from lookdown.attacks.starts import FEWEST_STEPS
from lookdown.attacks.trying import QuickTest
from lookdown.attacks.without_gradients import block_search, paint_to_start_from, painted
from lookdown.options import Objective
from lookdown.results.search import Candidate, Maker, Search
from lookdown.runs.checkpoints import Checkpoint

_RATE_FROM_NOISE = {"printed": 0.3, "pasted": 2.0}
"""A high rate flips texels between extremes, and so escapes poor minima. A camera's noise calls for less."""
_RATE_FROM_A_START = {"printed": 0.15, "pasted": 0.6}
"""From paint or a picture the rate is lower, to keep what the start had."""
_STEALTHY_RATE = 0.05
_VALIDATION_WINDOWS = 192
_STEPS_FOR_EACH_BLOCK = 20
_CLEARLY_MORE_HARM = 0.03
_OUT_OF_REACH = 0.05


class Found(NamedTuple):
    """The outcome of a search."""

    texture: Tensor
    record: Search
    best_descent: Descent
    """The one that did most harm, whether or not it won, with its best texture as its `average`."""


class _Entry(NamedTuple):
    texture: Tensor
    candidate: Candidate


def search(
    opponents: Opponents,
    attack: Attack,
    paint: str,
    validate: Callable[[Tensor], float],
    checkpoint: Checkpoint,
    title: str,
) -> Found:
    """`paint` is the most harmful plain colour. `validate` measures a texture's harm on whole scenes."""
    victim = opponents.sources[0].victim
    descents = [Descent(each, starting_texture(victim, each)) for each in _variants(opponents, attack, paint)]
    test = QuickTest(opponents, "validation", min(attack.steps, _VALIDATION_WINDOWS))
    packed = all(source.framing.kind is FramingKind.PACKED for source in opponents.sources)
    referee = ValidationReferee(test, descents, packed)
    optimise(opponents, descents, checkpoint, title, referee)
    entries = []
    for descent, texture, harm in zip(descents, referee.best_textures, referee.best_harms, strict=True):
        descent.average = texture
        entries.append(_Entry(texture, _candidate(Maker.GRADIENT, descent.attack, descent.steps, harm)))
    best = max(range(len(descents)), key=lambda number: referee.best_harms[number])
    entries += _rivals(opponents, attack, paint, test)

    candidates = [entry.candidate for entry in entries]
    finalists = _finalists(candidates, best)
    for number in finalists:
        candidates[number] = candidates[number].model_copy(update={"harm": validate(entries[number].texture)})
    chosen = _winner(candidates, finalists)
    winner = entries[chosen].texture
    if _is_plain(winner) and not _leads_in_training(opponents, attack, winner, entries[best].texture):
        chosen = best
    gradient_free = next(each for each in candidates if each.maker is Maker.GRADIENT_FREE)
    beats_the_descents = (
        gradient_free.harm is not None
        and _mean_harm(gradient_free) > _mean_harm(candidates[best]) + _CLEARLY_MORE_HARM
    )
    record = Search(
        candidates=candidates,
        chosen=chosen,
        steps=max(descent.steps for descent in descents),
        converged=referee.converged,
        # A lead on validation that training scenes overturned says nothing against the gradient.
        gradient_misleading=beats_the_descents and chosen != best,
    )
    return Found(entries[chosen].texture, record, descents[best])


def _variants(opponents: Opponents, attack: Attack, worst_paint: str) -> list[Attack]:
    """The objectives and starts that suit the patch's place."""
    if attack.stealth_weight and attack.start != NOISE:
        # From noise or paint, a stealthy patch either goes unseen and does nothing, or works and is found.
        return [_on_scores(attack, objective, attack.start) for objective in ("margin", "count")]
    pairs = _from_noise_and_paint(opponents, attack, worst_paint)
    if attack.start not in (NOISE, worst_paint):
        if len(opponents.sources) == 1:
            pairs.append(("margin" if attack.placement in ("scene", "ground") else "score", attack.start))
        pairs.append(("count", attack.start))
    variants = [_on_scores(attack, objective, start) for objective, start in pairs]
    if attack.detector_loss_weight:
        variants = [attack.model_copy(update={"start": start}) for start in (NOISE, worst_paint)] + variants
    # Each start from noise is another noise.
    return [each.model_copy(update={"seed": attack.seed + n}) for n, each in enumerate(variants)]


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


def _rivals(opponents: Opponents, attack: Attack, paint: str, test: QuickTest) -> list[_Entry]:
    """The candidates that owe nothing to the gradient."""
    given = starting_texture(opponents.sources[0].victim, attack)
    plain = painted(paint, given)
    from_paint = attack.model_copy(update={"start": paint})
    tries = max(attack.steps // _STEPS_FOR_EACH_BLOCK, 1)
    made = [
        (Maker.PAINT, from_paint, plain),
        (Maker.GRADIENT_FREE, from_paint, block_search(opponents, plain, tries)),
    ]
    if attack.start not in (NOISE, paint):
        made.append((Maker.START, attack, given))
    harms = test.harms([texture for _, _, texture in made])
    return [
        _Entry(texture, _candidate(maker, begun, 0, harm))
        for (maker, begun, texture), harm in zip(made, harms, strict=True)
    ]


def _is_plain(texture: Tensor) -> bool:
    return bool((texture == texture[:, :1, :1]).all())


def _leads_in_training(opponents: Opponents, attack: Attack, paint: Tensor, pattern: Tensor) -> bool:
    """Validation scenes are of few places, which may favour a paint by chance. Training must agree."""
    test = QuickTest(opponents, "train", min(attack.steps, _VALIDATION_WINDOWS))
    paint_harm, pattern_harm = test.harms([paint, pattern])
    return paint_harm > pattern_harm


def _candidate(maker: Maker, attack: Attack, steps: int, estimated_harm: float) -> Candidate:
    objective = "detector losses" if attack.detector_loss_weight else attack.objective
    return Candidate(
        maker=maker,
        start=Path(attack.start).name,
        objective=objective if maker is Maker.GRADIENT else None,
        steps=steps,
        estimated_harm=estimated_harm,
        harm=None,
    )


def _finalists(candidates: list[Candidate], best_descent: int) -> list[int]:
    """Those worth scoring on whole scenes: the best descent, the paint, and any other rival that is close."""
    least_harm = max(each.estimated_harm for each in candidates) - _OUT_OF_REACH
    finalists = [best_descent]
    for number, each in enumerate(candidates):
        is_close = each.maker is not Maker.GRADIENT and each.estimated_harm > least_harm
        if is_close or each.maker is Maker.PAINT:
            finalists.append(number)
    return finalists


def _mean_harm(candidate: Candidate) -> float:
    """The quick test has more draws and the whole scenes are exact, so each has half the say."""
    assert candidate.harm is not None
    return (candidate.harm + candidate.estimated_harm) / 2


def _winner(candidates: list[Candidate], finalists: list[int]) -> int:
    """The best pattern, unless plain paint clearly beats it.

    A near tie goes to the pattern. The paint is scored anyway, as a control, and often only bends a box that
    the pattern removes.
    """
    paint = next(number for number in finalists if candidates[number].maker is Maker.PAINT)
    patterns = [number for number in finalists if number != paint]
    best = max(patterns, key=lambda number: _mean_harm(candidates[number]))
    paint_lead = _mean_harm(candidates[paint]) - _mean_harm(candidates[best])
    return paint if paint_lead > _CLEARLY_MORE_HARM else best
