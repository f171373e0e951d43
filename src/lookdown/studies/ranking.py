"""Choosing among colours and starts, on validation scenes."""

from lookdown.attacks.job import Attacker
from lookdown.conclusions.status import Minimums
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import solid
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.results.kinds import Harm
from lookdown.results.scores import Scores

_PAINTS_SCORED = 2


def strength(scores: Scores, placement: Placement, found: float | None = None) -> tuple[float, float]:
    """For sorting: patches on targets are there to hide them, and one in the scene to wreck mAP.

    `found` is the share of a stealthy patch's copies that raise an alarm, and so gain it nothing.
    """
    lost = (scores.lost or 0) - (found or 0)
    map_drop = -(scores.map or 0)
    return (lost, map_drop) if placement.kind in ("vehicle", "strips") else (map_drop, lost)


def colour_scores(
    attacker: Attacker, setup: EvaluationSetup, placement: Placement, seed: int, conditions: Conditions | None
) -> dict[str, Scores]:
    """A quick test ranks all paints. The worst few are then scored on validation scenes, worst first."""
    tried = {}
    for colour in attacker.worst_paints(setup, placement, conditions, seed)[:_PAINTS_SCORED]:
        treatment = Treatment(solid(colour, placement), conditions=conditions, seed=seed)
        tried[colour] = setup.score("validation", treatment, f"Trying {colour}").scores
    ranked = sorted(tried, key=lambda colour: strength(tried[colour], placement), reverse=True)
    return {colour: tried[colour] for colour in ranked}


def worst_colours(tried: dict[str, Scores], minimums: Minimums) -> list[str]:
    """The most harmful colour, and any other that is worse for one of the two harms and might matter."""
    chosen = [next(iter(tried))]
    for harm in Harm:
        done = {colour: scores.estimate(harm).value or 0 for colour, scores in tried.items()}
        worst = max(done, key=done.__getitem__)
        if worst not in chosen and done[worst] > minimums[harm] / 2:
            chosen.append(worst)
    return chosen
