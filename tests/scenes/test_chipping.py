from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lookdown import LookdownError
from lookdown.scenes.chipping import chips, crop, tile_windows
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.resampling import coarsened, resized
from lookdown.scenes.scene import Scene, Window
from lookdown.scenes.selection import Selection
from tests.miniatures import scene


@given(st.integers(1, 400), st.integers(1, 400), st.integers(32, 128), st.integers(0, 24))
def test_tiles_cover_the_image_and_overlap(width, height, side, overlap):
    covered = np.zeros((height, width), bool)
    windows = tile_windows(width, height, side, overlap)
    for x, y, w, h in windows:
        assert x + w <= width and y + h <= height
        covered[y : y + h, x : x + w] = True
    assert covered.all()
    assert (np.diff(sorted({window.x for window in windows})) <= side - overlap).all()


def test_a_chip_keeps_pixels_source_and_resolution_and_ignores_slivers():
    whole = scene("a", [[30, 10, 50, 30], [55, 10, 95, 30]], gsd_m=0.2)
    chip = crop(whole, Window(20, 0, 40, 40))
    assert np.array_equal(chip.read(), whole.read()[:, :40, 20:60])
    assert (chip.truth.boxes.tolist(), chip.ignored.boxes.tolist()) == (
        [[10, 10, 30, 30]],
        [[35, 10, 40, 30]],
    )
    assert {(each.source, each.gsd_m) for each in chips(whole, 40)} == {(whole.source, 0.2)}


def test_coarsening_averages_light_and_not_srgb():
    check = (np.indices((64, 64)).sum(0) % 2 * 255).astype(np.uint8)[..., None].repeat(3, 2)
    coarse = coarsened(Scene(1, "a", "a", ArrayRaster(check), gsd_m=0.15), 0.3)
    assert (coarse.width, coarse.gsd_m) == (32, pytest.approx(0.3))
    assert coarse.read().mean() == pytest.approx(0.735, abs=0.005)


def test_a_scene_is_never_made_finer():
    with pytest.raises(LookdownError, match="cannot be made finer"):
        coarsened(scene("a", gsd_m=0.3), 0.15)


@pytest.mark.parametrize("scale", [0.4, 0.895, 1.3])
def test_a_resized_window_is_that_part_of_the_whole(scale):
    changed = resized(scene("a", [[0, 0, 96, 64]]), scale)
    assert np.allclose(changed.read(Window(5, 3, 20, 11)), changed.read()[:, 3:14, 5:25], atol=1e-4)
    assert changed.truth.boxes[0, 2:].tolist() == pytest.approx([changed.width, changed.height])


def test_crops_and_resampling_keep_oriented_boxes_and_the_view_angle():
    truth = Detections.of_oriented([[50, 30, 20, 8, 0.5]], [0])
    whole = replace(scene("a", view_angle_deg=20), truth=truth)
    part = resized(crop(whole, Window(20, 10, 60, 40)), 0.5)
    assert part.truth.oriented[0].tolist() == pytest.approx([15, 10, 10, 4, 0.5])
    assert part.view_angle_deg == 20


def test_a_selections_key_follows_all_that_decides_a_result():
    plain = scene("a", [[40, 20, 60, 40]])
    variants = [
        plain,
        replace(plain, truth=replace(plain.truth, oriented=np.float32([[50, 30, 20, 8, 0.8]]))),
        replace(plain, truth=replace(plain.truth, oriented=np.float32([[50, 30, 20, 8, -0.8]]))),
        replace(plain, truth=replace(plain.truth, outline_areas=np.float32([160]))),
        replace(plain, ignored=plain.truth),
        replace(plain, view_angle_deg=40),
        replace(plain, gsd_m=0.2),
        replace(plain, source="b"),
    ]
    keys = [Selection.of([variant]).key for variant in variants]
    assert len(set(keys)) == len(variants)
    assert Selection.of([replace(plain, name="renamed")]).key == keys[0]


def test_a_cap_spreads_over_sources_and_prefers_vehicles():
    scenes = [scene(f"big_{n}", [[0, 0, 9, 9]] if n % 2 else [], source="big") for n in range(30)]
    scenes += [scene(f"{n}", [[0, 0, 9, 9]], source=f"{n}") for n in range(4)]
    chosen = Selection.of(scenes, 6)
    assert (len(chosen.sources), chosen.vehicles, chosen.available) == (5, 6, 34)
