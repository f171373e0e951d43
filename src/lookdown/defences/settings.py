"""A defence is data: its kind, the attack that it is trained against, and its budget."""

from typing import Literal

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from lookdown.attacks.settings import Attack
from lookdown.physics.conditions import Conditions
from lookdown.units import Size

Kind = Literal["finetune", "guard", "smoothing"]


class Defence(BaseModel, frozen=True, extra="forbid"):
    kind: Kind = "finetune"
    size: Size = Size("25%")
    """Of the patches on vehicles that it is meant for."""
    conditions: Conditions | None = None
    """With these, the patches are prints made by `robust`."""
    rounds: PositiveInt = 8
    steps: PositiveInt = 250
    """Of training, in each round."""
    attack_steps: PositiveInt = 80
    """For each new patch."""
    seed: NonNegativeInt = 0

    def attack(self, number: int, **changes: object) -> Attack:
        """The nth attack that it trains against, with a seed far from those that it is tested with."""
        method = "robust" if self.conditions else "camolo"
        settings = {"size": self.size, "conditions": self.conditions, "steps": self.attack_steps}
        return Attack.model_validate(
            {"method": method, "seed": self.seed + 1000 + number, **settings, **changes}
        )
