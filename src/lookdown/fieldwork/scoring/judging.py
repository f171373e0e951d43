"""What a detector makes of one frame: false alarms on the print, and whether it finds the vehicle."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lookdown.detectors.inference import Inference, detect_scenes, merge_tiles
from lookdown.detectors.matching import Matched
from lookdown.detectors.opening import OpenDetector
from lookdown.fieldwork import outlines
from lookdown.fieldwork.scoring.views import Views
from lookdown.metrics.outcomes import Outcome, judge
from lookdown.scenes.chipping import crop
from lookdown.scenes.detections import Detections, areas, intersections, shares_inside
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene, Window

_VEHICLE_OVER_PRINT = 2.0
"""The least area of a box that is taken for the vehicle under a print, when its own box is not known."""
_MOSTLY = 0.5


@dataclass(frozen=True)
class Watcher:
    """A detector as it is run on footage. All its vehicle classes count as one."""

    name: str
    opened: OpenDetector
    detector: Matched
    inference: Inference
    threshold: float

    @property
    def described(self) -> dict[str, Any]:
        counted = [own for own, _ in self.detector.pairs()]
        return {
            "key": self.opened.key,
            "threshold": self.threshold,
            "classes": counted,
            "tile_px": self.inference.tile_px,
        }

    @property
    def context_px(self) -> int | None:
        """How much it must see around what is scored. None for all of the frame, since it may resize that."""
        return None if self.inference.tile_px else self.detector.context_px

    def detect(self, views: Views) -> dict[str, Detections]:
        """In the frame's pixels. A tile that the print does not touch is run once for all the views."""
        scenes = {name: Scene(0, name, name, ArrayRaster(each)) for name, each in views.pictures.items()}
        filmed = scenes["filmed"]
        windows = self.inference.windows(self.detector, filmed)
        boxes = np.array([[x, y, x + width, y + height] for x, y, width, height in windows])
        touched = intersections(boxes, views.changed[None])[:, 0] > 0
        needed = [
            (name, w)
            for name in scenes
            for w, hit in zip(windows, touched, strict=True)
            if hit or name == "filmed"
        ]
        tiles = (crop(scenes[name], window) for name, window in needed)
        ran = dict(zip(needed, detect_scenes(self.detector, tiles, self.inference), strict=True))
        merged = {
            name: merge_tiles([(w, ran.get((name, w), ran["filmed", w])) for w in windows], filmed.window)
            for name in scenes
        }
        return {
            name: found.above(self.threshold).scaled(*1 / views.scale).shifted(*views.window[:2])
            for name, found in merged.items()
        }


class Verdict(NamedTuple):
    found: Detections
    on_print: np.ndarray
    """Which of them are false alarms on the print."""
    vehicle: str | None
    """found, distorted or hidden. None where there is no vehicle to look for."""
    score: float | None
    window: Window | None = None
    """The part of the frame that the detector was shown, if not all."""


def judge_frame(found: Detections, outline: np.ndarray, vehicle: np.ndarray | None, on_roof: bool) -> Verdict:
    """`on_roof` asks for the vehicle under the print, where its box is not given."""
    state = None
    if vehicle is not None:
        truth = Scene(0, "", "", ArrayRaster(np.zeros((1, 1, 3), np.uint8)), Detections.of([vehicle], [0]))
        judged = judge(truth, found, 0)
        found, correct, false = judged.found, judged.correct, judged.false_alarms
        state = Outcome(judged.vehicles[0]).name.lower()
    elif on_roof:
        correct = shares_inside(outlines.turned_box(outline)[None], found.boxes)[0] >= _MOSTLY
        correct &= areas(found.boxes) >= _VEHICLE_OVER_PRINT * outlines.area(outline)
        false, state = ~correct, "found" if correct.any() else "hidden"
    else:
        correct, false = np.zeros(len(found), bool), np.ones(len(found), bool)
    score = round(float(found.scores[correct].max()), 4) if correct.any() else None
    return Verdict(found, false & _on_print(found, outline), state, score)


def _on_print(found: Detections, outline: np.ndarray) -> np.ndarray:
    """A box is on the print if either one's centre lies within the other."""
    centre = outline.mean(0)
    around = ((found.boxes[:, :2] <= centre) & (centre <= found.boxes[:, 2:])).all(1)
    return around | outlines.inside(outline, found.centres)
