"""What earlier releases wrote must still open, and mean the same. `make.py` wrote each archive."""

import html
import json
import shutil
from pathlib import Path

import pytest

import lookdown

ARCHIVES = sorted(Path(__file__).parent.glob("version-*.zip"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.stem)
def recorded(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)
    return json.loads(Path("recorded.json").read_text())


def test_the_first_version_is_kept():
    assert ARCHIVES[0].name == "version-1.zip"


@pytest.mark.parametrize("name", ["detector", "defended"])
def test_a_detector_finds_what_it_found(recorded, name):
    found = lookdown.detect(name, "scene.png", device="cpu")
    assert len(found) == len(recorded[name]) > 0
    for now, then in zip(found, recorded[name], strict=True):
        assert now["class"] == then["class"]
        assert now["score"] == pytest.approx(then["score"], abs=1e-3)
        assert now["bbox"] == pytest.approx(then["bbox"], abs=0.05)


def test_a_patch_keeps_its_pixels_placement_and_recipe(recorded):
    patch, then = lookdown.Patch.load(Path("patch.png")), recorded["patch"]
    assert patch.pixels.tolist() == then["pixels"]
    assert patch.placement.model_dump(mode="json").items() >= then["placement"].items()
    assert patch.recipe == then["recipe"] and patch.recipe["attack"]["method"] == "robust"


def test_a_run_s_report_is_drawn_again(recorded):
    assert not Path("run/report.html").exists()
    run = lookdown.report("run")
    page = html.unescape(run.report.read_text())
    assert run.verdict["headline"] in page and all(name in page for name in run.results["patches"])
    assert page.count("data:image/") > 5 and page.count("<svg") > 3
