"""Running a detector over scenes of any size: batched when small, tiled and merged when large."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.feeding import one_ahead, read_batch
from lookdown.detectors.hardware import pixels_at_once
from lookdown.detectors.protocols import Detector
from lookdown.detectors.traits import traits_of
from lookdown.runs import workers
from lookdown.scenes.chipping import chips, tile_windows
from lookdown.scenes.detections import Detections
from lookdown.scenes.overlaps import overlaps
from lookdown.scenes.scene import Scene, Window

WHOLE_UP_TO_PX = 4096
DEFAULT_TILE_PX = 1024
_SEAM_PX = 2
_SAME_TARGET = 0.5
_SCENES_A_CHUNK = 16
_MAX_BATCH = 64
_PIXELS_FOR_EACH_SEEN = 4


@dataclass(frozen=True)
class Inference:
    """How images reach a detector."""

    device: torch.device
    batch: int | None = None
    tile_px: int | None = None

    def settled(self, detector: Detector, scenes: Iterable[Scene]) -> Inference:
        """One way for a whole data set: if any scene must be tiled, all are, so that all have one scale."""
        sides = (self.tile_side(detector, scene) for scene in scenes)
        return replace(self, tile_px=next(filter(None, sides), self.tile_px))

    def tile_side(self, detector: Detector, scene: Scene) -> int | None:
        """None for a scene that goes in whole. A photograph does, if the detector resizes it as deployed."""
        traits = traits_of(detector)
        asked = self.tile_px or traits.tile_px
        if max(scene.width, scene.height) <= (asked or WHOLE_UP_TO_PX):
            return None
        return asked or traits.input_px or DEFAULT_TILE_PX

    def windows(self, detector: Detector, scene: Scene) -> list[Window]:
        """The parts of a scene that the detector is shown, one at a time."""
        side = self.tile_side(detector, scene)
        return tile_windows(scene.width, scene.height, side) if side else [scene.window]

    def chipped(self, detector: Detector, scenes: Iterable[Scene]) -> list[Scene]:
        """The scenes as the detector takes them: those that it would tile are cut into labelled chips."""
        sides = ((scene, self.tile_side(detector, scene)) for scene in scenes)
        return [chip for scene, side in sides for chip in (chips(scene, side) if side else [scene])]

    def batch_size(self, detector: Detector, window: Window) -> int:
        """The batch that the user asked for, or else as many such windows as suit the device."""
        return self.batch or self.room_for(detector, window)

    def room_for(self, detector: Detector, window: Window, slack: int = 1) -> int:
        """How many such windows suit the device at once. `slack` multiplies its budget of pixels."""
        budget = pixels_at_once(self.device)
        pixels = window.width * window.height
        if input_px := traits_of(detector).input_px:
            # Pixels that are resized away pass through no layer, and so weigh less.
            pixels = max(pixels // _PIXELS_FOR_EACH_SEEN, input_px**2)
        return min(max(slack * budget // pixels, 1), _MAX_BATCH)


class View(NamedTuple):
    """One image of a batch: a whole scene, or a tile of one."""

    scene: Scene
    window: Window
    last: bool
    """Whether it is the last of its scene."""


Painter = Callable[[Tensor, list[View]], Tensor]
"""Changes a batch of views before the detector sees it."""


def detect_scenes(
    detector: Detector, scenes: Iterable[Scene], inference: Inference, paint: Painter | None = None
) -> Iterator[Detections]:
    """Detections for each scene in turn. One batch of pixels is held at a time, or two on a GPU."""
    return _detect_batches(detector, _batches(detector, scenes, inference), inference.device, paint)


def _detect_batches(
    detector: Detector, batches: Iterable[list[View]], device: torch.device, paint: Painter | None
) -> Iterator[Detections]:
    @torch.no_grad()
    def prepared(views: list[View]) -> tuple[list[View], Tensor]:
        images = read_batch([view.scene for view in views], [view.window for view in views], device)
        return views, paint(images, views) if paint else images

    # Decoding and JPEG for the next batch go on while the detector runs. MPS takes work from one thread only.
    each = one_ahead if device.type == "cuda" else map
    tiles: list[tuple[Window, Detections]] = []
    for views, images in each(prepared, batches):
        for view, detections in zip(views, _predict_in_what_fits(detector, images), strict=True):
            tiles.append((view.window, detections))
            if view.last:
                yield detections if len(tiles) == 1 else merge_tiles(tiles, view.scene.window)
                tiles = []


@torch.no_grad()
def _predict_in_what_fits(detector: Detector, images: Tensor) -> Sequence[Detections]:
    """A batch that a GPU has no room for goes through in halves."""
    try:
        return detector.predict(images)
    except torch.OutOfMemoryError:
        if len(images) == 1:
            raise
    # Outside the handler, whose traceback would keep the failed pass's tensors.
    return [found for half in images.chunk(2) for found in _predict_in_what_fits(detector, half)]


def detect_shared(
    detector: Detector,
    scenes: Sequence[Scene],
    inference: Inference,
    paint: Painter | None = None,
    done: int = 0,
) -> Iterator[Detections]:
    """`detect_scenes` for all but the first `done`, with the scenes shared among the workers.

    Chunks fix which scenes share a batch, so that a resumed or a shared run gives the same bits.
    """
    tiled = inference.tile_side(detector, scenes[0])
    chunk = 1 if tiled else max(_SCENES_A_CHUNK, inference.batch_size(detector, scenes[0].window))
    chunk = min(workers.gathered(chunk, "sizing chunks"))  # The workers' GPUs may differ in memory.
    starts = range(done // chunk * chunk, len(scenes), chunk * workers.count())
    offset = chunk * workers.rank()
    own_chunks = [scenes[start + offset : start + offset + chunk] for start in starts]
    batches = chain.from_iterable(_batches(detector, own, inference) for own in own_chunks)

    def each() -> Iterator[Detections]:
        found = _detect_batches(detector, batches, inference.device, paint)
        for start, own in zip(starts, own_chunks, strict=True):
            seen = islice(found, len(own))
            if workers.count() == 1:
                yield from seen
            else:
                yield from chain(*workers.gathered(list(seen), f"at image {start}"))

    return islice(each(), done % chunk, None)


def _batches(detector: Detector, scenes: Iterable[Scene], inference: Inference) -> Iterator[list[View]]:
    views: list[View] = []
    for scene in scenes:
        windows = inference.windows(detector, scene)
        for window in windows:
            full = len(views) >= inference.batch_size(detector, window)
            if views and (full or not _same_size(window, views[0].window)):
                yield views
                views = []
            views.append(View(scene, window, window is windows[-1]))
    if views:
        yield views


def _same_size(first: Window, second: Window) -> bool:
    return (first.width, first.height) == (second.width, second.height)


def merge_tiles(tiles: list[tuple[Window, Detections]], whole: Window) -> Detections:
    """Keep one box for a target that several tiles saw, preferring a tile that saw all of it."""
    found = Detections.join([seen.shifted(window.x, window.y) for window, seen in tiles])
    tile = np.repeat(np.arange(len(tiles)), [len(seen) for _, seen in tiles])
    cut = np.concatenate([_cut_by_seam(seen, window, whole) for window, seen in tiles])

    # Each pair comes up both ways round. The question is always whether `rival` removes `box`.
    pairs = overlaps(found, found)
    pairs = pairs[tile[pairs.first] != tile[pairs.second]]
    # A box cut by a seam is a piece of the whole one, however small their IoU and whatever its class.
    is_piece = pairs.shared_area > _SAME_TARGET * np.minimum(pairs.first_area, pairs.second_area)
    is_twin = (pairs.ious > _SAME_TARGET) & (found.labels[pairs.first] == found.labels[pairs.second])
    pairs = pairs[np.where(cut[pairs.first] | cut[pairs.second], is_piece, is_twin)]
    pairs = pairs[np.argsort(-pairs.ious, kind="stable")]
    box, rival = pairs.first, pairs.second

    # Of a tile's whole boxes a rival stands only for the one that it fits best, so close neighbours survive.
    fits_best = np.zeros(len(pairs), bool)
    fits_best[np.unique(rival * len(tiles) + tile[box], return_index=True)[1]] = True
    # Halving, not dropping: a faint whole box must not remove a confident piece.
    strength = np.where(cut, found.scores / 2, found.scores)
    rival_wins = (strength[rival] > strength[box]) | ((strength[rival] == strength[box]) & (rival < box))
    keep = np.ones(len(found), bool)
    keep[box[rival_wins & (fits_best | cut[box])]] = False
    return found[keep]


def _cut_by_seam(found: Detections, window: Window, whole: Window) -> np.ndarray:
    """Which of a tile's boxes reach an edge of the tile that is not an edge of the scene."""
    starts, sides = np.array([window.x, window.y]), np.array([window.width, window.height])
    at_start = (found.boxes[:, :2] <= _SEAM_PX) & (starts > 0)
    at_end = (found.boxes[:, 2:] >= sides - _SEAM_PX) & (starts + sides < (whole.width, whole.height))
    return (at_start | at_end).any(1)
