from dataclasses import replace

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from lookdown.metrics.coco import CocoScores
from lookdown.scenes.detections import Detections
from tests.miniatures import scene


def boxes(rng, count):
    corners = rng.uniform(0, 300, (count, 2))
    return np.hstack([corners, corners + rng.uniform(8, 130, (count, 2))])


def random_case(seed, images=12):
    rng = np.random.default_rng(seed)
    scenes, found = [], []
    for number in range(images):
        count, decoys = rng.integers(0, 6), rng.choice([0, 3, 330 if number == 0 else 8])
        truth = Detections.of(boxes(rng, count), rng.integers(0, 3, count))
        truth = replace(truth, outline_areas=truth.sizes.prod(1) * rng.uniform(0.4, 1, count))
        crowd = Detections.of(boxes(rng, number % 2), [1] * (number % 2))
        scenes.append(replace(scene(f"{number}"), truth=truth, ignored=crowd))
        near = Detections.join([truth, truth, crowd])
        guesses = np.vstack([near.boxes + rng.normal(0, 2, near.boxes.shape), boxes(rng, decoys)])
        labels = np.concatenate([near.labels, rng.integers(0, 4, decoys)])
        found.append(Detections.of(guesses, labels, rng.random(len(labels))))
    return scenes, found


def oracle(scenes, found):
    annotations, results = [], []
    for image, (each, detections) in enumerate(zip(scenes, found, strict=True), 1):
        for crowd, part in enumerate((each.truth, each.ignored)):
            for index, (box, label, _) in enumerate(part.rows_xywh()):
                area = box[2] * box[3] if crowd else part.outline_areas[index]
                common = {"image_id": image, "category_id": label, "bbox": box}
                annotations.append({"id": len(annotations) + 1, "area": area, "iscrowd": crowd, **common})
        results += [
            {"image_id": image, "category_id": label, "bbox": box, "score": score}
            for box, label, score in detections.rows_xywh()
        ]
    truth = COCO()
    images, categories = [{"id": n + 1} for n in range(len(scenes))], [{"id": n} for n in range(4)]
    truth.dataset = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    truth.createIndex()
    evaluator = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluator.evaluate()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.stats


@pytest.mark.parametrize("seed", range(4))
def test_the_twelve_numbers_equal_pycocotools(seed):
    scenes, found = random_case(seed)
    ours = [-1 if value is None else value for value in CocoScores(scenes, found, 4).summary().values()]
    assert ours == pytest.approx(oracle(scenes, found).tolist(), abs=1e-9)
    assert 0.05 < ours[0] < 0.95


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


def test_no_detections_score_zero():
    scores = CocoScores([scene("a", [[1, 1, 20, 20]])], [Detections.empty()], 1)
    assert scores.summary()["map"] == 0
    assert scores.resampled(np.ones((1, 1), np.float32), np.zeros(1, int))["map"].tolist() == [0]


def test_the_first_box_of_image_zero_is_matched():
    only = replace(scene("a", [[1, 1, 20, 20]]), id=0)
    assert CocoScores([only], [only.truth], 1).summary()["map"] == pytest.approx(1)
