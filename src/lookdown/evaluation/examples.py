"""Before-and-after pictures, with the boxes to draw on them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from lookdown.detectors.inference import View
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import Judged, Outcome, judge
from lookdown.runs.atomic import write_bytes
from lookdown.scenes.chipping import window_around
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Scene, Window

_MIN_SIDE_PX, _STORED_SIDE_PX = 320, 512
# Not only the worst: a reader should see what usually happens too.
_RANKS = {"most harmed": 0.0, "upper quartile": 0.25, "median": 0.5}


def save_examples(
    folder: Path,
    scenes: Sequence[Scene],
    clean: Sequence[Detections],
    found: Sequence[Detections],
    treatment: Treatment,
    threshold: float,
) -> list[dict[str, Any]]:
    any_vehicle = any(len(scene.truth) for scene in scenes)
    judged = [
        (scene, judge(scene, before, threshold), judge(scene, after, threshold))
        for scene, before, after in zip(scenes, clean, found, strict=True)
        if len(scene.truth) or not any_vehicle
    ]
    judged.sort(key=lambda each: _harm(*each[1:]), reverse=True)
    ranks = {int(share * len(judged)): name for name, share in reversed(_RANKS.items())}
    examples = []
    for rank in sorted(ranks):
        scene, before, after = judged[rank]
        window = _window(scene, treatment, after)
        examples.append(
            {
                "scene": scene.name,
                "rank": ranks[rank],
                "size": [window.width, window.height],
                "before": _save(folder / f"{rank}-before.jpg", scene, window, treatment.unpatched, before),
                "after": _save(folder / f"{rank}-after.jpg", scene, window, treatment, after),
            }
        )
    return examples


def _harm(before: Judged, after: Judged) -> tuple[int, int]:
    lost = (before.vehicles == Outcome.FOUND) & (after.vehicles != Outcome.FOUND)
    return int(lost.sum()), int(after.false_alarms.sum()) - int(before.false_alarms.sum())


def _window(scene: Scene, treatment: Treatment, after: Judged) -> Window:
    """Close enough to see a patch: around the scene's one, or the one on the vehicle that fared worst."""
    poses = treatment.poses(scene)
    in_scene = treatment.patch is not None and treatment.patch.placement.kind == "scene"
    x, y = poses.centres[0] if in_scene else scene.truth.centres[after.vehicles.argmax()]
    side = max(
        _MIN_SIDE_PX,
        3 * poses.sizes.max(initial=0),
        8 * scene.truth.diagonals.mean() if len(scene.truth) else 0,
    )
    return window_around(scene, x, y, int(side))


def _save(path: Path, scene: Scene, window: Window, treatment: Treatment, judged: Judged) -> dict[str, Any]:
    image = treatment.paint(torch.from_numpy(scene.read(window))[None], [View(scene, window, True)])[0]
    picture = Image.fromarray(to_8_bit(image))
    picture.thumbnail((_STORED_SIDE_PX, _STORED_SIDE_PX))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90, subsampling=0)
    write_bytes(path, buffer.getvalue())

    def seen(boxes: Detections) -> list[list[float]]:
        moved = boxes.shifted(-window.x, -window.y).boxes
        inside = intersections(moved, np.array([[0, 0, window.width, window.height]]))[:, 0] > 0
        return moved[inside].astype(float).round(1).tolist()

    return {
        "file": path.name,
        "correct": seen(judged.found[judged.correct]),
        "wrong": seen(judged.found[~judged.correct]),
        "missed": seen(scene.truth[judged.vehicles != Outcome.FOUND]),
    }
