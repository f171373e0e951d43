"""The models that lookdown trains: what a user chooses, and how each is sized and built."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from lookdown.detectors.extended import Extended
from lookdown.detectors.inference import DEFAULT_TILE_PX
from lookdown.detectors.models import yolt
from lookdown.detectors.models.dense import Dense
from lookdown.detectors.models.faster_rcnn import PUBLISHED_INPUT_PX, faster_rcnn, faster_rcnn_lite
from lookdown.detectors.models.scale import is_scale, scale_for, scale_for_patches
from lookdown.detectors.models.trunk import SCRATCH, Trunk
from lookdown.options import ModelName
from lookdown.scenes.scene import Scene

TIMM = "timm:"
CROP_OVER_TARGET = 1.7
"""The side of a training crop, in diagonals of the usual target."""
_SMALL_START = "timm:resnet18.a1_in1k"
_PAPER_CHIP_PX = 512
_ANCHOR_DIAGONAL_PX = 48
_SMALLEST_INPUT_PX = 64
# In the pixels of the small models' network:
_COARSE_STRIDE = 16
_LEAST_CONTEXT = 96
_MOST_RESCALED_CELLS = 4


class Training(Extended, frozen=True, extra="forbid", allow_inf_nan=False):
    """What the user chooses. Whatever is left out comes from the model's recipe."""

    optional_keys = ("input_px",)

    model: ModelName = "dense"
    start: str | None = None
    """`coco`, `timm:NAME`, `scratch`, a weights file or a detector's folder."""
    steps: PositiveInt | None = None
    epochs: PositiveInt | None = None
    batch: PositiveInt | None = None
    rate: PositiveFloat | None = None
    crop_px: Annotated[int, Field(ge=32)] | None = None
    input_px: Annotated[int, Field(ge=_SMALLEST_INPUT_PX, le=4096)] | None = None
    """The side that `faster-rcnn` resizes a chip to."""
    width: Annotated[float, Field(gt=0, le=2)] = 1.0
    """Multiplies the channels of `yolt`."""
    seed: NonNegativeInt = 0

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("give either steps or epochs")
        if self.width != 1 and self.model != "yolt":
            raise ValueError("only yolt has a width")
        if self.input_px and self.model != "faster-rcnn":
            raise ValueError("only faster-rcnn resizes its input to a given side")
        return self

    @property
    def origin(self) -> str:
        """Where the weights start: `start`, or the model's default."""
        return self.start or {"faster-rcnn": "coco", "yolt": SCRATCH}.get(self.model, _SMALL_START)

    @property
    def origin_path(self) -> Path | None:
        """None unless the weights start from a file or a folder."""
        named = self.origin in ("coco", SCRATCH) or self.origin.startswith(TIMM)
        return None if named else Path(self.origin)


class Architecture(Extended, frozen=True, extra="forbid"):
    """All that is needed to build a stored model again. Lengths are in the image's pixels."""

    optional_keys = ("scale", "input_px", "frozen_norms")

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
    scale: float = 1.0
    """For the two small models: the network's pixels to each of the image's."""
    input_px: PositiveInt = PUBLISHED_INPUT_PX
    frozen_norms: bool = True
    """Both for `faster-rcnn`. Its batch norms are frozen unless it started from an ImageNet trunk."""

    @field_validator("scale")
    @classmethod
    def _is_whole_factor(cls, scale: float) -> float:
        if not is_scale(scale):
            raise ValueError("a scale is 2, 4, or one over a whole number")
        return scale

    def for_patches(self, diagonal_px: float) -> Self:
        """The same network, with its boxes sized for patches of this diagonal that lie on its targets."""
        scale = scale_for_patches(self.scale, diagonal_px)
        return self.model_copy(update={"vehicle_px": diagonal_px, "anchors": None, "scale": scale})

    def build(self, pretrained: bool = False) -> Any:
        """A fresh model. `pretrained` downloads the trunk's ImageNet weights."""
        if self.model == "yolt":
            anchors = self.anchors or yolt.typical_anchors(self.vehicle_px)
            return yolt.Yolt(self.classes, self.crop_px, self.width, anchors).eval()
        if self.model == "faster-rcnn":
            detector: Any = faster_rcnn(self.classes, self.input_px, self.frozen_norms)
            detector.traits = replace(detector.traits, tile_px=self.crop_px, ours=True)
            return detector
        assemble = Dense if self.model == "dense" else faster_rcnn_lite
        detector = assemble(self.classes, Trunk(self.trunk, pretrained, self.scale), self.vehicle_px)
        detector.traits = replace(
            detector.traits,
            tile_px=max(round(DEFAULT_TILE_PX / self.scale), 6 * self.crop_px),
            context_px=max(self.crop_px * 3 // 2, round(_LEAST_CONTEXT / self.scale)),
            grid_px=max(round(_COARSE_STRIDE / self.scale), _COARSE_STRIDE),
            ours=True,
        )
        return detector.eval()


def architecture_for(training: Training, classes: Sequence[str], scenes: Sequence[Scene]) -> Architecture:
    """The model that was asked for, sized for the targets in these scenes."""
    vehicle_px = _median_target_px(scenes)
    sized = partial(Architecture, model=training.model, classes=list(classes), vehicle_px=vehicle_px)
    if training.model == "yolt":
        longest = int(np.median([max(scene.width, scene.height) for scene in scenes]))
        return sized(
            trunk=SCRATCH,
            crop_px=training.crop_px or min(yolt.PUBLISHED_PX, longest),
            width=training.width,
            anchors=yolt.fitted_anchors(np.vstack([scene.truth.sizes for scene in scenes])),
        )
    if training.model == "faster-rcnn":
        # It resizes what it is given, so it must train on images of the size that it will be given.
        shortest = int(np.median([min(scene.width, scene.height) for scene in scenes]))
        chip_px = training.crop_px or min(_PAPER_CHIP_PX, shortest)
        from_imagenet = training.origin.startswith(TIMM)
        own_input_px = _input_px_for(chip_px, vehicle_px) if from_imagenet else PUBLISHED_INPUT_PX
        input_px = training.input_px or own_input_px
        return sized(trunk="resnet50", crop_px=chip_px, input_px=input_px, frozen_norms=not from_imagenet)
    names_a_trunk = training.origin == SCRATCH or training.origin.startswith(TIMM)
    trunk = (training.origin if names_a_trunk else _SMALL_START).removeprefix(TIMM)
    return sized(trunk=trunk, crop_px=training.crop_px or crop_px_for(scenes), scale=scale_for(vehicle_px))


def _median_target_px(scenes: Sequence[Scene]) -> float:
    return round(float(np.median(np.concatenate([scene.truth.diagonals for scene in scenes]))), 1)


def _input_px_for(chip_px: int, vehicle_px: float) -> int:
    """The input at which the targets fit the smallest anchors. A larger one would only cost more."""
    wanted_px = chip_px * _ANCHOR_DIAGONAL_PX / vehicle_px
    return int(np.clip(32 * round(wanted_px / 32), _SMALLEST_INPUT_PX, PUBLISHED_INPUT_PX))


def crop_px_for(scenes: Sequence[Scene], over_target: float = CROP_OVER_TARGET) -> int:
    """A small model's crop, which holds a target and some ground, in whole cells of its coarser map."""
    vehicle_px = _median_target_px(scenes)
    scale = scale_for(vehicle_px)
    cells = max(round(over_target * vehicle_px * scale / _COARSE_STRIDE), 2)
    if scale != 1:
        cells = min(cells, _MOST_RESCALED_CELLS)
    return round(cells * _COARSE_STRIDE / scale)
