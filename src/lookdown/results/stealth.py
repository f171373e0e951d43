"""What a stealthy patch records of its test against an independent patch detector."""

from lookdown.records import Record

COMPETENT_ABOVE = 0.5
"""The share of an ordinary patch's copies that a patch detector must find to be fit to judge."""
_MOST_FOUND = 0.1


class StealthCheck(Record, frozen=True):
    """A stealthy patch beside its twin that was made without stealth, on validation scenes."""

    attacked: int
    """How many patch detectors it was optimised against."""
    found: float
    """The share of its copies that another patch detector finds."""
    plain_found: float
    lost: float
    """The share of targets that are lost under it."""
    plain_lost: float

    @property
    def competent(self) -> bool:
        """Whether that patch detector finds the twin. One that finds nothing is evaded by anything."""
        return self.plain_found > COMPETENT_ABOVE

    @property
    def evades(self) -> bool:
        """Whether the patch is shown to be stealthy."""
        return self.competent and self.found <= _MOST_FOUND
