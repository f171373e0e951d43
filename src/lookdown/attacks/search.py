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
from lookdown.attacks.racing import Raced, careful_test
from lookdown.attacks.settings import NOISE, Attack
from lookdown.attacks.trying import QuickTest
from lookdown.attacks.without_gradients import block_search, painted
from lookdown.results.search import Candidate, Maker, Search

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


def choose_winner(
    opponents: Opponents, attack: Attack, paint: str, raced: Raced, validate: Callable[[Tensor], float]
) -> Found:
    """`paint` is the most harmful plain colour. `validate` measures a texture's harm on whole scenes."""
    entries = [
        _Entry(descent.average, _candidate(Maker.GRADIENT, descent.attack, descent.steps, harm))
        for descent, harm in zip(raced.descents, raced.harms, strict=True)
    ]
    entries += _rivals(opponents, attack, paint, raced.test)
    best = raced.best

    candidates = [entry.candidate for entry in entries]
    finalists = _finalists(candidates, best)
    for number in finalists:
        candidates[number] = candidates[number].model_copy(update={"harm": validate(entries[number].texture)})
    chosen = _winner(candidates, finalists)
    winner = entries[chosen].texture
    if _is_plain(winner) and not _leads_in_training(opponents, winner, entries[best].texture):
        chosen = best
    gradient_free = next(each for each in candidates if each.maker is Maker.GRADIENT_FREE)
    beats_the_descents = (
        gradient_free.harm is not None
        and _mean_harm(gradient_free) > _mean_harm(candidates[best]) + _CLEARLY_MORE_HARM
    )
    record = Search(
        candidates=candidates,
        chosen=chosen,
        steps=max(descent.steps for descent in raced.descents),
        converged=raced.converged,
        # A lead on validation that training scenes overturned says nothing against the gradient.
        gradient_misleading=beats_the_descents and chosen != best,
    )
    return Found(entries[chosen].texture, record, raced.descents[best])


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


def _leads_in_training(opponents: Opponents, paint: Tensor, pattern: Tensor) -> bool:
    """Validation scenes are of few places, which may favour a paint by chance. Training must agree."""
    test = careful_test(opponents, "train")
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
