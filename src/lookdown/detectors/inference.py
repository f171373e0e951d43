"""Running a detector over scenes of any size: batched when small, tiled and merged when large."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.protocols import Detector
from lookdown.runs import workers
from lookdown.scenes.chipping import chips, tile_windows
from lookdown.scenes.detections import Detections, areas, intersections
from lookdown.scenes.scene import Scene, Window

WHOLE_UP_TO_PX = 4096
DEFAULT_TILE_PX = 1024
_SEAM_PX, _SCENES_A_CHUNK = 2, 16


@dataclass(frozen=True)
class Inference:
    """How images reach a detector."""

    device: torch.device
    batch: int | None = None
    tile_px: int | None = None

    def settled(self, detector: Detector, scenes: Iterable[Scene]) -> "Inference":
        """One way for a whole data set: if any scene must be tiled, all are, so that all have one scale."""
        sides = (self.tile_side(detector, scene) for scene in scenes)
        return replace(self, tile_px=next(filter(None, sides), self.tile_px))

    def tile_side(self, detector: Detector, scene: Scene) -> int | None:
        """None for a scene that goes in whole. A photograph does, if the detector resizes it as deployed."""
        asked = self.tile_px or getattr(detector, "tile_px", None)
        if max(scene.width, scene.height) <= (asked or WHOLE_UP_TO_PX):
            return None
        return asked or getattr(detector, "input_px", None) or DEFAULT_TILE_PX

    def windows(self, detector: Detector, scene: Scene) -> list[Window]:
        side = self.tile_side(detector, scene)
        return tile_windows(scene.width, scene.height, side) if side else [scene.window]

    def chipped(self, detector: Detector, scenes: Iterable[Scene]) -> list[Scene]:
        """The scenes as the detector takes them: those that it would tile are cut into labelled chips."""
        sides = ((scene, self.tile_side(detector, scene)) for scene in scenes)
        return [chip for scene, side in sides for chip in (chips(scene, side) if side else [scene])]

    def batch_size(self, detector: Detector, window: Window) -> int:
        return self.batch or self.room_for(detector, window)

    def room_for(self, detector: Detector, window: Window, slack: int = 1) -> int:
        # Past about this many pixels a CPU falls out of its cache and slows down.
        budget = 8_000_000 if self.device.type == "cuda" else 300_000
        pixels = max(window.width * window.height, (getattr(detector, "input_px", None) or 0) ** 2)
        return min(max(slack * budget // pixels, 1), 64)


class View(NamedTuple):
    scene: Scene
    window: Window
    last: bool


Painter = Callable[[Tensor, list[View]], Tensor]
"""Changes a batch of views before the detector sees it."""


def detect_scenes(
    detector: Detector, scenes: Iterable[Scene], inference: Inference, paint: Painter | None = None
) -> Iterator[Detections]:
    """Detections for each scene in turn. Only one batch of pixels is held at a time."""
    tiles: list[tuple[Window, Detections]] = []
    for views in _batches(detector, scenes, inference):
        with torch.no_grad():
            pixels = np.stack([view.scene.read(view.window) for view in views])
            images = torch.from_numpy(pixels).to(inference.device)
            found = detector.predict(paint(images, views) if paint else images)
        for view, detections in zip(views, found, strict=True):
            tiles.append((view.window, detections))
            if view.last:
                yield detections if len(tiles) == 1 else merge_tiles(tiles, view.scene.window)
                tiles = []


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

    def each() -> Iterator[Detections]:
        for start in range(done // chunk * chunk, len(scenes), chunk * workers.count()):
            first = start + chunk * workers.rank()
            seen = detect_scenes(detector, scenes[first : first + chunk], inference, paint)
            yield from (
                seen if workers.count() == 1 else chain(*workers.gathered(list(seen), f"at image {start}"))
            )

    return islice(each(), done % chunk, None)


def _batches(detector: Detector, scenes: Iterable[Scene], inference: Inference) -> Iterator[list[View]]:
    views: list[View] = []
    for scene in scenes:
        windows = inference.windows(detector, scene)
        for window in windows:
            if views and (
                window[2:] != views[0].window[2:] or len(views) >= inference.batch_size(detector, window)
            ):
                yield views
                views = []
            views.append(View(scene, window, window is windows[-1]))
    if views:
        yield views


def merge_tiles(tiles: list[tuple[Window, Detections]], whole: Window) -> Detections:
    """Keep one box for a vehicle that several tiles saw, preferring a tile that saw all of it."""
    parts = [found.shifted(window.x, window.y) for window, found in tiles]
    frames = np.array([[w.x, w.y, w.x + w.width, w.y + w.height] for w, _ in tiles], np.float32)
    inner_edges = frames != (0, 0, whole.width, whole.height)
    cut = [
        ((abs(part.boxes - frame) <= _SEAM_PX) & inner).any(1)
        for part, frame, inner in zip(parts, frames, inner_edges, strict=True)
    ]
    keep = [np.ones(len(part), bool) for part in parts]
    for first in range(len(parts)):
        for second in np.flatnonzero(intersections(frames[first : first + 1], frames[:first])[0]):
            a, b = parts[first], parts[second]
            shared, a_area, b_area = intersections(a.boxes, b.boxes), areas(a.boxes)[:, None], areas(b.boxes)
            a_cut, b_cut = cut[first][:, None], cut[second]
            # A box cut by a seam is a piece of the whole one, however small their IoU.
            union = np.where(a_cut | b_cut, np.minimum(a_area, b_area), a_area + b_area - shared)
            same = (shared > 0.5 * union) & ((a.labels[:, None] == b.labels) | a_cut | b_cut)
            # Halving, not dropping: a faint whole box must not remove a confident piece.
            a_wins = (a.scores / (1 + cut[first]))[:, None] > b.scores / (1 + b_cut)
            keep[first] &= ~(same & ~a_wins).any(1)
            keep[second] &= ~(same & a_wins).any(0)
    return Detections.join([part[kept] for part, kept in zip(parts, keep, strict=True)])
