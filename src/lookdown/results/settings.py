"""Settings as a finished run stores them.

Each record names the settings that conclusions and reports read, and keeps the others as they were written.
So a run opens without its files, and after the settings' own models have changed.
"""

from typing import Literal

from lookdown.records import Record
from lookdown.results.kinds import Harm
from lookdown.units import Range, Size

PlacementKind = Literal["scene", "vehicle", "ground", "strips", "wall"]


class CameraSettings(Record, frozen=True, extra="allow"):
    """The simulated camera."""

    name: str
    sensor_mm: float
    focal_mm: float
    width_px: int


class ConditionsSettings(Record, frozen=True, extra="allow"):
    """The print's medium, the light, the camera and the range."""

    medium: str
    camera: CameraSettings
    range: Range
    stage: Literal["scale", "print", "light", "camera"]
    """How far the simulation went. Each stage includes those before it."""


class AttackSettings(Record, frozen=True, extra="allow"):
    """The attack that made a patch."""

    method: str
    steps: int
    placement: PlacementKind
    size: Size
    opacity: float
    conditions: ConditionsSettings | None
    """Null for a patch that was made to be pasted."""
    score: str
    detector_loss_weight: float
    stealth_weight: float
    palette: str | list[tuple[float, float, float]]


class DefenceSettings(Record, frozen=True, extra="allow"):
    """A defence of another detector."""

    of: str
    kind: Literal["finetune", "guard", "smoothing"]
    size: Size
    rounds: int
    steps: int


class DetectorSettings(Record, frozen=True, extra="allow"):
    """A study's table for one detector."""

    weights: str | None
    harden: DefenceSettings | None


class TrainingSettings(Record, frozen=True, extra="allow"):
    """How a model was to be trained."""

    steps: int | None


class PatchDetectorSettings(Record, frozen=True, extra="allow"):
    """A study's table for one patch detector."""

    train: TrainingSettings


class PrintSettings(Record, frozen=True, extra="allow"):
    """One print of a sweep."""

    size: Size


class EvaluationSettings(Record, frozen=True, extra="allow"):
    """A study's table for one evaluation."""

    prints: list[PrintSettings]
    ranges: list[Range]
    waterfall: bool


class StudySettings(Record, frozen=True, extra="allow"):
    """Every setting of the study, under the keys of a study file. Files are given by name alone."""

    seed: int
    notes: list[str]
    sections: list[str]
    min_lost: float
    min_false_alarms: float
    print_size: Size | None = None
    detectors: dict[str, DetectorSettings]
    patch_detectors: dict[str, PatchDetectorSettings]
    evaluations: dict[str, EvaluationSettings]

    @property
    def minimums(self) -> dict[Harm, float]:
        """The least of each harm that counts."""
        return {Harm.LOST: self.min_lost, Harm.FALSE_ALARMS: self.min_false_alarms}
