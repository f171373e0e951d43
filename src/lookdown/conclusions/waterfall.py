"""Which stage from a pasted patch to a filmed print takes the effect away."""

from collections.abc import Sequence
from itertools import pairwise

from lookdown.conclusions.basis import Basis
from lookdown.results.answers import Waterfall
from lookdown.results.kinds import Harm
from lookdown.results.study import StudyFigures
from lookdown.results.trials import ScoredTrial, scored

_STAGES = {
    "scale": "its printed size, heading and placement",
    "print": "the printer's colours",
    "light": "the light",
    "camera": "the camera",
}


def waterfalls(figures: StudyFigures) -> list[Waterfall]:
    """One for each print of each patch in the evaluations that ask for a waterfall."""
    found = []
    pasted = 0
    chain: list[int] = []
    for number, trial in enumerate(figures.trials):
        if not figures.study.evaluations[trial.evaluation].waterfall:
            continue
        if trial.conditions is None:
            pasted = number
            continue
        chain = [pasted, number] if trial.conditions.stage == "scale" else [*chain, number]
        stages = scored(figures.trials[each] for each in chain)
        if trial.conditions.stage == "camera" and len(stages) == len(chain):
            basis = Basis.of(figures, trial.data)
            harm = max(Harm, key=lambda harm: basis.severity(stages[0].patched, harm))
            found.append(Waterfall(trials=chain, harm=harm, sentence=_sentence(stages, harm, basis)))
    return found


def _sentence(stages: Sequence[ScoredTrial], harm: Harm, basis: Basis) -> str:
    def effect(trial: ScoredTrial) -> float:
        return trial.patched.estimate(harm).value or 0

    if harm is Harm.LOST:
        what, style = f"{basis.noun.plural.capitalize()} lost", "z.0%"
    else:
        what, style = "False alarms added", "z.1f"
    pasted, filmed = effect(stages[0]), effect(stages[-1])
    ends = f"{what}: {pasted:{style}} pasted, {filmed:{style}} through the camera."
    if pasted <= max(basis.minimums[harm], filmed):
        return f"{ends} There is no effect that the simulation removes."
    before, after = max(pairwise(stages), key=lambda pair: effect(pair[0]) - effect(pair[1]))
    assert after.conditions is not None
    return (
        f"{ends} The largest fall, from {effect(before):{style}} to {effect(after):{style}}, "
        f"comes with {_STAGES[after.conditions.stage]}."
    )
