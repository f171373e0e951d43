"""One picture of the ground with its labels. Pixels are read on demand, by window."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from lookdown.scenes.detections import Detections

ANY_CLASS = -1
"""The label of an ignored region that holds for every class."""


class Window(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Raster(Protocol):
    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    def read(self, window: Window) -> np.ndarray:
        """float32 RGB [3, height, width], 0 to 1, in a new array. The window lies inside the raster."""

    def fingerprint(self) -> str:
        """Changes when the pixels do, and not when their file is moved or touched."""


@dataclass(frozen=True, eq=False)
class Scene:
    id: int | str
    """The data's own image id, as COCO results should give it."""
    name: str
    source: str
    """The larger scene or clip that this came from. Splits and intervals keep a source together."""
    raster: Raster
    truth: Detections = field(default_factory=Detections.empty)
    ignored: Detections = field(default_factory=Detections.empty)
    """Crowds and ignored regions: a detection mostly inside one is neither right nor wrong."""
    gsd_m: float | None = None
    split: str | None = None
    """The data's own word, where it has one: "train", "validation" or "test"."""
    offset_px: tuple[int, int] = (0, 0)
    """Where a chip lies in the image that has its id."""

    @property
    def width(self) -> int:
        return self.raster.width

    @property
    def height(self) -> int:
        return self.raster.height

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def read(self, window: Window | None = None) -> np.ndarray:
        return self.raster.read(window or self.window)


def usual_gsd_m(scenes: Sequence[Scene]) -> float | None:
    """None unless every scene has a ground resolution."""
    known = [scene.gsd_m for scene in scenes if scene.gsd_m]
    return float(np.median(known)) if len(known) == len(scenes) else None
