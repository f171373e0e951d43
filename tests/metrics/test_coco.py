from dataclasses import replace

import numpy as np
import pytest
import shapely
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lookdown.metrics.coco import CocoScores
from lookdown.scenes.detections import Detections
from lookdown.scenes.oriented import corners_of
from tests.miniatures import scene


def boxes(rng, count):
    corners = rng.uniform(0, 300, (count, 2))
    return np.hstack([corners, corners + rng.uniform(8, 130, (count, 2))])


def random_case(seed, images=12):
    rng = np.random.default_rng(seed)
    scenes, found = [], []
    for number in range(images):
        count = rng.integers(0, 6)
        decoys = rng.choice([0, 3, 250 if number == 0 else 8])
        truth = Detections.of(boxes(rng, count), rng.integers(0, 3, count))
        truth = replace(truth, outline_areas=truth.sizes.prod(1) * rng.uniform(0.4, 1, count))
        crowd = Detections.of(boxes(rng, number % 2), [1] * (number % 2))
        scenes.append(replace(scene(f"{number}"), truth=truth, ignored=crowd))
        near = Detections.join([truth, truth, crowd])
        guesses = np.vstack([near.boxes + rng.normal(0, 2, near.boxes.shape), boxes(rng, decoys)])
        labels = np.concatenate([near.labels, rng.integers(0, 4, decoys)])
        found.append(Detections.of(guesses, labels, rng.random(len(labels))))
    return scenes, found


def oracle(scenes, found, cap=100, ious=None):
    """pycocotools' twelve scores. `ious(detections, truths)` replaces its own measure of overlap."""
    annotations, results = [], []
    for image, (each, detections) in enumerate(zip(scenes, found, strict=True), 1):
        for crowd, part in enumerate((each.truth, each.ignored)):
            for index, (box, label, _) in enumerate(part.rows_xywh()):
                area = box[2] * box[3] if crowd else part.outline_areas[index]
                common = {
                    "image_id": image,
                    "category_id": label,
                    "bbox": box,
                    "turned": part.rectangles[index],
                }
                annotations.append({"id": len(annotations) + 1, "area": area, "iscrowd": crowd, **common})
        results += [
            {"image_id": image, "category_id": label, "bbox": box, "score": score, "turned": turned}
            for (box, label, score), turned in zip(detections.rows_xywh(), detections.rectangles, strict=True)
        ]
    truth = COCO()
    images = [{"id": n + 1} for n in range(len(scenes))]
    categories = [{"id": n} for n in range(4)]
    truth.dataset = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    truth.createIndex()
    evaluator = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluator.params.maxDets = [1, 10, cap]
    if ious:
        evaluator.computeIoU = lambda *key: ious(
            sorted(evaluator._dts[key], key=lambda each: -each["score"]), evaluator._gts[key]
        )
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    # Its summary looks for a cap of 100 when it takes the first score.
    precision = evaluator.eval["precision"][..., 0, -1]
    return np.array([precision[precision > -1].mean(), *evaluator.stats[1:]])


def twelve(scenes, found):
    return [-1 if value is None else value for value in CocoScores(scenes, found, 4).summary().values()]


@pytest.mark.parametrize("seed", range(4))
def test_the_twelve_numbers_equal_pycocotools(seed):
    scenes, found = random_case(seed)
    ours = twelve(scenes, found)
    assert ours == pytest.approx(oracle(scenes, found).tolist(), abs=1e-9)
    assert 0.05 < ours[0] < 0.95


def packed_case(seed, count):
    """Boxes on a coarse grid, near the limits of COCO's sizes, so that overlaps and scores are often tied."""
    rng = np.random.default_rng(seed)

    def on_grid(count):
        corners = 4 * rng.integers(0, 5, (count, 2))
        return np.hstack([corners, corners + 4 * rng.integers(6, 11, (count, 2))])

    truth = Detections.of(on_grid(count), rng.integers(0, 2, count))
    truth = replace(truth, outline_areas=truth.sizes.prod(1))
    packed = replace(scene("a"), truth=truth, ignored=Detections.of(on_grid(2), [0, 1]))
    found = [
        Detections.of(on_grid(2 * count), rng.integers(0, 2, 2 * count), rng.integers(1, 9, 2 * count) / 8)
    ]
    return [packed, packed], [found[0], found[0][::2]]


@pytest.mark.parametrize("seed", range(8))
def test_ties_crowds_and_sizes_are_settled_as_pycocotools_settles_them(seed):
    case = packed_case(seed, 20)
    assert twelve(*case) == pytest.approx(oracle(*case).tolist(), abs=1e-9)


def test_crowded_images_score_as_pycocotools_would_without_its_cap():
    case = packed_case(0, 120)
    assert twelve(*case) == pytest.approx(oracle(*case, cap=1000).tolist(), abs=1e-9)


def test_oriented_boxes_score_as_pycocotools_would_with_shapelys_overlaps():
    rng = np.random.default_rng(0)
    rows = np.column_stack(
        [rng.uniform(0, 150, (40, 2)), rng.uniform(10, 70, (40, 2)), rng.uniform(-3, 3, 40)]
    )
    truth = Detections.of_oriented(rows, rng.integers(0, 2, 40))
    scenes = [replace(scene("a"), truth=replace(truth, outline_areas=truth.sizes.prod(1)))]
    found = Detections.of_oriented(
        rows + rng.normal(0, [2, 2, 1, 1, 0.2], (40, 5)), truth.labels, rng.random(40)
    )

    def rotated(detections, truths):
        first, second = (
            shapely.polygons(corners_of(np.array([each["turned"] for each in side], float).reshape(-1, 5)))
            for side in (detections, truths)
        )
        first = first[:, None]
        return shapely.area(shapely.intersection(first, second)) / shapely.area(shapely.union(first, second))

    assert twelve(scenes, [found]) == pytest.approx(oracle(scenes, [found], ious=rotated).tolist(), abs=1e-9)
    mixed = twelve(scenes, [found.upright()])
    assert mixed == pytest.approx(oracle(scenes, [found]).tolist(), abs=1e-9)
    assert abs(mixed[0] - twelve(scenes, [found])[0]) > 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_resample_equals_scoring_real_copies_of_its_sources(seed):
    scenes, found = random_case(seed)
    source_of = np.arange(len(scenes)) // 2
    weights = np.array([[1, 1, 1, 1, 1, 1], [0, 3, 0, 1, 2, 0], [2, 0, 0, 0, 0, 4]], np.float32)
    resampled = CocoScores(scenes, found, 4).resampled(weights, source_of)
    for row, times in enumerate(weights.astype(int)):
        drawn = np.repeat(np.arange(len(scenes)), times[source_of])
        expected = oracle([scenes[i] for i in drawn], [found[i] for i in drawn])
        ours = [resampled[name][row] for name in ("map", "map50", "mar")]
        assert ours == pytest.approx(expected[[0, 1, 8]].tolist(), abs=1e-6)


def test_probiou_forgives_a_box_that_the_true_iou_does_not():
    scenes = [replace(scene("a"), truth=Detections.of_oriented([[40, 30, 30, 12, 0.5]], [0]))]
    found = [Detections.of_oriented([[40, 30, 45, 18, 0.5]], [0])]
    assert CocoScores(scenes, found, 1).summary()["map50"] == 0
    assert CocoScores(scenes, found, 1, probiou=True).summary()["map50"] == 1


def test_no_detections_score_zero():
    scores = CocoScores([scene("a", [[1, 1, 20, 20]])], [Detections.empty()], 1)
    assert scores.summary()["map"] == 0
    assert scores.resampled(np.ones((1, 1), np.float32), np.zeros(1, int))["map"].tolist() == [0]


def test_the_first_box_of_image_zero_is_matched():
    only = replace(scene("a", [[1, 1, 20, 20]]), id=0)
    assert CocoScores([only], [only.truth], 1).summary()["map"] == pytest.approx(1)
