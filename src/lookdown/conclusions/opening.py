"""The answer with which a report opens."""

from typing import NamedTuple

from lookdown.results.kinds import FindingKind

FLY = "Then check the result in a real flight, with the `print` and `field` commands."


class Opening(NamedTuple):
    """The first screen's answer, and what to do next."""

    kind: FindingKind
    headline: str
    next_step: str
