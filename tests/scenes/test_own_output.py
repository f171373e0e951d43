"""What lookdown writes inside DATA is not data."""

import json
from pathlib import Path

import pytest

import lookdown
from lookdown.passes.track_files import writing_tracks
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.runs.atomic import write_json
from lookdown.runs.folder import open_run
from lookdown.scenes.opening import open_data, open_images
from lookdown.scenes.selection import Selection
from tests.miniatures import WRITERS, scene, write_image, write_text, write_yolo_flat

SCENES = [scene("a", [[10, 10, 30, 30]]), scene("b", [[4, 40, 24, 60]])]


def write_images(folder, scenes, classes):
    for each in scenes:
        write_image(folder / f"{each.name}.png", each)


@pytest.mark.parametrize("writer", [write_images, write_yolo_flat, *WRITERS.values()])
def test_outputs_change_nothing(tmp_path, monkeypatch, writer):
    writer(tmp_path, SCENES, ["car"])
    monkeypatch.chdir(tmp_path)
    before = open_data(".")
    images_before = [each.name for each in open_images(["."])]

    with open_run(Path("test"), {}):
        write_image(Path("test/steps/example.jpg"), SCENES[0])
    write_json(Path("model/detector.json"), {"format_version": 1})
    write_text(Path("model/base.names"), ["boat"])
    Patch(SCENES[0].raster.pixels[:8, :8], Placement(kind="vehicle", size="0.1m")).save(Path("patch.png"))
    write_text(Path("patch.checkpoint.safetensors"), [])
    lookdown.print("patch.png", out="print.png", dpi=72)
    lookdown.inspect(".", sheet="sheet.jpg")
    write_json(Path("val.json"), [{"image_id": 1, "category_id": 1, "bbox": [1, 2, 3, 4], "score": 0.5}])
    write_json(Path("footprints.json"), [{"image": "a.png", "x": 1, "heading_deg": 0, "estimated": True}])
    track = {
        "image": "clip",
        "bbox": [-1.5, 2, 30, 40],
        "score": 0.5,
        "class": "car",
        "frame": 1,
        "track_id": 1,
    }
    for stem, rows in {"clip": [track], "empty": []}.items():
        with writing_tracks(Path("tracks"), stem, stem, 30) as write:
            write(SCENES[0].raster.pixels, 0, rows)

    after = open_data(".")
    assert (after.format, after.classes, after.skipped) == (before.format, before.classes, before.skipped)
    assert Selection.of(after.scenes).key == Selection.of(before.scenes).key
    assert [each.name for each in open_images(["."])] == images_before


def test_a_folder_with_a_run_file_of_its_own_is_still_data(tmp_path):
    write_images(tmp_path / "flight", SCENES, [])
    write_text(tmp_path / "flight/run.json", [json.dumps({"altitude": 120})])
    assert len(open_images([tmp_path])) == 2
