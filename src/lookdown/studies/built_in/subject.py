"""The detector and data that a built-in study is about, as a study's tables."""

from collections.abc import Sequence
from typing import NamedTuple

from lookdown.records import Json
from lookdown.studies.effort import Effort

DETECTOR = "detector"
DATA = "data"


class Subject(NamedTuple):
    """What is audited or hardened."""

    data: Json
    detector: Json
    stand_ins: Sequence[Json] = ()
    """Other detectors, on which an attacker without this one's weights would make patches."""
    only_transfer: bool = False
    """Whether every patch is made on the stand-ins, as it must be for a detector with no gradients."""
    guarded: bool = False
    """Whether the detector has a guard, which a stealthy patch must evade too."""

    @property
    def ensemble(self) -> dict[str, Json]:
        """The stand-ins by name, if patches are made on them besides those made on the detector itself."""
        return {} if self.only_transfer else self._named_stand_ins

    def tables(self, effort: Effort, train_images: int | None, with_ensemble: bool = False) -> Json:
        """The study's `data` and `detectors`."""
        caps = {"train": train_images, "validation": effort.validation_images, "test": effort.test_images}
        detectors = {DETECTOR: self.detector}
        if self.only_transfer:
            detectors[DETECTOR] = self.detector | {"stand_in": list(self._named_stand_ins)}
        if self.only_transfer or with_ensemble:
            detectors |= self._named_stand_ins
        shared = {"data": DATA, "max_images": caps}
        return {
            "data": {DATA: self.data},
            "detectors": {name: shared | table for name, table in detectors.items()},
        }

    def patch_tables(self, patches: dict[str, Json], seed: int) -> dict[str, Json]:
        """The patches, with what they leave unsaid filled in."""
        tables = {}
        for name, patch in patches.items():
            # A patch in the scene takes one image a step, as it was published.
            batch = None if patch.get("placement") == "scene" else self.detector.get("batch")
            tables[name] = {"detector": DETECTOR, "seed": seed, "group": name, "batch": batch} | patch
        return tables

    @property
    def _named_stand_ins(self) -> dict[str, Json]:
        return {
            "stand-in" if number == 1 else f"stand-in {number}": table
            for number, table in enumerate(self.stand_ins, 1)
        }


def trained_stand_ins(effort: Effort, seed: int) -> list[Json]:
    """Stand-ins that the study trains. They start from scratch, so nothing is downloaded."""
    # Their seeds are not the audit's, with which the detector itself may have been trained.
    return [
        {"train": {"model": model, "start": "scratch", "steps": effort.training_steps, "seed": seed + number}}
        for number, model in enumerate(effort.stand_ins, 1)
    ]
