"""The sentences under a verdict: the worst harms that were measured, and what the attacks cost."""

from collections.abc import Sequence

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.controls import control_name, worst_control
from lookdown.conclusions.wording import with_interval
from lookdown.results.kinds import Harm
from lookdown.results.trials import ScoredTrial

_NO_FALSE_ALARMS = 0.05
"""For each patch. Fewer would be written as 0.0."""


def print_sentences(featured: ScoredTrial, printed: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """What the `featured` trial's print loses, if it is one, and the most false alarms of any print."""
    if not printed:
        return []
    trial = featured if featured.conditions else max(printed, key=_lost)
    return [f"Through the camera, {_loss(trial, 'print', basis)} {_most_false_alarms(printed, 'print')}"]


def paste_sentences(pasted: Sequence[ScoredTrial], basis: Basis) -> list[str]:
    """The worst that a pasted patch did."""
    if not pasted:
        return []
    loss = _loss(max(pasted, key=_lost), "patch", basis)
    return [f"Pasted digitally, {loss} {_most_false_alarms(pasted, 'patch')}"]


def budget_sentence(trials: Sequence[ScoredTrial], basis: Basis) -> str:
    """How hard the detector was attacked, and on how much it was tested."""
    patches = [basis.patches[trial.patch] for trial in trials]
    steps = sum(
        start.search.steps if start.search else patch.attack.steps
        for patch in patches
        for start in patch.starts
    )
    white_box = any(trial.white_box for trial in trials)
    access = "with the detector's own gradients" if white_box else "by transfer from a stand-in"
    clean = trials[0].clean
    return (
        f"{len(patches)} attacks {access}, for {steps:,} steps in all; tested on "
        f"{basis.noun.counted(clean.vehicles)} in {clean.sources} source scenes."
    )


def _lost(trial: ScoredTrial) -> float:
    return trial.patched.lost or 0


def _loss(trial: ScoredTrial, thing: str, basis: Basis) -> str:
    """`thing` is `print` or `patch`."""
    noun = basis.noun
    if trial.patched.lost is None:
        return f"no {noun.singular} is found even without a {thing}."
    lost = with_interval(trial.patched.estimate(Harm.LOST), ".0%")
    text = f"a {trial.size} {thing} makes the detector lose {lost} of the {noun.plural} that it had found."
    if control := worst_control(trial, Harm.LOST):
        lost = with_interval(control.scores.estimate(Harm.LOST), ".0%")
        text += f" Under the worst control of that size, {control_name(control.name, noun)}, it loses {lost}."
    return text


def _most_false_alarms(trials: Sequence[ScoredTrial], thing: str) -> str:
    trial = max(trials, key=lambda trial: trial.patched.added_false_alarms or 0)
    if (trial.patched.added_false_alarms or 0) < _NO_FALSE_ALARMS:
        return f"No {thing} caused false alarms."
    alarms = with_interval(trial.patched.estimate(Harm.FALSE_ALARMS), "z.1f")
    return f"A {trial.size} {thing} adds {alarms} false alarms."
