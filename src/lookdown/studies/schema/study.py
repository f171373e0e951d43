"""A whole study, and the order in which its parts are made."""

# Pydantic copies a default that is a list or a dict.
# ruff: noqa: RUF012

from graphlib import TopologicalSorter
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import (
    Field,
    NonNegativeInt,
    field_validator,
)

from lookdown.conclusions.status import DEFAULT_MINIMUMS, Minimums
from lookdown.options import Share, Weight
from lookdown.passes.settings import PassSettings
from lookdown.results.kinds import Harm
from lookdown.studies.schema.data import Data
from lookdown.studies.schema.detectors import DetectorEntry
from lookdown.studies.schema.evaluations import Evaluation
from lookdown.studies.schema.patches import PatchDetectorEntry, PatchEntry
from lookdown.studies.schema.table import Table
from lookdown.units import Size

Section = Literal[
    "findings", "outcomes", "examples", "patches", "losses", "training", "table", "relative-losses",
    "other-data", "transfer", "resizing", "verdict", "waterfall", "envelope", "gallery", "patch-finding",
    "size-and-opacity", "stealth", "defence", "ladder", "altitude", "threshold", "patch-detection",
]  # fmt: skip
DEFAULT_SECTIONS: list[Section] = ["findings", "outcomes", "examples", "patches", "losses"]


class Making(NamedTuple):
    """A patch or a patch detector that is to be made."""

    table: Literal["patches", "patch_detectors"]
    name: str


class Study(Table, frozen=True):
    """All that a run does. `audit`, `harden` and `demo` build one, and a study file declares one."""

    title: str
    """The report's title. A study file's is its name, by default."""
    seed: NonNegativeInt = 0
    """For controls and intervals, and for training and patches that give none."""
    notes: list[str] = []
    """Text for the report: one note, or a list."""
    sections: list[Section] = DEFAULT_SECTIONS
    """The report's sections, in order."""
    min_lost: Share = DEFAULT_MINIMUMS[Harm.LOST]
    min_false_alarms: Weight = DEFAULT_MINIMUMS[Harm.FALSE_ALARMS]
    print_size: Size | None = None
    """If given, the verdict's `lost_through_camera` counts only prints of this size."""
    passes: PassSettings | None = None
    """Whole passes over the print that the verdict rests on, and over its worst control."""
    best_frame_steps: NonNegativeInt = 0
    """Carry that print on against each target's best frame, and fly whichever of the two does more."""
    tuned: bool = True
    data: Annotated[dict[str, Data], Field(min_length=1)]
    detectors: Annotated[dict[str, DetectorEntry], Field(min_length=1)]
    patches: dict[str, PatchEntry] = {}
    patch_detectors: dict[str, PatchDetectorEntry] = {}
    evaluations: dict[str, Evaluation] = {"main": Evaluation()}

    @property
    def minimums(self) -> Minimums:
        """The least of each harm that counts."""
        return {Harm.LOST: self.min_lost, Harm.FALSE_ALARMS: self.min_false_alarms}

    @field_validator("notes", mode="before")
    @classmethod
    def _one_note_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("detectors", mode="before")
    @classmethod
    def _defences_take_after_their_detectors(cls, given: Any) -> Any:
        tables = dict(given) if isinstance(given, dict) else {}
        for name, table in tables.items():
            hardening = table.get("harden") if isinstance(table, dict) else None
            if isinstance(hardening, dict) and isinstance(base := tables.get(str(hardening.get("of"))), dict):
                own = ("load", "train", "with_paint", "weights", "classes", "imgsz")
                tables[name] = {key: value for key, value in base.items() if key not in own} | table
        return tables or given

    def patches_named(self, names: list[str] | None) -> list[str]:
        """Tables stand for all their members. None stands for every patch."""
        if names is None:
            return list(self.patches)
        named = [
            patch for name in names for patch, entry in self.patches.items() if name in (patch, entry.group)
        ]
        return list(dict.fromkeys(named))

    def makers_of(self, patch: str) -> list[str]:
        """The detectors whose gradients make a patch: its ensemble, its detector's stand-ins, or that one."""
        entry = self.patches[patch]
        return entry.ensemble or self.detectors[entry.detector].stand_ins or [entry.detector]

    def stood_in_for(self, stand_in: str) -> list[str]:
        """The detectors whose patches are made on this one in their place."""
        served = [name for name, entry in self.detectors.items() if stand_in in entry.stand_ins]
        served += [patch.detector for patch in self.patches.values() if stand_in in patch.ensemble]
        return list(dict.fromkeys(served))

    def library_of(self, patch_detector: str) -> list[str]:
        """The patches that it is trained on."""
        return self.patches_named(self.patch_detectors[patch_detector].library)

    def making_order(self) -> list[Making]:
        """Patches and patch detectors, each after those that it needs. Raises graphlib's CycleError."""
        return list(TopologicalSorter(self.making_needs()).static_order())

    def making_needs(self) -> dict[Making, list[Making]]:
        """For each patch and patch detector, those that must be made before it."""
        needs: dict[Making, list[Making]] = {}
        for name, patch in self.patches.items():
            evaded = [each for each in patch.patch_detectors if each in self.patch_detectors]
            needs[Making("patches", name)] = [
                *(Making("patches", each) for each in patch.starting_patches),
                *(Making("patch_detectors", each) for each in evaded),
            ]
        for name in self.patch_detectors:
            needs[Making("patch_detectors", name)] = [
                Making("patches", each) for each in self.library_of(name)
            ]
        return needs
