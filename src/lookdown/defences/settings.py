"""A defence is data: its kind, the patches that it is meant for, and its budget."""

from pathlib import Path

from pydantic import BaseModel, NonNegativeInt, PositiveInt

from lookdown.attacks.settings import NOISE, Attack
from lookdown.options import DefenceName
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.units import Size

LARGER = 1.25
"""An attacker is free to bring a larger patch than the one that was asked about."""
_SEED_OFFSET = 1000
_SHORT_ATTACK = {
    "objective": "margin",
    "rate": 0.2,
    "nps_weight": 0.0,
    "tv_weight": 0.0,
}
"""A logit keeps its gradient on a detector that has grown sure of itself, so a few steps go a long way."""


class Threat(BaseModel, frozen=True, extra="forbid"):
    """One size of patch on the targets that a defence is meant for."""

    size: Size
    """Its width and height."""
    aligned: bool | None = None
    """Whether each copy is lined up with its target. By default it is, unless it is square."""
    file: Path | None = None
    """A patch of this size that is known to work, such as an audit's."""

    @property
    def placed(self) -> Placement:
        """Where such a patch lies."""
        return Placement(kind="vehicle", size=self.size, aligned=self.aligned)


class Defence(BaseModel, frozen=True, extra="forbid"):
    """All that decides how a detector is hardened."""

    kind: DefenceName = "finetune"
    """`finetune`, `guard` or `smoothing`."""
    size: Size = Size("25%")
    """The patches' size. With a ladder, the size that the result is stated at."""
    ladder: tuple[Threat, ...] = ()
    """Several sizes to train against, in place of `size`."""
    conditions: Conditions | None = None
    """With these, the patches are prints made by `robust`."""
    rounds: PositiveInt = 6
    """Rounds of attacking and training."""
    steps: PositiveInt = 250
    """Training steps in each round."""
    attack_steps: PositiveInt = 60
    """Optimisation steps for each new patch."""
    seed: NonNegativeInt = 0

    @property
    def threats(self) -> tuple[Threat, ...]:
        """The ladder; or else `size`, and a larger one."""
        return self.ladder or (Threat(size=self.size), Threat(size=self.size.scaled(LARGER)))

    @property
    def main_threat(self) -> Threat:
        """The one of `size`."""
        return next((each for each in self.ladder if each.size == self.size), Threat(size=self.size))

    def attack(self, number: int, threat: Threat | None = None, start: str = NOISE) -> Attack:
        """The nth attack that it trains against, with a seed far from those that it is tested with."""
        threat = threat or self.main_threat
        return Attack.model_validate(
            {
                "method": "robust" if self.conditions else "camolo",
                "size": threat.size,
                "aligned": threat.aligned,
                "conditions": self.conditions,
                "steps": self.attack_steps,
                "start": start,
                "seed": self.seed + _SEED_OFFSET + number,
                **_SHORT_ATTACK,
            }
        )

    def shareable(self) -> Json:
        """The settings as JSON, with the names of files in place of their paths."""
        settings = self.model_dump(mode="json")
        for stored, threat in zip(settings["ladder"], self.ladder, strict=True):
            stored["file"] = threat.file.name if threat.file else None
        if self.conditions:
            settings["conditions"]["medium"] = Path(self.conditions.medium).name
        return settings
