"""What a split asks of the pixels: which sources overlap, and which scenes repeat others."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from lookdown.errors import LookdownError
from lookdown.progress import track
from lookdown.scenes.repeats.alignment import show_same_ground
from lookdown.scenes.repeats.index import candidate_pairs
from lookdown.scenes.repeats.keypoints import NO_KEYPOINTS, THUMBNAIL_PX, Keypoints, find_keypoints
from lookdown.scenes.repeats.remembering import Pairs, remembered
from lookdown.scenes.scene import Raster, Scene
from lookdown.scenes.thumbnails import original_of, thumbnail

_MAX_THREADS = 8
_BATCH = 256
_known_keypoints: WeakKeyDictionary[Raster, Keypoints] = WeakKeyDictionary()


def joined_sources(scenes: Sequence[Scene]) -> dict[str, str]:
    """For each source, the first by name of all that it is linked to through scenes that overlap."""
    names = sorted({scene.source for scene in scenes})
    if len(names) < 2:
        return {name: name for name in names}
    scenes = sorted(scenes, key=lambda scene: scene.name)  # The order of the files must not matter.
    numbers = {name: number for number, name in enumerate(names)}
    source_of = [numbers[scene.source] for scene in scenes]
    pairs = remembered(partial(_leaders, scenes, source_of), scenes, ["sources", source_of])
    return {names[source]: names[leader] for source, leader in pairs}


def _leaders(scenes: Sequence[Scene], source_of: list[int]) -> Pairs:
    """Each source's number, with the lowest of those that it is linked to."""
    pictures = _keypoints(scenes)
    leaders = list(range(max(source_of) + 1))

    def leader(source: int) -> int:
        while leaders[source] != source:
            leaders[source] = leaders[leaders[source]]
            source = leaders[source]
        return source

    for one, other in candidate_pairs(pictures, np.array(source_of)):
        first, last = sorted([leader(source_of[one]), leader(source_of[other])])
        if first != last and show_same_ground(pictures[one], pictures[other]):
            leaders[last] = first
    return [(source, leader(source)) for source in range(len(leaders))]


def repeated_scenes(scenes: Sequence[Scene], others: Sequence[Scene]) -> dict[Scene, Scene]:
    """Each of `scenes` that repeats or overlaps one of `others`, with that one."""
    if not scenes or not others:
        return {}
    both = [*sorted(scenes, key=lambda scene: scene.name), *sorted(others, key=lambda scene: scene.name)]
    pairs = remembered(partial(_repeats, both, len(scenes)), both, ["repeats", len(scenes)])
    return {both[own]: both[other] for own, other in pairs}


def _repeats(scenes: Sequence[Scene], count: int) -> Pairs:
    """The places of those among the first `count` scenes that overlap a later one, each with that one's."""
    pictures = _keypoints(scenes)
    repeats: dict[int, int] = {}
    for pair in candidate_pairs(pictures, np.arange(len(scenes)) < count):
        own, other = sorted(pair)
        if own not in repeats and show_same_ground(pictures[own], pictures[other]):
            repeats[own] = other
    return list(repeats.items())


def _keypoints(scenes: Sequence[Scene]) -> list[Keypoints]:
    """Each image is decoded once, however many splits ask about it."""
    rasters = [original_of(scene.raster) for scene in scenes]
    new = [raster for raster in dict.fromkeys(rasters) if raster not in _known_keypoints]
    # Decoders let other threads run, and most of the time goes to them.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as pool:
        batches = (pool.map(_thumbnail, new[start : start + _BATCH]) for start in range(0, len(new), _BATCH))
        pictures = (picture for batch in batches for picture in list(batch))
        for raster, picture in track(zip(new, pictures, strict=True), "Comparing images", len(new)):
            _known_keypoints[raster] = NO_KEYPOINTS if picture is None else find_keypoints(picture)
    return [_known_keypoints[raster] for raster in rasters]


def _thumbnail(raster: Raster) -> np.ndarray | None:
    try:
        return thumbnail(raster, THUMBNAIL_PX)
    except LookdownError:  # A damaged image is reported by whatever goes on to use it.
        return None
