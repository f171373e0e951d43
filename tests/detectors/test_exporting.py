import sys

import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch

from lookdown import LookdownError
from lookdown.detectors.adapters.ultralytics import import_ultralytics
from lookdown.detectors.copying import frozen_copy
from lookdown.detectors.defended.detector import Defended
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.exporting import check_exportable, export
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import as_array, assert_agree
from tests.detectors.stand_ins import (
    CPU,
    MagentaFinder,
    architecture,
    assert_same,
    nudged,
    stored_model,
    untrained,
)
from tests.foreign_models import DIFFERENTIABLE, SIDE, pictures
from tests.torchvision_models import tiny

SAMPLE = pictures(1, 64, 64)
OTHER_SIZES = [pictures(1, 70, 131), pictures(1, 150, 90)]


def _run(path, images):
    return onnxruntime.InferenceSession(path).run(None, {"images": images.numpy()})


@pytest.mark.parametrize("model", ["dense", "faster-rcnn-lite"])
def test_our_own_models_run_in_onnx_runtime_at_any_size(model, tmp_path):
    opened = open_detector(stored_model(tmp_path, model), CPU)
    (path,) = export(opened, tmp_path / "out", SAMPLE)
    again = open_detector(path, CPU)
    assert again.model.classes == opened.model.classes
    for images in OTHER_SIZES:
        assert_agree(Detections.of(*_run(path, images)), opened(images)[0])
        assert_agree(again(images)[0], opened(images)[0])


def test_filters_run_in_onnx_runtime_at_any_size_in_front_of_any_detector(tmp_path):
    guard = Masking(untrained(architecture(classes=["patch"]), seed=1), 0.25)
    model = Defended(Defended(MagentaFinder(), Smoothing()), guard)
    first, second = export(OpenDetector("stacked", model, CPU), tmp_path, SAMPLE)
    for images in [*OTHER_SIZES, torch.full((1, 3, 40, 40), 0.5)]:
        masked, score = _run(first, images)
        assert np.allclose(masked, guard(images), atol=1e-4)
        assert np.allclose(score, guard.patch_detector.predict(images)[0].scores[0], atol=1e-4)
        assert np.allclose(_run(second, images)[0], Smoothing()(images), atol=1e-4)
    assert not torch.equal(guard(OTHER_SIZES[0]), OTHER_SIZES[0])


@pytest.mark.parametrize("model", ["dense", "yolt"])
def test_an_exported_guard_passes_an_image_with_no_patch(model, tmp_path):
    guard, images = Masking(untrained(architecture(model, ["patch"])), 1.0), OTHER_SIZES[0]
    (path,) = export(OpenDetector("guarded", Defended(MagentaFinder(), guard), CPU), tmp_path, images)
    masked, score = _run(path, images)
    assert np.array_equal(masked, images)
    assert np.allclose(score, guard.patch_detector.predict(images)[0].scores[0], atol=1e-4)


def test_torchvision_weights_load_strictly_into_the_stock_model(tmp_path):
    opened = OpenDetector("tuned", nudged(open_detector(tiny("faster-rcnn"), CPU)), CPU)
    (path,) = export(opened, tmp_path, SAMPLE)
    stock = tiny("faster-rcnn").eval().requires_grad_(False)
    stock.load_state_dict(safetensors.torch.load_file(path))
    (found,) = stock(list(SAMPLE))
    theirs = Detections.of(found["boxes"], found["labels"] - 1, found["scores"])
    assert_same(theirs[:20], opened(SAMPLE)[0][:20])


@pytest.mark.parametrize(("kind", "head"), [("yolov8", ""), ("yolo26", ":end-to-end")])
def test_a_tuned_yolo_runs_in_ultralytics_and_in_our_adapter(kind, head, tmp_path):
    threads, checkpoint = torch.get_num_threads(), DIFFERENTIABLE[kind](tmp_path)
    base = open_detector(checkpoint + head, CPU)
    save_defended(tmp_path / "tuned", base, tuned=nudged(base), threshold=0.2)
    opened = open_detector(tmp_path / "tuned", CPU)
    weights, graph = export(opened, tmp_path / "out", SAMPLE)
    assert torch.get_num_threads() == threads
    library, images = import_ultralytics(), pictures(1, 110, 131)
    loaded = library.YOLO(checkpoint)
    loaded.model.end2end = bool(head)
    loaded.model.fuse().load_state_dict(safetensors.torch.load_file(weights))
    settings = {"imgsz": SIDE, "conf": SCORE_FLOOR, "max_det": MAX_DETECTIONS, "device": "cpu"}
    (ours,) = opened(images)
    assert not np.allclose(ours.scores[:10], base(images)[0].scores[:10], atol=0.01)
    assert_agree(open_detector(graph, CPU)(images)[0][:40], ours[:40])
    for oracle in (library.YOLO(graph), loaded):
        theirs = oracle.predict(as_array(images[0].flip(0)), **settings)[0].boxes.numpy()
        assert_agree(Detections.of(theirs.xyxy, theirs.cls, theirs.conf)[:40], ours[:40])
    torch.set_num_threads(threads)


def test_an_onnx_file_can_be_guarded_and_stored(tmp_path):
    (graph,) = export(open_detector(stored_model(tmp_path), CPU), tmp_path / "out", SAMPLE)
    base = open_detector(graph, CPU)
    save_defended(tmp_path / "smoothed", base, filter=Smoothing(), threshold=0.2)
    graph.unlink()
    opened = open_detector(tmp_path / "smoothed", CPU)
    assert not hasattr(opened.model, "candidates")
    assert_same(frozen_copy(opened.model).predict(SAMPLE)[0], base(Smoothing()(SAMPLE))[0])


def test_what_cannot_be_exported_is_known_up_front(tmp_path, monkeypatch):
    with pytest.raises(LookdownError, match="cannot be exported"):
        check_exportable(open_detector(MagentaFinder(), CPU))
    monkeypatch.setitem(sys.modules, "onnx", None)
    stock = open_detector(tiny("fcos"), CPU)
    check_exportable(stock)
    for arguments in [(stock, True), (open_detector(stored_model(tmp_path), CPU),)]:
        with pytest.raises(LookdownError, match=r'pip install "onnx>='):
            check_exportable(*arguments)
