import json
import shutil
from pathlib import Path

import pytest
import torch
from torchvision import models

import lookdown
from lookdown import LookdownError
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.defended.detector import Defended, filters_of
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.opening import open_detector
from tests.detectors.stand_ins import CPU, architecture, assert_same, nudged, stored_model, untrained
from tests.foreign_models import DIFFERENTIABLE, calibrate, pictures
from tests.torchvision_models import tiny

IMAGES = pictures(1, 70, 96)
PATCH = architecture(classes=["patch"])


def _factory(folder):
    (folder / "own.py").write_text(
        "from tests.torchvision_models import tiny\n\ndef make():\n    return tiny('retinanet')\n"
    )
    return f"{folder / 'own.py'}:make"


BASES = {
    "dense": stored_model,
    "darknet": DIFFERENTIABLE["darknet-region"],
    "end-to-end": lambda folder: DIFFERENTIABLE["yolo26"](folder) + ":end-to-end",
    "oriented": DIFFERENTIABLE["yolo11-obb"],
    "function": _factory,
}


def _guard():
    return Masking(untrained(PATCH, seed=1), 0.25)


@pytest.mark.parametrize("kind", BASES)
def test_a_tuned_and_guarded_detector_opens_again_after_a_move(kind, tmp_path):
    trusted = kind == "function"
    (tmp_path / "origin").mkdir()
    base = open_detector(BASES[kind](tmp_path / "origin"), CPU)
    parts = {"tuned": nudged(base), "filter": _guard()}
    save_defended(tmp_path / "a", base, **parts, patch_architecture=PATCH, threshold=0.2, seen=["b"])
    key = open_detector(tmp_path / "a", CPU, trust_code=trusted).fingerprint
    assert str(tmp_path) not in "".join(card.read_text() for card in (tmp_path / "a").rglob("*.json"))
    if kind != "function":
        shutil.rmtree(tmp_path / "origin")
    opened = open_detector((tmp_path / "a").rename(tmp_path / "b"), CPU, trust_code=trusted)
    assert_same(opened(IMAGES)[0], Defended(*parts.values()).predict(IMAGES)[0])
    assert (opened.fingerprint, opened.opaque, opened.model.classes) == (key, base.opaque, base.model.classes)
    assert opened.card.threshold == 0.2
    assert opened.card.training.seen == (["a", "b"] if kind == "dense" else ["b"])


def test_the_copy_of_an_ultralytics_checkpoint_does_not_say_where_it_was_trained(tmp_path):
    file = DIFFERENTIABLE["yolov8"](tmp_path)
    checkpoint = torch.load(file, weights_only=False)
    checkpoint["train_args"] |= {"data": "/secret/data.yaml", "save_dir": Path("/secret/runs"), "box": 3.5}
    checkpoint["git"] = {"origin": "https://example.com/secret.git", "message": "For the secret client"}
    checkpoint["model"].args = dict(checkpoint["train_args"])
    checkpoint["model"].pt_path = "/secret/last.pt"
    checkpoint["model"].yaml["yaml_file"] = r"C:\secret\yolov8n.yaml"
    torch.save(checkpoint, file)
    base = open_detector(file, CPU)
    save_defended(tmp_path / "a", base, filter=Smoothing(), threshold=0.2)
    assert not any(b"secret" in each.read_bytes() for each in (tmp_path / "a").rglob("*.*"))
    copy = open_detector(tmp_path / "a", CPU).base
    assert_same(copy(IMAGES)[0], base(IMAGES)[0])
    assert (copy.model.size, copy.model.model.args.box) == (base.model.size, 3.5)


def test_a_tuned_model_of_our_own_is_an_ordinary_folder(tmp_path):
    base = open_detector(stored_model(tmp_path), CPU)
    tuned = nudged(base)
    save_defended(tmp_path / "a", base, tuned=tuned, threshold=0.2)
    opened = open_detector(tmp_path / "a", CPU)
    assert sorted(file.name for file in (tmp_path / "a").iterdir()) == [
        "detector.json",
        "detector.safetensors",
    ]
    assert_same(opened(IMAGES)[0], tuned.predict(IMAGES)[0])
    assert opened.card.training.start == "scratch" and opened.card.training.key != "first"


def test_defences_stack_and_can_be_evaluated(site, tmp_path):
    first = open_detector(DIFFERENTIABLE["darknet-region"](tmp_path), CPU)
    save_defended(tmp_path / "a", first, filter=_guard(), patch_architecture=PATCH, threshold=0.2)
    second = open_detector(tmp_path / "a", CPU)
    save_defended(tmp_path / "b", second, tuned=nudged(second), filter=Smoothing(1.5), threshold=0.6)
    shutil.rmtree(tmp_path / "a")
    outer, inner = filters_of(open_detector(tmp_path / "b", CPU).model)
    assert (outer.strength, inner.threshold) == (1.5, 0.25)
    assert lookdown.evaluate(tmp_path / "b", site, merge_classes=True)["threshold"] == 0.6
    with pytest.raises(LookdownError, match="is a defended detector"):
        lookdown.train(site, out=tmp_path / "c", start=tmp_path / "b")


def test_a_base_that_changed_or_went_is_refused(tmp_path):
    save_defended(tmp_path / "a", open_detector(_factory(tmp_path), CPU), filter=Smoothing(), threshold=0.2)
    (tmp_path / "own.py").write_text((tmp_path / "own.py").read_text().replace("retinanet", "fcos"))
    with pytest.raises(LookdownError, match=r"own\.py:make, which has changed"):
        open_detector(tmp_path / "a", CPU, trust_code=True)
    (tmp_path / "own.py").unlink()
    with pytest.raises(LookdownError, match=r"a is a defence of .*own\.py does not exist"):
        open_detector(tmp_path / "a", CPU, trust_code=True)


def test_the_base_is_never_written_over(tmp_path):
    folder = stored_model(tmp_path)
    with pytest.raises(LookdownError, match="another --out"):
        save_defended(folder, open_detector(folder, CPU), filter=Smoothing(), threshold=0.2)
    assert json.loads((folder / "detector.json").read_text())["threshold"] == 0.3


def test_an_object_is_stored_only_if_it_is_a_stock_torchvision_model(tmp_path, monkeypatch):
    name = "ssdlite320_mobilenet_v3_large"
    monkeypatch.setattr("lookdown.detectors.adapters.torchvision_zoo.NAMES", [name])
    with torch.random.fork_rng():
        model = models.get_model(name, weights_backbone=None, num_classes=3)
        calibrate(model, lambda images: model.backbone(images))
    base = open_detector(model, CPU)
    save_defended(tmp_path / "a", base, filter=Smoothing(), threshold=0.2)
    assert_same(open_detector(tmp_path / "a", CPU)(IMAGES)[0], base(Smoothing()(IMAGES))[0])
    model.transform.fixed_size = (256, 256)
    for other in (model, tiny("fcos"), lambda images: []):
        with pytest.raises(LookdownError, match=r"file\.py:function"):
            check_storable(open_detector(other, CPU))
