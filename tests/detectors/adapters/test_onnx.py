import onnx as onnx_format
import pytest
import torch
from torch import nn
from torchvision.models.detection import FasterRCNN, RetinaNet
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead

from lookdown.detectors import exporting
from lookdown.detectors.adapters import onnx, ultralytics
from lookdown.detectors.adapters.resizing import Fit
from lookdown.detectors.adapters.selection import best_class, select
from lookdown.detectors.adapters.ultralytics import import_ultralytics
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.opening import open_detector
from lookdown.detectors.protocols import MAX_DETECTIONS, SCORE_FLOOR, Detector, Differentiable
from lookdown.errors import LookdownError
from lookdown.scenes.detections import Detections
from tests.detectors.adapters.foreign_checks import (
    SIZES,
    as_array,
    assert_agree,
    from_ultralytics,
    without_masks,
)
from tests.detectors.stand_ins import CPU, stored_model
from tests.foreign_models import (
    CLASSES,
    SIDE,
    calibrate,
    pictures,
    standardise,
    write_ultralytics,
    write_ultralytics_rt_detr,
)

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
    "oriented": ("yolov8n-obb", {}),
    "oriented-end-to-end": ("yolo26n-obb", {"nms": False}),
    "oriented-nms": ("yolov8n-obb", {"nms": True, "conf": 0.01}),
    "segment": ("yolov8n-seg", {}),
    "grey": ("yolov8n", {}),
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
    checkpoint = write_ultralytics(f"{config}.yaml", tmp_path, channels=1 if name == "grey" else 3)
    path = library.YOLO(checkpoint).export(format="onnx", simplify=False, device="cpu", **options)
    detector, oracle = onnx.load(path), library.YOLO(path)
    assert (detector.classes, detector.traits.input_px, detector.traits.unnamed) == (CLASSES, SIDE, False)
    assert isinstance(detector, Detector) and not isinstance(detector, Differentiable)
    settings = {"imgsz": options["imgsz"], "conf": SCORE_FLOOR, "max_det": MAX_DETECTIONS, "device": "cpu"}
    settings |= without_masks(oracle)
    for size in SIZES:
        images = pictures(3, *size)
        for image, ours in zip(images, detector.predict(images), strict=True):
            batch = [as_array(image.flip(0))] * options.get("batch", 1)
            assert_agree(ours, from_ultralytics(oracle.predict(batch, **settings)[0]), at_least=5)


@pytest.mark.parametrize(("classes", "older"), [(CLASSES, False), (CLASSES, True), (CLASSES[:2], True)])
def test_rt_detr_gives_its_real_boxes_in_either_layout(classes, older, tmp_path, monkeypatch):
    """Up to 8.3, Ultralytics wrote every class's score for each query, and did not name the head."""
    checkpoint = write_ultralytics_rt_detr(tmp_path, classes)
    detector, images = ultralytics.load(checkpoint), pictures(1, 70, 131)
    (expected,) = detector.predict(images)
    if older:
        head = import_ultralytics().nn.modules.RTDETRDecoder
        monkeypatch.setattr(head, "postprocess", lambda self, *parts: torch.cat(parts, -1))
        monkeypatch.setattr(Fit, "differentiable", Fit.deployed)
        with torch.no_grad():
            found = detector.candidates(images)
        expected = select(*best_class(found.boxes[0], found.scores[0]))
    graph = onnx_format.load_from_string(detector.onnx_graph())
    metadata = {each.key: each.value for each in graph.metadata_props if not (older and each.key == "head")}
    onnx_format.helper.set_model_props(graph, metadata)
    onnx_format.save(graph, tmp_path / "model.onnx")
    assert_agree(onnx.load(tmp_path / "model.onnx").predict(images)[0], expected, at_least=5)


def test_weights_beside_the_graph_are_keyed_and_kept_and_others_are_refused(tmp_path):
    (path,) = exporting.export(
        open_detector(stored_model(tmp_path), CPU), tmp_path / "out", pictures(1, 64, 64)
    )
    onnx_format.save(onnx_format.load(path), path, save_as_external_data=True, location="weights.bin")
    base = open_detector(path, CPU)
    save_defended(tmp_path / "smoothed", base, filter=Smoothing(), threshold=0.2)
    assert open_detector(tmp_path / "smoothed", CPU).base.key == base.key
    weights = path.with_name("weights.bin")
    weights.write_bytes(bytes(4) + weights.read_bytes()[4:])
    assert open_detector(path, CPU).key != base.key
    path.write_bytes(path.read_bytes().replace(b"weights.bin", b"../ghts.bin"))
    with pytest.raises(LookdownError, match="outside its own folder"):
        open_detector(path, CPU)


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
    assert (
        detector.traits.unnamed
        and detector.classes[:3] == ["0", "1", "2"]
        and detector.traits.input_px is None
    )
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
    assert (detector.classes[1:], detector.traits.input_px, detector.traits.unnamed) == (CLASSES, SIDE, False)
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
