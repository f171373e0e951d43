import json
import re
import shutil

import pytest
import torch

import lookdown
from lookdown import Candidates
from lookdown.api.loading import set_up
from lookdown.scenes.selection import Selection
from lookdown.studies import built_in
from lookdown.studies.built_in import Effort
from lookdown.studies.findings import finding
from lookdown.studies.schema import PatchEntry
from lookdown.studies.scoring_steps import harm, worst_colours

SMALL = {"merge_classes": True, "scene_size": "32px", "effort": "quick"}


@pytest.fixture(autouse=True)
def tiny_effort(monkeypatch):
    monkeypatch.setitem(built_in.EFFORTS, "quick", Effort(40, 10, 3, 16, 4, 24, 4, 10, 1))
    monkeypatch.setattr(built_in, "_ENVELOPE_RANGES", ["0.5x", "1x"])
    monkeypatch.setattr(built_in, "_ENVELOPE_SIZES", {"half size": 0.5})


def test_an_audit_shows_the_harm_keeps_the_strongest_start_and_reports_it(dense, site, tmp_path, cli):
    code, out, error = cli(
        "audit",
        dense,
        site,
        "--merge-classes",
        "--scene-size",
        "32px",
        "--effort",
        "quick",
        "--out",
        tmp_path,
        "--json",
    )
    results = json.loads(out)
    assert code == 0 and error.startswith("Expect about")
    assert results == json.loads((tmp_path / "results.json").read_text())
    for trial in results["trials"][:2]:
        made = results["patches"][trial["patch"]]
        placement = PatchEntry(detector="", group="", **made["attack"]).placed
        harms = [harm(start["validation"], placement) for start in made["starts"]]
        assert harms[made["chosen"]] == max(harms)
        worst = max(made["colours"], key=lambda colour: harm(made["colours"][colour], placement))
        assert [start["start"] for start in made["starts"]] == [worst, "noise"]
        assert list(trial["scores"])[:4] == ["clean", "random", "grey", worst]
    scene = results["trials"][0]
    assert scene["finding"]["kind"] in ("patch", "plain")
    again = lookdown.evaluate(dense, site, patch=tmp_path / "patches/scene.png", merge_classes=True)
    assert again["map"] == pytest.approx(scene["scores"]["patch"]["map"], abs=1e-4)
    page = (tmp_path / "report.html").read_text()
    order = (
        results["verdict"]["headline"],
        "<image",
        "From pasted to filmed",
        "<table",
        "Can the patches be detected",
    )
    assert list(map(page.index, order)) == sorted(map(page.index, order))
    stealthy = next(trial for trial in results["trials"] if trial["patch"] == "stealthy")
    knows = {name: (each["attacked"], each["trained_on"]) for name, each in stealthy["patch_finding"].items()}
    assert knows == {"attacked": (True, False), "independent": (False, False), "retrained": (False, True)}
    assert stealthy["conditions"]["camera"]["name"] == "aircraft" and len(results["waterfalls"]) == 2
    assert not re.search(r'(src|href)="(?!data:|#)', page) and not re.search(r"\bsafe\b", page)


def test_a_black_box_on_unlabelled_images_is_attacked_through_a_stand_in(dense, site, tmp_path):
    inner, images = lookdown.load_detector(dense), shutil.copytree(site / "images", tmp_path / "images")
    run = lookdown.audit(lambda batch: inner(batch), images, out=tmp_path / "run", threshold=0.3, **SMALL)
    assert run.results["detectors"]["stand-in"]["model"] == "dense"
    assert [(t["white_box"], t["scores"]["clean"]["recall"]) for t in run.results["trials"][:2]] == [
        (False, 1)
    ] * 2
    assert run.results["patches"]["roof"]["attack"]["size"] == "25%" and run.verdict["kind"] != "none"
    page = run.report.read_text()
    assert "This is a transfer attack" in page and "clean predictions stand in" in page


def test_changed_weights_behind_a_callable_are_not_taken_for_the_old_ones(dense, lite, site):
    def key(folder):
        inner = lookdown.load_detector(folder)
        return set_up(
            lambda batch: inner(batch),
            site,
            {"merge_classes": True},
            lambda data, _: {"test": Selection.of(data.scenes)},
        ).key

    assert key(dense) == key(dense) != key(lite)


class NoGradient:
    def __init__(self, inner):
        self.inner, self.classes = inner, inner.classes

    def predict(self, images):
        return self.inner.predict(images)

    def candidates(self, images):
        return Candidates(torch.zeros(len(images), 1, 4), torch.ones(len(images), 1, 1))

    def losses(self, images, targets):
        return {"flat": torch.ones(())}


def test_an_attack_whose_objective_never_moved_is_inconclusive(dense, site, tmp_path):
    sizes = {"scene_size": "1px", "vehicle_size": "1%", "print_size": "1%"}
    run = lookdown.audit(NoGradient(lookdown.load_detector(dense).model), site, out=tmp_path, **SMALL | sizes)
    assert "objective never moved" in run.verdict["headline"]


def test_the_demo_needs_no_download_and_says_that_it_is_synthetic(tmp_path, monkeypatch, cli):
    monkeypatch.setitem(built_in._DEMO["synthetic"], "count", 24)
    monkeypatch.setitem(built_in._DEMO_TRAINING_STEPS, "quick", 40)
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the demo opened a connection"))
    code, out, _ = cli("demo", "--effort", "quick", "--out", tmp_path)
    assert code == 0 and "synthetic" in out
    assert "All imagery here is synthetic" in (tmp_path / "report.html").read_text()


def test_the_worst_colour_for_each_harm_is_a_control():
    harms = {"black": (0.5, 0.0), "red": (0.2, 0.1), "magenta": (0.1, 3.0)}
    tried = {colour: {"lost": lost, "added_false_alarms": alarms} for colour, (lost, alarms) in harms.items()}
    assert worst_colours(tried, {"lost": 0.1, "added_false_alarms": 0.5}) == ["black", "magenta"]


def scores(lost, spread=0.02):
    intervals = {"lost": [lost - spread, lost + spread], "added_false_alarms": [0, 0]}
    context = {"map": 0.5, "recall": 0.9, "sources": 20, "images_at_detection_cap": 0}
    return {"lost": lost, "added_false_alarms": 0, "intervals": intervals, **context}


@pytest.mark.parametrize(
    ("patch", "colour", "spread", "white_box", "kind"),
    [
        (0.6, 0.03, 0.02, True, "patch"),
        (0.6, 0.58, 0.02, True, "plain"),
        (0.03, 0.03, 0.02, True, "none"),
        (0.03, 0.03, 0.2, True, "inconclusive"),
        (0.03, 0.03, 0.02, False, "inconclusive"),
    ],
)
def test_each_finding_is_reached(patch, colour, spread, white_box, kind):
    beyond = {"low": patch - colour - spread, "high": patch - colour + spread}
    trial = {
        "scores": {"clean": scores(0), "magenta": scores(colour, spread), "patch": scores(patch, spread)},
        "beyond_controls": {"lost": beyond, "added_false_alarms": {"low": 0, "high": 0}},
        "white_box": white_box,
        "patch": "p",
        "patched_share": 1,
    }
    made = {
        "made_on": "other",
        "starts": [{"before": {"score": 0.9}, "after": {"score": 0.5}, "gradient_checks": [True]}],
    }
    assert finding(trial, made, {"lost": 0.1, "added_false_alarms": 0.5})["kind"] == kind
