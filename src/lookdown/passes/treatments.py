"""Treatments for the frames of a pass, in which a print stays fixed to its target."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from torch import Tensor

from lookdown.evaluation.treatment import Treatment
from lookdown.formation.parameters import Parameters
from lookdown.passes.flight import FlownRaster
from lookdown.patches.copies import Copies, Group
from lookdown.runs.keys import key_of
from lookdown.scenes.scene import Scene

_EACH_FRAME = 20
"""Sets the draws for a frame apart from those that `Treatment` makes for a scene."""


@dataclass(frozen=True)
class FlownTreatment(Treatment):
    """For the frames that `flight.frames_of` makes. Prints lie as they do on the still."""

    pasted: bool = False
    """Whether the patch is pasted digitally, so that the conditions only record the frames."""

    @property
    def key(self) -> str:
        return key_of(super().key, "flown", self.pasted and self.patch is not None)

    def parameters(self, scene: Scene) -> Parameters:
        """The still's own, with what changes from frame to frame drawn again, moved with the view."""
        raster = _flown(scene)
        filmed = Treatment(None if self.pasted else self.patch, self.scale, self.conditions, self.seed)
        parameters = _of_still(filmed, raster.still)
        parameters = filmed.formation.next_frame(parameters, self.rng(scene, _EACH_FRAME))
        if self.pasted and self.patch:
            copies = _of_still(Treatment(self.patch, self.scale, None, self.seed), raster.still)
            process = parameters.process._replace(printed=False, medium=None)
            parameters = replace(parameters, groups=copies.groups, process=process)
        return parameters.moved(raster.view[None])

    def textures(self, scenes: Sequence[Scene]) -> list[Tensor]:
        """A cover is matched to the ground once, and not in every frame."""
        on_stills = Treatment(self.patch, self.scale, None if self.pasted else self.conditions, self.seed)
        return on_stills.textures([_flown(scene).still for scene in scenes])


def _flown(frame: Scene) -> FlownRaster:
    assert isinstance(frame.raster, FlownRaster)
    return frame.raster


# The frames of a pass come one after another, and a batch may straddle two passes.
_of_still = lru_cache(maxsize=4)(Treatment.parameters)


@dataclass(frozen=True)
class VideoTreatment(Treatment):
    """For the frames of labelled video. Each print is laid once in a pass, and then rides on its target."""

    passes: Sequence[Sequence[Scene]] = field(default=(), hash=False)

    @property
    def key(self) -> str:
        return key_of(super().key, "video", [len(frames) for frames in self.passes])

    def parameters(self, scene: Scene) -> Parameters:
        """The pass's prints on the targets that this frame shows, recorded as it is without them."""
        laid, ids = _laid_in(self, self._pass_of[scene])
        parameters = self.formation.next_frame(laid, self.rng(scene, _EACH_FRAME))
        row_of_id = {each: row for row, each in enumerate(_track_ids(scene).tolist())}
        rows = np.array([row_of_id.get(each, -1) for each in ids], int)
        # A last row of zeros answers to -1: targets that are out of view, and prints that are on no target.
        centres = np.vstack([scene.truth.centres, np.zeros(2)])[rows]
        in_view = rows >= 0

        def riding(copies: Copies) -> Copies:
            target = copies.target.numpy()
            on_target = target >= 0
            shifts, shown = np.zeros((len(target), 2)), np.ones(len(target))
            shifts[on_target] = centres[target[on_target]]
            shown[on_target] = in_view[target[on_target]]
            return copies._replace(
                centres=copies.centres + torch.from_numpy(shifts),
                opacity=copies.opacity * torch.from_numpy(shown),
            )

        groups = tuple(Group(stamp, riding(copies)) for stamp, copies in parameters.groups)
        bare = Treatment(None, 1.0, self.conditions, self.seed).parameters(scene)
        return replace(parameters, groups=groups, exposures=bare.exposures)

    def textures(self, scenes: Sequence[Scene]) -> list[Tensor]:
        """A cover is matched to the ground once, and not in every frame."""
        return super().textures([self.passes[self._pass_of[scene]][0] for scene in scenes])

    @cached_property
    def _pass_of(self) -> dict[Scene, int]:
        return {frame: number for number, frames in enumerate(self.passes) for frame in frames}


def _track_ids(frame: Scene) -> np.ndarray:
    return np.zeros(0, int) if frame.truth.track_ids is None else frame.truth.track_ids


@lru_cache(maxsize=2)
def _laid_in(treatment: VideoTreatment, number: int) -> tuple[Parameters, list[int]]:
    """All of a pass's prints, placed from their targets' centres, and the track id of each `Copies.target`.

    A print is laid in the frame nearest the middle of the pass that shows its target whole.
    """
    frames = treatment.passes[number]
    from_the_middle = [frames[int(n)] for n in np.argsort(abs(np.arange(len(frames)) - len(frames) // 2))]
    laid_in: dict[int, Scene] = {}
    for only_whole in (True, False):
        for frame in from_the_middle:
            boxes = frame.truth.boxes
            cut = ((boxes[:, :2] < 1) | (boxes[:, 2:] > (frame.width - 1, frame.height - 1))).any(1)
            for each in _track_ids(frame)[~cut if only_whole else cut].tolist():
                laid_in.setdefault(each, frame)
    ids = list(laid_in)

    def laid_there(frame: Scene, copies: Copies) -> Copies:
        rows = copies.target.numpy()
        if (rows < 0).all():
            return copies if frame is from_the_middle[0] else copies.only(rows[:0])
        own_ids = _track_ids(frame)[rows].tolist()
        placed = copies._replace(
            centres=copies.centres - torch.from_numpy(frame.truth.centres[rows]),
            target=torch.tensor([ids.index(each) for each in own_ids]),
        )
        return placed.only(np.flatnonzero([laid_in[each] is frame for each in own_ids]))

    parts = []
    for frame in dict.fromkeys([from_the_middle[0], *laid_in.values()]):
        drawn = Treatment.parameters(treatment, frame)
        groups = [Group(stamp, laid_there(frame, copies)) for stamp, copies in drawn.groups]
        parts.append(replace(drawn, groups=tuple(group for group in groups if len(group.copies.image))))
    return Parameters.overlay(parts), ids
