"""What a photo and a video have in common: frames, each with a time and a height."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from lookdown.errors import LookdownError


class Frame(NamedTuple):
    """One picture of a clip, as a player or a photo viewer shows it."""

    number: int
    """From 0."""
    time_s: float
    height_m: float | None
    pixels: Callable[[], np.ndarray]
    """Gives upright uint8 sRGB [height, width, 3]. A frame that is skipped is never converted."""
    is_keyframe: bool = True
    """False for a frame of video that is built from others, which leaves it softer."""


class Clip(Protocol):
    """A video, or a photo taken as a video of one frame."""

    count: int
    """The number of frames that its header promises."""
    frames_a_second: float
    """Zero for a photo, and where it is not known."""
    taken_s: float | None
    """When a photo was taken, on its camera's clock."""
    notes: list[str]
    """What the user should know about the file. Complete once its frames have been read."""

    def frames(self) -> Iterator[Frame]:
        """The frames in the order in which they are shown."""


class Unreadable(LookdownError):
    """One file is broken. The rest of the footage can still be used.

    The message goes into results that are shared, so it gives the file's name and never its path.
    """
