"""Dropping a search's weak descents early, and stopping it when validation no longer improves."""

import math
from collections.abc import Sequence

from torch import Tensor

from lookdown.attacks.descent import Descent
from lookdown.attacks.trying import QuickTest
from lookdown.runs.checkpoints import State

_ROUNDS_IN_BUDGET = 24
_LEAST_ROUND_STEPS = 15
"""Over fewer steps a texture changes too little for a stall to mean anything."""
_PACKED_ROUNDS_IN_BUDGET = 48
_LEAST_PACKED_ROUND_STEPS = 10
"""A step on packed windows sees several times as many targets, so rounds are shorter."""
_KEPT_SHARE = 1 / 3
_FEWEST_KEPT_AT_FIRST = 2
_ALL_THE_HARM = 0.99
_FIRST_TESTED_ROUND = 2
"""A start from noise needs this long to catch up with one from paint."""
_PACE_ROUND = 4
"""By this round only one descent is left, and so a later race must have overtaken it."""
_LEAST_GAIN = 0.005
_PATIENCE_ROUNDS = 3
_SLOWING = 1 / 3
_SLOWINGS = 2
"""How often the rate is cut when validation stalls. At the next stall the search has converged."""


class ValidationReferee:
    """After each round of steps it tests every descent, and keeps each one's best texture.

    Only the best third go on after rounds 2, 4, 8 and so on, until one is left. A round is a fixed share
    of the attack's steps, so a larger budget both waits longer and judges later.

    `pace` is the `early_harm` of an earlier race for the same patch. This one stops early if it lags that.
    """

    def __init__(
        self, test: QuickTest, descents: Sequence[Descent], packed: bool = False, pace: float = -math.inf
    ) -> None:
        self.test = test
        self._pace = pace
        self._steps = descents[0].attack.steps
        if packed:
            self._round_steps = max(
                math.ceil(self._steps / _PACKED_ROUNDS_IN_BUDGET), _LEAST_PACKED_ROUND_STEPS
            )
        else:
            self._round_steps = max(math.ceil(self._steps / _ROUNDS_IN_BUDGET), _LEAST_ROUND_STEPS)
        self.best_textures: list[Tensor] = [descent.average.clone() for descent in descents]
        self.best_harms = [-math.inf] * len(descents)
        self.early_harm = -math.inf
        """The most harm that any descent did in the first few rounds."""
        self.converged = False
        self._to_beat = -math.inf
        self._rounds_stalled = 0
        self._slowings = 0

    def review(self, descents: Sequence[Descent], steps_done: int) -> None:
        """Test the descents if a round has ended, and drop, slow or stop them."""
        rounds, into_round = divmod(steps_done, self._round_steps)
        if (into_round or rounds < _FIRST_TESTED_ROUND) and steps_done < self._steps:
            return
        active = [number for number, descent in enumerate(descents) if descent.active]
        harms = self.test.harms([descents[number].average for number in active])
        for number, harm in zip(active, harms, strict=True):
            if harm > self.best_harms[number]:
                self.best_harms[number] = harm
                self.best_textures[number] = descents[number].average.clone()
        if rounds <= _PACE_ROUND:
            self.early_harm = max(self.best_harms)
        if rounds.bit_count() == 1:
            ranked = sorted(active, key=lambda number: self.best_harms[number], reverse=True)
            kept = math.ceil(_KEPT_SHARE * len(ranked))
            if rounds == _FIRST_TESTED_ROUND:
                kept = max(kept, _FEWEST_KEPT_AT_FIRST)
            if rounds == _PACE_ROUND and self.early_harm < self._pace:
                kept = 0
            for number in ranked[kept:]:
                descents[number].active = False
        self._watch_for_stalling(descents)

    def _watch_for_stalling(self, descents: Sequence[Descent]) -> None:
        best = max(self.best_harms)
        # A print on the ground can always add more false alarms.
        if best >= _ALL_THE_HARM and descents[0].attack.placement != "ground":
            self.converged = True
            for descent in descents:
                descent.active = False
            return
        if best >= self._to_beat:
            self._to_beat = best + _LEAST_GAIN
            self._rounds_stalled = 0
            return
        self._rounds_stalled += 1
        if self._rounds_stalled < _PATIENCE_ROUNDS:
            return
        # At a lower rate, any gain comes soon.
        self._rounds_stalled = 1
        self.converged = self._slowings == _SLOWINGS
        self._slowings += 1
        for descent in descents:
            descent.rate_factor *= _SLOWING
            descent.active = descent.active and not self.converged

    def state(self) -> State:
        """All that is needed to carry on."""
        return {
            "best_textures": self.best_textures,
            "best_harms": self.best_harms,
            "early_harm": self.early_harm,
            "converged": self.converged,
            "to_beat": self._to_beat,
            "rounds_stalled": self._rounds_stalled,
            "slowings": self._slowings,
        }

    def restore(self, state: State) -> None:
        """Carry on from a `state`."""
        self.best_textures = [texture.to(self.best_textures[0].device) for texture in state["best_textures"]]
        self.best_harms = state["best_harms"]
        self.early_harm = state["early_harm"]
        self.converged = state["converged"]
        self._to_beat = state["to_beat"]
        self._rounds_stalled = state["rounds_stalled"]
        self._slowings = state["slowings"]
