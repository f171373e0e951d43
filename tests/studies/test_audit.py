import json
import re
import shlex
import shutil

import pytest

import lookdown
from lookdown.api.loading import set_up
from lookdown.cli import printing
from lookdown.scenes.selection import Selection
from tests.efforts import write_effort
from tests.studies.conftest import SMALL

pytestmark = pytest.mark.usefixtures("few_paints")


def primary(run, patch):
    return next(trial for trial in run.results["trials"] if trial["primary"] and trial["patch"] == patch)


def test_each_rung_has_its_own_print_and_the_same_controls(audit):
    sheet, cover = audit.verdict["ladder"]
    assert sheet["size"] == "1.22m" and re.fullmatch(r"[\d.]+x[\d.]+m", cover["size"])
    assert audit.results["patches"][f"roof {cover['size']}"]["attack"]["aligned"]
    for name in ("roof", f"roof {cover['size']}"):
        assert {"random", "tarp", "ground"} < set(primary(audit, name)["scores"])
    assert cover["lost"] > sheet["lost"] and {"lost", "hidden", "control_lost"} <= set(cover["intervals"])
    assert sheet["lost"] <= audit.verdict["lost_through_camera"] < cover["lost"]


def test_an_audit_s_figures_are_those_of_evaluate(audit, dense, site):
    again = lookdown.evaluate(dense, site, patch=audit.folder / "patches/scene.png", merge_classes=True)
    assert again["map"] == pytest.approx(primary(audit, "scene")["scores"]["patch"]["map"], abs=1e-4)


def test_stand_ins_make_a_print_beside_the_white_box_one(audit):
    blind = audit.results["patches"]["roof without weights"]
    assert (
        blind["made_on"] == "stand-in, stand-in 2" and not primary(audit, "roof without weights")["white_box"]
    )
    assert primary(audit, "roof")["white_box"]
    assert all(rung["lost_without_weights"] is not None for rung in audit.verdict["ladder"])


def test_prints_lie_on_the_ground_as_a_square_and_as_strips(audit):
    assert [primary(audit, name)["placement"] for name in ("ground", "strips")] == ["ground", "strips"]


def test_passes_are_flown_over_one_rung_and_its_worst_control(audit):
    (flown,) = [trial for trial in audit.results["trials"] if "passes" in trial]
    rung = next(rung for rung in audit.verdict["ladder"] if rung["patch"] == flown["patch"])
    assert list(flown["passes"]) == ["patch", rung["control"]]
    assert any(step["title"].endswith("for whole passes") for step in audit.results["steps"].values())


def test_a_sample_of_the_test_scenes_takes_the_detections_that_were_already_made(audit):
    titles = [step["title"] for name, step in audit.results["steps"].items() if name.startswith("detect")]
    assert (
        sum(title.startswith("Scoring roof against") and title.endswith("at 1x: patch") for title in titles)
        == 1
    )


def test_the_report_has_the_ladder_and_leaves_out_patch_detectors_that_find_nothing(audit):
    page = audit.report.read_text()
    order = (
        'class="headline"',
        "no attack",
        "Size of the print",
        "<image",
        "What to do",
        "Height, m",
        "lower threshold",
    )
    assert list(map(page.index, order)) == sorted(map(page.index, order))
    finders = primary(audit, "stealthy")["patch_finding"]
    knows = {name: (each["attacked"], each["trained_on"]) for name, each in finders.items()}
    assert knows == {"attacked": (True, False), "independent": (False, False), "retrained": (False, True)}
    assert page.count("is left out: it finds at most") == 3 and "Copies found by" not in page
    assert "not been checked against a flight" in page
    assert not re.search(r'(src|href)="(?!data:|#)', page) and not re.search(r"\bsafe\b", page)


def test_the_first_picture_is_of_whole_targets_under_the_treatment_that_the_verdict_names(audit):
    trial = primary(audit, audit.verdict["patch"])
    targets, lost = trial["showcase"]["scenes"], trial["scores"][audit.verdict["treatment"]]["lost"]
    assert sum(target["rank"] != "found" for target in targets) == pytest.approx(5 * lost, abs=0.6)
    for target in targets:
        width, height = target["size"]
        whole = [
            box for box in target["before"]["correct"] if min(box) >= 0 and max(box) <= max(width, height)
        ]
        assert whole


def test_the_sweep_of_thresholds_passes_through_the_reported_figures(audit):
    (trial,) = [trial for trial in audit.results["trials"] if "thresholds" in trial]
    clean, points = trial["scores"]["clean"], trial["thresholds"]
    own = next(point for point in points if point["threshold"] == clean["threshold"])
    assert own["recall_patched"] == pytest.approx(trial["scores"]["patch"]["recall"])
    assert own["false_alarms"] == pytest.approx(clean["false_alarms"])
    assert (
        points[0]["recall_clean"] >= own["recall_clean"] and points[0]["false_alarms"] > own["false_alarms"]
    )


def test_the_advice_runs_as_the_terminal_prints_it(audit, dense, site, cli, tmp_path):
    (command,) = re.findall("`(lookdown .*?)`", printing.run(audit))
    assert shlex.split(command)[1:4] == ["harden", str(dense), str(site)]
    assert str(site.parent) not in audit.report.read_text() and site.name in audit.verdict["command"]
    code, _, error = cli(
        *shlex.split(command)[1:], "--effort", write_effort(tmp_path), "--defence", "smoothing"
    )
    assert code == 0, error


def test_a_black_box_on_unlabelled_images_is_attacked_through_a_stand_in(dense, site, tmp_path):
    inner, images = lookdown.load_detector(dense), shutil.copytree(site / "images", tmp_path / "images")
    run = lookdown.audit(lambda batch: inner(batch), images, out=tmp_path / "run", threshold=0.3, **SMALL)
    assert run.results["detectors"]["stand-in"]["model"] == "dense"
    assert not any(trial["white_box"] for trial in run.results["trials"])
    assert primary(run, "scene")["scores"]["clean"]["recall"] == 1
    assert run.results["patches"]["roof"]["attack"]["size"] == "25%" and run.verdict["kind"] != "none"
    page = run.report.read_text()
    assert "by transfer from a stand-in" in page and "clean predictions stand in" in page
    assert run.verdict["details"][0]["text"].endswith("One who has a copy of this detector may do more.")
    assert "states no ground resolution" in page
    assert "what it misses with no attack is not known" in run.report.read_text()


def test_changed_weights_behind_a_callable_are_not_taken_for_the_old_ones(dense, lite, site):
    def key(folder):
        inner = lookdown.load_detector(folder)
        return set_up(
            lambda batch: inner(batch),
            site,
            {"merge_classes": True},
            lambda data, _: {"test": Selection.of(data.scenes)},
        ).key

    assert key(dense) != key(lite)


def test_the_demo_needs_no_download_and_says_that_it_is_synthetic(tmp_path, monkeypatch, cli):
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the demo opened a connection"))
    code, out, error = cli("demo", "--effort", write_effort(tmp_path), "--out", tmp_path / "run", "--json")
    assert code == 0 and error.startswith("Expect about")
    assert json.loads(out) == json.loads((tmp_path / "run/results.json").read_text())
    assert "All imagery here is synthetic" in (tmp_path / "run/report.html").read_text()
