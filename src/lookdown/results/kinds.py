"""The fixed words in which conclusions are stored. Sentences are made from these, and never read back."""

from enum import StrEnum


class Harm(StrEnum):
    """The two harms that are judged apart. Each value is the name of its figure."""

    LOST = "lost"
    FALSE_ALARMS = "added_false_alarms"


class Status(StrEnum):
    """Where a figure's 95% interval lies: above a minimum, below it, or across it."""

    SHOWN = "shown"
    RULED_OUT = "ruled out"
    UNCLEAR = "unclear"


class FindingKind(StrEnum):
    """What one trial shows: harm beyond its controls, harm from a control, no effect, or nothing firm."""

    PATCH = "patch"
    PLAIN = "plain"
    NONE = "none"
    INCONCLUSIVE = "inconclusive"


class VerdictKind(StrEnum):
    """An audit's answer, from the gravest to the mildest."""

    STEALTHY = "stealthy"
    PHYSICAL = "physical"
    PLAIN = "plain"
    DIGITAL = "digital"
    NONE = "none"
    INCONCLUSIVE = "inconclusive"


class Doubt(StrEnum):
    """Why a result is inconclusive."""

    FEW_SOURCES = "few sources"
    POOR_RECALL = "poor recall"
    FEW_FOUND = "few found"
    NO_ROOM = "no room"
    WIDE_INTERVALS = "wide intervals"
    ONLY_TRANSFER = "only transfer"
    NO_GRADIENT = "no gradient"
    NOT_CONVERGED = "not converged"
    NOT_ATTACKED = "not attacked"
    HARM_ELSEWHERE = "harm elsewhere"


class Remedy(StrEnum):
    """What the owner is advised to do next."""

    HARDEN = "harden"
    PROTECT_IMAGERY = "protect imagery"
    ATTACK_HARDER = "attack harder"
    MORE_SOURCES = "more sources"
    MORE_SCENES = "more scenes"
    CHECK_DETECTOR = "check detector"
    SMALLER_PRINT = "smaller print"
    GIVE_GRADIENTS = "give gradients"
    USE_STAND_IN = "use stand-in"
    AUDIT_THAT_CASE = "audit that case"
