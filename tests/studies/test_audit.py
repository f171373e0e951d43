import json
import re
import shutil

import pytest
import torch

import lookdown
from lookdown import Candidates
from lookdown.api.loading import set_up
from lookdown.results.study import Results
from lookdown.scenes.selection import Selection
from lookdown.studies.ranking import strength
from lookdown.studies.schema import PatchEntry
from tests.efforts import tiny, write_effort

EFFORT = tiny(
    scene_steps=40,
    vehicle_steps=10,
    starts=3,
    train_images=16,
    validation_images=4,
    test_images=24,
    sweep_images=4,
    training_steps=10,
    ladder=(0.06,),
    ranges=("0.5x",),
)
SMALL = {"merge_classes": True, "scene_size": "32px", "effort": EFFORT}


def test_an_audit_shows_the_harm_keeps_the_strongest_start_and_reports_it(dense, site, tmp_path, cli):
    flags = "--merge-classes", "--scene-size", "32px", "--effort", write_effort(tmp_path, EFFORT), "--json"
    tmp_path /= "run"
    code, out, error = cli("audit", dense, site, *flags, "--out", tmp_path)
    results = json.loads(out)
    assert code == 0 and error.startswith("Expect about")
    assert results == json.loads((tmp_path / "results.json").read_text())
    for trial in results["trials"][:2]:
        made = Results.model_validate(results).patches[trial["patch"]]
        placement = PatchEntry(detector="", group="", **made.attack.as_json()).placed
        strengths = [strength(start.validation, placement) for start in made.starts]
        assert strengths[made.chosen] == max(strengths)
        worst = max(made.colours, key=lambda colour: strength(made.colours[colour], placement))
        assert [start.start for start in made.starts] == [worst, "noise"]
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
    monkeypatch.setattr("socket.socket.connect", lambda *_: pytest.fail("the demo opened a connection"))
    code, out, _ = cli("demo", "--effort", write_effort(tmp_path), "--out", tmp_path / "run")
    assert code == 0 and "synthetic" in out
    assert "All imagery here is synthetic" in (tmp_path / "run/report.html").read_text()
