import copy

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision import models

import lookdown
from lookdown import LookdownError
from lookdown.detectors.adapters import torchvision_zoo
from tests.foreign_models import CLASSES, calibrate, pictures
from tests.torchvision_models import FAMILIES, tiny


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(96, 96), (70, 150)])
def test_detect_agrees_with_torchvision_as_deployed(family, shape, tmp_path):
    pixels = (pictures(1, *shape)[0] * 255).byte()
    Image.fromarray(pixels.permute(1, 2, 0).numpy()).save(tmp_path / "a.png")
    model = tiny(family)
    with torch.no_grad():
        (theirs,) = copy.deepcopy(model).eval()([pixels / 255])
    named = theirs["labels"] > 0
    boxes, labels, scores = (theirs[key][named][:15].numpy() for key in ("boxes", "labels", "scores"))
    ours = lookdown.detect(model, tmp_path / "a.png", threshold=0)[:15]
    assert len(scores) == 15
    assert [each["class"] for each in ours] == [CLASSES[label - 1] for label in labels]
    assert np.allclose([each["score"] for each in ours], scores, atol=1e-4)
    assert np.allclose(
        [each["bbox"] for each in ours], np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]), atol=0.01
    )


@pytest.mark.parametrize("family", FAMILIES)
def test_the_best_candidate_is_the_best_detection(family):
    detector, images = lookdown.load_detector(tiny(family)).model, pictures(1, 70, 150)
    boxes, scores, _ = detector.candidates(images)
    (found,) = detector.predict(images)
    best = boxes[0, scores[0].amax(1).argmax()].numpy().clip(0, [150, 70, 150, 70])
    assert scores.max().item() == pytest.approx(found.scores[0], abs=1e-5)
    assert best == pytest.approx(found.boxes[0], abs=0.1)


def test_the_librarys_score_cut_is_lowered_on_the_copy_only():
    model = tiny("faster-rcnn")
    model.roi_heads.score_thresh = 0.99
    (found,) = lookdown.load_detector(model)(pictures(1, 96, 96))
    assert len(found) > 10 and found.scores.min() < 0.25
    assert model.roi_heads.score_thresh == 0.99


@pytest.mark.parametrize("name", torchvision_zoo.NAMES)
def test_every_name_takes_weights_for_any_number_of_classes(name, monkeypatch, tmp_path):
    build = torchvision_zoo._build
    # Shapes are all that matter here, so nothing is initialised.
    with torch.device("meta"):
        state = build(name, 3).state_dict()
        monkeypatch.setattr(torchvision_zoo, "read_weights", lambda _: state)
        assert torchvision_zoo.load(name, tmp_path, ["car", "van"]).classes == ["car", "van"]


def test_a_bare_checkpoint_is_recognised_and_gives_the_models_own_detections(tmp_path):
    model = models.get_model("ssdlite320_mobilenet_v3_large", weights_backbone=None, num_classes=3).eval()
    torch.save({"model": model.state_dict(), "epoch": 3}, tmp_path / "last.pt")
    images = pictures(1, 60, 90)
    detector = lookdown.load_detector(tmp_path / "last.pt", detector_classes=["car", "van"])
    assert detector(images)[0].scores[:20] == pytest.approx(model(images)[0]["scores"][:20].detach().numpy())
    with pytest.raises(LookdownError, match="do not fit torchvision:ssd300_vgg16"):
        lookdown.load_detector("torchvision:ssd300_vgg16", weights=tmp_path / "last.pt")


def test_ssdlite_opens_as_it_is_built_on_imagenet_weights(tmp_path, monkeypatch):
    trunk = models.mobilenet_v3_large().state_dict()
    monkeypatch.setattr(models.MobileNet_V3_Large_Weights, "get_state_dict", lambda *_, **__: trunk)
    model = models.get_model("ssdlite320_mobilenet_v3_large", num_classes=3)
    calibrate(model, model.backbone)
    torch.save(model.state_dict(), tmp_path / "last.pt")
    images = pictures(1, 60, 90)
    (found,) = lookdown.load_detector(tmp_path / "last.pt")(images)
    assert found.scores[:20] == pytest.approx(model(images)[0]["scores"][:20].detach().numpy())


@pytest.mark.parametrize("family", ["retinanet", "ssd"])
def test_runs_at_another_size(family):
    images = pictures(1, 70, 70)
    resized, _ = lookdown.load_detector(tiny(family), imgsz=128).model.features(images)
    assert resized.image_sizes == [(128, 128)]
