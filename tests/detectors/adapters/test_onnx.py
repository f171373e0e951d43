import onnx as onnx_format
import pytest
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN, RetinaNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead

from lookdown.detectors.adapters import onnx
from lookdown.detectors.adapters.ultralytics import import_ultralytics
from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR, Detector, Differentiable
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import SIZES, as_array, assert_agree
from tests.foreign_models import CLASSES, SIDE, calibrate, pictures, standardise, write_ultralytics

pytestmark = pytest.mark.filterwarnings(
    "ignore::torch.jit.TracerWarning",
    "ignore::DeprecationWarning",
    "ignore::UserWarning",
    "ignore::FutureWarning",
)

EXPORTS = {
    "raw-oblong-batch": ("yolov8n", {"imgsz": [64, SIDE], "batch": 2}),
    "raw-dynamic": ("yolov8n", {"dynamic": True}),
    "end-to-end": ("yolo26n", {"nms": False}),
    "nms-dynamic": ("yolov8n", {"nms": True, "conf": 0.01, "dynamic": True, "batch": 2}),
}


@pytest.fixture(autouse=True)
def threads_kept():
    """Ultralytics' exporter and predictor set torch's thread count."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.mark.parametrize("name", EXPORTS)
def test_agrees_with_ultralytics(name, tmp_path):
    config, options = EXPORTS[name]
    options = {"imgsz": SIDE} | options
    library = import_ultralytics()
    checkpoint = write_ultralytics(f"{config}.yaml", tmp_path)
    path = library.YOLO(checkpoint).export(format="onnx", simplify=False, device="cpu", **options)
    detector, oracle = onnx.load(path), library.YOLO(path)
    assert (detector.classes, detector.input_px, detector.unnamed) == (CLASSES, SIDE, False)
    assert isinstance(detector, Detector) and not isinstance(detector, Differentiable)
    settings = {"imgsz": options["imgsz"], "conf": SCORE_FLOOR, "max_det": MAX_DETECTIONS, "device": "cpu"}
    for size in SIZES:
        images = pictures(3, *size)
        for image, ours in zip(images, detector.predict(images), strict=True):
            batch = [as_array(image.flip(0))] * options.get("batch", 1)
            theirs = oracle.predict(batch, **settings)[0].boxes.numpy()
            assert_agree(ours, Detections.of(theirs.xyxy, theirs.cls, theirs.conf))


def torchvision_model(family):
    torch.manual_seed(0)
    trunk = nn.Sequential(nn.Conv2d(3, 32, 8, 8), nn.BatchNorm2d(32), nn.ReLU())
    trunk.out_channels = 32
    anchors, sizes = AnchorGenerator(((16, 32),), ((1.0,),)), {"min_size": SIDE, "max_size": 160}
    if family == "retinanet":
        model = RetinaNet(trunk, 5, anchor_generator=anchors, **sizes)
        for layer in model.head.classification_head.conv:
            nn.init.kaiming_normal_(layer[0].weight)
        last = model.head.classification_head.cls_logits
    else:
        heads = {"box_head": TwoMLPHead(32 * 49, 16), "box_predictor": FastRCNNPredictor(16, 5)}
        model = FasterRCNN(trunk, rpn_anchor_generator=anchors, rpn_post_nms_top_n_test=30, **heads, **sizes)
        last = model.roi_heads.box_predictor.cls_score
    calibrate(model, model)
    standardise([last], model, -4.0, 1.0)
    return model


def export(model, example, path, **options):
    torch.onnx.export(model, (example,), path, input_names=["images"], dynamo=False, **options)
    return path


@torch.no_grad()
def torchvision_predict(model, image):
    (found,) = model([image])
    return Detections.of(*(found[key].numpy() for key in ("boxes", "labels", "scores")))


def test_agrees_with_torchvision_at_any_size(tmp_path):
    model = torchvision_model("faster-rcnn")
    example = [pictures(1, SIDE, SIDE)[0]]
    detector = onnx.load(export(model, example, tmp_path / "model.onnx", dynamic_axes={"images": [1, 2]}))
    assert detector.unnamed and detector.classes[:3] == ["0", "1", "2"] and detector.input_px is None
    for size in SIZES:
        images = pictures(2, *size)
        for image, ours in zip(images, detector.predict(images), strict=True):
            assert_agree(ours, torchvision_predict(model, image))


def test_a_fixed_torchvision_export_is_letterboxed_and_can_be_named(tmp_path):
    model, image = torchvision_model("retinanet"), pictures(1, 64, SIDE)
    boxed = nn.functional.pad(image, (0, 0, 16, 16), value=114 / 255)
    path = export(model, boxed, tmp_path / "model.onnx")
    graph = onnx_format.load(path)
    onnx_format.helper.set_model_props(graph, {"names": str(["background", *CLASSES])})
    onnx_format.save(graph, path)
    detector = onnx.load(path)
    assert (detector.classes[1:], detector.input_px, detector.unnamed) == (CLASSES, SIDE, False)
    assert_agree(
        detector.predict(image)[0], torchvision_predict(model, boxed[0]).shifted(0, -16).clipped(SIDE, 64)
    )


def test_another_graph_is_refused_with_its_outputs(tmp_path):
    path = export(
        nn.Conv2d(3, 7, 8), torch.zeros(1, 3, 8, 8), tmp_path / "other.onnx", output_names=["logits"]
    )
    with pytest.raises(
        LookdownError, match=r"other\.onnx.*logits tensor\(float\) \[1, 7, 1, 1\].*file\.py:function"
    ):
        onnx.load(path)


def test_a_broken_file_is_refused(tmp_path):
    (tmp_path / "broken.onnx").write_text("not a graph")
    with pytest.raises(LookdownError, match=r"cannot load .*broken\.onnx"):
        onnx.load(tmp_path / "broken.onnx")
