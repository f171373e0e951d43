"""The first screen's words."""

import pytest

from lookdown.conclusions.commands import with_paths
from lookdown.conclusions.heights import finer_imagery_sentence, ranges_to_try
from lookdown.conclusions.verdict import verdict
from lookdown.conclusions.wording import in_ten, size_in_words
from lookdown.physics.cameras import CAMERAS
from lookdown.scenes.nouns import Noun
from tests.conclusions.made_up import basis, scores, trial


def hiding(tried, hidden):
    patched = tried.patched.model_copy(update={"hidden": hidden})
    return tried.model_copy(update={"scores": tried.scores | {"patch": patched}})


def test_the_headline_says_what_hides_how_many_from_how_high():
    assert verdict([trial(0.57, {"red": 0.37}, size="2x1.3m")], [], basis()).headline == (
        "A 2 x 1.3 m printed sheet on the roof hides 6 in 10 cars from this detector, from 120 m. "
        "Plain red paint of that size hides 4 in 10."
    )


def test_a_badly_fitted_box_is_not_called_hidden():
    partly = verdict([hiding(trial(0.8), 0.3)], [], basis())
    assert "hides 3 in 10 cars from this detector and gives 5 in 10 a wrong box" in partly.headline
    assert "80% were lost, hidden or wrongly boxed" in partly.answer[1]
    assert "hides" not in verdict([hiding(trial(0.8), 0.01)], [], basis()).headline


def test_plain_paint_is_told_as_a_threat():
    headline = verdict([trial(0.6, {"red": 0.6})], [], basis()).headline
    assert headline.startswith("Plain red paint, 1.22 m on the roof, hides 6 in 10 cars")


def test_what_the_detector_misses_with_no_attack_comes_next():
    answer = verdict([trial(0.6, clean=scores(recall=0.5))], [], basis()).answer
    assert answer[0].startswith("Even with no attack, it misses 5 in 10 cars.")


def test_harm_from_the_ground_is_never_left_off_the_first_screen():
    strips = trial(0.4, placement="strips", size="3.2x0.2m")
    assert (
        "Strips on the ground make it lose 40% of the cars."
        in verdict([trial(0.6), strips], [], basis()).answer
    )
    alone = verdict([trial(0.03), strips], [], basis())
    assert alone.kind == "physical" and "three strips on the ground round each car" in alone.headline


def test_an_aircraft_has_no_roof():
    aircraft = basis()._replace(noun=Noun("aircraft", "aircraft"))
    assert (
        "An 8 m printed sheet on top of each aircraft"
        in verdict([trial(0.6, size="8m")], [], aircraft).headline
    )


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
