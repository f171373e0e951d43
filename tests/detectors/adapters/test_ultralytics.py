import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from lookdown.detectors.adapters import ultralytics
from lookdown.detectors.adapters.resizing import stretch
from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import (
    SIZES,
    TARGETS,
    as_array,
    assert_agree,
    assert_differentiable,
)
from tests.foreign_models import CLASSES, SIDE, pictures, write_ultralytics

HEADS = [("yolov8n", False), ("yolo11n", False), ("yolo26n", False), ("yolo26n", True), ("yolov10n", True)]


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ultralytics")
    return {name: write_ultralytics(f"{name}.yaml", folder) for name in dict(HEADS)}


@pytest.fixture(autouse=True)
def threads_kept():
    """Ultralytics' own predictor, the oracle here, sets torch's thread count."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize(("name", "end_to_end"), HEADS)
def test_agrees_with_ultralytics(checkpoints, name, end_to_end):
    detector = ultralytics.load(checkpoints[name], end_to_end)
    assert (detector.classes, detector.input_px, detector.end_to_end) == (CLASSES, SIDE, end_to_end)
    oracle = ultralytics.import_ultralytics().YOLO(checkpoints[name])
    options = {"conf": SCORE_FLOOR, "max_det": MAX_DETECTIONS, "device": "cpu"}
    options |= {"nms": False} if end_to_end else {}
    for size in SIZES:
        images = pictures(2, *size)
        results = oracle.predict([as_array(image.flip(0)) for image in images], **options)
        for ours, result in zip(detector.predict(images), results, strict=True):
            theirs = result.boxes.numpy()
            assert_agree(ours, Detections.of(theirs.xyxy, theirs.cls, theirs.conf))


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
