import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
import yaml

from lookdown.detectors.adapters import onnx, ultralytics
from lookdown.detectors.adapters.resizing import stretch
from lookdown.detectors.adapters.ultralytics.library import import_openvino
from lookdown.detectors.defended.bases import check_storable
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.opening import open_detector
from lookdown.detectors.protocols import SCORE_FLOOR, UNCAPPED, Differentiable
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import (
    SIZES,
    TARGETS,
    as_array,
    assert_agree,
    assert_differentiable,
    from_ultralytics,
    without_masks,
)
from tests.detectors.stand_ins import CPU
from tests.foreign_models import CLASSES, SIDE, pictures, write_ultralytics, write_ultralytics_rt_detr

HEADS = [
    ("yolov8n", False),
    ("yolo11n", False),
    ("yolo26n", False),
    ("yolo26n", True),
    ("yolov10n", True),
    ("yolov8n-obb", False),
    ("yolo26n-obb", True),
    ("yolov8n-seg", False),
    ("grey", False),
    ("rtdetr", False),
]
ONLY_COMPARED = [("yolo26n-obb", False), ("yolo26n-seg", True), ("yolov8n-pose", False)]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ultralytics")
    written = {
        "grey": write_ultralytics("yolov8n.yaml", tmp_path_factory.mktemp("grey"), channels=1),
        "rtdetr": write_ultralytics_rt_detr(folder),
    }
    names = dict(HEADS + ONLY_COMPARED).keys() - written.keys()
    return written | {name: write_ultralytics(f"{name}.yaml", folder) for name in names}


def library_model(path):
    library = ultralytics.import_ultralytics()
    return (library.RTDETR if "rtdetr" in path else library.YOLO)(path)


def assert_predicts_as(detector, oracle, sizes=SIZES, **options):
    options |= without_masks(oracle)
    for size in sizes:
        images = pictures(2, *size)
        arrays = [as_array(image.flip(0)) for image in images]
        results = oracle.predict(arrays, conf=SCORE_FLOOR, max_det=UNCAPPED, device="cpu", **options)
        for ours, result in zip(detector.predict(images), results, strict=True):
            assert_agree(ours, from_ultralytics(result), at_least=5)


@pytest.fixture(autouse=True)
def threads_kept():
    """Ultralytics' own predictor, the oracle here, sets torch's thread count."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("name", "end_to_end"), HEADS + ONLY_COMPARED)
def test_agrees_with_ultralytics(checkpoints, name, end_to_end):
    detector = ultralytics.load(checkpoints[name], end_to_end)
    assert (detector.classes, detector.traits.input_px, detector.end_to_end) == (CLASSES, SIDE, end_to_end)
    assert detector.traits.oriented == name.endswith("obb")
    assert detector.traits.channels == (1 if name == "grey" else 3)
    assert_predicts_as(detector, library_model(checkpoints[name]), **({"nms": False} if end_to_end else {}))


@pytest.mark.parametrize(("name", "imgsz"), [("yolov8n-obb", 150), ("yolov8n", (64, 160)), ("rtdetr", 128)])
def test_runs_at_another_size(checkpoints, name, imgsz):
    opened = open_detector(checkpoints[name], CPU, imgsz=imgsz)
    assert_predicts_as(opened.model, library_model(checkpoints[name]), SIZES[2:], imgsz=imgsz)
    assert opened.key != open_detector(checkpoints[name], CPU).key


@pytest.mark.parametrize("name", ["yolov8n-obb", "rtdetr"])
def test_an_object_is_a_white_box_and_is_left_alone(checkpoints, name, tmp_path):
    theirs = library_model(checkpoints[name])
    theirs.overrides["imgsz"] = 128
    opened = open_detector(theirs, CPU)
    assert isinstance(opened.model, Differentiable) and not theirs.model.is_fused()
    assert_predicts_as(opened.model, theirs, SIZES[2:])
    save_defended(tmp_path, opened, filter=Smoothing(), threshold=0.2)
    assert_predicts_as(open_detector(tmp_path, CPU).model.base, theirs, SIZES[2:3])


def test_a_function_may_return_an_object(checkpoints, tmp_path):
    code = f"from ultralytics import YOLO\ndef make():\n    return YOLO({checkpoints['yolov8n']!r})\n"
    (tmp_path / "mine.py").write_text(code)
    opened = open_detector(f"{tmp_path / 'mine.py'}:make", CPU)
    assert_predicts_as(opened.model, library_model(checkpoints["yolov8n"]), SIZES[:1])
    assert isinstance(opened.model, Differentiable) and opened.why_not_reusable is None


def test_an_object_that_is_more_than_its_checkpoint_is_not_taken_for_it(checkpoints):
    class Guarded(ultralytics.import_ultralytics().YOLO):
        def predict(self, source, **options):
            return []

    with pytest.raises(LookdownError, match="its own `predict`"):
        open_detector(Guarded(checkpoints["yolov8n"]), CPU)
    retrained = library_model(checkpoints["yolov8n"])
    next(retrained.model.parameters()).data *= 2
    with pytest.raises(LookdownError, match="could not build again"):
        check_storable(open_detector(retrained, CPU))


def test_a_head_that_ultralytics_decodes_in_another_way_is_refused(checkpoints, monkeypatch):
    head = ultralytics.import_ultralytics().nn.modules.Detect
    monkeypatch.setattr(head, "decode_bboxes", lambda self, boxes, *_: boxes)
    with pytest.raises(LookdownError, match="cannot run the Detect head"):
        ultralytics.load(checkpoints["yolov8n"])


@pytest.mark.filterwarnings("ignore::torch.jit.TracerWarning", "ignore::DeprecationWarning")
def test_an_openvino_export_is_a_black_box_that_can_be_defended(checkpoints, tmp_path):
    folder = export_to_openvino(checkpoints["yolov8n-obb"], tmp_path)
    opened = open_detector(folder, CPU)
    assert "openvino_telemetry" not in sys.modules
    assert opened.traits.oriented and not isinstance(opened.model, Differentiable)
    assert_predicts_as(opened.model, library_model(str(folder)), SIZES[2:])
    with pytest.raises(LookdownError, match="exported for 96 x 96"):
        open_detector(folder, CPU, imgsz=128)
    save_defended(tmp_path / "smoothed", opened, filter=Smoothing(), threshold=0.2)
    assert open_detector(tmp_path / "smoothed", CPU).base.key == opened.key


def export_to_openvino(checkpoint, tmp_path):
    """By way of ONNX, which is far quicker than Ultralytics' own way."""
    openvino = import_openvino()
    graph = library_model(shutil.copy(checkpoint, str(tmp_path))).export(
        format="onnx", imgsz=SIDE, simplify=False
    )
    folder = tmp_path / "best_openvino_model"
    openvino.save_model(openvino.Core().read_model(graph), folder / "best.xml", compress_to_fp16=False)
    (folder / "metadata.yaml").write_text(yaml.safe_dump(dict(onnx.Graph(Path(graph)).metadata)))
    return folder


def test_a_missing_runtime_is_named_and_not_installed(tmp_path, monkeypatch):
    metadata = json.dumps({"task": "detect", "names": {0: "car"}, "imgsz": [96, 96]})
    with zipfile.ZipFile(tmp_path / "best.tflite", "w") as archive:
        archive.writestr("metadata.json", metadata)
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *command, **_: started.append(command))
    with pytest.raises(LookdownError, match=r"best\.tflite needs ai_edge_litert"):
        open_detector(tmp_path / "best.tflite", CPU)
    assert not started


@pytest.mark.parametrize(("name", "end_to_end"), HEADS)
def test_is_differentiable(checkpoints, name, end_to_end):
    assert_differentiable(ultralytics.load(checkpoints[name], end_to_end))


@pytest.mark.parametrize(("name", "end_to_end"), [("yolov8n", False), ("yolo26n", True)])
def test_losses_are_the_training_losses(checkpoints, name, end_to_end):
    model, _ = ultralytics.import_ultralytics().nn.tasks.load_checkpoint(checkpoints[name])
    model.args = SimpleNamespace(**model.args)
    images = pictures(2, 64, SIDE)
    boxes = torch.tensor([[25, 24, 30, 24], [68, 40, 16, 20]]) / torch.tensor([SIDE, 64] * 2)
    batch = {"img": images, "batch_idx": torch.zeros(2), "cls": torch.tensor([0.0, 2.0]), "bboxes": boxes}
    ours = ultralytics.load(checkpoints[name], end_to_end).losses(images, TARGETS)
    torch.testing.assert_close(list(ours.values()), list(model.loss(batch)[1].values()), rtol=1e-3, atol=1e-4)


def test_oriented_losses_are_the_training_losses(checkpoints):
    library = ultralytics.import_ultralytics()
    model, _ = library.nn.tasks.load_checkpoint(checkpoints["yolov8n-obb"])
    model.args = SimpleNamespace(**model.args)
    images = pictures(2, 64, SIDE)
    truth = Detections.of_oriented([[30, 30, 14, 36, 2.9], [68, 40, 30, 12, -1.2]], [0, 2])
    boxes = torch.from_numpy(library.utils.ops.xyxyxyxy2xywhr(truth.corners)).float()
    boxes /= torch.tensor([SIDE, 64, SIDE, 64, 1])
    batch = {"img": images, "batch_idx": torch.zeros(2), "cls": torch.tensor([0.0, 2.0]), "bboxes": boxes}
    ours = ultralytics.load(checkpoints["yolov8n-obb"]).losses(images, [truth, Detections.empty()])
    assert list(ours) == ["box", "class", "dfl", "angle"]
    torch.testing.assert_close(list(ours.values()), list(model.loss(batch)[1].values()), rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("size", [(96, 96), (35, 50), (211, 333)])
def test_deployed_resize_is_opencvs(size):
    image = pictures(1, 70, 100)
    ours = as_array(stretch((70, 100), size).deployed(image)[0])
    np.testing.assert_array_equal(ours, cv2.resize(as_array(image[0]), size[::-1]))


def test_loading_leaves_the_process_alone(checkpoints, tmp_path):
    script = """
import os, sys, torch, PIL.Image
from lookdown.detectors.adapters import ultralytics
def state():
    return torch.save, PIL.Image.open, torch.get_num_threads(), os.environ.get("OMP_NUM_THREADS")
before = state()
ultralytics.load(sys.argv[1], end_to_end=True)
assert state() == before
from ultralytics import utils
assert not utils.ONLINE and not utils.AUTOINSTALL
utils.LOGGER.error("not on standard output")
"""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OMP", "YOLO"))}
    environment["YOLO_CONFIG_DIR"] = str(tmp_path)
    command = [sys.executable, "-c", script, checkpoints["yolov8n"]]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, ""), done.stderr


def test_opens_a_name_that_ultralytics_would_rewrite(checkpoints, tmp_path):
    assert (
        ultralytics.load(shutil.copy(checkpoints["yolov8n"], tmp_path / "Zoé's best.PT")).classes == CLASSES
    )


def test_other_tasks_are_refused(tmp_path):
    model = ultralytics.import_ultralytics().nn.tasks.ClassificationModel(
        "yolov8n-cls.yaml", nc=2, verbose=False
    )
    torch.save({"model": model}, tmp_path / "classifier.pt")
    with pytest.raises(LookdownError, match=r"classifier\.pt.*head is Classify"):
        ultralytics.load(tmp_path / "classifier.pt")


def test_other_files_are_refused(checkpoints, tmp_path):
    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "state.pt")
    (tmp_path / "cut.pt").write_bytes(Path(checkpoints["yolov8n"]).read_bytes()[:5000])
    for name, cause in [("state", "bare state dict"), ("cut", "whole"), ("absent", "No such file")]:
        with pytest.raises(LookdownError, match=rf"{name}\.pt.*{cause}"):
            ultralytics.load(tmp_path / f"{name}.pt")
