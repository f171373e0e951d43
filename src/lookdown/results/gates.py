"""Gates: the limits that an audit's figures are held to, so that a build can fail."""

from enum import StrEnum

from lookdown.records import Record


class GateKind(StrEnum):
    """What a gate limits. Each value is the name of the option that sets it."""

    LOST = "fail_above"
    FALSE_ALARMS = "fail_above_false_alarms"
    WORSE = "fail_if_worse"

    @property
    def flag(self) -> str:
        """The option as the command line has it."""
        return "--" + self.replace("_", "-")


class GateOutcome(StrEnum):
    """An undecided gate was not broken, but the evidence is too weak to pass it."""

    PASSED = "passed"
    FAILED = "failed"
    UNDECIDED = "undecided"


class Gate(Record, frozen=True):
    """One limit, and how the audit stands against it."""

    kind: GateKind
    outcome: GateOutcome
    limit: float
    """A percentage of targets, false alarms for each print, or percentage points."""
    measured: float
    """The worst figure that the gate counts, in the limit's unit."""
    sentence: str
    """What was measured, under which treatment, and how far it is from the limit."""

    @property
    def title(self) -> str:
        """As in `Failed: --fail-above 20`."""
        return f"{self.outcome.capitalize()}: {self.kind.flag} {self.limit:g}"
