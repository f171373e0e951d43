"""A quick estimate of the harm that a texture does, by which a search ranks its candidates.

It uses the attack's own framing and the detector's working copy, so it is never reported as a result.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.attacks.batch import Opponents
from lookdown.attacks.framing import Framing, FramingKind, Grid
from lookdown.attacks.pictures import Clip, PictureSource, form
from lookdown.attacks.victim import Alarm
from lookdown.metrics.outcomes import MATCH_IOU, MOSTLY, TOUCH_IOU
from lookdown.options import PlacementKind
from lookdown.runs import workers
from lookdown.scenes.detections import Detections, ious, shares_inside

_TRIAL_DRAWS = 4
_MOST_PACKED_IMAGES = 12
_MOST_DRAWS_A_TARGET = 2
_SOFTNESS = 0.04
"""A score this far from the threshold counts as 73% found or lost, so that near misses break ties."""
_WHOLE_IMAGES_A_WINDOW = 0.2
"""Whole images cost several windows each, and hold several targets."""
_FALSE_ALARM_WEIGHT = {"vehicle": 0.0, "strips": 0.0, "scene": 0.15, "ground": 1.0}


def harm(placement: PlacementKind, lost: float, added_false_alarms: float, found_by_alarm: float) -> float:
    """One number by which patches are ranked. It is mostly the share of targets lost.

    A print on the ground is there to add false alarms, and a scene patch does both. A stealthy patch gains
    nothing where the alarm goes off.
    """
    alarms = max(added_false_alarms, 0)
    return lost + _FALSE_ALARM_WEIGHT[placement] * alarms / (alarms + 1) - found_by_alarm


class _Seen(NamedTuple):
    """What the detectors made of some clips under one texture."""

    scores: np.ndarray
    """For each target, the highest score of a box that fits it, in any frame."""
    false_alarms: float
    copies_found: float


class QuickTest:
    """Fixed pictures on which any number of textures are compared."""

    def __init__(self, opponents: Opponents, part: str, windows: int) -> None:
        self._tests = [_OnOneDetector(each, opponents.alarms, part, windows) for each in opponents.sources]

    def harms(self, textures: Sequence[Tensor]) -> list[float]:
        """The estimated harm of each texture, as a mean over the detectors."""
        stacked = torch.stack([texture.detach() for texture in textures])
        harms = np.mean([test.harms(stacked) for test in self._tests], axis=0).tolist()
        # Rounding may differ between workers, and all of them must choose alike.
        return workers.gathered(harms, "ranking textures")[0]


class _OnOneDetector:
    def __init__(self, like: PictureSource, alarms: Sequence[Alarm], part: str, windows: int) -> None:
        self._victim = like.victim
        self._attack = like.attack
        self._alarms = alarms
        # A scene patch may act on targets anywhere in the image.
        framing = Framing() if like.attack.placement == "scene" else like.framing
        if framing.kind is FramingKind.PACKED:
            # Large windows fill more images, and the test must stay quick.
            windows = min(windows, _MOST_PACKED_IMAGES * like.usual_cells)
        targets = sum(len(scene.truth) for scene in like.victim.scenes(part, like.attack.conditions))
        windows = min(windows, _MOST_DRAWS_A_TARGET * targets)
        if framing.kind is FramingKind.WHOLE:
            windows = max(round(windows * _WHOLE_IMAGES_A_WINDOW), 1)
        source = PictureSource(like.victim, like.attack, framing, part)
        by_grid: dict[Grid, list[Clip]] = defaultdict(list)
        for number in range(source.clips_for(windows)):
            clip = source.draw(np.random.default_rng((like.attack.seed, _TRIAL_DRAWS, number)))
            by_grid[clip[0].grid].append(clip)
        self._passes: list[list[Clip]] = []
        for grid, clips in by_grid.items():
            room = max(self._victim.images_a_pass(grid) // self._attack.frames, 1)
            self._passes += [clips[first : first + room] for first in range(0, len(clips), room)]
        self._copies = max(sum(len(clip[0].copies) for clips in self._passes for clip in clips), 1)
        self._clean = self._seen(None)

    def harms(self, textures: Tensor) -> list[float]:
        threshold = self._victim.setup.threshold
        was_found = self._clean.scores >= threshold
        harms = []
        for texture in textures:
            seen = self._seen(texture[None])
            lost = 0.5 + 0.5 * np.tanh((threshold - seen.scores[was_found]) / (2 * _SOFTNESS))
            added = (seen.false_alarms - self._clean.false_alarms) / self._copies
            share_lost = lost.sum() / max(len(lost), 1)
            harms.append(harm(self._attack.placement, share_lost, added, seen.copies_found / self._copies))
        return harms

    @torch.no_grad()
    def _seen(self, texture: Tensor | None) -> _Seen:
        victim, frames = self._victim, self._attack.frames
        counts_false_alarms = _FALSE_ALARM_WEIGHT[self._attack.placement] > 0
        scores = []
        false_alarms = 0
        copies_found = np.zeros(len(self._alarms) or 1)
        for clips in self._passes:
            pictures = [picture for clip in clips for picture in clip]
            images = form(victim, pictures, texture)
            share = pictures[0].grid.share
            found = victim.predict(images, share)
            best = [best_scores(picture.targets, each) for picture, each in zip(pictures, found, strict=True)]
            scores += [np.max(best[first : first + frames], axis=0) for first in range(0, len(best), frames)]
            if counts_false_alarms:
                for picture, each in zip(pictures, found, strict=True):
                    truth = picture.placed([cell.scene.truth for cell in picture.cells])
                    false_alarms += _false_alarms(truth, each.above(victim.setup.threshold))
            for number, alarm in enumerate(self._alarms):
                finder = victim.copy_of(alarm.opened, share)
                with finder.precision():
                    alarms = finder.model.predict(images)
                for picture, each in zip(pictures, alarms, strict=True):
                    overlaps = ious(picture.copies, each.above(alarm.threshold).boxes)
                    copies_found[number] += (overlaps >= TOUCH_IOU).any(1).sum()
        return _Seen(np.concatenate(scores), false_alarms / frames, copies_found.max() / frames)


def best_scores(targets: Detections, found: Detections) -> np.ndarray:
    """For each target, the highest score of a box of its class that fits it. 0 if there is none."""
    fits = (ious(targets.boxes, found.boxes) >= MATCH_IOU) & (targets.labels[:, None] == found.labels)
    return (fits * found.scores).max(1, initial=0)


def _false_alarms(truth: Detections, found: Detections) -> int:
    on_a_target = (ious(found.boxes, truth.boxes) >= TOUCH_IOU) | (
        shares_inside(found.boxes, truth.boxes) >= MOSTLY
    )
    return int((~on_a_target.any(1)).sum())
