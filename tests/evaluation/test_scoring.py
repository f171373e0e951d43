import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import lookdown
from lookdown.detectors.inference import Inference
from lookdown.evaluation.observing import observe
from lookdown.evaluation.scoring import Scorer
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import solid
from lookdown.patches.placement import Placement
from lookdown.runs.checkpoints import Checkpoint
from lookdown.scenes.desert import desert_dataset
from lookdown.scenes.detections import Detections, ious
from tests.miniatures import scene, write_coco

NAMES = [
    *("map", "map50", "map75", "map_small", "map_medium", "map_large"),
    *("mar1", "mar10", "mar", "mar_small", "mar_medium", "mar_large"),
]
CARS = [[0, 0, 16, 16], [40, 0, 56, 16], [70, 0, 86, 16], [70, 40, 86, 56], [40, 40, 56, 56]]
SCENES = [scene(f"{n}", CARS, source=f"{n}") for n in range(6)]
CORNER = Treatment(solid("grey", Placement(kind="scene", size="20px")))


def test_covering_is_told_from_hiding_at_a_distance_and_from_false_alarms():
    clean = [Detections.of(CARS[:4], [0] * 4)] * 6
    found = [Detections.of([CARS[3], [70, 0, 96, 30], [20, 30, 30, 40], [0, 40, 9, 50]], [0] * 4)] * 6
    summary = Scorer(SCENES, 1, 0.5, 0).score(found, CORNER, clean).scores.as_json()
    expected = {
        "recall": 0.2,
        "lost": 0.75,
        "hidden_covered": 0.25,
        "hidden_at_distance": 0.25,
        "distorted": 0.25,
    }
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    assert (summary["added_false_alarms"], summary["f1"]) == pytest.approx((2, 2 / 9))


def test_the_score_that_is_left_counts_boxes_below_the_threshold():
    clean = [Detections.of(CARS[:3], [0] * 3, [0.8, 0.6, 0.4])] * 6
    found = [Detections.of([CARS[0], CARS[2]], [0] * 2, [0.2, 0.4])] * 6
    assert Scorer(SCENES, 1, 0.5, 0).score(found, CORNER, clean).scores.score_left == pytest.approx(0.25 / 2)


def test_differences_are_paired():
    def finding(counts):
        return [Detections.of(CARS[:count], [0] * count) for count in counts]

    scorer, clean = Scorer(SCENES, 1, 0.5, 0), finding([5] * 6)
    patch, control = (
        scorer.score(finding(counts), CORNER, clean) for counts in ([0, 4, 1, 3, 0, 4], [1, 5, 2, 4, 1, 5])
    )
    assert np.ptp(patch.scores.intervals["lost"]) > 0.4
    beyond = scorer.beyond(patch, [control], scorer.score(clean)).lost
    # Every scene loses one more of its five, so what is left is Wilson's interval for 6 of 30.
    assert [beyond.value, beyond.low, beyond.high] == pytest.approx([0.2, 0.095, 0.373], abs=0.001)


def test_saved_detections_give_pycocotools_the_same_twelve_numbers(site, tmp_path):
    document = json.loads((site / "test.json").read_text())
    for image in document["images"]:
        image.update(id=image["id"] * 7, file_name=str(site / image["file_name"]))
    for number, annotation in enumerate(document["annotations"], 1):
        annotation.update(
            id=number, image_id=annotation["image_id"] * 7, category_id=annotation["category_id"] + 10
        )
        annotation["area"] = 500 * (number % 30)
    for category in document["categories"]:
        category["id"] += 10
    (tmp_path / "labels.json").write_text(json.dumps({"info": {}, **document}))
    lookdown.train(site, out=tmp_path / "model", start="scratch", steps=100, batch=8)
    ours = lookdown.evaluate(
        tmp_path / "model", tmp_path / "labels.json", save_detections=tmp_path / "found.json"
    )
    truth = COCO(tmp_path / "labels.json")
    oracle = COCOeval(truth, truth.loadRes(str(tmp_path / "found.json")), "bbox")
    oracle.evaluate()
    oracle.accumulate()
    oracle.summarize()
    assert ours["map50"] > 0.05
    assert [ours[name] for name in NAMES] == pytest.approx(oracle.stats.tolist(), abs=1e-6)


def test_a_stopped_evaluation_carries_on(dense, site, tmp_path, interrupt):
    arguments = (
        lookdown.load_detector(dense).model,
        lookdown.load_data(site).scenes[:50],
        CORNER,
        Inference(torch.device("cpu"), 4),
    )
    unbroken = observe(*arguments)
    interrupt(37)
    with pytest.raises(KeyboardInterrupt):
        observe(*arguments, Checkpoint(tmp_path / "c"))
    blanked = [scene("blank", size=(96, 96))] * 32 + arguments[1][32:]
    resumed = observe(arguments[0], blanked, *arguments[2:], Checkpoint(tmp_path / "c"))
    assert [each.boxes.tolist() for each in resumed] == [each.boxes.tolist() for each in unbroken]


def test_scoring_scenes_that_were_trained_on_is_pointed_out(dense, site):
    assert "not held out" in lookdown.evaluate(dense, site / "train.json", merge_classes=True)["notes"][0]


def test_each_tile_of_a_large_scene_gets_its_own_scene_patch(dense, site, tmp_path):
    CORNER.patch.save(tmp_path / "p.png")
    clean, patched = (
        lookdown.evaluate(dense, site, merge_classes=True, tile=64, patch=p)
        for p in (None, tmp_path / "p.png")
    )
    assert patched["images"] == 4 * clean["images"]


def test_blocks_of_one_large_image_are_saved_under_its_own_id_and_coordinates(dense, tmp_path):
    whole = replace(desert_dataset(12, side_px=800, gsd_m=0.25).scenes[0], split=None)
    folder = write_coco(tmp_path / "data", [whole], ["car", "van", "truck", "bus"])
    scores = lookdown.evaluate(dense, folder, merge_classes=True, save_detections=tmp_path / "found.json")
    found = json.loads((tmp_path / "found.json").read_text())
    boxes = np.array([each["bbox"] for each in found if each["score"] >= scores["threshold"]])
    hits = (
        (ious(np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]), whole.truth.boxes) > 0.3).any(0).sum()
    )
    assert {each["image_id"] for each in found} == {1}
    assert hits >= scores["recall"] * scores["vehicles"] > 0


@pytest.mark.parametrize("scale", ["scale", "image_scale"])
def test_a_percentage_given_as_a_factor_is_refused_before_anything_is_opened(scale):
    with pytest.raises(lookdown.LookdownError, match=r"is 89\.5.* such as 0\.895"):
        lookdown.evaluate("no such detector", "no such data", **{scale: 89.5})
