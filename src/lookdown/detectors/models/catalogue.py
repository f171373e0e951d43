"""The models that lookdown trains: how each is built, where its weights start, and its recipe."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from torch import Tensor
from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights

from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.inference import DEFAULT_TILE_PX
from lookdown.detectors.models import yolt
from lookdown.detectors.models.dense import Dense
from lookdown.detectors.models.faster_rcnn import faster_rcnn, faster_rcnn_lite
from lookdown.detectors.models.trunk import SCRATCH, Trunk, timm_model
from lookdown.detectors.training import Recipe
from lookdown.detectors.weights import load_what_fits, read_weights
from lookdown.errors import LookdownError
from lookdown.scenes.chipping import tile_windows
from lookdown.scenes.scene import Scene

ModelName = Literal["dense", "faster-rcnn-lite", "faster-rcnn", "yolt"]
_TIMM = "timm:"
_SMALL_START = "timm:resnet18.a1_in1k"
_SMALL_STEPS = {"dense": 1700, "faster-rcnn-lite": 1500, "yolt": 6000}
_PAPER_CHIP_PX = 512
_PAPER_EPOCHS = 20
_PAPER_DECAY_EPOCH = 3


class Training(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What the user chooses. Whatever is left out comes from the model's recipe."""

    model: ModelName = "dense"
    start: str | None = None
    """`coco`, `timm:NAME`, `scratch`, a weights file or a detector's folder."""
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    batch: PositiveInt | None = None
    rate: PositiveFloat | None = None
    crop_px: Annotated[int, Field(ge=32)] | None = None
    width: Annotated[float, Field(gt=0, le=2)] = 1.0
    """Multiplies the channels of `yolt`."""
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _one_budget(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("give either steps or epochs")
        if self.width != 1 and self.model != "yolt":
            raise ValueError("only yolt has a width")
        return self

    @property
    def origin(self) -> str:
        """Where the weights start: `start`, or the model's default."""
        return self.start or {"faster-rcnn": "coco", "yolt": SCRATCH}.get(self.model, _SMALL_START)

    @property
    def origin_path(self) -> Path | None:
        """None unless the weights start from a file or a folder."""
        named = self.origin in ("coco", SCRATCH) or self.origin.startswith(_TIMM)
        return None if named else Path(self.origin)


class Architecture(BaseModel, frozen=True, extra="forbid"):
    """All that is needed to build a stored model again."""

    model: ModelName
    classes: list[str]
    trunk: str
    vehicle_px: float
    """The median diagonal of the training targets, which sizes anchors and boxes."""
    crop_px: int
    """The side of a training crop. The input of `yolt` is that, rounded up to its stride."""
    width: float = 1.0
    anchors: yolt.Anchors | None = None
    """Both for `yolt`. Without anchors, they are sized from `vehicle_px`."""

    def build(self, pretrained: bool = False) -> Any:
        """A fresh model. `pretrained` downloads the trunk's ImageNet weights."""
        if self.model == "yolt":
            anchors = self.anchors or yolt.typical_anchors(self.vehicle_px)
            return yolt.Yolt(self.classes, self.crop_px, self.width, anchors).eval()
        if self.model == "faster-rcnn":
            detector: Any = faster_rcnn(self.classes)
            detector.traits = replace(detector.traits, tile_px=self.crop_px, ours=True)
            return detector
        assemble = Dense if self.model == "dense" else faster_rcnn_lite
        detector = assemble(self.classes, Trunk(self.trunk, pretrained), self.vehicle_px)
        detector.traits = replace(
            detector.traits,
            tile_px=max(DEFAULT_TILE_PX, 6 * self.crop_px),
            context_px=max(self.crop_px * 3 // 2, 96),
            ours=True,
        )
        return detector.eval()


def architecture_for(training: Training, classes: Sequence[str], scenes: Sequence[Scene]) -> Architecture:
    """The model that was asked for, sized for the targets in these scenes."""
    vehicle_px = round(float(np.median(np.concatenate([scene.truth.diagonals for scene in scenes]))), 1)
    anchors = None
    if training.model == "yolt":
        longest = int(np.median([max(scene.width, scene.height) for scene in scenes]))
        crop_px = min(yolt.PUBLISHED_PX, longest)
        trunk = SCRATCH
        anchors = yolt.fitted_anchors(np.vstack([scene.truth.sizes for scene in scenes]))
    elif training.model == "faster-rcnn":
        # It resizes what it is given, so it must train on images of the size that it will be given.
        crop_px = min(_PAPER_CHIP_PX, int(np.median([min(scene.width, scene.height) for scene in scenes])))
        trunk = "resnet50"
    else:
        crop_px = int(np.clip(16 * round(1.7 * vehicle_px / 16), 32, 256))
        names_a_trunk = training.origin == SCRATCH or training.origin.startswith(_TIMM)
        trunk = (training.origin if names_a_trunk else _SMALL_START).removeprefix(_TIMM)
    return Architecture(
        model=training.model,
        classes=list(classes),
        trunk=trunk,
        vehicle_px=vehicle_px,
        crop_px=training.crop_px or crop_px,
        width=training.width,
        anchors=anchors,
    )


def recipe_for(training: Training, crop_px: int, scenes: Sequence[Scene]) -> Recipe:
    """The model's own recipe, with whatever the user has chosen instead."""
    paper = training.model == "faster-rcnn"
    batch = training.batch or {"faster-rcnn": 6, "yolt": 8}.get(training.model, 27)
    epoch = math.ceil(sum(len(tile_windows(s.width, s.height, crop_px, 0)) for s in scenes) / batch)
    epochs = training.epochs or (_PAPER_EPOCHS if paper else None)
    steps = training.steps or (epochs * epoch if epochs else _SMALL_STEPS[training.model])
    if paper:
        return Recipe(
            optimiser="sgd",
            rate=training.rate or 0.002,
            weight_decay=0.0005,
            decay_at=_PAPER_DECAY_EPOCH * epoch,
            validations=math.ceil(steps / epoch),
            augment=False,
            batch=batch,
            steps=steps,
            crop_px=crop_px,
        )
    return Recipe(
        optimiser="adamw",
        rate=training.rate or _adamw_rate(training),
        weight_decay=0.05,
        validations=min(math.ceil(steps / 100), 4),
        augment=True,
        # yolt sees far enough to learn the seams, and then does badly without them.
        mosaic=training.model != "yolt",
        batch=batch,
        steps=steps,
        crop_px=crop_px,
    )


def _adamw_rate(training: Training) -> float:
    if training.model == "yolt":
        # Wider layers take smaller steps.
        return 0.001 / training.width
    return 0.005 if training.origin == SCRATCH else 0.003


def starting_model(architecture: Architecture, training: Training) -> Any:
    """The model with the weights that training starts from."""
    origin = training.origin
    paper = training.model == "faster-rcnn"
    if training.model == "yolt" and origin != SCRATCH and not training.origin_path:
        raise LookdownError(
            f"yolt cannot start from {origin}. Use {SCRATCH}, a Darknet .weights file or a yolt's folder."
        )
    if origin == (SCRATCH if paper else "coco"):
        choices = "coco" if paper else SCRATCH
        raise LookdownError(
            f"{training.model} cannot start from {origin}. Use {choices}, timm:NAME or a file."
        )
    detector = architecture.build(pretrained=origin.startswith(_TIMM))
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
    elif paper and origin.startswith(_TIMM):
        trunk = timm_model(origin.removeprefix(_TIMM), pretrained=True)
        load_what_fits(detector.model.backbone.body, trunk.state_dict(), origin)
    return detector


def _coco_weights() -> Mapping[str, Tensor]:
    try:
        return FasterRCNN_ResNet50_FPN_Weights.COCO_V1.get_state_dict(progress=False)
    except OSError as error:
        raise LookdownError(
            f"Cannot download torchvision's COCO weights ({error}). Give a copy of the file with --start, "
            "or start from an ImageNet trunk with --start timm:resnet50.a1_in1k."
        ) from error
