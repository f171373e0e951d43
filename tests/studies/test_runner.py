import csv
import errno
import json
import shutil
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from PIL import Image

import lookdown
from lookdown import LookdownError
from lookdown.runs.folder import open_run
from lookdown.scenes.desert import desert_dataset
from lookdown.studies.environment import environment
from tests.miniatures import write_cowc, write_xview, write_yolo

STUDIES = Path(__file__).parents[2] / "studies"
STUDY = """
title = "<script>alert(1)</script> $x^$"
sections = ["findings", "outcomes", "examples", "patches", "losses", "training", "table", "relative-losses",
            "other-data", "transfer", "resizing"]

[data.site]
path = "site"
merge_classes = true

[data.other]
synthetic = { count = 16, side_px = 48, gsd_m = 0.3 }

[detectors."=1+1<b>"]
data = "site"
train = { model = "dense", start = "scratch", steps = 60, batch = 8 }
threshold = 0.1

[patches.corner]
method = "lee-kolter"
detector = "=1+1<b>"
steps = 12
grid.size = ["24px", "60px"]

[evaluations.main]
controls = ["random"]
data = ["site", "other"]

[evaluations.resizing]
patches = ["corner 24px"]
controls = ["random"]
patch_scales = [0.5]
image_scales = [0.895]
"""
FIGURES = ("detectors", "patches", "trials")


@pytest.fixture(scope="module")
def original(site, tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    shutil.copytree(site, folder / "site")
    (folder / "s.toml").write_text(STUDY)
    return lookdown.run(folder / "s.toml", out=folder / "run")


@pytest.fixture
def folder(original, tmp_path):
    """A copy of the finished study, data and all, as if on another machine."""
    return shutil.copytree(original.folder.parent, tmp_path / "moved", copy_function=shutil.copy)


def rerun(folder, **options):
    results = lookdown.run(folder / "s.toml", out=folder / "run", **options).results
    return results, [name.split("-")[0] for name, step in results["steps"].items() if not step["reused"]]


def test_nothing_is_redone_when_nothing_changed(folder, original):
    results, redone = rerun(folder)
    assert redone == [] and results["trials"] == original.results["trials"]


def test_a_changed_setting_redoes_only_what_depends_on_it_and_keeps_the_old_results(folder, original):
    _, redone = rerun(folder, set={"patches.corner.grid.size": ["24px", "30px"]})
    assert redone.count("attack") == 1 and "train" not in redone
    kept = folder / "run" / "earlier" / original.results["key"]
    assert (kept / "report.html").read_bytes() == original.report.read_bytes()
    assert (kept / "patches/corner-60px.png").exists() and not (
        folder / "run/patches/corner-60px.png"
    ).exists()


def test_a_changed_test_image_redoes_the_scoring_alone(folder):
    path = folder / "site" / json.loads((folder / "site/test.json").read_text())["images"][0]["file_name"]
    Image.open(path).rotate(180).save(path)
    assert set(rerun(folder)[1]) == {"detect", "score", "examples"}


def test_a_patch_that_does_not_fit_other_imagery_is_marked_and_the_rest_stand(original):
    skipped = [(trial["patch"], trial["data"]) for trial in original.results["trials"] if "not_run" in trial]
    assert skipped == [("corner 60px", "other")]
    assert "does not fit" in original.report.read_text()


def test_names_stay_text_in_the_page_and_the_spreadsheet(original):
    page = original.report.read_text()
    assert "<script" not in page and "1+1<b>" not in page and "1+1&lt;b&gt;" in page
    with (original.folder / "results.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["detector"] for row in rows} == {"'=1+1<b>"}
    assert float(rows[2]["map"]) == original.results["trials"][0]["scores"]["patch"]["map"]


def test_the_report_is_drawn_from_the_run_folder_alone(folder, original):
    shutil.rmtree(folder / "site")
    (folder / "run/report.html").unlink()
    assert lookdown.report(folder / "run").report.read_text() == original.report.read_text()


def test_a_second_run_cannot_enter_a_folder_in_use(folder):
    with open_run(folder / "run", {}), pytest.raises(LookdownError, match="Another run is using"):
        rerun(folder)


@pytest.mark.parametrize("writes", [0, 3, 12, 17, 19])
def test_a_full_disk_leaves_earlier_results_whole(writes, folder, original, monkeypatch):
    left = iter(range(writes))

    def fsync(_):
        if next(left, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    change = {"patches.corner.grid.size": ["24px", "30px"]}
    with monkeypatch.context() as patched, pytest.raises(LookdownError, match="No space left"):
        patched.setattr("os.fsync", fsync)
        rerun(folder, set=change)
    assert not list(folder.rglob("*.partial"))
    names = "results.json", "results.csv", "report.html", "patches/corner-60px.png"

    def whole(place):
        return all(
            (place / n).exists() and (place / n).read_bytes() == (original.folder / n).read_bytes()
            for n in names
        )

    assert whole(folder / "run") or whole(folder / "run/earlier" / original.results["key"])
    assert "corner 30px" in rerun(folder, set=change)[0]["patches"]


def test_a_killed_run_ends_with_the_same_patches_and_figures(original, tmp_path):
    eager = "import lookdown.runs.checkpoints as c, lookdown.cli as cli; c.SAVE_EVERY_S = 0; cli.main()"
    arguments = "run", original.folder.parent / "s.toml", "--out", tmp_path
    with subprocess.Popen([sys.executable, "-c", eager, *arguments], stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("steps/attack-*/.*.checkpoint")):
            time.sleep(0.01)
        process.kill()
    assert not (tmp_path / "results.json").exists()
    resumed = lookdown.run(arguments[1], out=tmp_path)
    assert [resumed.results[key] for key in FIGURES] == [original.results[key] for key in FIGURES]


@pytest.mark.parametrize(("study", "patches"), [("rand.toml", 9), ("rand-small.toml", 9)])
def test_a_dry_run_lists_the_steps_and_writes_nothing(study, patches, cli, tmp_path):
    code, out, _ = cli("run", STUDIES / study, "--dry-run", "--out", tmp_path / "run")
    assert (code, out.count(". Make "), out.count(". Train ")) == (0, patches, 3)
    assert not (tmp_path / "run").exists()


def test_the_papers_study_runs_on_miniatures_in_the_real_layouts(tmp_path):
    """Its models, sizes and budgets are shrunk. Its data tables, patches and evaluations are as written."""
    data = desert_dataset(20, side_px=128, gsd_m=0.3)
    paths = {
        name: write(tmp_path / name, data.scenes, data.classes)
        for name, write in (("xview", write_xview), ("cowc", write_cowc), ("drone", write_yolo))
    }
    (tmp_path / "coco.py").write_text(
        "from tests.torchvision_models import tiny\nmodel = lambda: tiny('faster-rcnn')"
    )
    small = {"model": "faster-rcnn-lite", "start": "scratch", "steps": 3, "batch": 2}
    shrunk = {f"data.{name}.chip_px": 96 for name in paths}
    shrunk |= {f"detectors.{name}-model.train": small for name in paths}
    for name in (*paths, "coco"):
        shrunk |= {f"detectors.{name}-model.threshold": 0.005, f"detectors.{name}-model.max_images.test": 2}
    shrunk |= {f"patches.{name}.steps": 2 for name in ("plain", "scale-averaged")}
    text = (STUDIES / "rand.toml").read_text().replace('160px"', '30px"').replace('320px"', '60px"')
    (tmp_path / "rand.toml").write_text(text)
    paths["coco-model"] = f"{tmp_path}/coco.py:model"
    run = lookdown.run(tmp_path / "rand.toml", out=tmp_path / "run", path=paths, set=shrunk)
    assert [each["format"] for each in run.results["data"].values()] == ["xview", "cowc", "yolo"]
    transfers = [trial for trial in run.results["trials"] if trial["evaluation"] == "transfer"]
    assert (len(transfers), sum(trial["white_box"] for trial in transfers)) == (32, 8)
    assert all("scores" in trial for trial in run.results["trials"])
    page = run.report.read_text()
    assert page.count("chosen checkpoint") == 3 and page.count(">rpn_box_reg<") >= 6
    assert page.count(">Patch scale<") == page.count(">Image scale<") == 2


def test_work_done_by_other_code_of_the_same_version_is_not_reused(tmp_path):
    today = environment(torch.device("cpu"))
    released = today | {"lookdown": version("lookdown")}
    for answer, made_in in enumerate([released, today]):
        with open_run(tmp_path, made_in) as run:
            assert run.step("score", "one key", "Scoring", lambda _, answer=answer: answer).result == answer
