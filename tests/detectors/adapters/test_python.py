from types import SimpleNamespace
from typing import get_args

import numpy as np
import pytest
import torch
from maite.protocols import object_detection
from maite.tasks import predict

import lookdown
from lookdown import LookdownError
from lookdown.detectors.protocols import Differentiable
from lookdown.detectors.traits import Traits
from tests.detectors.stand_ins import stored_model
from tests.foreign_models import pictures

BOX = {"boxes": [[1, 2, 11, 12]], "labels": [0], "scores": [0.9]}


class MaiteModel:
    def __init__(self):
        self.metadata = {"id": "theirs", "index2label": {1: "car", 2: "van"}}

    def __call__(self, batch):
        return [
            SimpleNamespace(boxes=np.array(BOX["boxes"]), labels=[2], scores=np.array([[0, 0.2, 0.8]]))
            for _ in batch
        ]


class Holder:
    classes = ("car",)

    def __init__(self):
        self.network = torch.nn.BatchNorm2d(3)

    def predict(self, images):
        self.network(images)
        return [BOX for _ in images]


def test_a_maite_model_brings_its_class_names_and_is_a_black_box():
    detector = lookdown.load_detector(MaiteModel())
    (found,) = detector(pictures(1, 32, 32))
    assert (detector.model.classes[found.labels[0]], found.scores[0]) == ("van", pytest.approx(0.8))
    assert not isinstance(detector.model, Differentiable)


def test_a_protocol_objects_network_is_left_alone():
    theirs = Holder()
    assert lookdown.load_detector(theirs)(pictures(2, 32, 32))[1].boxes.tolist() == BOX["boxes"]
    assert theirs.network.training and theirs.network.num_batches_tracked == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"boxes": [[5, 5, 2, 2]]}, "ends before it starts"),
        ({"boxes": [[1, 2, 3, 4, 0.5]] * 4}, "has the shape"),
        ({"oriented": [[5, 5, -4, 2, 0]]}, "ends before it starts"),
        ({"scores": [90]}, "outside 0 to 1"),
        ({"labels": [0, 0]}, "lengths differ"),
        ({"labels": [3]}, "--detector-classes"),
    ],
)
def test_a_wrong_output_is_explained(change, message):
    with pytest.raises(LookdownError, match=message):
        lookdown.load_detector(lambda batch: [BOX | change for _ in batch])(pictures(1, 32, 32))


@pytest.mark.parametrize("given", [[[20, 10, 8, 4, np.pi / 2]], [[[22, 6], [22, 14], [18, 14], [18, 6]]]])
def test_a_callable_may_give_oriented_boxes_or_their_corners(given):
    outputs = [
        {"oriented": given, "labels": [0], "scores": [0.9]},
        {"oriented": [], "labels": [], "scores": []},
    ]
    detector = lookdown.load_detector(lambda batch: outputs)
    found, nothing = detector.model.predict(pictures(2, 32, 32))
    assert found.boxes[0] == pytest.approx([18, 6, 22, 14], abs=1e-4) and found.is_oriented.all()
    assert len(nothing) == 0 and detector.traits.oriented


def test_an_objects_optional_members_become_its_traits():
    theirs = Holder()
    theirs.input_px, theirs.tile_px, theirs.safe_in_bfloat16 = 640, 512, True
    assert lookdown.load_detector(theirs).traits == Traits(input_px=640, tile_px=512, safe_in_bfloat16=True)


def test_a_size_is_refused_where_lookdown_does_not_resize(tmp_path):
    for detector in (Holder(), stored_model(tmp_path), stored_model(tmp_path, "faster-rcnn-lite")):
        with pytest.raises(LookdownError, match="--imgsz"):
            lookdown.load_detector(detector, imgsz=320)


def test_a_users_file_can_import_its_neighbours_and_print(tmp_path, cli, site):
    (tmp_path / "my_boxes.py").write_text(f"BOX = {BOX}")
    (tmp_path / "mine.py").write_text(
        "from my_boxes import BOX\ndef load():\n    return lambda batch: [print('hi') or BOX for _ in batch]"
    )
    image = next(site.rglob("*.png"))
    code, out, _ = cli("detect", f"{tmp_path}/mine.py:load", image, "--json", "--detector-classes", "car")
    assert code == 0 and out.startswith('[{"image"') and '"bbox": [1.0, 2.0, 10.0, 10.0]' in out
    code, _, error = cli("detect", f"{tmp_path}/mine.py:other", image)
    assert code == 2 and "mine.py:other failed" in error


def test_our_detectors_and_data_sets_meet_maites_protocols(dense, site):
    detector, data = lookdown.load_detector(dense), lookdown.load_data(site, merge_classes=True)
    assert isinstance(detector, object_detection.Model)
    assert isinstance(data, object_detection.Dataset)
    predictions, _ = predict(model=detector, dataset=data, batch_size=8)
    found = [each for batch in predictions for each in batch]
    assert len(found) == len(data) and isinstance(
        found[0], get_args(object_detection.ObjectDetectionTarget)[0]
    )
    assert sum(len(each.above(0.5)) for each in found) > len(data) / 2
