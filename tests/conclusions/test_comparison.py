import pytest

from lookdown.conclusions.comparison import comparison
from lookdown.conclusions.gates import regression_gate
from lookdown.results.comparison import ComparedDetector, ComparisonFigures, Difference
from lookdown.results.scores import Estimate
from tests.conclusions.made_up import CARS, around, basis, search, trial


def difference(figure, size, points, spread):
    change = (
        around(points / 100, spread / 100) if spread else Estimate(value=points / 100, low=None, high=None)
    )
    return Difference(
        figure=figure, size=size, baseline=around(0.5), detector=around(0.5 + points / 100), difference=change
    )


def compared(sheet=0, cover=0, recall=0, precision=0, spread=3, white_box=True, **start_changes):
    """Each figure is given as its change in points."""
    figures = ComparisonFigures(
        detector=ComparedDetector(name="new.pt", threshold=0.4, white_box=white_box),
        baseline=ComparedDetector(name="old.pt", threshold=0.6, white_box=True),
        from_earlier_run=False,
        rungs=[difference("recall", "1.22m", sheet, spread), difference("recall", "2x1.3m", cover, spread)],
        clean=[difference("recall", None, recall, spread), difference("precision", None, precision, spread)],
    )
    return comparison(figures, [trial(0.3)], basis(**start_changes))


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({}, "no clear change"),
        ({"cover": 30}, "better"),
        ({"cover": -30}, "worse"),
        ({"cover": 2, "sheet": -2}, "no clear change"),
        ({"recall": -5}, "worse"),
        ({"recall": -0.5, "spread": 0.1}, "no clear change"),
        # A higher threshold buys precision, and says nothing of prints.
        ({"precision": 20}, "no clear change"),
        # A defence may cost a little, and its reverse is then still worse.
        ({"cover": 30, "recall": -5}, "better"),
        ({"cover": -30, "recall": 5}, "worse"),
        ({"cover": 5, "recall": -8}, "worse"),
        # Boxes everywhere find every target under any print.
        ({"cover": 45, "precision": -40}, "worse"),
        ({"cover": 40, "sheet": -15}, "worse"),
        ({"cover": 40, "recall": -15, "spread": 20}, "no clear change"),
    ],
)
def test_only_a_gain_under_attack_at_a_small_cost_is_better(changes, kind):
    result = compared(**changes)
    assert result.kind == kind and result.headline.lower().startswith(kind)


def test_a_gain_comes_with_its_cost_and_with_any_weakness_of_the_attack():
    result = compared(cover=30, recall=-5, search=search(converged=False))
    assert "finds 80% of the cars, and the baseline 50%" in result.headline
    assert "rose by 30.0 points (95% interval: 27.0 to 33.0)" in result.sentences[0]
    assert "But with no print, the share of cars found fell by 5.0" in result.sentences[0]
    assert "still improving" in result.sentences[-1]
    assert "bear its cost: with no print, the share of cars found fell by 5.0" in result.next_step
    assert "cost" not in compared(cover=30).next_step


def test_a_gain_under_a_small_print_does_not_hide_what_the_largest_does():
    result = compared(sheet=30)
    assert "1.22 m" in result.headline
    assert "2 x 1.3 m on each car, this detector finds 50%" in result.sentences[1]


def test_a_detector_that_met_a_weaker_attack_can_be_worse_but_not_better():
    hidden = compared(cover=30, white_box=False)
    assert (hidden.kind, hidden.doubt) == ("no clear change", "only transfer")
    assert regression_gate(5, hidden, CARS).outcome == "undecided"
    assert compared(cover=-30, white_box=False).kind == "worse"


def test_without_intervals_nothing_is_shown_and_the_gate_does_not_pass():
    result = compared(cover=-30, spread=None)
    assert (result.kind, result.doubt) == ("no clear change", "few sources")
    assert regression_gate(5, result, CARS).outcome == "undecided"


def test_the_gate_counts_a_fall_even_beside_a_larger_gain():
    result = compared(cover=30, precision=-8)
    gate = regression_gate(5, result, CARS)
    assert (result.kind, gate.outcome, gate.measured) == ("better", "failed", pytest.approx(8))
    assert "right fell by 8.0 points (95% interval: 5.0 to 11.0). That is 3 points over" in gate.sentence
    assert regression_gate(9, result, CARS).outcome == "passed"


def test_a_fall_that_may_be_chance_passes_and_is_named():
    gate = regression_gate(5, compared(cover=-8, spread=10), CARS)
    assert gate.outcome == "passed" and "a fall of up to 18.0" in gate.sentence
