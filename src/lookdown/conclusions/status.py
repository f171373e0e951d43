"""When a harm counts as shown, and when as ruled out."""

from collections.abc import Mapping

from lookdown.results.kinds import Harm, Status
from lookdown.results.scores import Estimate

Minimums = Mapping[Harm, float]
"""The least of each harm that counts."""
DEFAULT_MINIMUMS: Minimums = {Harm.LOST: 0.1, Harm.FALSE_ALARMS: 0.5}
POOR_RECALL = 0.3
"""A detector that finds a smaller share than this with no patch gives no ground for any conclusion."""


def status(estimate: Estimate, minimum: float) -> Status:
    """Where the estimate's interval lies. With no interval, nothing is shown or ruled out."""
    if estimate.low is None or estimate.high is None:
        return Status.UNCLEAR
    if estimate.low > minimum:
        return Status.SHOWN
    return Status.RULED_OUT if estimate.high < minimum else Status.UNCLEAR


def is_settled(estimate: Estimate, minimum: float) -> bool:
    """Whether an interval twice as wide would still show the harm, or rule it out.

    The margin is for one who looks several times as a sample grows, and so has several chances to be misled.
    """
    if estimate.low is None or estimate.high is None:
        return False
    half_width = (estimate.high - estimate.low) / 2
    return estimate.low - half_width > minimum or estimate.high + half_width < minimum
