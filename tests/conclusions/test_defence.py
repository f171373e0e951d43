import pytest

from lookdown.conclusions.defence import defence_opening, defence_result
from lookdown.results.answers import DefenceAtSize, DefenceFigures
from tests.conclusions.made_up import basis, scores, trial


def concluded(won_at_least=0.2, decoys=0, clean=None, still_lost=0.05, attacked=True, strips=None):
    recalls = {"recall_before": 0.4, "recall_after": 0.6, "won_back": 0.44}
    recalls["intervals"] = {"won_back": (won_at_least, 0.6), "recall_after": (0.52, 0.68)}
    larger = DefenceAtSize(
        size="1.52m",
        recall_before=0.2,
        recall_after=0.41,
        won_back=0.3,
        lost_after=still_lost,
        intervals={"lost_after": (still_lost - 0.04, still_lost + 0.04)},
    )
    unchanged = ("recall_before", "recall_after", "false_alarms_before", "false_alarms_after")
    figures = DefenceFigures(
        **recalls,
        **{f"clean_{name}": 0.9 for name in unchanged},
        of="detector",
        kind="finetune",
        won_back_at_size=0.44,
        sizes=[DefenceAtSize(size="1.22m", **recalls), larger],
        clean_map_before=0.5,
        clean_map_after=0.579,
        map_cost=-0.079,
        size="1.22m",
        thresholds={"before": 0.7, "after": 0.55},
        false_alarm_cost=0,
        attacks={"before": [], "after": []},
        seconds_an_image={"before": 1, "after": 1},
        empty_ground={"before": scores(0), "after": scores(0, alarms=decoys)},
        strips={"before": scores(0.6, recall=0.3), "after": strips} if strips else {},
    )
    return defence_result(figures, clean or scores(), [trial(0.3)] if attacked else [], basis())


@pytest.mark.parametrize(
    ("changes", "step"),
    [
        ({}, "Move to the hardened detector at its new threshold. Audit it"),
        ({"won_at_least": -0.1}, "not shown to help"),
        ({"still_lost": 0.5}, "does not end the threat"),
        ({"strips": scores(0.5)}, "does not end the threat"),
        ({"strips": scores(0.02)}, "at its new threshold. Audit it"),
        ({"attacked": False}, "Do not rely on it"),
        ({"decoys": 1}, "Do not deploy"),
        ({"clean": scores(recall=0.1)}, "work on this imagery"),
    ],
)
def test_a_defence_is_recommended_only_if_it_helps_and_makes_no_decoys(changes, step):
    assert step in defence_opening(concluded(**changes), basis()).next_step


def test_strips_that_still_work_are_named_on_the_first_screen():
    sentences = concluded(strips=scores(0.5, recall=0.45)).sentences
    assert any("strips" in each and "finds 45%. Before, it found 30%." in each for each in sentences)
    assert not any("strips" in each for each in concluded().sentences)


def test_the_headline_says_what_is_found_under_what_and_from_how_high():
    assert concluded().headline == (
        f"After retraining, the detector finds 6 in 10 {basis().noun.plural} under a printed sheet of "
        "1.22 x 1.22 m on the roof, seen from 120 m up. Before, it found 4 in 10."
    )
    assert "finds at best 6 in 10" in concluded(attacked=False).headline
    assert concluded(won_at_least=-0.1).headline.endswith("The gain may be chance.")
    assert "takes patches on empty ground for" in concluded(decoys=1).headline


def test_beside_it_stand_how_sure_it_is_the_worst_size_the_cost_and_the_new_threshold():
    how_sure, worst, cost, threshold = concluded(still_lost=0.5).sentences
    assert "found 60%" in how_sure and "likely 52% to 68%" in how_sure
    assert worst == "It does worst at 1.52 x 1.52 m, where it finds 41%. Before, it found 20%."
    assert "90 false alarms in 100 images (90 before)" in cost and "0.579 (0.500 before)" in cost
    assert "new score threshold of 0.55" in threshold and "in place of 0.7" in threshold
