"""`detector.json`: what `lookdown train` or `lookdown harden` stores beside a detector's weights."""

from pathlib import Path, PureWindowsPath
from typing import Literal, Self

from pydantic import Field, ValidationError, field_serializer, field_validator

from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.training import Recipe, Validation
from lookdown.errors import LookdownError
from lookdown.records import Json, Record
from lookdown.runs.atomic import check_version, read_json, write_json

FORMAT_VERSION = 1
CARD = "detector.json"
WEIGHTS = "detector.safetensors"
_FOREIGN: Json = {"model": None}
"""How the file says that a defended detector is not one of our own models."""


class TrainingRecord(Record, frozen=True):
    """How a detector was trained. A defence of a detector from elsewhere has only `key` and `seen`."""

    key: str | None = None
    data: str | None = None
    synthetic: bool = False
    start: str | None = None
    seed: int | None = None
    recipe: Recipe | None = None
    curve: list[Validation] = []  # noqa: RUF012
    chosen_step: int | None = None
    seen: list[str] = []  # noqa: RUF012
    """Hashes of the scenes that it was made on, to tell whether test scenes are held out."""

    @field_validator("data", "start")
    @classmethod
    def _name_only(cls, stored: str | None) -> str | None:
        """A detector's folder is shared, and a path would give away where its maker keeps things."""
        if stored is None or stored.startswith("timm:"):
            return stored
        path = PureWindowsPath(stored)  # It splits at both kinds of slash.
        return (path.parent.name if path.name == WEIGHTS else path.name) or path.name or stored

    @field_serializer("recipe")
    def _write_recipe(self, recipe: Recipe | None) -> Json | None:
        """With its defaults, which may change in a later release."""
        return recipe.model_dump(mode="json") if recipe else None


class BaseRecord(Record, frozen=True):
    """How to open the detector that a defence was built on."""

    source: str
    """DETECTOR, as on the command line."""
    inside: bool = False
    """Whether `source` is a copy within the folder."""
    weights: str | None = None
    classes: list[str] | None = None
    key: str | None = None
    """The fingerprint of a detector that is not copied, to tell whether it has changed."""
    place: str | None = Field(default=None, pattern="^[0-9a-f]+$")
    """For a Python file, a hash of its path. The path itself stays on the computer that made the folder."""
    imgsz: tuple[int, int] | None = None


class DefenceRecord(Record, frozen=True):
    """The parts of a defended detector."""

    base: BaseRecord
    tuned_key: str | None = None
    filter: Literal["guard", "smoothing"] | None = None
    settings: dict[str, int | float] | None = None


class DetectorCard(Record, frozen=True):
    """All that a detector's folder says about it."""

    format_version: int = FORMAT_VERSION
    architecture: Architecture | None = None
    """For one of our own models, defended or not."""
    weights_key: str | None = None
    defended: DefenceRecord | None = None
    threshold: float
    training: TrainingRecord = TrainingRecord()
    defence: Json | None = None
    """The settings that `harden` was given, for people to read."""

    @field_validator("architecture", mode="before")
    @classmethod
    def _read_architecture(cls, stored: object) -> object:
        return None if stored == _FOREIGN else stored

    @field_serializer("architecture")
    def _write_architecture(self, architecture: Architecture | None) -> Json:
        return architecture.model_dump(mode="json") if architecture else _FOREIGN

    @classmethod
    def read(cls, folder: Path) -> Self:
        """The card of a detector's folder."""
        path = folder / CARD
        if not path.is_file():
            raise LookdownError(
                f"{folder} has no {CARD}, so `lookdown train` did not make it or has not finished. "
                f"For a Hugging Face model's folder, write hf:{folder}."
            )
        stored = read_json(path)
        check_version(stored, FORMAT_VERSION, path)
        try:
            return cls.model_validate(stored)
        except ValidationError as error:
            first = error.errors()[0]
            entry = ".".join(map(str, first["loc"]))
            raise LookdownError(
                f"{path} is damaged at `{entry}`: {first['msg']}. Copy the folder again, or make it again."
            ) from error

    def write(self, folder: Path) -> None:
        """The version goes first: that is how a detector's folder is told from data."""
        given = {name: value for name, value in self.as_json().items() if value is not None}
        write_json(folder / CARD, {"format_version": FORMAT_VERSION, **given})
