"""What a study declares: data sets, detectors, patches and evaluations."""

import itertools
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from lookdown.attacks.settings import Attack
from lookdown.detectors.models.catalogue import Training

Control = Literal["random", "grey", "colour"]
Section = Literal[
    "findings", "outcomes", "examples", "patches", "losses", "training", "table", "relative-losses",
    "other-data", "transfer", "resizing",
]  # fmt: skip
AUDIT_SECTIONS: list[Section] = ["findings", "outcomes", "examples", "patches", "losses"]
MAX_GRID = 10_000


class _Table(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Synthetic(_Table, frozen=True):
    count: Annotated[int, Field(ge=12)]
    side_px: Annotated[int, Field(ge=48)] = 192
    gsd_m: PositiveFloat = 0.15
    seed: NonNegativeInt = 0


class Data(_Table, frozen=True):
    path: Path | None = None
    synthetic: Synthetic | None = None
    format: str | None = None
    gsd_m: PositiveFloat | None = None
    classes: list[str] | None = None
    merge_classes: bool = False
    group_by: str | None = None
    coarsen_to_m: PositiveFloat | None = None
    chip_px: Annotated[int, Field(ge=32)] | None = None

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.synthetic is None):
            raise ValueError("give either path or synthetic")
        if self.synthetic and (self.format or self.gsd_m or self.group_by):
            raise ValueError("format, gsd_m and group_by go with path, not with synthetic")
        return self


class MaxImages(_Table, frozen=True):
    train: PositiveInt | None = None
    """For attacks. Training a detector uses every image."""
    validation: PositiveInt | None = 200
    test: PositiveInt | None = None


class DetectorEntry(_Table, frozen=True):
    data: str
    load: str | None = None
    train: Training | None = None
    weights: Path | None = None
    classes: list[str] | None = None
    class_map: dict[str, str] = {}
    threshold: Annotated[float, Field(ge=0, le=1)] | None = None
    tile_px: Annotated[int, Field(ge=32)] | None = None
    batch: PositiveInt | None = None
    max_images: MaxImages = MaxImages()
    stand_in: str | None = None
    """Another detector of the study, on which this one's patches are made."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.load is None) == (self.train is None):
            raise ValueError("give either load or train")
        if self.train and (self.weights or self.classes):
            raise ValueError("weights and classes go with load; to fine-tune, give train.start")
        return self


class PatchEntry(Attack, frozen=True):
    """One patch: an attack, its detector, and the starts among which validation scenes choose."""

    detector: str
    starts: Annotated[list[str], Field(min_length=1)] | None = None
    """Each is a `start`, or `colour` for the most harmful solid one. The nth takes seed + n."""
    group: str
    """Its table in the study file, which all members of a grid share."""

    @model_validator(mode="after")
    def _one_way_to_start(self) -> Self:
        if self.starts and self.start != "noise":
            raise ValueError("give either start or starts")
        return self

    @property
    def attack(self) -> Attack:
        return Attack(**self.model_dump(include=set(Attack.model_fields)))


class Evaluation(_Table, frozen=True):
    patches: list[str] | None = None
    """Tables of the study file, or single members of their grids. All of them by default."""
    detectors: list[str] | None = None
    """By default, each patch's own."""
    data: list[str] | None = None
    """By default, each detector's own."""
    controls: list[Control] = ["random", "grey", "colour"]
    patch_scales: list[PositiveFloat] = []
    image_scales: list[PositiveFloat] = []
    max_images: PositiveInt | None = None
    examples: bool = True


class Study(_Table, frozen=True):
    title: str
    seed: NonNegativeInt = 0
    notes: list[str] = []
    sections: list[Section] = AUDIT_SECTIONS
    min_lost: Annotated[float, Field(ge=0, le=1)] = 0.1
    min_false_alarms: Annotated[float, Field(ge=0)] = 0.5
    tuned: bool = True
    data: Annotated[dict[str, Data], Field(min_length=1)]
    detectors: Annotated[dict[str, DetectorEntry], Field(min_length=1)]
    patches: dict[str, PatchEntry] = {}
    evaluations: dict[str, Evaluation] = {"main": Evaluation()}

    @property
    def minimums(self) -> dict[str, float]:
        return {"lost": self.min_lost, "added_false_alarms": self.min_false_alarms}


def grid_members(group: str, table: dict[str, Any], grid: dict[str, list[Any]]) -> dict[str, dict[str, Any]]:
    """A patch's settings for every combination of the grid's values, by name."""
    members = {}
    for values in itertools.product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        words = [
            str(v) if key in ("detector", "size", "method") else f"{key}={v}" for key, v in varied.items()
        ]
        members[" ".join([group, *words])] = {**table, **varied, "group": group}
    return members
