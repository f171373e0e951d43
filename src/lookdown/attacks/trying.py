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
from lookdown.attacks.pictures import Clip, Picture, PictureSource, form
from lookdown.attacks.victim import Alarm
from lookdown.metrics.outcomes import MATCH_IOU, MOSTLY, TOUCH_IOU
from lookdown.options import PlacementKind
from lookdown.runs import workers
from lookdown.scenes.detections import Detections, ious, shares_inside
from lookdown.scenes.scene import Scene

_TRIAL_DRAWS = 4
_MOST_PACKED_IMAGES = 12
_MOST_DRAWS_A_TARGET = 2
_SOFTNESS = 0.04
"""A score this far from the threshold counts as 73% found or lost, so that near misses break ties."""
_FEWEST_WINDOWS_AN_IMAGE = 5
"""A whole image counts as a window for each of its targets, and costs at least this many."""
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
    copies_found: np.ndarray
    """By each patch detector."""

    @classmethod
    def join(cls, parts: Sequence[_Seen]) -> _Seen:
        scores, false_alarms, copies_found = zip(*parts, strict=True)
        return cls(np.concatenate(scores), sum(false_alarms), np.sum(copies_found, axis=0))


class QuickTest:
    """Fixed pictures on which any number of textures are compared."""

    def __init__(self, opponents: Opponents, part: str, windows: int) -> None:
        self._tests = [_OnOneDetector(each, opponents.alarms, part, windows) for each in opponents.sources]

    @property
    def clip_count(self) -> int:
        """How many clips each texture is tried on. Few scenes give fewer than were asked for."""
        return sum(test.clip_count for test in self._tests)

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
        source = PictureSource(like.victim, like.attack, framing, part)
        self.clip_count = _clip_count(source, like.victim.scenes(part, like.attack.conditions), windows)
        by_grid: dict[Grid, list[Clip]] = defaultdict(list)
        for number in range(self.clip_count):
            clip = source.draw(np.random.default_rng((like.attack.seed, _TRIAL_DRAWS, number)))
            by_grid[clip[0].grid].append(clip)
        self._passes: list[list[Clip]] = []
        textures_that_fit = []
        for grid, clips in by_grid.items():
            room = max(self._victim.images_a_pass(grid) // self._attack.frames, 1)
            self._passes += [clips[first : first + room] for first in range(0, len(clips), room)]
            textures_that_fit.append(max(room // len(clips), 1))
        self._textures_a_pass = min(textures_that_fit)
        self._copies = max(sum(len(clip[0].copies) for clips in self._passes for clip in clips), 1)
        (self._clean,) = self._seen(None)

    def harms(self, textures: Tensor) -> list[float]:
        threshold = self._victim.setup.threshold
        was_found = self._clean.scores >= threshold
        under_each: list[_Seen] = []
        for some_textures in textures.split(self._textures_a_pass):
            under_each += self._seen(some_textures)
        harms = []
        for seen in under_each:
            lost = 0.5 + 0.5 * np.tanh((threshold - seen.scores[was_found]) / (2 * _SOFTNESS))
            added = (seen.false_alarms - self._clean.false_alarms) / self._copies
            share_lost = lost.sum() / max(len(lost), 1)
            found_by_alarm = seen.copies_found.max(initial=0) / self._copies
            harms.append(harm(self._attack.placement, share_lost, added, found_by_alarm))
        return harms

    @torch.no_grad()
    def _seen(self, textures: Tensor | None) -> list[_Seen]:
        """One for each of the textures, or one for the bare pictures."""
        parts: list[list[_Seen]] = [[] for _ in range(1 if textures is None else len(textures))]
        for clips in self._passes:
            pictures = [picture for clip in clips for picture in clip]
            images = form(self._victim, pictures, textures)
            share = pictures[0].grid.share
            found = self._victim.predict(images, share)
            alarms = [self._alarms_raised(alarm, images, share) for alarm in self._alarms]
            for number, part in enumerate(parts):
                own = slice(number * len(pictures), (number + 1) * len(pictures))
                part.append(self._judged(pictures, found[own], [each[own] for each in alarms]))
        return [_Seen.join(part) for part in parts]

    def _alarms_raised(self, alarm: Alarm, images: Tensor, share: float) -> list[Detections]:
        finder = self._victim.copy_of(alarm.opened, share)
        with finder.precision():
            return [each.above(alarm.threshold) for each in finder.model.predict(images)]

    def _judged(
        self, pictures: list[Picture], found: list[Detections], alarms: list[list[Detections]]
    ) -> _Seen:
        """`alarms` holds each patch detector's boxes in each picture."""
        frames = self._attack.frames
        best = [best_scores(picture.targets, each) for picture, each in zip(pictures, found, strict=True)]
        scores = [np.max(best[first : first + frames], axis=0) for first in range(0, len(best), frames)]
        false_alarms = 0
        if _FALSE_ALARM_WEIGHT[self._attack.placement]:
            for picture, each in zip(pictures, found, strict=True):
                truth = picture.placed([cell.scene.truth for cell in picture.cells])
                false_alarms += _false_alarms(truth, each.above(self._victim.setup.threshold))
        copies_found = [sum(map(_copies_found, pictures, raised, strict=True)) for raised in alarms]
        return _Seen(np.concatenate(scores), false_alarms / frames, np.array(copies_found) / frames)


def _clip_count(source: PictureSource, scenes: Sequence[Scene], windows: int) -> int:
    """Enough for that many windows, unless the test would be slow or would only repeat these scenes."""
    framing = source.framing
    targets = sum(len(scene.truth) for scene in scenes)
    windows = min(windows, _MOST_DRAWS_A_TARGET * targets)
    if framing.kind is FramingKind.WHOLE:
        count = round(windows / max(targets / len(scenes), _FEWEST_WINDOWS_AN_IMAGE))
    elif framing.kind is FramingKind.PACKED:
        count = min(source.clips_for(windows), _MOST_PACKED_IMAGES)
    else:
        count = source.clips_for(windows)
    grids = [framing.grid(scene) for scene in scenes]
    clips_that_cover_the_scenes = sum(
        scene.width * scene.height // (grid.width * grid.height)
        for scene, grid in zip(scenes, grids, strict=True)
    )
    return max(min(count, clips_that_cover_the_scenes), 1)


def _copies_found(picture: Picture, alarms: Detections) -> int:
    return int((ious(picture.copies, alarms.boxes) >= TOUCH_IOU).any(1).sum())


def best_scores(targets: Detections, found: Detections) -> np.ndarray:
    """For each target, the highest score of a box of its class that fits it. 0 if there is none."""
    fits = (ious(targets.boxes, found.boxes) >= MATCH_IOU) & (targets.labels[:, None] == found.labels)
    return (fits * found.scores).max(1, initial=0)


def _false_alarms(truth: Detections, found: Detections) -> int:
    on_a_target = (ious(found.boxes, truth.boxes) >= TOUCH_IOU) | (
        shares_inside(found.boxes, truth.boxes) >= MOSTLY
    )
    return int((~on_a_target.any(1)).sum())
