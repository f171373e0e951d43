"""Running a detector on a frame: what it is shown, and its boxes in the frame's own pixels."""

from dataclasses import dataclass

import numpy as np

from lookdown.detectors.inference import Inference, detect_scenes, merge_tiles
from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.fieldwork.scoring.views import Framing, Views
from lookdown.results.field import FieldDetectorRecord, FieldView
from lookdown.scenes.chipping import crop
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene, Window


@dataclass(frozen=True)
class FieldDetector:
    """A detector as it is run on footage. All its classes that count are scored as one."""

    name: str
    opened: OpenDetector
    matched: Matched
    inference: Inference
    threshold: float

    @property
    def record(self) -> FieldDetectorRecord:
        """What the results say of it."""
        return FieldDetectorRecord(
            key=self.opened.fingerprint,
            threshold=self.threshold,
            classes=[own for own, _ in self.matched.pairs()],
            classes_left_out=self.matched.pairing.detector_left_out,
            tile_px=self.inference.tile_px,
            oriented=self.opened.traits.oriented,
        )

    def framing(self, frame: Window, scored: np.ndarray, shrink: float | None) -> Framing:
        """What it is shown of a frame in which the box `scored` holds the print and the target.

        With `shrink`, its network must see that many of the frame's pixels as one. With None, it gets the
        frame as it would when deployed, and may resize it.
        """
        traits = self.opened.traits
        factor = shrink or 1.0
        if traits.context_px is not None and self.inference.tile_px is None:
            return Framing(_window_on_grid(frame, scored, factor, traits.context_px, traits.grid_px), factor)
        if shrink is None or traits.input_shape is None:
            return Framing(frame, factor)
        # It would stretch a smaller picture to its input, and shrink a larger one.
        if tile_px := self.inference.tile_px or traits.tile_px:
            return Framing(frame, factor, least_shape=(tile_px, tile_px))
        height, width = traits.input_shape
        window = _window_centred(frame, scored, np.array([width, height]) * factor)
        return Framing(window, factor, least_shape=(height, width))

    def detect(self, views: Views) -> dict[FieldView, Detections]:
        """Its boxes in each view, low scores included, in the frame's pixels."""
        scenes = {view: Scene(0, view, view, ArrayRaster(each)) for view, each in views.pictures.items()}
        as_filmed, *altered = scenes
        tiles = self.inference.windows(self.matched, scenes[as_filmed])
        boxes = np.array([[x, y, x + width, y + height] for x, y, width, height in tiles])
        is_touched = intersections(boxes, views.changed[None])[:, 0] > 0
        touched_tiles = [tile for tile, touched in zip(tiles, is_touched, strict=True) if touched]
        # A tile that the print does not touch is run once for all the views.
        to_run = [(as_filmed, tile) for tile in tiles]
        to_run += [(view, tile) for view in altered for tile in touched_tiles]
        pictures = (crop(scenes[view], tile) for view, tile in to_run)
        answers = dict(zip(to_run, detect_scenes(self.matched, pictures, self.inference), strict=True))

        found = {}
        for view, scene in scenes.items():
            by_tile = [(tile, answers.get((view, tile), answers[as_filmed, tile])) for tile in tiles]
            merged = merge_tiles(by_tile, scene.window)
            found[view] = merged.scaled(*1 / views.scale).shifted(views.window.x, views.window.y)
        return found


def _window_on_grid(frame: Window, box: np.ndarray, shrink: float, context_px: int, grid_px: int) -> Window:
    """The part of a frame that holds `box`, and `context_px` of the detector's pixels around it.

    It starts and ends on the detector's coarsest grid, so its cells are those of the whole frame.
    """
    step = grid_px * shrink
    low = np.floor((box[:2] - context_px * shrink) / step) * step
    high = np.ceil((box[2:] + context_px * shrink) / step) * step
    corners = np.round([low, high]).clip(0, (frame.width, frame.height))
    (left, top), (right, bottom) = corners.astype(int).tolist()
    return Window(left, top, right - left, bottom - top)


def _window_centred(frame: Window, box: np.ndarray, size: np.ndarray) -> Window:
    """A window of this width and height around `box`, moved to lie in the frame. It grows to hold the box."""
    frame_size = np.array([frame.width, frame.height])
    size = np.minimum(np.maximum(size.round(), np.ceil(box[2:] - box[:2]) + 2), frame_size)
    corner = ((box[:2] + box[2:] - size) / 2).round().clip(0, frame_size - size)
    return Window(*corner.astype(int).tolist(), *size.astype(int).tolist())
