"""What a photo and a video have in common: frames, each with a time and a height."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from lookdown.errors import LookdownError


class Frame(NamedTuple):
    number: int
    """From 0."""
    time_s: float
    height_m: float | None
    pixels: Callable[[], np.ndarray]
    """Gives upright uint8 RGB [height, width, 3]. A frame that is skipped is never converted."""


class Clip(Protocol):
    path: Path
    count: int
    """The frames that its header promises."""
    taken_s: float | None
    """When a photo was taken, on its camera's clock."""
    notes: list[str]
    """Complete once its frames have been read."""

    def frames(self) -> Iterator[Frame]: ...


class Unreadable(LookdownError):
    """One file is broken. The rest of the footage can still be scored."""
