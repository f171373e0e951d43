"""Splitting a clip by time: the last frames are held out, behind a gap, in blocks for intervals."""

import math
import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from lookdown.scenes.repeats.search import repeated_scenes
from lookdown.scenes.scene import Scene

_GAP_SHARE = 0.03
_MIN_FRAMES = 3
_BLOCKS = 8
_MAX_OVERLAPPING_SHARE = 0.5


def hold_out_by_time(scenes: list[Scene], share: float) -> tuple[list[Scene], list[Scene]]:
    """The frames that stay, and the last `share` of each clip. The frames of the gap are in neither."""
    clips = defaultdict(list)
    for scene in sorted(scenes, key=_time_order):
        clips[scene.source].append(scene)
    kept, held_out = [], []
    for frames in clips.values():
        if len(frames) < _MIN_FRAMES:
            kept += frames
            continue
        first_held_out = len(frames) - max(round(share * len(frames)), 1)
        gap = math.ceil(_GAP_SHARE * len(frames))
        kept += frames[: first_held_out - gap]
        held_out += _in_blocks(frames[first_held_out:])
    # The gap widens to every frame that still sees the held-out ground. A camera that stays in one place
    # sees it in all its frames, and then time is all that can part them.
    overlapping = repeated_scenes(kept, held_out)
    if len(overlapping) <= _MAX_OVERLAPPING_SHARE * len(kept):
        kept = [scene for scene in kept if scene not in overlapping]
    return kept, held_out


def _time_order(scene: Scene) -> list[str | int]:
    """By name, with numbers as numbers: `frame_9` comes before `frame_10`."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", scene.name)]


def _in_blocks(frames: list[Scene]) -> list[Scene]:
    """Each run of neighbouring frames becomes a source."""
    blocks = np.array_split(np.arange(len(frames)), min(_BLOCKS, len(frames)))
    return [
        replace(frames[index], source=f"{frames[index].source} from {frames[block[0]].name}")
        for block in blocks
        for index in block
    ]
