"""A set of scenes with its class names, and a record of what its reader left out."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from lookdown.records import Json
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene


class Skipped(NamedTuple):
    """A file or a box that was left out or changed. Both fields are for people to read."""

    where: str
    """A file, with its line or record where there is one."""
    reason: str
    """A short fixed phrase, so that equal reasons can be counted."""


class SceneList(list[Scene]):
    """A list of scenes that prints as one line."""

    def __repr__(self) -> str:
        names = [scene.name for scene in self[:3]]
        if len(self) > len(names):
            names.append("...")
        return f"<{_counted(len(self), 'scene', 'scenes')}: {', '.join(names)}>"


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """DATA as it was read. It also meets MAITE's protocol for an object-detection data set."""

    name: str
    """The name of its folder or file, without the path, so that it is safe in files that get shared."""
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
    left_out_classes: dict[str, int] = field(default_factory=dict)
    """The classes that were not kept, each with its number of boxes."""
    left_out_centres: dict[str, np.ndarray] = field(default_factory=dict)
    """By scene name, [N, 2] pixels: the centre of each box whose class was not kept."""
    single_file: bool = False
    """True when DATA named one annotation file of one split, all of which `evaluate` scores."""
    path: str | None = None
    """DATA as the user gave it. It can hold private folder names, so it is never stored."""
    notes: list[str] = field(default_factory=list)
    """Sentences on how the labels were understood. They hold no paths."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "scenes", SceneList(self.scenes))

    @property
    def where(self) -> str:
        """What an error message calls this data: its path, if it has one."""
        return self.path or self.name

    def __repr__(self) -> str:
        boxes = sum(len(scene.truth) for scene in self.scenes)
        counts = [
            _counted(len(self.scenes), "image", "images"),
            _counted(boxes, "box", "boxes"),
            _counted(len(self.classes), "class", "classes"),
        ]
        return f"<Dataset {self.name!r} ({self.format}): {', '.join(counts)}>"

    # MAITE's protocol for an object-detection data set.

    @property
    def metadata(self) -> Json:
        """The data set's id and class names, as MAITE asks for them."""
        return {"id": self.name, "index2label": dict(enumerate(self.classes))}

    def __len__(self) -> int:
        return len(self.scenes)

    def __getitem__(self, index: int) -> tuple[np.ndarray, Detections, Json]:
        scene = self.scenes[index]
        return scene.read(), scene.truth, {"id": scene.id, "source": scene.source, "gsd_m": scene.gsd_m}


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"
