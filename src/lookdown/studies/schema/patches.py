"""A study's patches, and the detectors that look for them."""

# Pydantic copies a default that is a list or a dict.
# ruff: noqa: RUF012

import itertools
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from lookdown.attacks.settings import AUTO, NOISE, PLAIN, Attack
from lookdown.defences.patch_detector import DEFAULT_TRAINING
from lookdown.detectors.models.catalogue import Training
from lookdown.errors import LookdownError
from lookdown.options import ImageSide
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.studies.schema.table import Table

PATCH_START = "patch:"
"""Before a patch's name, makes it another patch's start."""
PLAIN_LIBRARY = ("random", "colours")
MAX_PATCHES = 10_000


class PatchEntry(Attack, frozen=True):
    """One patch: an attack, its detector, and the starts among which validation scenes choose."""

    detector: str
    """The detector to attack."""
    starts: Annotated[list[str], Field(min_length=1)] | None = None
    """Validation keeps the best. Each is a `start`, `colour` for the worst paint, or `patch:NAME`."""
    patch_detectors: list[str] = Field(default_factory=list)
    """The patch detectors that it must evade. A guarded detector's name stands for its guard."""
    ensemble: list[str] = Field(default_factory=list)
    """Other detectors of the study. The patch is made on them together, and never asks its own detector."""
    file: Path | None = None
    """A finished patch to score as it is. It needs no `method`, and a plain picture needs a `size`."""
    group: str
    """Its table in the study file, which all members of a grid share."""

    @model_validator(mode="before")
    @classmethod
    def _placed_as_its_file_is(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("file"), str | Path):
            return given
        try:
            patch = Patch.load(Path(given["file"]), size=given.get("size"), kind=given.get("placement"))
        except LookdownError as error:
            raise ValueError(str(error)) from error
        placed = patch.placement.model_dump(include=set(Attack.model_fields))
        # A print that was made for a camera is scored through that camera, and not pasted.
        conditions = patch.recipe.get("attack", {}).get("conditions")
        stored = {"method": "camolo", "placement": patch.placement.kind, "conditions": conditions, **placed}
        return stored | given

    @model_validator(mode="after")
    def _one_way_to_start(self) -> Self:
        if self.starts and self.start not in (AUTO, NOISE, PLAIN):
            raise ValueError("give either start or starts")
        if self.file and (self.starts or self.start not in (AUTO, NOISE)):
            raise ValueError("a file is scored as it is; to carry on from it, give it as start")
        return self

    @property
    def attack(self) -> Attack:
        """Its settings without the study's own keys."""
        return Attack(**self.model_dump(include=set(Attack.model_fields)))

    @property
    def every_start(self) -> list[str]:
        """`starts`, or else the one `start`."""
        return self.starts or [self.start]

    @property
    def starting_patches(self) -> list[str]:
        """The other patches of the study from which it carries on."""
        return [
            start.removeprefix(PATCH_START) for start in self.every_start if start.startswith(PATCH_START)
        ]


class PatchDetectorEntry(Table, frozen=True):
    """A detector of patches, which is loaded or is trained on some of the study's."""

    detector: str
    """The detector whose scenes it learns on."""
    load: str | None = None
    """A DETECTOR to open, in place of `library`."""
    imgsz: ImageSide | None = None
    library: list[str] = []
    """Patches or their tables, with `random` and `colours` for untrained ones."""
    train: Training = Training.model_validate(DEFAULT_TRAINING)
    """How to train it."""
    conditions: Conditions | None = None
    """With these, it learns prints too."""

    @field_validator("train", mode="before")
    @classmethod
    def _on_top_of_defaults(cls, given: Any) -> Any:
        small = isinstance(given, dict) and given.get("model", "dense") == "dense" and "epochs" not in given
        return DEFAULT_TRAINING | given if small else given

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.load is None) == (set(self.library) <= set(PLAIN_LIBRARY)):
            raise ValueError("give either load or a library with a patch in it")
        return self


def grid_members(name: str, table: Json, grid: dict[str, list[Any]]) -> dict[str, Json]:
    """A patch's settings for every combination of the grid's values, by name."""
    members = {}
    for values in itertools.product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        words = [
            str(value) if key in ("detector", "size", "method") else f"{key}={value}"
            for key, value in varied.items()
        ]
        members[" ".join([name, *words])] = table | varied
    return members
