"""Choosing where a single descent starts, by a few steps from each of several starts.

A start can decide the result. From noise, a small print can stay in the wrong colours for hundreds of steps.
And a good patch detector is so sure of a vivid patch that no small change makes it less so. From a faint
copy, which it misses, a stealthy attack adds only as much pattern as stays unseen.
"""

import math
from collections.abc import Sequence

from lookdown.attacks.batch import Opponents
from lookdown.attacks.descent import Descent, starting_texture
from lookdown.attacks.loop import Race, optimise
from lookdown.attacks.settings import AUTO, NOISE, Attack
from lookdown.attacks.trying import QuickTest
from lookdown.attacks.without_gradients import paint_to_start_from, rank_paints
from lookdown.runs.checkpoints import Checkpoint

FEWEST_STEPS = 30
"""In a shorter attack, choosing a start would take as long as the attack."""
_PAINT_TRIAL_STEPS = 15
_FAINT_TRIAL_SHARE_OF_STEPS = 1 / 15
_FAINT_CONTRAST = 0.2
_TESTED_WINDOWS = 64


def with_start_chosen(opponents: Opponents, attack: Attack, title: str) -> Attack:
    """The attack with `auto` replaced by noise or a paint, or with a stealthy start faded if that helps."""
    worth_a_trial = attack.steps >= FEWEST_STEPS
    if attack.start == AUTO:
        from_noise = attack.model_copy(update={"start": NOISE})
        # A search tries paints beside its start in any case.
        if attack.search or not worth_a_trial:
            return from_noise
        paints = dict.fromkeys([paint_to_start_from(opponents, attack), rank_paints(opponents, "train")[0]])
        from_paints = [attack.model_copy(update={"start": paint}) for paint in paints]
        return _best(opponents, [from_noise, *from_paints], _PAINT_TRIAL_STEPS, title)
    # The published loss has no margin, and is left as it was published.
    if opponents.alarms and attack.stealth_margin and attack.starts_from_a_picture and worth_a_trial:
        faint = attack.model_copy(update={"start_contrast": _FAINT_CONTRAST})
        return _best(opponents, [attack, faint], math.ceil(_FAINT_TRIAL_SHARE_OF_STEPS * attack.steps), title)
    return attack


def _best(opponents: Opponents, attacks: Sequence[Attack], steps: int, title: str) -> Attack:
    """Of attacks that differ in their start, the first that does most harm in training after these steps."""
    short = attacks[0].model_copy(update={"steps": steps})
    victim = opponents.sources[0].victim
    descents = [Descent(short, starting_texture(victim, each)) for each in attacks]
    optimise([Race(opponents, descents)], Checkpoint(), f"{title}, trying {len(attacks)} starts")
    harms = QuickTest(opponents, "train", _TESTED_WINDOWS).harms([each.texture for each in descents])
    return attacks[harms.index(max(harms))]
