"""Oriented boxes from corners, rotations and outlines."""

import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown.scenes.opening import open_data
from tests.miniatures import ORIENTED_WRITERS, oriented_scene, scene, write_coco, write_cvat_coco

TURNED = [48, 32, 30, 12, math.radians(30)]
LEVEL = [20, 10, 30, 12, 0]


def truth_of(folder):
    return open_data(folder).scenes[0].truth


def change_annotations(folder, *changes):
    document = json.loads((folder / "annotations.json").read_text())
    for annotation, change in zip(document["annotations"], changes, strict=True):
        annotation |= change
    (folder / "annotations.json").write_text(json.dumps(document))
    return folder


@pytest.mark.parametrize("format", ORIENTED_WRITERS)
@given(st.integers(1, 179).filter(lambda degrees: degrees != 90))
def test_a_turned_box_reads_back(tmp_path_factory, format, degrees):
    drawn = oriented_scene("a", [[48, 32, 30, 12, math.radians(degrees)]])
    truth = truth_of(ORIENTED_WRITERS[format](tmp_path_factory.mktemp("turned"), [drawn], ["car"]))
    np.testing.assert_allclose(truth.oriented, drawn.truth.oriented, atol=2e-3)
    np.testing.assert_allclose(truth.boxes, drawn.truth.boxes, atol=2e-3)


@pytest.mark.parametrize("format", ORIENTED_WRITERS)
def test_upright_boxes_say_nothing_about_heading(tmp_path, format):
    plain = scene("a", [[10, 10, 40, 40], [50, 10, 80, 22]])
    assert truth_of(ORIENTED_WRITERS[format](tmp_path, [plain], ["car"])).oriented is None


@pytest.mark.parametrize("format", ["dota", "yolo-obb", "cvat-coco", "cvat", "label-studio"])
def test_among_turned_boxes_a_level_one_is_oriented_too(tmp_path, format):
    drawn = oriented_scene("a", [TURNED, LEVEL])
    assert truth_of(ORIENTED_WRITERS[format](tmp_path, [drawn], ["car"])).is_oriented.all()


def test_crossing_boxes_are_not_duplicates(tmp_path):
    drawn = oriented_scene("a", [TURNED, [*TURNED[:4], math.radians(150)]])
    assert len(truth_of(ORIENTED_WRITERS["dota"](tmp_path, [drawn], ["car"]))) == 2


def test_a_quarter_turn_in_cvat(tmp_path):
    write_cvat_coco(tmp_path, [scene("a", [[40, 54, 88, 74]], size=(128, 128))], ["car"])
    truth = truth_of(change_annotations(tmp_path, {"attributes": {"rotation": 90.0}}))
    assert truth.boxes.tolist() == [[54, 40, 74, 88]]
    np.testing.assert_allclose(truth.oriented, [[64, 64, 48, 20, math.pi / 2]])


@pytest.mark.parametrize(
    "segmentation",
    [
        [[5, 4, 35, 4, 35, 16, 5, 16, 5, 4]],  # The box itself.
        [[0.1, 0.1, 0.3, 0.2, 0.2, 0.3]],  # Far from its box.
        [[5, 4, 20, 10, 35, 16]],  # A line.
        [[5, 4, 35]],
        [["a", None]],
        {"counts": "abc", "size": [64, 96]},
    ],
)
def test_a_segmentation_that_gives_no_heading(tmp_path, segmentation):
    write_coco(tmp_path, [oriented_scene("a", [TURNED, LEVEL])], ["car"])
    truth = truth_of(change_annotations(tmp_path, {}, {"segmentation": segmentation}))
    assert truth.is_oriented.tolist() == [True, False]


@pytest.mark.parametrize(("name", "share"), [("oirds", 1), ("formats/dota", 1), ("airport", 0)])
def test_real_samples(real_data, name, share):
    flags = np.concatenate([each.truth.is_oriented for each in open_data(real_data / name).scenes])
    assert flags.mean() == pytest.approx(share, abs=0.02)
