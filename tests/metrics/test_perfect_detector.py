"""A detector that returns the truth scores 1, however the truth was written down."""

from dataclasses import replace

import numpy as np
import pytest

from lookdown.metrics.coco import CocoScores
from lookdown.metrics.outcomes import Outcome, judge_all
from lookdown.scenes.detections import Detections
from lookdown.scenes.opening import open_data
from lookdown.scenes.scene import ANY_CLASS
from tests.miniatures import ORIENTED_WRITERS, WRITERS, oriented_scene, scene


def assert_perfect(scenes, found, class_count):
    scores = CocoScores(scenes, found, class_count)
    summary = scores.summary()
    assert [summary[name] for name in ("map", "map50", "map75", "mar")] == pytest.approx([1] * 4)
    resampled = scores.resampled(np.full((2, 1), 3, np.float32), np.zeros(len(scenes), int))
    assert np.concatenate(list(resampled.values())) == pytest.approx(1)
    for judged in judge_all(scenes, found, 0.5):
        assert (judged.vehicles == Outcome.FOUND).all() and judged.correct.all()


def random_scene(name, count, rng):
    """Whole-pixel boxes that overlap freely. The last three rows repeat the first three."""
    corners = rng.integers(0, 220, (count, 2))
    boxes = np.hstack([corners, corners + rng.integers(8, 30, (count, 2))])
    labels = rng.integers(0, 2, count)
    return scene(name, np.vstack([boxes, boxes[:3]]), np.append(labels, labels[:3]), size=(256, 256))


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("format_name", [name for name in WRITERS if name != "cowc"])
def test_in_every_format_with_crowded_scenes_and_repeated_rows(tmp_path, format_name, seed):
    rng = np.random.default_rng(seed)
    written = [random_scene(f"site{number}", count, rng) for number, count in enumerate([3, 40, 330])]
    merge = bool(seed)
    data = open_data(WRITERS[format_name](tmp_path, written, ["car", "bus"]), merge_classes=merge)

    # The detector answers with what was written, each target once, and not with what the reader made of it.
    found = []
    for read in data.scenes:
        truth = max(written, key=lambda each: -abs(len(each.truth) - len(read.truth))).truth
        truth = truth[np.unique(truth.boxes, axis=0, return_index=True)[1]]
        first_rows = [abs(read.truth.boxes - box).sum(1).argmin() for box in truth.boxes]
        found.append(
            Detections.of(truth.boxes, read.truth.labels[first_rows], rng.uniform(0.5, 1, len(truth)))
        )
    assert len(data.scenes) == 3
    assert_perfect(data.scenes, found, len(data.classes))


@pytest.mark.parametrize("format_name", ORIENTED_WRITERS)
def test_in_every_format_that_holds_oriented_boxes(tmp_path, format_name):
    rng = np.random.default_rng(0)
    rows = np.column_stack(
        [rng.uniform(20, 44, (120, 2)), rng.uniform(8, 24, (120, 2)), rng.uniform(-1.5, 1.5, 120)]
    )
    written = oriented_scene("site", np.vstack([rows, rows[:3]]))
    data = open_data(ORIENTED_WRITERS[format_name](tmp_path, [written], ["car"]))
    assert data.scenes[0].truth.is_oriented.all()
    assert_perfect(data.scenes, [Detections.of_oriented(rows, [0] * 120, rng.uniform(0.5, 1, 120))], 1)


def test_on_points_that_stand_for_cars(tmp_path):
    boxes = [[x, y, x + 20, y + 20] for x in range(10, 230, 14) for y in range(10, 230, 24)]
    data = open_data(WRITERS["cowc"](tmp_path, [scene("site", boxes, size=(256, 256))], ["car"]))
    assert len(data.scenes[0].truth) == len(boxes) > 100
    assert_perfect(data.scenes, [data.scenes[0].truth], 1)


@pytest.mark.parametrize("oriented", [False, True])
def test_on_thousands_of_targets_in_one_image(oriented):
    rng = np.random.default_rng(0)
    count = 12_000
    rows = np.column_stack(
        [rng.uniform(0, 3000, (count, 2)), rng.uniform(8, 40, (count, 2)), rng.random(count)]
    )
    truth = Detections.of_oriented(rows, [0] * count)
    truth = truth if oriented else truth.upright()
    assert_perfect([replace(scene("a"), truth=truth)], [replace(truth, scores=rng.uniform(0.5, 1, count))], 1)


def test_with_truth_in_an_ignored_region(tmp_path):
    cars = [[5, 5, 25, 15], [60, 40, 80, 50]]
    masked = replace(scene("a", cars), ignored=Detections.of([[50, 30, 96, 64]], [ANY_CLASS]))
    assert_perfect([masked], [masked.truth], 1)

    data = open_data(WRITERS["visdrone"](tmp_path, [masked], ["car"]))
    both = Detections.of(cars, [data.classes.index("car")] * 2)
    assert_perfect(data.scenes, [both], len(data.classes))
    assert_perfect(data.scenes, [both[:1]], len(data.classes))
