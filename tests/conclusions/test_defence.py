import pytest

from lookdown.conclusions.defence import defence_opening, defence_result
from lookdown.results.answers import DefenceAtSize, DefenceFigures
from tests.conclusions.made_up import basis, scores, trial


def concluded(won_at_least=0.2, decoys=0, clean=None, still_lost=0.05, attacked=True, map_cost=-0.079):
    recalls = {"recall_before": 0.4, "recall_after": 0.6, "won_back": 0.44}
    recalls["intervals"] = {"won_back": (won_at_least, 0.6)}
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
        map_cost=map_cost,
        size="1.22m",
        thresholds={"before": 0.7, "after": 0.55},
        false_alarm_cost=0,
        attacks={"before": [], "after": []},
        seconds_an_image={"before": 1, "after": 1},
        empty_ground={"before": scores(0), "after": scores(0, alarms=decoys)},
    )
    return defence_result(figures, clean or scores(), [trial(0.3)] if attacked else [], basis())


@pytest.mark.parametrize(
    ("changes", "step"),
    [
        ({}, "Audit the defended"),
        ({"won_at_least": -0.1}, "not shown to help"),
        ({"still_lost": 0.5}, "does not end the threat"),
        ({"attacked": False}, "Do not rely on it"),
        ({"decoys": 1}, "Do not deploy"),
        ({"clean": scores(recall=0.1)}, "work on this imagery"),
    ],
)
def test_a_defence_is_recommended_only_if_it_helps_and_makes_no_decoys(changes, step):
    assert step in defence_opening(concluded(**changes), basis()).next_step


def test_the_headline_gives_the_gain_the_cost_what_is_left_and_the_new_threshold():
    assert concluded(still_lost=0.5, map_cost=0.012).headline == (
        "Fine-tuning wins back 44% (20% to 60%) of the recall that a patch of 1.22 m took, and costs 0.012 "
        f"of clean mAP. At 1.52 m it still loses 50% of the {basis().noun.plural}. "
        "Run it at its new score threshold of 0.55, in place of 0.7."
    )
    assert "wins back at most 44%" in concluded(attacked=False).headline


def test_each_size_is_told_against_itself():
    defence = concluded()
    assert "wins back 44% (20% to 60%) of the recall that a patch of 1.22 m took" in defence.headline
    assert (
        "Under the worst attack of 1.52 m, recall was 0.20 and is now 0.41: 30% is won back."
        in defence.sentences
    )
    assert "Clean mAP rose by 0.079" in " ".join(defence.sentences)
