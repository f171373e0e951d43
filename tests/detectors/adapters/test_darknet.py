import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from scipy import ndimage

from lookdown.detectors.adapters import darknet
from lookdown.detectors.protocols import SCORE_FLOOR
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections, ious
from tests.detectors.adapters.foreign_checks import (
    SIZES,
    TARGETS,
    as_array,
    assert_agree,
    assert_differentiable,
    trimmed,
)
from tests.foreign_models import CLASSES, SIDE, pictures, region_cfg, write_darknet, yolo_cfg

# OpenCV reads `thresh` as a cut on its output, 0.2 by default for [yolo].
CFGS = {
    "region": region_cfg(),
    "region-oblong": region_cfg(width=128, height=64),
    "yolo": yolo_cfg(thresh=0),
    "yolo-letterbox": yolo_cfg(
        net={"letter_box": 1, "width": 128}, thresh=0, iou_loss="ciou", iou_thresh=0.3
    ),
    "yolo-scaled": yolo_cfg("logistic", thresh=0, new_coords=1, scale_x_y=2),
}


@pytest.fixture
def cfg(tmp_path):
    return Path(write_darknet("model", CFGS["region"], tmp_path))


def darknet_resize(pixels, width, height):
    """CHW. Darknet's `resize_image` spreads the new pixels evenly from the first old one to the last."""
    rows, columns = np.linspace(0, pixels.shape[0] - 1, height), np.linspace(0, pixels.shape[1] - 1, width)
    places = np.meshgrid(rows, columns, indexing="ij")
    return [ndimage.map_coordinates(plane, places, order=1) for plane in pixels.transpose(2, 0, 1)]


def opencv_predict(path, image, network):
    size, pixels = network.size[::-1], as_array(image)
    source = np.array(pixels.shape[1::-1])
    content = (source * min(size / source) + 1e-6).astype(int) if network.letterboxed else np.array(size)
    left, top = corner = (size - content) // 2
    blob = np.full((1, 3, *network.size), 0.5, np.float32)
    blob[..., top : top + content[1], left : left + content[0]] = darknet_resize(pixels / 255, *content)
    net = cv2.dnn.readNetFromDarknet(str(path), str(path.with_suffix(".weights")))
    net.setInput(blob)
    rows = np.concatenate(net.forward(net.getUnconnectedOutLayersNames()))
    index, labels = np.nonzero(rows[:, 5:] > SCORE_FLOOR)
    scores, gain = rows[index, 5 + labels], source / content
    sides = rows[index, 2:4] * size * gain
    starts = (rows[index, :2] * size - corner) * gain - sides / 2
    kept = cv2.dnn.NMSBoxesBatched(np.hstack([starts, sides]), scores, labels, SCORE_FLOOR, 0.45)
    found = Detections.of(np.hstack([starts, starts + sides]), labels, scores)
    return trimmed(found[kept]).clipped(*source)


@pytest.mark.parametrize("name", CFGS)
def test_agrees_with_opencv(name, tmp_path):
    path = Path(write_darknet(name, CFGS[name], tmp_path))
    detector = darknet.load(path)
    assert detector.classes == CLASSES and not detector.traits.unnamed
    for size in SIZES:
        images = pictures(2, *size)
        for image, ours in zip(images, detector.predict(images), strict=True):
            assert_agree(ours, opencv_predict(path, image, detector.network))


def test_another_size_is_as_if_the_cfg_said_so(cfg):
    detector, images = darknet.load(cfg), pictures(1, 70, 131)
    detector.set_input_size((64, 128))
    cfg.write_text(CFGS["region-oblong"])
    assert_agree(detector.predict(images)[0], darknet.load(cfg).predict(images)[0])


@pytest.mark.parametrize(
    ("head", "apart_px", "kept"),
    [
        ({}, 7, 1),
        ({"nms_kind": "greedynms"}, 7, 2),
        ({"nms_kind": "diounms"}, 7, 2),
        ({"nms_kind": "diounms"}, 3, 1),
        ({"nms_kind": "diounms", "beta_nms": 2}, 7, 1),
        ({"nms_kind": "greedynms", "beta_nms": 2}, 7, 2),
    ],
)
def test_suppresses_as_its_nms_kind_says(head, apart_px, kept, monkeypatch):
    detector = darknet.DarknetDetector(yolo_cfg(**head), CLASSES)
    boxes = torch.tensor([[[30.0, 30, 50, 50], [30 + apart_px, 30, 50 + apart_px, 50]]])
    decoded = boxes, torch.eye(4)[[0, 0]][None], torch.tensor([[0.9, 0.8]])
    monkeypatch.setattr(detector, "_decode", lambda *_: decoded)
    assert len(detector.predict(pictures(1, SIDE, SIDE))[0]) == kept


@pytest.mark.parametrize("name", CFGS)
def test_is_differentiable(name, tmp_path):
    assert_differentiable(darknet.load(write_darknet(name, CFGS[name], tmp_path)))


@pytest.mark.parametrize("name", ["region-oblong", "yolo-letterbox", "yolo-scaled"])
def test_fresh_weights_learn_their_targets(name):
    torch.manual_seed(0)
    detector, images = darknet.DarknetDetector(CFGS[name], CLASSES), pictures(2, 70, 131)
    optimiser = torch.optim.Adam(detector.parameters(), 0.02, betas=(0.8, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 80)
    for _ in range(80):
        optimiser.zero_grad()
        sum(detector.losses(images, TARGETS).values()).backward()
        optimiser.step()
        schedule.step()
    found, background = (detections.above(0.5) for detections in detector.eval().predict(images))
    overlap = ious(TARGETS[0].boxes, found.boxes) * (TARGETS[0].labels[:, None] == found.labels)
    assert (overlap.max(axis=1) > 0.7).all() and len(background) == 0


def test_targets_with_no_area_or_outside_the_image_are_ignored(cfg):
    detector, images = darknet.load(cfg), pictures(1, SIDE, SIDE)
    unusable = Detections.of([[5, 5, 5, 20], [200, 200, 220, 220]], [0, 1])
    assert detector.losses(images, [unusable]) == detector.losses(images, [Detections.empty()])


def test_reads_the_old_header_and_untidy_text(cfg):
    images = pictures(1, SIDE, SIDE)
    (expected,) = darknet.load(cfg).predict(images)
    weights = cfg.with_suffix(".weights")
    weights.write_bytes(struct.pack("<4i", 0, 1, 0, 7) + weights.read_bytes()[20:])
    untidy = "# Réseau\n" + cfg.read_text().replace("=", " =\t").replace("]", "] # layer")
    cfg.write_text(untidy, encoding="utf-8-sig", newline="\r\n")
    cfg.with_suffix(".names").unlink()
    detector = darknet.load(cfg)
    assert detector.traits.unnamed and detector.classes == ["0", "1", "2", "3"]
    assert_agree(detector.predict(images)[0], expected)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[reorg]", "[lstm]", "not supported"),
        ("activation=leaky", "activation=plse", "not supported"),
        ("pad=1", "dilation=2", "not supported"),
        ("filters=8", "filters=eight", "not a valid number"),
        ("stride=2", "stride=0", "at least 1"),
        ("layers=-5", "layers=-50", "must name layers"),
        ("pad=1", "pad 1", "key=value"),
    ],
)
def test_a_bad_cfg_is_refused_by_line(cfg, old, new, cause):
    text = cfg.read_text()
    cfg.write_text(text.replace(old, new, 1))
    with pytest.raises(
        LookdownError, match=rf"model\.cfg, line {text.splitlines().index(old) + 1}: .*{cause}"
    ):
        darknet.load(cfg)


def test_a_head_must_fit_its_layer_and_its_names():
    with pytest.raises(LookdownError, match="Set filters=35"):
        darknet.DarknetDetector(region_cfg().replace("classes=4", "classes=2"))
    with pytest.raises(LookdownError, match="4 classes, but 1 are named"):
        darknet.DarknetDetector(region_cfg(), ["car"])


def test_weights_must_be_there_and_of_the_right_length(cfg):
    weights = cfg.with_suffix(".weights")
    whole = weights.read_bytes()
    for data, cause in [(b"", "runs out"), (whole[:-4], "runs out"), (whole + bytes(8), "has 8 more bytes")]:
        weights.write_bytes(data)
        with pytest.raises(LookdownError, match=rf"model\.cfg, line \d+: .*model\.weights {cause}"):
            darknet.load(cfg)
    weights.unlink()
    with pytest.raises(LookdownError, match=r"model\.weights: No such file"):
        darknet.load(cfg)
