"""What a field test concludes from its figures."""

import pytest

from lookdown.conclusions.field import FieldReason, conclude, field_opening
from lookdown.results.field import FieldResults, FootageEstimate, Summary, ViewFigures

SHOWN = (0.3, 0.9)
RULED_OUT = (0, 0.08)
UNCLEAR = (0, 0.3)


def estimate(ends):
    low, high = ends
    return FootageEstimate(
        value=high if low is None else (low + high) / 2, low=low, high=high, frames=90, blocks=9
    )


def summary(lost=RULED_OUT, greyed_found=1, bare_found=None, grey_drop=RULED_OUT, print_drop=RULED_OUT):
    filmed = {"lost": lost, "added_false_alarms": (0, 0.1), "found": (0, 1)}
    views = {"filmed": filmed, "greyed": {"found": (None, greyed_found)}}
    if bare_found is not None:
        views["bare"] = {"found": (None, bare_found)}
        views["greyed"]["drop_from_bare"] = grey_drop
        filmed["drop_from_bare"] = print_drop
    figures = {
        view: ViewFigures(**{name: estimate(ends) for name, ends in each.items()})
        for view, each in views.items()
    }
    return Summary.model_construct(scores={"d": figures})


def results(overall, band=None):
    return FieldResults.model_construct(overall=overall, bands=[band or overall], noun="boat", nouns="boats")


@pytest.mark.parametrize(
    ("overall", "kind", "reason"),
    [
        (summary(SHOWN), "patch", FieldReason.BEYOND_GREY),
        (summary(), "none", FieldReason.NO_MORE_THAN_GREY),
        (summary(bare_found=1), "none", FieldReason.NO_EFFECT),
        (summary(UNCLEAR), "inconclusive", FieldReason.WIDE_INTERVALS),
        (summary((None, 0)), "inconclusive", FieldReason.WIDE_INTERVALS),
        (summary(bare_found=1, print_drop=UNCLEAR), "inconclusive", FieldReason.WIDE_INTERVALS),
        (summary(greyed_found=0.1), "inconclusive", FieldReason.MISSED_WHEN_GREYED),
        (summary(SHOWN, greyed_found=1 / 15), "inconclusive", FieldReason.MISSED_WHEN_GREYED),
        (summary(greyed_found=0.1, bare_found=1, grey_drop=SHOWN), "plain", FieldReason.PLAIN_COVER),
        (summary(UNCLEAR, bare_found=1, print_drop=SHOWN), "plain", FieldReason.BEYOND_BARE),
        (
            summary(greyed_found=0, bare_found=0.2, grey_drop=SHOWN),
            "inconclusive",
            FieldReason.MISSED_WHEN_BARE,
        ),
    ],
)
def test_a_field_test_rules_out_only_what_its_footage_can(overall, kind, reason):
    conclusion = conclude(results(overall), "d")
    assert (conclusion.kind, conclusion.reason) == (kind, reason)
    assert "vehicle" not in field_opening(results(overall), "d").headline


def test_a_harm_in_one_band_counts_and_a_doubt_in_one_band_does_not():
    opening = field_opening(results(summary(), summary(SHOWN)), "d")
    assert opening.headline == "As filmed, the detector loses boats under this print at some altitudes."
    assert conclude(results(summary(), summary(UNCLEAR)), "d").kind == "none"
    assert conclude(results(summary()), "another").reason is FieldReason.NEVER_FOUND
