import cv2
import numpy as np
import pytest
import torch

import lookdown
from lookdown import LookdownError
from lookdown.detectors.adapters import darknet
from lookdown.detectors.exporting import export
from lookdown.detectors.models.catalogue import Architecture, Training, architecture_for
from lookdown.detectors.models.starting import starting_model
from lookdown.detectors.models.yolt import fitted_anchors
from lookdown.detectors.opening import open_detector
from lookdown.detectors.training_job import TrainingJob
from lookdown.scenes.splits import split
from tests.detectors.adapters.foreign_checks import assert_differentiable
from tests.detectors.stand_ins import CPU, architecture, assert_same, stored_model, untrained
from tests.foreign_models import pictures
from tests.miniatures import scene


def test_a_miniature_finds_vehicles_in_held_out_scenes(site, tmp_path):
    data = lookdown.load_data(site, merge_classes=True)
    parts, training = split(data), Training(model="yolt", width=0.125, steps=200)
    TrainingJob(training, data, parts.train, parts.validation).run(tmp_path, CPU)
    assert lookdown.evaluate(tmp_path, site, merge_classes=True)["map50"] > 0.35


def test_the_default_is_the_published_layout():
    large = [scene("a", [[0, 0, 20, 40]], size=(1000, 600))]
    with torch.device("meta"):
        network = architecture_for(Training(model="yolt"), ["car", "bus"], large).build().network
    convs = [
        (layer.conv.out_channels, layer.conv.kernel_size[0])
        for layer in network.layers
        if hasattr(layer, "conv")
    ]
    assert convs == [
        (32, 3), (64, 3), (128, 3), (64, 1), (128, 3), (256, 3), (128, 1), (256, 3),
        (512, 3), (256, 1), (512, 3), (256, 1), (512, 3), (1024, 3), (1024, 3), (1024, 3), (35, 1),
    ]  # fmt: skip
    assert network.size == (416, 416) and network.heads[0].shape == (35, 26, 26)
    assert network.layers[-4].shape.channels == 4 * 256 + 1024


def test_anchors_follow_the_boxes_either_way_round():
    anchors = fitted_anchors(np.array([[10, 10], [30, 12], [60, 60]] * 9, float))
    assert len(anchors) == 5 and {(10, 10), (30, 12), (12, 30), (60, 60)} <= set(anchors)


def test_its_darknet_files_give_the_same_boxes_here_and_in_opencv(tmp_path):
    folder, images = stored_model(tmp_path, "yolt"), pictures(1, 96, 96)
    opened = open_detector(folder, CPU)
    cfg, weights, _ = export(opened, tmp_path / "out", images)
    assert weights.read_bytes() == (folder / "detector.weights").read_bytes()
    assert_same(open_detector(folder / "detector.cfg", CPU)(images)[0], opened(images)[0])
    network = cv2.dnn.readNetFromDarknet(str(cfg), str(weights))
    network.setInput(images.numpy())
    objectness = opened.model.candidates(images).objectness
    assert np.allclose(np.sort(network.forward()[:, 4]), objectness.sort().values[0], atol=1e-3)


def test_images_of_any_size_are_seen_at_one_scale():
    model, image = untrained(architecture("yolt")).requires_grad_(False), pictures(1, 96, 96)
    small = model.candidates(image[..., :60, :])
    padded = model.candidates(torch.cat([image[..., :60, :], torch.full((1, 3, 36, 96), 0.5)], 2))
    inside = (padded.boxes[..., 1] + padded.boxes[..., 3]) / 2 <= 60
    assert torch.equal(small.boxes, padded.boxes) and torch.equal(
        small.objectness, padded.objectness * inside
    )
    (alone,), (_, tiled) = (
        model.predict(image),
        model.predict(torch.cat([pictures(2, 96, 200, 3), image.expand(2, -1, -1, -1)], 3)),
    )
    wholly = alone[(alone.boxes[:, 0] > 48)][:5].shifted(200, 0)
    assert_same(
        tiled[np.isin(tiled.scores.round(4), wholly.scores.round(4)) & (tiled.boxes[:, 0] > 248)], wholly
    )
    assert_differentiable(model)


@pytest.mark.parametrize("file", ["whole", "other classes", "first layer"])
def test_it_starts_from_darknet_weights(file, tmp_path):
    layout = architecture("yolt")
    earlier = untrained(architecture("yolt", ["a"]) if file == "other classes" else layout)
    _, weights, _ = darknet.save(earlier, tmp_path / "earlier.cfg")
    if file == "first layer":
        weights.write_bytes(weights.read_bytes()[: 20 + 4 * 8 * (4 + 27)])
    model = starting_model(layout, Training(model="yolt", start=str(weights)))
    pairs = zip(model.network.layers, earlier.network.layers, strict=True)
    loaded = [torch.equal(a.conv.weight, b.conv.weight) for a, b in pairs if hasattr(a, "conv")]
    assert loaded == [n < {"whole": 17, "other classes": 16, "first layer": 1}[file] for n in range(17)]


def test_other_starts_are_refused(tmp_path):
    wider = Architecture(**architecture("yolt").model_dump() | {"width": 0.25})
    _, weights, _ = darknet.save(wider.build(), tmp_path / "wider.cfg")
    for start, cause in [
        (str(weights), r"wider\.weights.*another layout"),
        ("coco", "cannot start from coco"),
    ]:
        with pytest.raises(LookdownError, match=cause):
            starting_model(architecture("yolt"), Training(model="yolt", start=start))
