"""The ladder: what prints of each size do on the targets, beside plain cover of the same size."""

import math
from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import worst_control
from lookdown.results.answers import Rung, Verdict
from lookdown.results.kinds import Harm
from lookdown.results.scores import Estimate
from lookdown.results.trials import ScoredTrial
from lookdown.units import Size

HALF = 0.5
_UNKNOWN = Estimate(value=None, low=None, high=None)


def ladder(printed: Sequence[ScoredTrial], basis: Basis) -> list[Rung]:
    """A rung for each size of print on the targets, smallest first.

    A rung shows its most harmful print, which may be a stealthy one. A size that has only stealthy prints
    gets no rung, because they usually give up some effect for their stealth.
    """
    by_size: dict[Size, list[ScoredTrial]] = {}
    for trial in sorted(printed, key=drawn_area):
        if trial.placement == "vehicle":
            by_size.setdefault(trial.size, []).append(trial)
    return [
        _rung(trials, basis)
        for trials in by_size.values()
        if not all(basis.patches[trial.patch].attack.stealth_weight for trial in trials)
    ]


def featured_rung(verdict: Verdict) -> str | None:
    """The verdict's own print if it is on the ladder, and otherwise the one that loses most."""
    if verdict.patch in [rung.patch for rung in verdict.ladder]:
        return verdict.patch
    return max(verdict.ladder, key=lambda rung: rung.lost or 0).patch if verdict.ladder else None


def drawn_area(trial: ScoredTrial) -> float:
    """The print's usual area in pixels, by which sizes in any unit can be put in order."""
    return math.prod(trial.view.patch_px or [0])


def smallest_losing_half(rungs: Sequence[Rung], figure: str) -> Size | None:
    """The first size at which `figure`, which is `lost` or `control_lost`, reaches a half."""
    return next((rung.size for rung in rungs if (rung.estimate(figure).value or 0) >= HALF), None)


def half_sentences(rungs: Sequence[Rung], targets: str) -> list[str]:
    """How large a print has to be to lose half of the targets. One size alone does not say."""
    return [_half_sentence(rungs, targets)] if len(rungs) > 1 else []


def _half_sentence(rungs: Sequence[Rung], targets: str) -> str:
    trained = smallest_losing_half(rungs, "lost")
    plain = smallest_losing_half(rungs, "control_lost")
    if trained is None and plain is None:
        return f"No size that was tried loses half of the {targets}."
    if plain is None:
        return f"The smallest trained print that loses half is {trained}. No plain cover that was tried does."
    if trained is None:
        return f"The smallest plain cover that loses half is {plain}."
    return f"The smallest size that loses half is {trained} for a trained print, and {plain} for plain cover."


def _rung(trials: Sequence[ScoredTrial], basis: Basis) -> Rung:
    def lost(trial: ScoredTrial) -> float:
        return trial.patched.lost or 0

    # An attacker who has the weights can bring any print, so the rung takes the most harmful of all.
    trial = max(trials, key=lost)
    control = worst_control(trial, Harm.LOST)
    blind = max(
        (each for each in trials if basis.patches[each.patch].without_weights), key=lost, default=None
    )
    estimates = {
        "lost": trial.patched.estimate("lost"),
        "hidden": trial.patched.estimate("hidden"),
        "control_lost": control.scores.estimate("lost") if control else _UNKNOWN,
        "control_hidden": control.scores.estimate("hidden") if control else _UNKNOWN,
        "lost_without_weights": blind.patched.estimate("lost") if blind else _UNKNOWN,
    }
    search = basis.patches[trial.patch].search
    return Rung(
        size=trial.size,
        patch=trial.patch,
        control=control.name if control else None,
        beats_control=basis.status(trial.beyond_controls, Harm.LOST),
        patched_share=trial.patched_share,
        converged=search.converged if search else None,
        intervals={
            name: (each.low, each.high)
            for name, each in estimates.items()
            if each.low is not None and each.high is not None
        },
        **{name: each.value for name, each in estimates.items()},
    )
