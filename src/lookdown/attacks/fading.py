"""Choosing whether a stealthy patch starts from a vivid picture, or from a faint copy of it.

A good patch detector is so sure of a vivid patch that no small change makes it less so, and the attack never
moves. From a faint copy, which it misses, the attack adds only as much pattern as stays unseen.
"""

import math

from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.loop import optimise
from lookdown.attacks.settings import NOISE, Attack
from lookdown.attacks.trying import QuickTest
from lookdown.patches.paints import PAINTS
from lookdown.runs.checkpoints import Checkpoint

_FAINT_CONTRAST = 0.2
_TRIAL_SHARE_OF_STEPS = 1 / 15
_FEWEST_STEPS = 30
_TESTED_WINDOWS = 64


def with_best_contrast(opponents: Opponents, attack: Attack, title: str) -> Attack:
    """The attack with a faint start, if that does better than the vivid one after a few steps of each."""
    from_a_picture = attack.start not in (NOISE, *PAINTS)
    # The published loss has no margin, and is left as it was published.
    if not (opponents.alarms and attack.stealth_margin and from_a_picture) or attack.steps < _FEWEST_STEPS:
        return attack
    faint = attack.model_copy(update={"start_contrast": _FAINT_CONTRAST})
    short = attack.model_copy(update={"steps": math.ceil(_TRIAL_SHARE_OF_STEPS * attack.steps)})
    victim = opponents.sources[0].victim
    descents = [Descent(short, starting_texture(victim, each)) for each in (attack, faint)]
    optimise(opponents, descents, Checkpoint(), f"{title}, trying two starts")
    test = QuickTest(opponents, "train", _TESTED_WINDOWS)
    vivid_harm, faint_harm = test.harms([each.texture for each in descents])
    return faint if faint_harm > vivid_harm else attack
