"""A study's data sets."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from lookdown.studies.schema.table import Table


class Synthetic(Table, frozen=True):
    """The generated desert site."""

    count: Annotated[int, Field(ge=12, le=100_000)]
    """The number of pictures."""
    side_px: Annotated[int, Field(ge=48, le=4096)] = 192
    """Each picture's side."""
    gsd_m: PositiveFloat = 0.15
    """Metres a pixel."""
    seed: NonNegativeInt = 0
    """Chooses the site."""


class Data(Table, frozen=True):
    """A data set, and how it is read."""

    path: Path | None = None
    """A folder or an annotation file."""
    synthetic: Synthetic | None = None
    """The generated desert site, in place of `path`."""
    format: str | None = None
    gsd_m: PositiveFloat | None = None
    classes: list[str] | None = None
    merge_classes: bool = False
    group_by: str | None = None
    bands: Annotated[list[PositiveInt], Field(min_length=1)] | None = None
    white_level: PositiveFloat | None = None
    coarsen_to_m: PositiveFloat | None = None
    """Resample to this ground resolution, which cannot be finer than the imagery's."""
    chip_px: Annotated[int, Field(ge=32)] | None = None
    """Cut scenes into overlapping chips of this side, after splitting."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.synthetic is None):
            raise ValueError("give either path or synthetic")
        if self.synthetic and (self.format or self.gsd_m or self.group_by or self.bands or self.white_level):
            raise ValueError(
                "format, gsd_m, group_by, bands and white_level go with path, not with synthetic"
            )
        return self
