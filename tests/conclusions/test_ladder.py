"""The verdict over a ladder of prints, on made-up figures."""

import pytest

from lookdown.conclusions.findings import finding
from lookdown.conclusions.stealth import unfit_patch_detectors
from lookdown.conclusions.verdict import verdict
from lookdown.results.scores import View
from lookdown.results.settings import AttackSettings
from lookdown.results.trials import TrialPatchFinding
from tests.conclusions.made_up import basis, made, search, trial


def rung(size, lost, by_paint, **changes):
    sides = [float(side) / 0.15 for side in size.removesuffix("m").split("x")]
    view = View(gsd_m=0.15, altitude_m=None, patch_px=[sides[0], sides[-1]])
    return trial(lost, {"red": by_paint, "tarp": by_paint / 2}, size=size, view=view, **changes)


LADDER = [rung("3x1.4m", 0.9, 0.57), rung("1.22m", 0.32, 0.31), rung("2x1.3m", 0.57, 0.37)]


def test_the_kind_follows_the_whole_ladder_and_the_gate_keeps_to_the_print_size():
    assert verdict(LADDER[1:2], [], basis(), "1.22m").kind == "plain"
    answer = verdict(LADDER, [], basis(), "1.22m")
    assert (answer.kind, answer.lost_through_camera) == ("physical", 0.32)
    assert answer.headline.startswith("A 2 x 1.3 m printed sheet")


def test_the_ladder_gives_each_size_and_the_smallest_that_loses_half():
    answer = verdict(LADDER, [], basis(), "1.22m").as_json()
    assert [(each["size"], each["lost"], each["control_lost"]) for each in answer["ladder"]] == [
        ("1.22m", 0.32, 0.31),
        ("2x1.3m", 0.57, 0.37),
        ("3x1.4m", 0.9, 0.57),
    ]
    assert answer["ladder"][1]["intervals"]["control_lost"] == pytest.approx([0.35, 0.39])
    assert (answer["smallest_print_losing_half"], answer["smallest_cover_losing_half"]) == (
        "2x1.3m",
        "3x1.4m",
    )


def test_a_print_made_without_the_weights_stands_beside_the_white_box_one():
    known = basis()
    known.patches["blind"] = made(without_weights=True)
    blind = rung("3x1.4m", 0.7, 0.57, patch="blind", white_box=False)
    answer = verdict([*LADDER, blind], [], known)
    assert [(each.lost, each.lost_without_weights) for each in answer.ladder[1:]] == [
        (0.57, None),
        (0.9, 0.7),
    ]


@pytest.mark.parametrize(("lost", "shown"), [(0.95, ("stealthy", 0.95)), (0.6, ("roof", 0.9))])
def test_a_stealthy_print_counts_on_its_rung_if_it_does_most(lost, shown):
    known = basis()
    known.patches["stealthy"] = made().model_copy(
        update={"attack": AttackSettings.model_construct(steps=300, stealth_weight=1)}
    )
    stealthy = [rung(size, lost, 0.57, patch="stealthy") for size in ("3x1.4m", "4x2m")]
    top = verdict([*LADDER, *stealthy], [], known).ladder[-1]
    assert (top.size, top.patch, top.lost) == ("3x1.4m", *shown)


def test_a_large_print_that_few_targets_have_room_for_does_not_spoil_the_verdict():
    trials = [rung("1.22m", 0.03, 0.03), rung("3x1.4m", 0.03, 0.03, patched_share=0.6)]
    assert verdict(trials, [], basis(), "1.22m").kind == "none"


@pytest.mark.parametrize(
    ("fault", "doubt", "said"),
    [
        ({"converged": False}, "not converged", "still improving"),
        ({"gradient_misleading": True}, "no gradient", "misleading"),
    ],
)
def test_a_weak_search_is_reported_and_rules_nothing_out(fault, doubt, said):
    weak = basis(search=search(**fault))
    assert verdict([trial(0.03)], [], weak).doubt == doubt
    harmful = verdict([trial(0.6)], [], weak)
    assert harmful.kind == "physical" and said in " ".join(harmful.figures)
    assert verdict([trial(0.03)], [], basis(search=search())).kind == "none"


def test_a_patch_that_is_plain_paint_is_called_so():
    sentences = finding(trial(0.6, {"red": 0.6}), basis(search=search(maker="paint"))).sentences
    assert "No optimised patch beat plain red, so this patch is that colour." in sentences


def watched(lost, found, attacked=False):
    figures = dict.fromkeys(
        ["f1_50", "f1_25", "clean_alarms", "threshold", "alarm_threshold", "combined"], 0.5
    )
    findings = {
        name: TrialPatchFinding(
            **figures,
            found=share,
            copies=100,
            intervals={"found": (share, share + 0.03)},
            trained_on=not attacked,
            attacked=attacked,
        )
        for name, share in found.items()
    }
    return trial(lost, patch_finding=findings)


def test_getting_past_a_patch_detector_that_finds_nothing_is_not_stealth():
    trials = [watched(0.9, {"poor": 0.07}), watched(0.5, {"poor": 0.01}, attacked=True)]
    answer = verdict(trials, [], basis())
    assert answer.kind == "physical" and "cannot be judged" in " ".join(answer.figures)
    assert "at most 7%" in unfit_patch_detectors(trials)["poor"]


def test_only_competent_patch_detectors_have_their_figures_told():
    trials = [
        watched(0.9, {"poor": 0.07, "good": 0.9}),
        watched(0.5, {"poor": 0.01, "good": 0.1}, attacked=True),
    ]
    answer = verdict(trials, [], basis())
    assert answer.kind == "stealthy" and "Copies found by each: good 10%." in " ".join(answer.figures)
