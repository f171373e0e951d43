"""The first screen's picture: a few whole targets of the usual size, with the usual outcomes."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.evaluation.examples import saved_as_a_step, saved_example
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.metrics.outcomes import Judged, Outcome, judge_all
from lookdown.results.trials import Example, Examples
from lookdown.scenes.chipping import window_around
from lookdown.scenes.detections import intersections
from lookdown.scenes.scene import Scene, Window

_TARGETS = 5
_DIAGONALS_ACROSS = {"vehicle": 1.5, "strips": 2.0, "ground": 2.6}
_CLEAR_OF_EDGE_PX = 2
_OUTCOMES = {
    Outcome.HIDDEN: "hidden",
    Outcome.DISTORTED: "wrong box",
    Outcome.WRONG_CLASS: "wrong class",
    Outcome.FOUND: "found",
}


class _Target(NamedTuple):
    scene: Scene
    row: int
    before: Judged
    after: Judged
    has_print: bool

    @property
    def outcome(self) -> Outcome:
        return Outcome(self.after.vehicles[self.row])

    @property
    def was_found(self) -> bool:
        return bool(self.before.vehicles[self.row] == Outcome.FOUND)

    @property
    def diagonal(self) -> float:
        return float(self.scene.truth.diagonals[self.row])

    def window(self, side_px: int) -> Window:
        x, y = self.scene.truth.centres[self.row]
        return window_around(self.scene, x, y, side_px)


def showcase(setup: EvaluationSetup, treatment: Treatment) -> Examples:
    """Each example is one target, and its `rank` is what became of it. It is a step of the run."""
    assert treatment.patch is not None
    across = _DIAGONALS_ACROSS[treatment.patch.placement.kind]

    def save(folder: Path) -> list[Example]:
        targets = _targets(setup, treatment)
        usual = float(np.median([each.diagonal for each in targets]))
        side_px = round(across * usual)
        return [
            saved_example(
                folder / str(number),
                each.scene,
                each.window(side_px),
                treatment,
                each.before,
                each.after,
                _OUTCOMES[each.outcome] if each.was_found else "missed anyway",
            )
            for number, each in enumerate(_representative(targets, usual, side_px))
        ]

    return saved_as_a_step("showcase", setup, treatment, save)


def _targets(setup: EvaluationSetup, treatment: Treatment) -> list[_Target]:
    """Those that are found with no patch, or all of them if none is."""
    scenes = setup.part("test", treatment.conditions).scenes
    clean = judge_all(scenes, setup.detections("test", treatment.unpatched), setup.threshold)
    patched = judge_all(scenes, setup.detections("test", treatment), setup.threshold)
    targets = []
    for scene, before, after in zip(scenes, clean, patched, strict=True):
        hosts = treatment.poses(scene).targets
        printed = set() if hosts is None else set(hosts.tolist())
        targets += [_Target(scene, row, before, after, row in printed) for row in range(len(scene.truth))]
    found = [each for each in targets if each.was_found]
    return found or targets


def _representative(targets: list[_Target], usual_diagonal: float, side_px: int) -> list[_Target]:
    """Their outcomes are in the same proportions as all the targets', the worst first."""

    def oddness(target: _Target) -> tuple[bool, bool, int, float]:
        scene, window = target.scene, target.window(side_px)
        box = scene.truth.boxes[target.row]
        cut = min(*box[:2], scene.width - box[2], scene.height - box[3]) < _CLEAR_OF_EDGE_PX
        frame = np.array([[window.x, window.y, window.x + window.width, window.y + window.height]])
        in_view = int((intersections(scene.truth.boxes, frame) > 0).sum())
        return bool(cut), not target.has_print, min(in_view, 3), abs(np.log(target.diagonal / usual_diagonal))

    outcomes = sorted((each.outcome for each in targets), reverse=True)
    slots = min(_TARGETS, len(targets))
    wanted = [outcomes[int((slot + 0.5) / slots * len(outcomes))] for slot in range(slots)]
    candidates = sorted(targets, key=oddness)
    chosen: list[_Target] = []
    for outcome in wanted:
        alike = [each for each in candidates if each.outcome is outcome] or candidates
        # Targets from other places show more than neighbours do.
        sources = {each.scene.source for each in chosen}
        best = alike[: 2 * _TARGETS]
        pick = next(
            (
                each
                for each in best
                if each.scene.source not in sources and oddness(each)[:2] == oddness(best[0])[:2]
            ),
            best[0],
        )
        chosen.append(pick)
        candidates = [each for each in candidates if each is not pick]
    return chosen
