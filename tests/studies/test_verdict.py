"""Each line of the verdict, reached by a detector whose weakness is known."""

import json
from pathlib import Path

import pytest

import lookdown
from lookdown.studies import built_in
from tests.toy_detectors import ROOF_SIZE, write_car_park

TOYS = Path(__file__).parents[1] / "toy_detectors.py"
STUDY = f"""
sections = ["verdict"]
data.lot.path = "lot"
detectors.toy = {{ data = "lot", load = "{TOYS}:TOY", threshold = 0.5 }}
patch_detectors.red = {{ detector = "toy", load = "{TOYS}:patch_detector_of_red" }}

[patches.all]
detector = "toy"
size = "{ROOF_SIZE}"
steps = 80
tv_weight = 0
members.pasted = {{ method = "camolo", texture_px = 14 }}
members.roof = {{ method = "robust", conditions = {{ placement_error = 0.02, shadow = 0, cover = 0 }} }}
STEALTHY

[evaluations.main]
controls = ["colour"]
patch_detectors = ["red"]
"""
STEALTHY = """
[patches.all.members.stealthy]
method = "robust"
conditions = { placement_error = 0.02, shadow = 0, cover = 0 }
stealth_weight = 2
stealth_margin = 0
patch_detectors = ["red"]
steps = 200
rate = 0.1
"""


def verdict_on(toy, folder, more=""):
    write_car_park(folder / "lot")
    (folder / "study.toml").write_text(STUDY.replace(":TOY", f":{toy}").replace("STEALTHY", more))
    run = lookdown.run(folder / "study.toml", out=folder / "run")
    page = run.report.read_text()
    assert "safe" not in page.lower().split() and page.index("Verdict") < page.index("<image")
    return run.verdict


@pytest.mark.parametrize(
    ("toy", "more", "headline"),
    [
        ("weak_to_a_spot", STEALTHY, "Survives simulated print and camera, and evades a patch detector."),
        ("weak_to_a_spot", "", "Survives simulated print and camera."),
        ("weak_to_red", "", "Plain paint or cover is enough."),
        ("weak_to_a_fine_check", "", "Digital only."),
        ("barely_weak", "", "No effect found."),
    ],
    ids=["stealthy", "physical", "plain", "digital", "none"],
)
def test_each_verdict_is_reached(toy, more, headline, tmp_path):
    verdict = verdict_on(toy, tmp_path, more)
    assert verdict["headline"] == headline, verdict["figures"]
    assert "steps in all" in verdict["budget"] and verdict["next_step"]


def test_a_useless_gradient_is_not_taken_for_no_effect(tmp_path):
    verdict = verdict_on("with_a_useless_gradient", tmp_path)
    assert verdict["kind"] == "inconclusive" and "gradient" in verdict["headline"]


@pytest.mark.parametrize(
    ("toy", "limit", "code"),
    [("weak_to_red", 50, 1), ("weak_to_red", 100, 0), ("with_a_useless_gradient", 50, 3)],
)
def test_fail_above_sets_the_exit_code(toy, limit, code, tmp_path, cli, monkeypatch):
    monkeypatch.setitem(built_in.EFFORTS, "quick", built_in.Effort(4, 4, 1, 6, 2, 24, 2, 2, 1))
    monkeypatch.setattr(built_in, "_ENVELOPE_RANGES", [])
    monkeypatch.setattr(built_in, "_ENVELOPE_SIZES", {})
    sizes = "--scene-size", "6px", "--vehicle-size", ROOF_SIZE, "--print-size", "12px"
    options = (
        "--effort",
        "quick",
        "--threshold",
        0.5,
        "--out",
        tmp_path / "run",
        "--fail-above",
        limit,
        "--json",
    )
    result, out, _ = cli("audit", f"{TOYS}:{toy}", write_car_park(tmp_path / "lot"), *sizes, *options)
    assert result == code and json.loads(out)["verdict"]["headline"]
