from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw

from lookdown.scenes.chipping import crop
from lookdown.scenes.classes import select_classes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.footprint_scale import with_estimated_resolution
from lookdown.scenes.footprints import footprint_rows, footprints_of, typical_footprint
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.resampling import resized
from lookdown.scenes.scene import Scene, Window
from tests.miniatures import scene


def painted(polygons, side_px, name="a"):
    """Bright shapes on noisy ground, each labelled with only its upright box."""
    fine = Image.new("L", (4 * side_px, 4 * side_px), 70)
    for polygon in polygons:
        ImageDraw.Draw(fine).polygon((4 * polygon).ravel().tolist(), 190)
    pixels = np.asarray(fine.reduce(4))[..., None] + np.random.default_rng(0).integers(
        0, 16, (side_px, side_px, 3)
    )
    truth = Detections.of([[*each.min(0), *each.max(0)] for each in polygons], [0] * len(polygons))
    return Scene(name, name, name, ArrayRaster(pixels.astype(np.uint8)), truth)


def parked(rows, side_px, name="a"):
    """Rows of x, y, length, width and heading in degrees."""
    oriented = np.array(rows) * [1, 1, 1, 1, np.pi / 180]
    return painted(Detections.of_oriented(oriented, [0] * len(rows)).corners, side_px, name)


def degrees_off(footprints, heading_deg):
    return abs((np.degrees(footprints.headings) - heading_deg + 90) % 180 - 90)


@pytest.mark.parametrize("heading_deg", [0, 17, 45, 90, 135, 155])
@pytest.mark.parametrize(("length", "width"), [(15, 6.5), (150, 60), (80, 17), (120, 17), (40, 25)])
def test_a_footprint_is_found_at_any_heading_scale_and_proportion(length, width, heading_deg):
    found = footprints_of(parked([[100, 100, length, width, heading_deg]], 200))
    assert found.estimated.all() and found.sure.all()
    assert degrees_off(found, heading_deg) < 5
    assert found.centres[0] == pytest.approx([100, 100], abs=0.5)
    assert found.lengths[0] == pytest.approx(length, rel=0.1)
    assert found.widths[0] == pytest.approx(width, rel=0.2)


def test_buses_side_by_side_are_not_taken_for_one_wide_target():
    found = footprints_of(parked([[70 + 16 * bus, 130 - 16 * bus, 80, 17, 45] for bus in range(5)], 200))
    assert (degrees_off(found, 45) < 5).all()
    assert found.widths == pytest.approx(17, rel=0.2)


@pytest.mark.parametrize("heading_deg", [20, 90, 225])
def test_an_aircrafts_footprint_lies_along_its_fuselage_and_spans_its_wings(heading_deg):
    half = np.array(
        [[50, 0], [42, 5], [15, 5], [-10, 46], [-17, 46], [-5, 5], [-36, 3], [-45, 16], [-50, 16]]
    )
    outline = np.vstack([half, half[::-1] * (1, -1)]) @ (1, 1j) * np.exp(1j * np.radians(heading_deg))
    found = footprints_of(painted([np.column_stack([outline.real, outline.imag]) + 80], 160))
    assert degrees_off(found, heading_deg) < 6
    assert found.widths[0] == pytest.approx(92, rel=0.15)


def test_the_estimate_is_unsure_where_the_pixels_do_not_settle_the_heading():
    angles = np.linspace(0, 2 * np.pi, 40)
    round_tank = painted([50 + 20 * np.column_stack([np.cos(angles), np.sin(angles)])], 100)
    square_shed = parked([[50, 50, 30, 30, 0]], 100)
    bare = replace(painted([], 100), truth=Detections.of([[30, 30, 62, 60]], [0]))
    blank = replace(scene("a"), truth=bare.truth)
    assert [footprints_of(each).sure[0] for each in (round_tank, square_shed, bare, blank)] == [False] * 4


def test_any_box_gives_a_finite_footprint():
    boxes = [[0, 0, 96, 64], [5, 5, 5, 5], [0, 10, 96, 10.5], [-20, -20, 4, 4], [200, 200, 210, 220]]
    found = footprints_of(replace(scene("a"), truth=Detections.of(boxes, [0] * 5)))
    assert np.isfinite(found.rectangles).all() and (found.lengths >= found.widths).all()
    assert len(footprints_of(scene("a"))) == 0


def test_crops_and_resampled_scenes_give_the_same_footprints():
    whole = parked([[120, 110, 60, 22, 30]], 200)
    expected = footprints_of(whole)
    assert footprints_of(whole) is expected
    cropped = footprints_of(crop(whole, Window(50, 40, 140, 140))).shifted(50, 40)
    assert cropped.rectangles == pytest.approx(expected.rectangles, abs=1e-3)
    assert footprints_of(resized(whole, 0.4)).scaled(2.5, 2.5).rectangles == pytest.approx(
        expected.rectangles, rel=0.1
    )


def test_an_oriented_label_is_the_footprint_and_needs_no_pixels():
    labelled = Scene(1, "a.png", "a", None, Detections.of_oriented([[30, 20, 8, 24, np.radians(-60)]], [0]))
    assert footprint_rows(labelled) == [
        {
            "image": "a.png",
            "x": 30,
            "y": 20,
            "length": 24,
            "width": 8,
            "heading_deg": 30,
            "estimated": False,
            "sure": True,
        }
    ]


def car_park(length_px, name="a"):
    rows = [[50 + 100 * (n % 2), 50 + 100 * (n // 2), length_px, length_px / 2.5, 40 * n] for n in range(4)]
    return parked(rows, 200, name)


def test_a_typical_footprint_has_metres_only_with_a_ground_resolution():
    assert typical_footprint([replace(car_park(40), gsd_m=0.1), scene("empty")]) == pytest.approx(
        (40, 16, 4, 1.6), rel=0.1
    )
    assert typical_footprint([car_park(40)]).length_m is None
    assert typical_footprint([scene("empty")]) is None


def estimated(name, scenes, merge=False):
    return with_estimated_resolution(
        select_classes(Dataset("data", "coco", [name], [1], scenes), None, merge)
    )


@pytest.mark.parametrize(("name", "gsd_m"), [("Car", 0.1), ("small-vehicle", 0.1), ("bus", 0.26)])
@pytest.mark.parametrize("merge", [False, True])
def test_the_ground_resolution_follows_from_a_typical_length(name, gsd_m, merge):
    data, estimate = estimated(
        name, [car_park(46), scene("empty"), replace(car_park(20, "b"), gsd_m=0.5)], merge
    )
    assert estimate.gsd_m == pytest.approx(gsd_m, rel=0.1)
    assert [each.gsd_m for each in data.scenes] == [estimate.gsd_m, estimate.gsd_m, 0.5]
    assert f"{estimate.gsd_m} m a pixel" in estimate.sentence() and "--gsd" in estimate.sentence()


@pytest.mark.parametrize("name", ["ship", "airplane", "truck", "large-vehicle", "Tank car", "0"])
def test_no_resolution_is_guessed_from_targets_of_any_length(name):
    data, estimate = estimated(name, [car_park(46)], merge=True)
    assert estimate is None and data.scenes[0].gsd_m is None


def test_images_from_different_heights_each_get_their_own_resolution():
    data, estimate = estimated("car", [car_park(23, "high"), car_park(69, "low")])
    assert [each.gsd_m for each in data.scenes] == pytest.approx([0.2, 0.067], rel=0.1)
    assert "for each image" in estimate.sentence()
