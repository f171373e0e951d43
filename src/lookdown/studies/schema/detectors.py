"""A study's detectors."""

# Pydantic copies a default that is a list or a dict.
# ruff: noqa: RUF012

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    Field,
    PositiveInt,
    model_validator,
)

from lookdown.defences.settings import Defence
from lookdown.detectors.models.catalogue import Training
from lookdown.options import ImageSide, Share
from lookdown.studies.schema.table import Table


class MaxImages(Table, frozen=True):
    """The most images that are taken from each part of the data."""

    train: PositiveInt | None = None
    """For attacks. Training a detector uses every image."""
    validation: PositiveInt | None = 200
    """For making choices."""
    test: PositiveInt | None = None
    """For scoring."""


class Hardening(Defence, frozen=True):
    """A defence of an earlier detector of the study."""

    of: str
    """An earlier detector of the study."""


class DetectorEntry(Table, frozen=True):
    """A detector that is loaded, trained or hardened, and the data that it is scored on."""

    data: str
    """Its own data set."""
    load: str | None = None
    """A DETECTOR to open. Give one of `load`, `train` and `harden`."""
    train: Training | None = None
    """How to train it."""
    with_paint: bool = False
    """Train it with plain paint on some of the targets."""
    harden: Hardening | None = None
    """A defence of another detector, whose other settings it takes."""
    weights: Path | None = None
    classes: list[str] | None = None
    """Names for its labels, in order."""
    class_map: dict[str, str] = {}
    threshold: Share | None = None
    imgsz: ImageSide | None = None
    tile_px: Annotated[int, Field(ge=32)] | None = None
    batch: PositiveInt | None = None
    max_images: MaxImages = MaxImages()
    """The most images to use."""
    stand_in: str | list[str] | None = None
    """Another detector of the study, or several together, on which this one's patches are made."""

    @property
    def stand_ins(self) -> list[str]:
        """`stand_in` as a list."""
        return [self.stand_in] if isinstance(self.stand_in, str) else self.stand_in or []

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.load, self.train, self.harden].count(None) != 2:
            raise ValueError("give either load or train, or harden another detector")
        if self.with_paint and not self.train:
            raise ValueError("with_paint goes with train")
        if self.train and (self.weights or self.classes):
            raise ValueError("weights and classes go with load; to fine-tune, give train.start")
        return self
