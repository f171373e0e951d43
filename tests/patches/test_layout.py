"""Where prints lie: by footprint, lined up, beside targets and round them."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch

from lookdown import LookdownError
from lookdown.formation.applying import apply
from lookdown.formation.sampling import Formation
from lookdown.patches.layout import lay_pasted, lay_prints
from lookdown.patches.placement import STRIP_SIZE, Placement
from lookdown.patches.staging import check_prints, share_with_room
from lookdown.physics.conditions import Conditions
from lookdown.physics.filming import filmed
from lookdown.scenes.detections import Detections
from lookdown.scenes.footprints import Footprints
from lookdown.scenes.oriented import corners_of
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene

GSD_M = 0.1
CAR = [60, 60, 45, 18, np.radians(30)]
BUS = [180, 100, 120, 25, np.radians(45)]
EXACT = Conditions(placement_error=0, alignment_error_deg=0, off_nadir_deg=0, stage="scale")


def car_park(*rectangles):
    truth = Detections.of_oriented(rectangles, [0] * len(rectangles))
    return Scene(1, "park", "park", ArrayRaster(np.zeros((200, 260, 3), np.uint8)), truth, gsd_m=GSD_M)


def on_roof(size, **more):
    return Placement(kind="vehicle", size=size, **more)


def outlines(poses):
    return shapely.polygons(corners_of(np.column_stack([poses.centres, poses.sizes, poses.angles])))


def degrees_off_the_car(placement, conditions, scene=None):
    """The angle from the car's heading to the print's longer side, from 0 to 360, in many draws."""
    formation, rng = Formation(placement, conditions), np.random.default_rng(0)
    scene = scene or car_park(CAR)
    angles = np.concatenate([formation.sample([scene], rng).poses().angles for _ in range(60)])
    long_side = 90 if placement.size.height > placement.size.width else 0
    return (np.degrees(angles - CAR[4]) + long_side) % 360


def from_the_axis(degrees):
    return abs((degrees + 90) % 180 - 90)


@pytest.mark.parametrize("conditions", [None, Conditions()], ids=["pasted", "printed"])
@pytest.mark.parametrize("placement", [on_roof("2x1.3m"), on_roof("1.3x2m"), on_roof("1m", aligned=True)])
def test_a_print_is_lined_up_either_way_round_within_ten_degrees(placement, conditions):
    degrees = degrees_off_the_car(placement, conditions)
    assert 8 < from_the_axis(degrees).max() <= 10
    assert 0.3 < (abs(degrees - 180) < 90).mean() < 0.7


@pytest.mark.parametrize("placement", [on_roof("1m"), on_roof("2x1.3m", aligned=False)])
def test_a_print_that_is_not_lined_up_lies_at_any_heading(placement):
    assert from_the_axis(degrees_off_the_car(placement, Conditions())).max() > 80


def test_an_unsure_heading_is_drawn_at_random(monkeypatch):
    unsure = Footprints(np.array([CAR]), estimated=np.array([True]), sure=np.array([False]))
    monkeypatch.setattr("lookdown.physics.filming.footprints_of", lambda scene: unsure)
    assert from_the_axis(degrees_off_the_car(on_roof("2x1.3m"), Conditions())).max() > 80


def test_a_coarser_view_keeps_the_footprints_of_the_finer_one():
    far = EXACT.but(range="4x")
    poses = lay_prints(on_roof("2x1.3m"), filmed(car_park(CAR), far), far, np.random.default_rng(0)).poses
    assert poses.centres[0] == pytest.approx([15, 15]) and poses.sizes[0] == pytest.approx([5, 3.25])
    assert poses.angles[0] % np.pi == pytest.approx(CAR[4])


@pytest.mark.parametrize(
    ("size", "share"), [("4ft", 1), ("3x1.4m", 1), ("2x4.5m", 1), ("2.4m", 0.5), ("6x1m", 0.5), ("3m", 0)]
)
def test_a_print_may_overhang_a_footprint_only_a_little(size, share):
    """The bus is 2.5 m wide, though its upright box is over 10 m."""
    assert share_with_room(on_roof(size), [car_park(CAR, BUS)], Conditions()) == share


def test_a_print_that_fits_nowhere_is_refused():
    with pytest.raises(LookdownError, match="fits on no roof"):
        check_prints(on_roof("3m"), [car_park(CAR, BUS)], Conditions())


def test_a_target_that_the_edge_cuts_short_keeps_its_cover():
    assert share_with_room(on_roof("3x1.4m"), [car_park([8, 60, 16, 18, 0])], Conditions()) == 1


@pytest.mark.parametrize(
    ("truck", "size", "share"),
    [
        ([45, 60, 90, 25, 0], "8m", 0),
        ([45, 60, 90, 25, 0], "4m", 0),
        ([45, 60, 90, 25, 0], "11x2.4m", 1),
        ([100, 7, 90, 14, 0], "8m", 0),
        ([100, 7, 90, 14, 0], "6x2.4m", 1),
    ],
)
def test_a_truck_that_the_edge_cuts_is_no_wider_for_it(truck, size, share):
    assert share_with_room(on_roof(size), [car_park(truck)], Conditions()) == share


def test_a_print_on_the_ground_lies_beside_its_target_in_the_picture_and_clear_of_all():
    scene = car_park([12, 60, 45, 18, np.pi / 2], [36, 60, 45, 18, np.pi / 2], BUS)
    poses, fits = lay_prints(
        Placement(kind="ground", size="1.22m"), scene, Conditions(), np.random.default_rng(0)
    )
    targets = shapely.polygons(scene.truth.corners)
    assert fits.all() and (poses.boxes >= 0).all()
    assert not shapely.intersects(outlines(poses)[:, None], targets).any()
    assert shapely.distance(outlines(poses), targets).max() < 12


def test_strips_make_three_sides_of_a_square_round_a_car():
    scene = car_park(CAR)
    poses, fits = lay_prints(
        Placement(kind="strips", size=STRIP_SIZE), scene, EXACT, np.random.default_rng(0)
    )
    left, end, right = strips = outlines(poses)
    assert fits.all() and shapely.area(strips) * GSD_M**2 == pytest.approx([0.64] * 3)
    assert (shapely.distance(strips, shapely.polygons(scene.truth.corners)) > 2).all()
    assert [left.distance(end), right.distance(end), left.distance(right)] == pytest.approx(
        [0, 0, 28], abs=1e-3
    )


def test_each_strip_shows_its_own_third_of_the_texture():
    scene, placement = car_park(CAR), Placement(kind="strips", size="3.2x0.5m")
    parameters = Formation(placement, EXACT).sample([scene], np.random.default_rng(0))
    red_green_blue = torch.eye(3)[:, :, None]
    picture = apply(torch.zeros(1, 3, 200, 260), [red_green_blue], parameters)[0]
    x, y = parameters.poses().centres.astype(int).T
    assert torch.allclose(picture[:, y, x], torch.eye(3), atol=0.01)
    assert placement.texture_px([scene]) == (32, 15) and placement.picture_size_m == pytest.approx((3.2, 1.5))


def test_a_strip_is_left_out_where_a_neighbour_stands():
    scene = car_park([60, 60, 45, 18, 0], [60, 80, 45, 18, 0])
    _, fits = lay_prints(Placement(kind="strips", size=STRIP_SIZE), scene, EXACT, np.random.default_rng(0))
    assert fits.sum() == 4


@pytest.mark.parametrize("recorded", [True, False], ids=["from the gimbal", "given"])
def test_an_oblique_camera_sees_a_print_squashed_and_still_along_its_target(recorded):
    scene = replace(car_park(CAR), view_angle_deg=60.0 if recorded else None)
    conditions = EXACT if recorded else EXACT.but(view_angle_deg=60)
    parameters = Formation(on_roof("3x1m"), conditions).sample([scene], np.random.default_rng(0))
    covered = apply(torch.zeros(1, 3, 200, 260), [torch.ones(3, 1, 1)], parameters)[0, 0].numpy() ** 2.2
    assert covered.sum() == pytest.approx(30 * 10 / 2, rel=0.03)
    y, x = np.indices(covered.shape).reshape(2, -1)
    along_x, along_y = np.linalg.eigh(np.cov([x, y], aweights=covered.ravel()))[1][:, 1]
    assert np.degrees(np.arctan(along_y / along_x)) == pytest.approx(30, abs=6)


def test_a_pasted_scene_patch_stays_inside_however_it_is_turned_and_moved():
    scene, placement, rng = car_park(CAR), Placement(kind="scene", size="60px"), np.random.default_rng(0)
    boxes = np.vstack([lay_pasted(placement, scene, rng, 1, 45, 1).poses.boxes for _ in range(50)])
    assert boxes.min() >= -1e-9 and (boxes[:, 2:] <= (260 + 1e-9, 200 + 1e-9)).all()
    assert np.ptp(boxes[:, 0]) > 100
