"""The worst control. Every sentence, table and plot takes it from here."""

from typing import NamedTuple

from lookdown.results.kinds import Harm
from lookdown.results.scores import Scores
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun


class Control(NamedTuple):
    """An untrained patch, and its scores in one trial."""

    name: str
    scores: Scores


def worst_control(trial: ScoredTrial, harm: Harm) -> Control | None:
    """Of a trial's controls, which have its size, place and scenes, the one that does most of that harm."""
    controls = [Control(name, scores) for name, scores in trial.controls.items()]
    return max(controls, key=lambda control: control.scores.estimate(harm).value or 0, default=None)


def control_name(name: str, noun: Noun) -> str:
    """A control in words, as in `a plain tarp` or `plain red`."""
    names = {
        "random": "random noise",
        "tarp": "a plain tarp",
        "ground": "a cover matched to the ground",
        "decoy": f"a picture of {noun.with_article}",
    }
    return names.get(name, f"plain {name}")
