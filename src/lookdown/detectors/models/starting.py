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
    """The model with the weights that training starts from."""
    origin = training.origin
    is_faster_rcnn = training.model == "faster-rcnn"
    if training.model == "yolt" and origin != SCRATCH and not training.origin_path:
        raise LookdownError(
            f"yolt cannot start from {origin}. Use {SCRATCH}, a Darknet .weights file or a yolt's folder."
        )
    if origin == (SCRATCH if is_faster_rcnn else "coco"):
        choices = "coco" if is_faster_rcnn else SCRATCH
        raise LookdownError(
            f"{training.model} cannot start from {origin}. Use {choices}, timm:NAME or a file."
        )
    detector = architecture.build(pretrained=origin.startswith(TIMM))
    if training.model == "yolt" and origin.lower().endswith(".weights"):
        detector.start_from(Path(origin))
    elif training.origin_path and training.origin_path.is_file():
        weights = read_weights(training.origin_path)
        # torchvision's own files name their tensors from inside the model.
        bare = isinstance(detector, TorchvisionDetector) and not any(
            name.startswith("model.") for name in weights
        )
        load_what_fits(detector.model if bare else detector, weights, origin)
    elif origin == "coco":
        load_what_fits(detector.model, _coco_weights(), "torchvision's COCO weights")
    elif is_faster_rcnn and origin.startswith(TIMM):
        trunk = timm_model(origin.removeprefix(TIMM), pretrained=True)
        load_what_fits(detector.model.backbone.body, trunk.state_dict(), origin)
    if is_faster_rcnn and not architecture.frozen_norms:
        return FasterRcnnOnMosaics(detector, architecture.crop_px)
    return detector


def _coco_weights() -> Mapping[str, Tensor]:
    try:
        return FasterRCNN_ResNet50_FPN_Weights.COCO_V1.get_state_dict(progress=False)
    except OSError as error:
        raise LookdownError(
            f"Cannot download torchvision's COCO weights ({error}). Give a copy of the file with --start, "
            "or start from an ImageNet trunk with --start timm:resnet50.a1_in1k."
        ) from error
