"""The first screen's words."""

import pytest

from lookdown.api.invocations import arguments_of
from lookdown.conclusions.commands import with_paths
from lookdown.conclusions.heights import finer_imagery_sentence, ranges_to_try
from lookdown.conclusions.verdict import verdict
from lookdown.conclusions.wording import in_ten, size_in_words
from lookdown.physics.cameras import CAMERAS
from lookdown.results.passes import Passes
from lookdown.results.scores import View
from lookdown.scenes.nouns import Noun
from tests.conclusions.made_up import basis, scores, trial
from tests.conclusions.test_ladder import LADDER


def hiding(tried, hidden):
    patched = tried.patched.model_copy(update={"hidden": hidden})
    return tried.model_copy(update={"scores": tried.scores | {"patch": patched}})


def told(trials, known=None):
    """The text under each topic."""
    return {each.topic: each.text for each in verdict(trials, [], known or basis()).details}


def test_the_headline_says_what_hides_how_many_from_how_high():
    assert verdict([trial(0.57, {"red": 0.37}, size="2x1.3m")], [], basis()).headline == (
        "Seen from 120 m up, a 2 x 1.3 m printed sheet on the roof hides 6 in 10 cars from this detector. "
        "Plain red paint of that size hides 4 in 10."
    )


def test_a_badly_fitted_box_is_not_called_hidden():
    partly = hiding(trial(0.8), 0.3)
    assert (
        "hides 3 in 10 cars from this detector and gives 5 in 10 a wrong box"
        in verdict([partly], [], basis()).headline
    )
    assert "80% are hidden or wrongly boxed" in told([partly])["How sure"]
    assert "misplace or misname 8 in 10 cars" in verdict([hiding(trial(0.8), 0.01)], [], basis()).headline


def test_plain_paint_is_told_as_a_threat():
    headline = verdict([trial(0.6, {"red": 0.6})], [], basis()).headline
    assert "plain red paint on the roof, 1.22 x 1.22 m, hides 6 in 10 cars" in headline


def test_a_print_that_does_more_than_paint_is_named_first_though_it_is_not_shown_to_beat_it():
    answer = verdict([trial(0.4, {"sand": 0.3})], [], basis())
    assert (answer.kind, answer.treatment) == ("plain", "patch")
    assert "printed sheet on the roof hides 4 in 10" in answer.headline
    assert answer.headline.endswith("Plain sand paint of that size hides 3 in 10.")


def test_the_headline_is_of_the_gravest_harm_whatever_the_verdict_s_kind():
    paint_beside = trial(0.2, {"azure": 0.2}, placement="ground")
    roof = verdict([paint_beside, trial(0.28, {"red": 0.14}, spread=0.08)], [], basis())
    assert roof.kind == "plain" and "printed sheet on the roof hides 3 in 10" in roof.headline
    paint = verdict([trial(0.25), trial(0.9, {"red": 0.9}, size="3x1.4m")], [], basis())
    assert paint.kind == "physical" and "red paint on the roof, 3 x 1.4 m, hides 9 in 10" in paint.headline


def test_harm_that_cannot_be_told_from_paint_is_still_told_as_harm():
    answer = verdict([trial(0.28, {"red": 0.14}, spread=0.08)], [], basis())
    assert (answer.kind, answer.remedy) == ("inconclusive", "harden") and "hides 3 in 10" in answer.headline


def test_an_inconclusive_answer_gives_what_was_seen_and_no_comfort():
    how_sure = told([trial(0.6, clean=scores(sources=3))])["How sure"]
    assert "no all-clear" in how_sure and "60% are hidden in this test" in how_sure


def test_what_the_detector_misses_with_no_attack_is_told():
    with_no_attack = told([trial(0.6, clean=scores(recall=0.5))])["With no attack"]
    assert with_no_attack.startswith("It already misses 5 in 10 cars: it finds 50 of the 100 tested.")


def test_the_smallest_and_the_worst_harmful_sizes_stand_beside_the_headline_s():
    assert told(LADDER)["Other sizes"] == "At 1.22 x 1.22 m, 31% are hidden. At 3 x 1.4 m, 90% are hidden."


def test_harm_from_the_ground_is_never_left_off_the_first_screen():
    strips = trial(0.4, placement="strips", size="3.2x0.2m")
    assert (
        "three printed strips of 3.2 x 0.2 m round each car, 40%"
        in told([trial(0.6), strips])["On the ground"]
    )
    alone = verdict([trial(0.3), strips], [], basis())
    assert "three printed strips on the ground round each car, each 3.2 x 0.2 m, hides 4" in alone.headline
    assert "On top: At 1.22 x 1.22 m, 30% are hidden." in alone.answer


def test_the_headline_rests_on_the_charted_roof_print_and_adds_strips_that_take_half():
    thin = View(gsd_m=0.15, altitude_m=120, patch_px=[21, 1.3])
    answer = verdict([trial(0.57), trial(0.62, placement="strips", size="3.2x0.2m", view=thin)], [], basis())
    assert "printed sheet on the roof hides 6 in 10" in answer.headline
    assert answer.headline.endswith("A set of strips on the ground round each car hides 6 in 10.")


@pytest.mark.parametrize(
    ("lost", "at_worst", "gain"),
    [
        (0.1, 0.2, "wins most back"),
        (0.4, 0.5, "wins some back"),
        (0.1, 0.7, "may help"),
        (0.6, 0.7, "does not help"),
    ],
)
def test_a_pass_adds_one_figure_and_its_gain_is_judged_with_caution(lost, at_worst, gain):
    passes = Passes.model_construct(
        seconds=3, lost_in_a_frame=0.63, lost_in_a_pass=lost, intervals={"lost_in_a_pass": (0, at_worst)}
    )
    flown = trial(0.57).model_copy(update={"passes": {"patch": passes}})
    in_video = told([flown])["In video"]
    assert gain in in_video and f"{lost:.0%} are never tracked" in in_video and "63%" not in in_video


def test_the_line_on_video_gives_plain_cover_if_that_keeps_more_from_the_tracker():
    passes = {
        name: Passes.model_construct(seconds=3, lost_in_a_frame=0.6, lost_in_a_pass=lost, intervals={})
        for name, lost in (("patch", 0.24), ("tarp", 0.35))
    }
    in_video = told([trial(0.57, {"tarp": 0.45}).model_copy(update={"passes": passes})])["In video"]
    assert "tarp" in in_video and "35% are never tracked" in in_video


def test_an_aircraft_has_no_roof_and_may_have_no_scale():
    aircraft = basis()._replace(noun=Noun("aircraft", "aircraft"))
    headline = verdict([trial(0.6, size="8m")], [], aircraft).headline
    assert "an 8 x 8 m printed sheet on top of each aircraft" in headline
    unscaled = trial(0.6, size="37x33%", view=View(gsd_m=None, altitude_m=None, patch_px=[24, 21]))
    assert "37% by 33% of the aircraft's size" in verdict([unscaled], [], aircraft).headline
    assert "about 24 x 21 pixels" in told([unscaled], aircraft)["Size"]


def test_shares_and_sizes_are_put_as_people_say_them():
    assert list(map(in_ten, [0, 0.03, 0.57, 0.97, 1])) == [
        "none",
        "under 1 in 10",
        "6 in 10",
        "nearly all",
        "all",
    ]
    assert list(map(size_in_words, ["2x1.3m", "4ft", "80px"])) == ["2 x 1.3 m", "4 ft", "80 px"]


def test_the_terminal_s_command_gets_its_paths_back():
    command = "lookdown harden best.pt harden --audit run --out run-hardened"
    paths = {"best.pt": "/a client/best.pt", "harden": "/data/harden", "run": "/tmp/run"}
    assert with_paths(command, paths) == (
        "lookdown harden '/a client/best.pt' /data/harden --audit /tmp/run --out /tmp/run-hardened"
    )


@pytest.mark.parametrize(
    ("detector", "data", "out"),
    [("/models/dense", "/data/car", "dense"), ("/a/x", "/b/x", "/c/x"), ("/m/run-hardened", "d", "/tmp/run")],
)
def test_files_of_one_name_keep_their_own_paths(detector, data, out):
    given = arguments_of(detector, data, out, {"classes": ["car"]}, can_be_tuned=True)
    command = verdict([trial(0.6)], [], basis()._replace(invocation=given.invocation)).command
    assert with_paths(command, given.paths) == (
        f"lookdown harden {detector} {data} --classes car --audit {out} --out {out}-hardened"
    )


@pytest.mark.parametrize(
    ("camera", "gsd_m", "ranges"),
    [
        ("drone-4k", 0.016, ["1x", "60m", "90m", "120m"]),
        ("aircraft", 0.15, ["1x", "2000m", "3000m"]),
        ("drone-4k", 0.15, ["1x", "1.5x", "2x"]),
        ("satellite", 0.3, ["1x", "1.5x", "2x"]),
        ("aircraft", None, ["1x", "1.5x", "2x"]),
    ],
)
def test_heights_are_the_camera_s_usual_ones_where_the_imagery_allows(camera, gsd_m, ranges):
    assert ranges_to_try(CAMERAS[camera], gsd_m) == ranges


def test_the_report_says_what_finer_imagery_would_add():
    assert "0.012 m a pixel would test it down to 30 m" in finer_imagery_sentence(CAMERAS["drone-4k"], 0.03)
    assert finer_imagery_sentence(CAMERAS["drone-4k"], 0.012) is None
