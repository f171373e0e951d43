import json

import pytest

from lookdown.scenes.opening import open_data
from lookdown.scenes.summary import summarise
from tests.miniatures import scene, write_coco


def test_everything_changed_is_accounted_for(tmp_path):
    boxes = [[0, 0, 20, 10], [86, 0, 99, 5], [5, 5, 5, 9], [200, 0, 210, 9]]
    write_coco(tmp_path, [scene("a", boxes, gsd_m=0.2), scene("b")], ["car", "bus"])
    summary = json.loads(json.dumps(summarise(open_data(tmp_path)).as_json(), allow_nan=False))
    assert (summary["images"], summary["boxes"], summary["classes"]) == (2, 2, {"car": 2, "bus": 0})
    assert summary["object_length_m"] == {"min": 2, "median": 3, "max": 4}
    assert [(note["reason"], note["where"][0][-3:]) for note in summary["clipped"] + summary["skipped"]] == [
        ("box crosses the image's edge", "[1]"),
        ("box has no area", "[2]"),
        ("box is outside its image", "[3]"),
    ]
    assert summary["splits"] is None and "too few source scenes" in summary["notes"][0]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("oirds", {"format": "coco", "images": 893, "boxes": 1769, "gsd_m": 0.15}),
        ("aerial-cars", {"format": "yolo", "images": 25, "boxes": 660}),
        ("formats/dota", {"format": "dota", "boxes": 64, "gsd_m": 0.26617}),
        ("formats/visdrone", {"format": "visdrone", "boxes": 81, "ignored": 5}),
        ("formats/geotiff", {"format": "images", "images": 2, "white_level": 2047}),
    ],
)
def test_real_samples(real_data, name, expected):
    summary = summarise(open_data(real_data / name)).as_json()
    assert {key: summary[key] for key in expected} == expected and not summary["skipped"]
