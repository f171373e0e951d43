import math
from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from lookdown.errors import LookdownError
from lookdown.scenes.desert import CLASSES, Site, desert_dataset
from lookdown.scenes.desert.light import Sun
from lookdown.scenes.desert.view import View
from lookdown.scenes.scene import Window
from lookdown.scenes.srgb import to_linear, to_srgb

SIZES_M = {
    "car": ((3.9, 5.0), (1.7, 2.0)),
    "van": ((5.0, 6.2), (1.9, 2.1)),
    "truck": ((5.3, 8.5), (1.9, 2.6)),
    "bus": ((9.0, 12.5), (2.4, 2.6)),
}


@pytest.fixture(scope="module")
def site():
    return Site(3)


@pytest.fixture(scope="module")
def dataset():
    return desert_dataset(48)


def view_of(solid, side_px, gsd_m):
    half_m = side_px * gsd_m / 2
    return View(solid.pose.x_m - half_m, solid.pose.y_m - half_m, side_px, side_px, gsd_m)


def silhouette(solid, view):
    """The pixels that a solid mostly hides: those that barely change with the ground under it."""
    dark, bright = (np.full((3, view.height_px, view.width_px), level, np.float32) for level in (0, 1))
    for ground in (dark, bright):
        solid.draw(ground, view, Sun(0.4, 0.3))
    return (bright - dark)[2] < 0.2


def test_the_seed_alone_decides_the_pixels():
    first, again, other = (Site(seed).render(70, 70, 48, 32, 0.2) for seed in (1, 1, 2))
    assert (first.shape, first.dtype) == ((3, 32, 48), np.float32)
    assert np.array_equal(first, again)
    assert np.abs(first - other).mean() > 0.01


def test_vehicles_have_true_sizes_and_any_heading(site):
    assert {vehicle.class_name for vehicle in site.vehicles} == set(CLASSES)
    assert {int(vehicle.heading_rad / math.tau * 8) for vehicle in site.vehicles} == set(range(8))
    for vehicle in site.vehicles:
        lengths, widths = SIZES_M[vehicle.class_name]
        assert lengths[0] <= vehicle.length_m <= lengths[1]
        assert widths[0] <= vehicle.width_m <= widths[1]
        assert 1.2 < vehicle.roof_size_m[0] < vehicle.length_m
        assert 1.1 < vehicle.roof_size_m[1] <= vehicle.width_m


def test_vehicles_are_drawn_at_their_size_inside_tight_boxes(site):
    for vehicle in {vehicle.body: vehicle for vehicle in site.vehicles}.values():
        view = view_of(vehicle, 280, 0.05)
        rows, columns = np.nonzero(silhouette(vehicle, view))
        drawn = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        boxes = site.boxes(*view)
        nearest = np.abs(boxes.boxes - drawn).max(axis=1).argmin()
        assert boxes.boxes[nearest] == pytest.approx(drawn, abs=1.5)
        assert CLASSES[boxes.labels[nearest]] == vehicle.class_name
        along, across = vehicle.pose.turned(columns * view.gsd_m, rows * view.gsd_m)
        assert (np.ptp(along), np.ptp(across)) == pytest.approx((vehicle.length_m, vehicle.width_m), abs=0.1)
        x, y, length, width, angle = boxes.oriented[nearest]
        in_box = ((columns + 0.5 - x) + 1j * (rows + 0.5 - y)) * np.exp(-1j * angle)
        assert (abs(in_box.real).max(), abs(in_box.imag).max()) == pytest.approx(
            (length / 2, width / 2), abs=1
        )


def test_the_closest_neighbours_do_not_overlap(site):
    pairs = sorted(
        combinations(site.solids, 2), key=lambda pair: math.dist(*(solid.pose.position_m for solid in pair))
    )
    for first, second in pairs[:20]:
        view = view_of(first, 100, 0.15)
        assert not (silhouette(first, view) & silhouette(second, view)).any()


@pytest.mark.parametrize(("gsd_m", "times"), [(0.02, 4), (0.15, 5), (0.3, 4), (1.0, 8)])
def test_a_fine_picture_averages_down_to_a_coarse_one(site, gsd_m, times):
    view = view_of(site.vehicles[0], 64, gsd_m)
    fine = to_linear(site.render(*view.finer(times)))
    averaged = to_srgb(fine.reshape(3, 64, times, 64, times).mean(axis=(2, 4)))
    difference = 255 * (site.render(*view) - averaged)
    assert np.abs(difference).mean() < 2
    assert abs(difference.mean()) < 0.5


@pytest.mark.parametrize("gsd_m", [0.005, 0.15, 0.4])
def test_windows_join_without_seams(site, gsd_m):
    view = view_of(site.vehicles[0], 270, gsd_m)._replace(height_px=160)
    whole = site.render(*view)
    for tile in view.tiles(135):
        assert np.abs(site.render(*tile.view) - tile.of(whole)).max() < 0.5 / 255


def test_ground_carries_on_beyond_the_property(site):
    assert site.render(-900, -40, 64, 64, 0.3).std(axis=(1, 2)).min() > 0.01
    assert len(site.boxes(-900, -40, 64, 64, 0.3)) == 0


def test_the_dataset_says_that_it_is_synthetic(dataset):
    assert dataset.synthetic
    assert (dataset.classes, dataset.category_ids) == (["car", "van", "truck", "bus"], [1, 2, 3, 4])
    assert [scene.id for scene in dataset.scenes] == list(range(1, 49))
    assert all(scene.name.startswith("synthetic") and scene.gsd_m == 0.15 for scene in dataset.scenes)


def test_scenes_are_8_bit_and_safe_to_change(dataset):
    scene = dataset.scenes[0]
    picture = scene.read()
    assert picture.dtype == np.float32
    assert np.allclose(picture * 255, (picture * 255).round(), atol=1e-4)
    scene.read()[:] = 0
    assert np.array_equal(scene.read(Window(5, 9, 30, 20)), picture[:, 9:29, 5:35])


def test_fingerprints_follow_the_parameters():
    def fingerprints(**options):
        return {scene.raster.fingerprint() for scene in desert_dataset(4, **options).scenes}

    assert len(fingerprints()) == 4
    assert fingerprints() == fingerprints()
    for options in ({"seed": 1}, {"side_px": 96}, {"gsd_m": 0.2}):
        assert fingerprints().isdisjoint(fingerprints(**options))


@pytest.mark.parametrize(("side_px", "gsd_m"), [(192, 0.15), (64, 0.2), (96, 0.3)])
def test_every_scene_holds_a_whole_vehicle(side_px, gsd_m):
    for scene in desert_dataset(48, side_px, gsd_m).scenes:
        boxes = scene.truth.boxes
        assert ((boxes > 0) & (boxes < side_px)).all(axis=1).any()
        assert ((boxes >= 0) & (boxes <= side_px)).all()
        assert scene.truth.is_oriented.all()


def test_slivers_at_the_edge_are_ignored_regions(dataset):
    slivers = np.concatenate([scene.ignored.boxes for scene in dataset.scenes])
    assert len(slivers)
    assert np.isin(slivers, (0, 192)).any(axis=1).all()


@pytest.mark.parametrize(("count", "sizes"), [(12, (4, 4, 4)), (13, (8, 4, 1)), (48, (32, 4, 12))])
def test_splits_share_no_source(count, sizes):
    scenes = desert_dataset(count).scenes
    counts = Counter(scene.split for scene in scenes)
    assert (counts["train"], counts["validation"], counts["test"]) == sizes
    assert len({(scene.source, scene.split) for scene in scenes}) == len({scene.source for scene in scenes})


def test_a_picture_too_small_for_a_vehicle_is_refused():
    with pytest.raises(LookdownError, match="too small to hold a vehicle"):
        desert_dataset(4, side_px=64, gsd_m=0.02)
