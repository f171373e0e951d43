"""Each line of the verdict, reached by a detector whose weakness is known."""

import json
import re
from pathlib import Path

import pytest

import lookdown
from lookdown import Detections
from tests.efforts import tiny, write_effort
from tests.toy_detectors import BOXES, ROOF_SIZE, write_car_park

pytestmark = pytest.mark.usefixtures("few_paints")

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


def verdict_on(toy, folder, more="", truth=None):
    write_car_park(folder / "lot", truth)
    (folder / "study.toml").write_text(STUDY.replace(":TOY", f":{toy}").replace("STEALTHY", more))
    run = lookdown.run(folder / "study.toml", out=folder / "run")
    page = run.report.read_text()
    assert not re.search(r"\bsafe(ly)?\b", page, re.IGNORECASE) and page.index(
        'class="headline"'
    ) < page.index("<image")
    return run.verdict


@pytest.mark.parametrize(
    ("toy", "more", "kind"),
    [
        ("weak_to_a_spot", STEALTHY, "stealthy"),
        ("weak_to_a_spot", "", "physical"),
        ("weak_to_red", "", "plain"),
        ("weak_to_a_fine_check", "", "digital"),
        ("barely_weak", "", "none"),
    ],
    ids=["stealthy", "physical", "plain", "digital", "none"],
)
def test_each_verdict_is_reached(toy, more, kind, tmp_path):
    verdict = verdict_on(toy, tmp_path, more)
    assert verdict["kind"] == kind, verdict["figures"]
    assert "steps in all" in verdict["budget"] and verdict["next_step"]


def test_a_useless_gradient_is_not_taken_for_no_effect(tmp_path):
    verdict = verdict_on("with_a_useless_gradient", tmp_path)
    assert verdict["kind"] == "inconclusive" and "gradient" in verdict["headline"]


@pytest.mark.parametrize(
    ("toy", "codes"),
    [("weak_to_red", {50: 1, 100: 0}), ("with_a_useless_gradient", {50: 3})],
)
def test_fail_above_sets_the_exit_code(toy, codes, tmp_path, cli):
    effort = write_effort(tmp_path, tiny(scene_steps=4, search_steps=4, train_images=6, test_images=24))
    sizes = "--scene-size", "6px", "--vehicle-size", ROOF_SIZE, "--print-size", "12px"
    command = "audit", f"{TOYS}:{toy}", write_car_park(tmp_path / "lot"), *sizes, "--effort", effort, "--json"
    for limit, code in codes.items():
        result, out, _ = cli(*command, "--threshold", 0.5, "--out", tmp_path / "run", "--fail-above", limit)
        assert result == code and json.loads(out)["verdict"]["headline"]


def test_a_print_that_fits_few_vehicles_rules_nothing_out(tmp_path):
    narrow = Detections.of([BOXES[0], [55, 4, 65, 44]], [0, 0])
    verdict = verdict_on("barely_weak", tmp_path, truth=narrow)
    assert verdict["headline"] == "Inconclusive: only 50% of the cars have room for a 14px print."


def test_a_size_that_fits_no_roof_is_marked_and_stops_nothing(tmp_path):
    larger = 'members.larger = { method = "robust", size = "20px", start = "patch:roof" }'
    sweep = """
    [evaluations.sweep]
    patches = ["roof"]
    prints = [{ size = "30px" }, { size = "14px" }]
    controls = ["colour"]
    """
    assert verdict_on("weak_to_red", tmp_path, larger + sweep)["kind"] == "plain"
    trials = json.loads((tmp_path / "run/results.json").read_text())["trials"]
    assert {trial["size"] for trial in trials if "not_run" in trial} == {"20px", "30px"}


def test_harm_elsewhere_in_the_envelope_is_not_called_digital_only(tmp_path):
    write_car_park(tmp_path / "lot")
    study = (
        STUDY.replace(":TOY", ":weak_to_red")
        .replace("STEALTHY", "")
        .replace('method = "robust",', 'method = "robust", size = "2px",')
    )
    (tmp_path / "study.toml").write_text(
        study + '[evaluations.larger]\npatches = ["roof"]\nprints = [{ size = "14px" }]'
    )
    verdict = lookdown.run(tmp_path / "study.toml", out=tmp_path / "run").verdict
    assert verdict["kind"] == "inconclusive" and "one of 14 px does" in verdict["headline"]
