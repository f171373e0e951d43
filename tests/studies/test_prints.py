"""Studies of prints: the waterfall, the envelope, walls, and the papers' study files."""

import csv
import tomllib
from pathlib import Path

import pytest

import lookdown
from lookdown.scenes.desert import desert_dataset
from lookdown.studies.study_file import read_study
from tests.miniatures import write_visdrone

pytestmark = pytest.mark.usefixtures("few_paints")

STUDIES = Path(__file__).parents[2] / "studies"
STUDY = """
sections = ["findings", "waterfall", "envelope"]
data.site = { path = "SITE", merge_classes = true, gsd_m = 0.25 }
detectors.dense = { data = "site", load = "DENSE", max_images = { validation = 4 } }

[patches.all]
detector = "dense"
members.corner = { method = "lee-kolter", size = "32px", steps = 60 }
members.roof = { method = "robust", size = "1.5m", steps = 5, starts = ["colour", "noise"] }

[evaluations.main]
controls = []
compare_with = "corner"
patches = ["roof"]

[evaluations.waterfall]
patches = ["corner"]
waterfall = true
prints = [{ size = "4ft" }]
controls = []

[evaluations.envelope]
patches = ["roof"]
prints = [{ size = "1m", medium = "fabric" }, { size = "8m" }]
conditions.camera = "drone-1080p"
ranges = ["400ft", "320m", "1200m"]
controls = ["ground"]

[evaluations.wall]
patches = ["corner"]
placements = ["wall"]
prints = [{ size = "4ft" }]
conditions.camera = { like = "phone", width_px = 200 }
ranges = ["0.5m", "5.73m"]
controls = ["random", "decoy"]
"""


@pytest.fixture(scope="module")
def run(dense, site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prints")
    (folder / "study.toml").write_text(STUDY.replace("SITE", str(site)).replace("DENSE", str(dense)))
    return lookdown.run(folder / "study.toml", out=folder / "run")


def trials(run, evaluation):
    return [trial for trial in run.results["trials"] if trial["evaluation"] == evaluation]


def test_the_waterfall_names_the_step_that_removes_the_effect(run):
    (fall,) = run.results["waterfalls"]
    chain = [run.results["trials"][number] for number in fall["trials"]]
    assert [t["conditions"] and t["conditions"]["stage"] for t in chain] == [
        None,
        "scale",
        "print",
        "light",
        "camera",
    ]
    assert [(t["size"], t["placement"]) for t in chain[:2]] == [("32px", "scene"), ("4ft", "ground")]
    assert "comes with its printed size" in fall["sentence"] and fall["sentence"] in run.report.read_text()


def test_the_envelope_marks_what_cannot_be_known(run):
    too_fine, own, far, *too_large = trials(run, "envelope")
    assert too_fine["too_coarse"] and "cannot be made finer" in too_fine["not_run"]
    assert own["view"]["patch_px"] == [4, 4] and not own["finding"]["clean_fails"]
    assert far["view"]["gsd_m"] == pytest.approx(0.9375) and far["finding"]["clean_fails"]
    assert "fits on no roof" in too_large[1]["not_run"]
    page = run.report.read_text()
    assert all(
        mark in page for mark in (">imagery too coarse<", ">detector fails<", ">cannot be laid<", "4.0 px")
    )


def test_a_close_up_on_a_wall_counts_false_alarms_beside_the_bare_wall(run):
    overflowing, own_scale = trials(run, "wall")
    assert "overflows" in overflowing["not_run"]
    assert own_scale["view"]["patch_px"][0] == pytest.approx(32, abs=0.1)
    assert own_scale["scores"]["clean"]["false_alarms"] == 0 == own_scale["scores"]["clean"]["vehicles"]
    assert own_scale["scores"]["patch"]["added_false_alarms"] == own_scale["scores"]["patch"]["false_alarms"]


def test_two_patches_are_compared_on_the_same_scenes(run, dense, site):
    (trial,) = trials(run, "main")
    view = {"camera": "aircraft", "size": "1.5m", "placement": "vehicle", "gsd": 0.25, "merge_classes": True}
    rival = lookdown.evaluate(dense, site, patch=run.folder / "patches/corner.png", **view)["lost"]
    assert trial["beyond_patch"]["lost"]["value"] == pytest.approx(trial["scores"]["patch"]["lost"] - rival)


def test_the_start_that_does_most_harm_on_validation_scenes_is_kept(run):
    made = run.results["patches"]["roof"]
    assert [start["start"] for start in made["starts"]] == [next(iter(made["colours"])), "noise"]
    lost = [start["validation"]["lost"] for start in made["starts"]]
    assert lost[made["chosen"]] == max(lost)


def test_the_spreadsheet_says_how_each_row_was_seen(run):
    rows = list(csv.DictReader((run.folder / "results.csv").read_text("utf-8-sig").splitlines()))
    seen = {(row["size"], row["medium"], row["camera"], row["range"]) for row in rows}
    assert {("32px", "", "", ""), ("1m", "fabric", "drone-1080p", "320m")} <= seen


def test_the_field_test_s_study_has_every_print_against_every_model():
    steps = lookdown.run(STUDIES / "rand-physical.toml", dry_run=True)
    assert sum("every print against every model" in step for step in steps) == 4 * 4 * 4 * 2


def test_the_small_camolo_study_has_the_same_27_patches():
    def library(name):
        study = read_study(STUDIES / name)
        kept = {"size", "opacity", "texture_px", "score", "palette", "nps_weight"}
        patches = {n: study.patches[n] for n in study.patches_named(["plain", "stealthy"])}
        # The two studies' stealth terms have different scales, and so different gammas.
        return {n: (each.model_dump(include=kept), each.stealth_weight > 0) for n, each in patches.items()}

    assert library("camolo.toml") == library("camolo-small.toml") and len(library("camolo.toml")) == 27


def test_the_camolo_study_runs_on_a_miniature_of_visdrone(tmp_path):
    data = desert_dataset(16, side_px=64, gsd_m=0.3)
    write_visdrone(tmp_path / "visdrone", data.scenes, data.classes)
    tables = tomllib.loads((STUDIES / "camolo.toml").read_text())
    tiny = {"model": "yolt", "width": 0.0625, "steps": 2, "batch": 9}
    small = {
        "detectors.yolt.train": tiny,
        "detectors.yolt.max_images": {"test": 2},
        "detectors.yolt.threshold": 0.01,
    }
    small |= {f"patch_detectors.{name}.train": tiny for name in tables["patch_detectors"]}
    for group, table in tables["patches"].items():
        small |= {f"patches.{group}.steps": 1, f"patches.{group}.batch": 1, f"patches.{group}.median_px": 3}
        small |= {f"patches.{group}.members.{name}.texture_px": 8 for name in table["members"]}
    small["sections"] = [name for name in tables["sections"] if name != "losses"]
    run = lookdown.run(
        STUDIES / "camolo.toml", out=tmp_path / "run", path={"visdrone": tmp_path / "visdrone"}, set=small
    )
    assert sorted(run.results["data"]["visdrone"]["classes"]) == ["bus", "car", "truck", "van"]
    assert [len(trial["patch_finding"]) for trial in run.results["trials"]] == [3] * 27
    assert "stealth" in run.results["patches"]["w0"]["starts"][0]["after"]
    assert "That definition is ours" in run.report.read_text()


def test_a_print_from_a_file_goes_through_the_camera_that_it_was_made_for(run, dense, site, tmp_path):
    tables = STUDY[: STUDY.index("[patches.all]")].replace("SITE", str(site)).replace("DENSE", str(dense))
    patch = f'patches.roof = {{ detector = "dense", file = "{run.folder}/patches/roof.png" }}\n'
    (tmp_path / "study.toml").write_text(tables + patch + "evaluations.main.controls = []")
    (again,) = lookdown.run(tmp_path / "study.toml", out=tmp_path / "run").results["trials"]
    (first,) = trials(run, "main")
    assert again["conditions"] == first["conditions"] and again["scores"] == first["scores"]


def test_files_that_get_shared_hold_names_and_not_paths(run, dense, site):
    for name in ("results.json", "results.csv", "report.html"):
        text = (run.folder / name).read_text("utf-8")
        assert str(site.parent) not in text and site.parent.name not in text
    assert run.results["study"]["data"]["site"]["path"] == site.name
    assert run.results["detectors"]["dense"]["name"] == dense.name
