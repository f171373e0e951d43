"""The detector and data that a built-in study is about, as a study's tables."""

from typing import NamedTuple

from lookdown.records import Json
from lookdown.studies.effort import Effort

DETECTOR = "detector"
DATA = "data"
STAND_IN = "stand-in"


class Subject(NamedTuple):
    """What is audited or hardened."""

    data: Json
    detector: Json
    stand_in: Json | None = None
    """The detector on which patches are made, if this one gives no gradients."""
    guarded: bool = False
    """Whether the detector has a guard, which a stealthy patch must evade too."""

    def tables(self, effort: Effort, train_images: int | None) -> Json:
        """The study's `data` and `detectors`."""
        caps = {"train": train_images, "validation": effort.validation_images, "test": effort.test_images}
        shared = {"data": DATA, "max_images": caps}
        detectors = {DETECTOR: shared | self.detector}
        if self.stand_in:
            detectors[DETECTOR]["stand_in"] = STAND_IN
            detectors[STAND_IN] = shared | self.stand_in
        return {"data": {DATA: self.data}, "detectors": detectors}

    def patch_tables(self, patches: dict[str, Json], seed: int) -> dict[str, Json]:
        """The patches, with what they leave unsaid filled in."""
        tables = {}
        for name, patch in patches.items():
            # A patch in the scene takes one image a step, as it was published.
            batch = None if patch.get("placement") == "scene" else self.detector.get("batch")
            tables[name] = {"detector": DETECTOR, "seed": seed, "group": name, "batch": batch} | patch
        return tables


def starts(count: int) -> list[str]:
    """The most harmful solid colour, and then noise. There is always at least one."""
    return ["colour"] + ["noise"] * (count - 1)
