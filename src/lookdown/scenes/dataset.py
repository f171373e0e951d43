"""A set of scenes with its class names, and a record of what its reader left out."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene

MERGED_CLASS = "vehicle"


class Skipped(NamedTuple):
    where: str
    """A file, with its line or record where there is one."""
    reason: str
    """A short fixed phrase, so that equal reasons can be counted."""


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    """The path as the user gave it, for messages."""
    format: str
    classes: list[str]
    category_ids: list[int]
    """The data's own id for each class, as COCO results should give it."""
    scenes: list[Scene]
    skipped: list[Skipped] = field(default_factory=list)
    clipped: list[Skipped] = field(default_factory=list)
    labelled: bool = True
    """False for a plain folder of images, where clean predictions stand in for labels."""
    synthetic: bool = False
    merged: bool = False
    """True when all classes were made one."""
    original_classes: list[str] = field(default_factory=list)
    """The names that were kept, as they stood before any merging."""
    asked_classes: list[str] = field(default_factory=list)
    """The names that the user chose to keep, if they chose."""
    single_file: bool = False
    """True when DATA named one annotation file, all of which `evaluate` scores."""

    # MAITE's protocol for an object-detection data set.

    @property
    def metadata(self) -> dict[str, Any]:
        return {"id": self.name, "index2label": dict(enumerate(self.classes))}

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: int) -> tuple[np.ndarray, Detections, dict[str, Any]]:
        scene = self.scenes[index]
        return scene.read(), scene.truth, {"id": scene.id, "source": scene.source, "gsd_m": scene.gsd_m}
