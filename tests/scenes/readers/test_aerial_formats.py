"""The oddities of xView, COWC, COWC-M, VisDrone, DOTA and VOC."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections
from lookdown.scenes.opening import open_data
from lookdown.scenes.readers import xview_classes
from lookdown.scenes.scene import ANY_CLASS
from tests import miniatures
from tests.miniatures import scene, write_text

BOX = [10, 10, 30, 30]


def test_xview_as_it_ships(tmp_path):
    file = miniatures.write_xview(tmp_path, [scene("5", [BOX] * 6)], ["Bus"]) / "xView.geojson"
    document = json.loads(file.read_text())
    faults = [
        {"image_id": "1395.tif"},
        {"type_id": 75},
        *({"bounds_imcoords": b} for b in ("", "1,2,3", None)),
    ]
    for feature, fault in zip(document["features"], faults, strict=False):
        feature["properties"] |= fault
    file.write_text(json.dumps(document))
    data = open_data(file)
    [found] = data.scenes
    assert (found.gsd_m, found.truth.boxes.tolist(), data.classes[found.truth.labels[0]]) == (
        0.3,
        [BOX],
        "Bus",
    )
    assert [note.where for note in data.skipped] == [f"{file}, features[{n}]" for n in range(5)]


def test_xview_names(real_data):
    lines = (real_data / "formats/xview/xview_class_labels.txt").read_text().splitlines()
    assert [f"{id}:{name}" for id, name in xview_classes.CLASSES.items()] == lines


@given(st.sets(st.tuples(st.integers(10, 86), st.integers(10, 54)), max_size=9))
def test_each_cowc_pixel_is_a_3_m_car(tmp_path_factory, points):
    cars = scene("a", [[x - 1, y - 1, x + 1, y + 1] for x, y in points])
    [found] = open_data(miniatures.write_cowc(tmp_path_factory.mktemp("cowc"), [cars], ["car"])).scenes
    assert sorted(map(tuple, found.truth.centres.tolist())) == sorted(points)
    assert (found.truth.sizes * found.gsd_m == 3).all()


def test_the_real_cowc_mask(real_data, tmp_path):
    shutil.copy(real_data / "formats/cowc/scene_Annotated_Cars.png", tmp_path)
    Image.new("L", (2220, 2220)).save(tmp_path / "scene.png")
    assert len(open_data(tmp_path).scenes[0].truth) == 79
    Image.new("L", (1110, 1110)).save(tmp_path / "scene.png")
    with pytest.raises(LookdownError, match="says 2220 x 2220"):
        open_data(tmp_path)


def test_cowc_m_tiles(tmp_path):
    tiles = [scene("a", [[-6, 0, 26, 32]], source="12TVL.CROP"), scene("b", source="12TVL.CROP")]
    data = open_data(miniatures.write_cowc_m(tmp_path, tiles, ["sedan"]))
    assert [(s.source, s.gsd_m, len(s.truth)) for s in data.scenes] == [
        ("12TVL.CROP", 0.15, n) for n in (1, 0)
    ]
    assert (data.classes[data.scenes[0].truth.labels[0]], len(data.clipped)) == ("sedan", 1)


def test_visdrone_ignores_regions_for_every_class(tmp_path):
    frame = scene(
        "0000364_01765_d_0000782", [[50, 10, 70, 30]], ignored=Detections.of([BOX, BOX], [ANY_CLASS, 0])
    )
    miniatures.write_visdrone(tmp_path, [frame], ["van"])
    [found] = open_data(tmp_path, classes=["van"], merge_classes=True).scenes
    assert (found.source, len(found.truth), found.ignored.labels.tolist()) == ("0000364", 1, [ANY_CLASS, 0])


def test_visdrone_drops_truth_that_is_half_under_its_ignored_regions(tmp_path):
    miniatures.write_visdrone(tmp_path, [scene("a")], ["car"])
    regions = ["0,0,6,60,0,0,0,0", "2,0,4,60,0,0,0,0", "14,0,4,20,0,0,0,0"]
    half_under_two_regions = "0,0,20,10,1,4,0,0"
    under_overlapping_regions = "0,30,16,10,1,4,0,0"
    others_and_a_car = ["50,0,30,30,0,11,0,0", "55,5,10,10,1,4,0,0"]
    rows = [*regions, half_under_two_regions, under_overlapping_regions, *others_and_a_car]
    write_text(tmp_path / "annotations/a.txt", rows)
    data = open_data(tmp_path)
    assert data.scenes[0].truth.boxes.tolist() == [[0, 30, 16, 40], [55, 5, 65, 15]]
    assert data.scenes[0].ignored.labels.tolist() == [ANY_CLASS] * 3
    assert sorted(note.where[-6:] for note in data.skipped) == ["line 4", "line 6"]


def test_visdrone_rows_with_tabs_and_fractions(tmp_path):
    miniatures.write_visdrone(tmp_path, [scene("a")], ["car"])
    write_text(tmp_path / "annotations/a.txt", ["10.5\t10\t19.5\t20\t1\t4\t0\t0"])
    assert open_data(tmp_path).scenes[0].truth.boxes.tolist() == [[10.5, 10, 30, 30]]


def test_real_visdrone_oddities(real_data, tmp_path):
    rows = 0
    for path in (real_data / "formats/visdrone-labels-only").iterdir():
        rows += len(path.read_text().split())
        shutil.copy(path, tmp_path)
        Image.new("L", (2000, 1500)).save(tmp_path / f"{path.stem}.jpg")
    data = open_data(tmp_path)
    assert [note.reason for note in data.skipped].count("box has no area") == 1
    assert sum(len(s.truth) + len(s.ignored) for s in data.scenes) == rows - len(data.skipped)


@pytest.mark.parametrize("row", ["1,2,3,4,1,12,0,0", "1,2,,4,1,4,0,0", "1,9,1,2,3,4,1,4,0,0"])
def test_a_doubtful_visdrone_row_is_named(tmp_path, row):
    miniatures.write_visdrone(tmp_path, [scene("a")], ["car"])
    write_text(tmp_path / "annotations/a.txt", ["1,2,3,4,1,4,0,0", row])
    with pytest.raises(LookdownError, match=r"a.txt, line 2"):
        open_data(tmp_path)


def test_dota_rows(tmp_path):
    miniatures.write_dota(tmp_path, [scene("P0001__1__0___824")], ["car"])
    rows = ["gsd:null", "20 10 30 20 20 30 10 20 small vehicle", "1 1 9 1 9 9 1 9 ship 1"]
    write_text(file := tmp_path / "labelTxt/P0001__1__0___824.txt", rows)
    data = open_data(tmp_path)
    [found] = data.scenes
    assert (data.classes, found.source, found.gsd_m) == (["ship", "small vehicle"], "P0001", None)
    assert (found.truth.boxes.tolist(), found.ignored.labels.tolist()) == ([BOX], [0])
    write_text(file, [*rows, "1 1 9 1 9 x 1 9 ship 0"])
    with pytest.raises(LookdownError, match="line 4"):
        open_data(tmp_path)


def test_voc_difficult_objects_sizes_and_entities(tmp_path):
    miniatures.write_voc(tmp_path, [scene("a", ignored=Detections.of([BOX], [0]))], ["car"])
    assert open_data(tmp_path).scenes[0].ignored.boxes.tolist() == [BOX]
    file = tmp_path / "Annotations/a.xml"
    clean = file.read_text()
    write_text(tmp_path / "private", ["bus"])
    entity = f'<!DOCTYPE a [<!ENTITY e SYSTEM "{tmp_path}/private">]>' + clean.replace("car", "&e;")
    for text, message in ((entity, "DOCTYPE"), (clean.replace("96", "48"), "says 48 x 64")):
        file.write_text(text)
        with pytest.raises(LookdownError, match=message):
            open_data(tmp_path)
