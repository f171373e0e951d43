"""One picture of the ground with its labels. Pixels are read on demand, by window."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from lookdown.scenes.detections import Detections

ANY_CLASS = -1
"""The label of an ignored region that holds for every class."""


class Window(NamedTuple):
    """A rectangle of pixels, from its top left corner."""

    x: int
    y: int
    width: int
    height: int


class ClipFrame(NamedTuple):
    """Where a scene lies in a labelled video."""

    clip: str
    number: int
    """From 1, as the label files count."""
    frames_a_second: float


class Raster(Protocol):
    """A scene's pixels, wherever they are kept."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    @property
    def grey(self) -> bool:
        """Whether the picture was recorded in one channel. A part of a picture answers for the whole."""

    def read(self, window: Window) -> np.ndarray:
        """float32 RGB [3, height, width], 0 to 1, in a new array. The window lies inside the raster."""

    def fingerprint(self) -> str:
        """Changes when the pixels do, and not when their file is moved or touched."""


@dataclass(frozen=True, eq=False)
class Scene:
    """One picture of the ground, with its labels and what is known of how it was taken."""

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
    view_angle_deg: float | None = None
    """Degrees from straight down, where the file records the gimbal's pitch."""
    frame: ClipFrame | None = None
    """Set for a frame of labelled video."""

    def __repr__(self) -> str:
        resolution = f", {self.gsd_m:.3g} m a pixel" if self.gsd_m else ""
        return f"<Scene {self.name!r}: {self.width} x {self.height} px{resolution}, boxes: {len(self.truth)}>"

    @property
    def grey(self) -> bool:
        """True for imagery recorded in one channel, also where it is stored as three equal ones."""
        return self.raster.grey

    @property
    def width(self) -> int:
        return self.raster.width

    @property
    def height(self) -> int:
        return self.raster.height

    @property
    def window(self) -> Window:
        return Window(0, 0, self.width, self.height)

    def with_labels(self, truth: Detections, ignored: Detections) -> Scene:
        """The same picture with other boxes. It is several times as quick as `dataclasses.replace`."""
        scene = object.__new__(Scene)
        vars(scene).update(vars(self), truth=truth, ignored=ignored)
        return scene

    def read(self, window: Window | None = None) -> np.ndarray:
        """float32 RGB [3, height, width], 0 to 1: the whole scene, or one window of it."""
        return self.raster.read(window or self.window)


def usual_gsd_m(scenes: Sequence[Scene]) -> float | None:
    """The median ground resolution, or None unless every scene has one."""
    known = [scene.gsd_m for scene in scenes if scene.gsd_m]
    return float(np.median(known)) if len(known) == len(scenes) else None
