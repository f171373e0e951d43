"""Searches that only read the detector's answers: over plain paints, and over blocks of colour."""

import numpy as np
import torch
from torch import Tensor

from lookdown.attacks.batch import Opponents, batch_losses
from lookdown.attacks.settings import Attack
from lookdown.attacks.trying import QuickTest
from lookdown.patches.paints import PAINTS

_PAINT_ROUNDS = ((len(PAINTS), 16), (8, 64), (3, 128))
"""How many of the best paints so far are tried in each round, and on how many windows."""
_BLOCK_WINDOWS = 32
_BLOCK_DRAWS = 5
_START_DRAWS = 6
_PAINTS_TRIED_AGAIN = 6
_START_BATCHES = 4


def painted(name: str, like: Tensor) -> Tensor:
    """A texture of one plain colour."""
    return (like.new_tensor(PAINTS[name]) / 255)[:, None, None].expand_as(like).contiguous()


def rank_paints(opponents: Opponents, part: str = "validation") -> list[str]:
    """Every paint's name, the most harmful on a part's scenes first. The best are tested most."""
    like = torch.empty(3, 2, 2, device=opponents.sources[0].victim.device)
    ranked = list(PAINTS)
    clips_tried = 0
    for count, windows in _PAINT_ROUNDS:
        # A short attack is not worth a long search for its start.
        test = QuickTest(opponents, part, min(windows, opponents.sources[0].attack.steps))
        if test.clip_count == clips_tried:
            continue
        clips_tried = test.clip_count
        names = ranked[:count]
        harms = test.harms([painted(name, like) for name in names])
        ranked[:count] = [names[number] for number in np.argsort(np.negative(harms), kind="stable")]
    return ranked


@torch.no_grad()
def paint_to_start_from(opponents: Opponents, attack: Attack) -> str:
    """The paint with the lowest loss under the attack's objective, on a few training batches.

    That need not be the most harmful one. A vivid paint can draw a target's box onto itself, which loses the
    target, and the first steps towards hiding it undo that.
    """
    like = torch.empty(3, 2, 2, device=opponents.sources[0].victim.device)
    totals = dict.fromkeys(PAINTS, 0.0)
    names = list(PAINTS)
    for batch in range(_START_BATCHES):
        textures = [painted(name, like) for name in names]
        losses = batch_losses(opponents, [attack] * len(names), textures, _START_DRAWS, batch)
        for name, loss in zip(names, losses, strict=True):
            totals[name] += loss.total.item()
        names = sorted(names, key=totals.__getitem__)[:_PAINTS_TRIED_AGAIN]
    return names[0]


def block_search(opponents: Opponents, start: Tensor, tries: int) -> Tensor:
    """Paint a random block in a random colour, and keep the change if it does more harm.

    This is the idea of the square attack (Andriushchenko et al. 2020). The blocks shrink as it goes.
    """
    rng = np.random.default_rng((opponents.sources[0].attack.seed, _BLOCK_DRAWS))
    test = QuickTest(opponents, "train", min(_BLOCK_WINDOWS, 4 * tries))
    best = start
    (best_harm,) = test.harms([best])
    for number in range(tries):
        share = np.interp(number, (0, tries), (0.7, 0.25))
        sides = (
            np.ceil(share * rng.uniform(0.5, 1.5, 2) * start.shape[1:]).clip(1, start.shape[1:]).astype(int)
        )
        top, left = rng.integers(np.subtract(start.shape[1:], sides) + 1)
        tried = best.clone()
        tried[:, top : top + sides[0], left : left + sides[1]] = start.new_tensor(
            rng.integers(2, size=(3, 1, 1))
        )
        (tried_harm,) = test.harms([tried])
        if tried_harm > best_harm:
            best, best_harm = tried, tried_harm
    return best
