"""Before-and-after pictures, with the boxes to draw on them."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image

from lookdown.detectors.inference import View
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import Judged, Outcome, judge
from lookdown.results.trials import Box, Example, ExamplePicture, Examples
from lookdown.runs.atomic import write_bytes
from lookdown.runs.keys import key_of
from lookdown.scenes.chipping import window_around
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Scene, Window

_MIN_SIDE_PX = 320
_STORED_SIDE_PX = 512
# Not only the worst: a reader should see what usually happens too.
_RANKS = {"most harmed": 0.0, "upper quartile": 0.25, "median": 0.5}


class _Pair(NamedTuple):
    """One scene's outcomes, without the patch and with it."""

    scene: Scene
    before: Judged
    after: Judged

    def harm(self) -> tuple[int, int]:
        """Targets lost, then false alarms added."""
        lost = (self.before.vehicles == Outcome.FOUND) & (self.after.vehicles != Outcome.FOUND)
        return int(lost.sum()), int(self.after.false_alarms.sum()) - int(self.before.false_alarms.sum())


def examples(setup: EvaluationSetup, treatment: Treatment) -> Examples:
    """Pictures of a few test scenes, saved as a step of the setup's run."""
    return saved_as_a_step(
        "examples", setup, treatment, lambda folder: _save_examples(folder, setup, treatment)
    )


def saved_as_a_step(
    kind: str, setup: EvaluationSetup, treatment: Treatment, save: Callable[[Path], list[Example]]
) -> Examples:
    """`save` writes pictures of the setup's test scenes into the folder that it is given."""
    assert setup.run is not None
    test = setup.part("test", treatment.conditions)
    names = [scene.name for scene in test.scenes]
    key = key_of(setup.key, test.key, names, treatment.key, setup.threshold)
    step = setup.run.step(
        kind, key, "Before-and-after pictures", lambda folder: [each.as_json() for each in save(folder)]
    )
    return Examples(folder=step.folder.relative_to(setup.run.path).as_posix(), scenes=step.result)


def saved_example(
    stem: Path, scene: Scene, window: Window, treatment: Treatment, before: Judged, after: Judged, rank: str
) -> Example:
    """One window of a scene, without the patch and with it. The two files' names start with `stem`."""
    return Example(
        scene=scene.name,
        rank=rank,
        size=(window.width, window.height),
        before=_save(Path(f"{stem}-before.jpg"), scene, window, treatment.unpatched, before),
        after=_save(Path(f"{stem}-after.jpg"), scene, window, treatment, after),
    )


def _save_examples(folder: Path, setup: EvaluationSetup, treatment: Treatment) -> list[Example]:
    scenes = setup.part("test", treatment.conditions).scenes
    clean = setup.detections("test", treatment.unpatched)
    found = setup.detections("test", treatment)
    any_target = any(len(scene.truth) for scene in scenes)
    pairs = [
        _Pair(scene, judge(scene, before, setup.threshold), judge(scene, after, setup.threshold))
        for scene, before, after in zip(scenes, clean, found, strict=True)
        if len(scene.truth) or not any_target
    ]
    pairs.sort(key=_Pair.harm, reverse=True)
    # With few scenes two ranks fall on one, and the graver name stands.
    ranks = {int(share * len(pairs)): name for name, share in reversed(_RANKS.items())}
    saved = []
    for position in sorted(ranks):
        scene, before, after = pairs[position]
        window = _window(scene, treatment, after)
        saved.append(
            saved_example(folder / str(position), scene, window, treatment, before, after, ranks[position])
        )
    return saved


def _window(scene: Scene, treatment: Treatment, after: Judged) -> Window:
    """Close enough to see a patch: around the scene's one, or the one on the target that fared worst."""
    poses = treatment.poses(scene)
    in_scene = treatment.patch is not None and treatment.patch.placement.kind == "scene"
    x, y = poses.centres[0] if in_scene else scene.truth.centres[after.vehicles.argmax()]
    side = max(
        _MIN_SIDE_PX,
        3 * poses.sizes.max(initial=0),
        8 * scene.truth.diagonals.mean() if len(scene.truth) else 0,
    )
    return window_around(scene, x, y, int(side))


def _save(path: Path, scene: Scene, window: Window, treatment: Treatment, judged: Judged) -> ExamplePicture:
    image = treatment.paint(torch.from_numpy(scene.read(window))[None], [View(scene, window, True)])[0]
    picture = Image.fromarray(to_8_bit(image))
    picture.thumbnail((_STORED_SIDE_PX, _STORED_SIDE_PX))
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90, subsampling=0)
    write_bytes(path, buffer.getvalue())
    # Against an upright detector the labels are scored upright, and so are drawn that way.
    truth = scene.truth.upright() if judged.found.oriented is None else scene.truth
    return ExamplePicture(
        file=path.name,
        correct=_boxes_within(judged.found[judged.correct], window),
        wrong=_boxes_within(judged.found[~judged.correct], window),
        missed=_boxes_within(truth[judged.vehicles != Outcome.FOUND], window),
    )


def _boxes_within(found: Detections, window: Window) -> list[Box]:
    """Those that touch the window, in its coordinates."""
    moved = found.shifted(-window.x, -window.y)
    moved = moved[intersections(moved.boxes, np.array([[0, 0, window.width, window.height]]))[:, 0] > 0]
    numbers = moved.corners.reshape(-1, 8) if moved.is_oriented.any() else moved.boxes
    return numbers.astype(float).round(1).tolist()
