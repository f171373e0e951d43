"""Whether a calibration can be relied on."""

from enum import StrEnum
from pathlib import Path

from lookdown.conclusions.opening import Opening
from lookdown.results.calibration import CalibrationResults, ColourErrors
from lookdown.results.kinds import FindingKind

_CLOSE_DELTA_E = 6.0
"""Above this, the two pictures differ at a glance."""


class Match(StrEnum):
    """How well the calibrated simulation matches the photographs."""

    CLOSE = "close"
    POOR = "poor"
    NO_BETTER = "no better"


def match_of(errors: ColourErrors) -> Match:
    """From the errors on cells that the fit did not see."""
    if errors.calibrated > _CLOSE_DELTA_E:
        return Match.POOR
    return Match.CLOSE if errors.calibrated < errors.default else Match.NO_BETTER


def calibration_opening(results: CalibrationResults) -> Opening:
    """The answer in words, and what to do next."""
    errors = results.delta_e
    figures = (
        f"a colour error of {errors.calibrated:.1f} once their light is fitted. In the light judged from the "
        f"scene it has {results.delta_e_in_typical_light:.1f}, and the default has {errors.default:.1f}"
    )
    use_it = f"Give `--camera {Path(results.out).name}` to `audit`, `attack`, `evaluate` or `field`."
    match = match_of(errors)
    if match is Match.POOR:
        return Opening(
            FindingKind.INCONCLUSIVE,
            f"The calibrated simulation still differs visibly from the photographs, with {figures}.",
            "Photograph the print again: flat, evenly lit, with no glare or shadow on it and no filter.",
        )
    if match is Match.NO_BETTER:
        headline = (
            f"The default simulation already matches the photographs. The calibrated one has {figures}."
        )
        return Opening(FindingKind.NONE, headline, use_it)
    return Opening(
        FindingKind.NONE, f"The calibrated simulation matches the photographs, with {figures}.", use_it
    )
