"""The weights that training starts from: ImageNet's, COCO's, a file's, or none."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.models.catalogue import TIMM, Architecture, Training
from lookdown.detectors.models.faster_rcnn import FasterRcnnOnMosaics
from lookdown.detectors.models.trunk import SCRATCH, timm_model
from lookdown.detectors.weights import load_what_fits, read_weights
from lookdown.errors import LookdownError


def starting_model(architecture: Architecture, training: Training) -> Any:
    """The model to train, with the weights that training starts from."""
    _check_origin(training)
    origin = training.origin
    detector = architecture.build(pretrained=origin.startswith(TIMM))
    if training.model == "yolt" and origin.lower().endswith(".weights"):
        detector.start_from(Path(origin))
    elif training.origin_path and training.origin_path.is_file():
        _load_file(detector, training.origin_path)
    elif origin == "coco":
        load_what_fits(detector.model, _coco_weights(), "torchvision's COCO weights")
    elif training.model == "faster-rcnn" and origin.startswith(TIMM):
        trunk = timm_model(origin.removeprefix(TIMM), pretrained=True)
        load_what_fits(detector.model.backbone.body, trunk.state_dict(), origin)
    if training.model == "faster-rcnn" and not architecture.frozen_norms:
        return FasterRcnnOnMosaics(detector, architecture.crop_px)
    return detector


def _check_origin(training: Training) -> None:
    model, origin = training.model, training.origin
    if model == "yolt" and origin != SCRATCH and not training.origin_path:
        choices = f"{SCRATCH}, a Darknet .weights file or a yolt's folder"
    elif model == "faster-rcnn" and origin == SCRATCH:
        choices = "coco, timm:NAME or a file"
    elif model != "faster-rcnn" and origin == "coco":
        choices = f"{SCRATCH}, timm:NAME or a file"
    else:
        return
    raise LookdownError(f"{model} cannot start from {origin}. Use {choices}.")


def _load_file(detector: Any, path: Path) -> None:
    weights = read_weights(path)
    # torchvision's own files name their tensors from inside the model.
    named_from_inside = not any(name.startswith("model.") for name in weights)
    if isinstance(detector, TorchvisionDetector) and named_from_inside:
        detector = detector.model
    load_what_fits(detector, weights, str(path))


def _coco_weights() -> Mapping[str, Tensor]:
    try:
        return FasterRCNN_ResNet50_FPN_Weights.COCO_V1.get_state_dict(progress=False)
    except OSError as error:
        raise LookdownError(
            f"Cannot download torchvision's COCO weights ({error}). Give a copy of the file with --start, "
            "or start from an ImageNet trunk with --start timm:resnet50.a1_in1k."
        ) from error
