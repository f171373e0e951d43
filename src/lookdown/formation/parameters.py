"""Everything that was drawn at random for a batch of pictures, as tensors.

Parameters are made and rearranged on the CPU. `trimmed` or `padded` comes last, and then `to` a device.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch

from lookdown.patches.copies import Copies, Group, holding, merged
from lookdown.patches.placement import Poses
from lookdown.patches.rendering import on_device
from lookdown.physics.cameras import Camera
from lookdown.physics.media import Medium
from lookdown.physics.response import Response
from lookdown.physics.sensor import Exposures
from lookdown.physics.tensors import NOISE_STARTS, map_columns
from lookdown.runs.devices import to_device
from lookdown.scenes.scene import Window

_NOISE_STEPS = (7919, 104_729)
"""How far along the noise series a window moves for each pixel in x and y, so that tiles' noise differs."""


class Process(NamedTuple):
    """The steps that every picture of a batch goes through. Nothing here is drawn at random."""

    printed: bool
    """Whether textures are prints, which are lit and blended in linear light."""
    medium: Medium | None
    """What they are printed on. None is a perfect printer."""
    response: Response
    camera: Camera | None
    """What records the whole picture, if the simulation goes that far."""
    real_jpeg: bool
    """Whether pictures go through the real codec, on the CPU and with no gradient, or its stand-in."""


@dataclass(frozen=True)
class Parameters:
    """Where the copies lie in each of `count` pictures, how they are lit, and how each picture is exposed."""

    count: int
    process: Process
    groups: tuple[Group, ...]
    exposures: Exposures | None
    exact_window: Window | None = None
    """Set by `trimmed` when every picture has one upright, opaque, pasted copy on these whole pixels."""

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, images: slice | Sequence[int]) -> Parameters:
        """The parameters of some of the pictures. One that is listed twice is repeated."""
        wanted = np.arange(self.count)[images if isinstance(images, slice) else list(images)]

        def picked(copies: Copies) -> Copies:
            image, rows = np.nonzero(wanted[:, None] == copies.image.numpy())
            return copies.only(rows)._replace(image=torch.from_numpy(image))

        exposures = map_columns(lambda column: column[wanted], self.exposures)
        return replace(self._changed(picked), count=len(wanted), exposures=exposures)

    @classmethod
    def join(cls, parts: Sequence[Parameters]) -> Parameters:
        """One batch of all the parts' pictures, in order. Their patches may differ in size and place."""
        process = _shared_process(parts)
        if len(parts) == 1:
            return parts[0]
        groups, count = [], 0
        for part in parts:
            groups += [Group(stamp, each._replace(image=each.image + count)) for stamp, each in part.groups]
            count += part.count
        exposures = map_columns(lambda *columns: torch.cat(columns), *(part.exposures for part in parts))
        return cls(count, process, merged(groups), exposures)

    @classmethod
    def overlay(cls, parts: Sequence[Parameters]) -> Parameters:
        """All the parts' copies in one set of pictures, which are exposed as the first part's are."""
        groups = merged(group for part in parts for group in part.groups)
        return cls(parts[0].count, _shared_process(parts), groups, parts[0].exposures)

    def showing(self, textures: int | Sequence[int]) -> Parameters:
        """The same, with every copy showing this texture; or, given one for each picture, its picture's."""
        of_image = torch.as_tensor(textures).expand(self.count)
        return self._changed(lambda copies: copies._replace(texture=of_image[copies.image]))

    def within(self, windows: Sequence[Window]) -> Parameters:
        """The same, for a window cut from each picture. A copy outside it leaves an empty slot."""
        frames = np.array(windows)
        groups = []
        for stamp, copies in self.groups:
            frame = frames[copies.image.numpy()]
            centres = copies.centres.numpy() - frame[:, :2]
            reach = copies.poses.reach + stamp.margin_px
            seen = ((centres > -reach) & (centres < frame[:, 2:] + reach)).all(1)
            opacity = torch.from_numpy(copies.opacity.numpy() * seen)
            groups.append(Group(stamp, copies._replace(centres=torch.from_numpy(centres), opacity=opacity)))
        exposures = self.exposures
        if exposures:
            starts = (exposures.noise_start.numpy() + (frames[:, :2] @ _NOISE_STEPS)[:, None]) % NOISE_STARTS
            exposures = exposures._replace(noise_start=torch.from_numpy(starts))
        return Parameters(self.count, self.process, tuple(groups), exposures)

    def moved(self, views: np.ndarray) -> Parameters:
        """The same prints in a view that has drifted, so that they stay fixed to their targets.

        `views` [B, 3, 3] are homographies from each picture's old pixels to its new ones. They may turn and
        tilt the view, but should barely change its scale: the prints keep their size.
        """
        turns = torch.from_numpy(np.arctan2(views[:, 1, 0] - views[:, 0, 1], views[:, 0, 0] + views[:, 1, 1]))

        def follow(copies: Copies) -> Copies:
            view = torch.from_numpy(views)[copies.image]
            points = (view[..., :2] * copies.centres[:, None]).sum(2) + view[..., 2]
            return copies._replace(
                centres=points[:, :2] / points[:, 2:], angles=copies.angles + turns[copies.image]
            )

        followed = self._changed(follow)
        return replace(
            followed, groups=tuple(Group(stamp.for_any_angle(), each) for stamp, each in followed.groups)
        )

    def poses(self, image: int = 0) -> Poses:
        """Where the copies of one picture lie, without its empty slots."""
        parts = [
            copies.poses.only((copies.image.numpy() == image) & (copies.opacity.numpy() > 0))
            for _, copies in self.groups
        ]
        return Poses.join(parts) if parts else Poses.empty()

    def trimmed(self) -> Parameters:
        """The same pictures for the least work: no empty slots, and stamps no larger than this draw needs."""
        groups = []
        for stamp, copies in self.groups:
            filled = np.flatnonzero(copies.opacity.numpy())
            if not len(filled):
                continue
            if len(filled) < len(copies.image):
                copies = copies.only(filled)
            if not self.process.printed:
                width, height = 2 * copies.poses.reach.max(0)
                stamp = stamp._replace(width=holding(width), height=holding(height))
            groups.append(Group(stamp, copies))
        exact_window = _exact_window(groups[0].copies, self.count) if len(groups) == 1 else None
        return Parameters(self.count, self.process, tuple(groups), self.exposures, exact_window)

    def coarser(self) -> Parameters:
        """The same pictures from two cells a pixel, not three: half the work, and enough for an attack."""
        groups = [
            Group(stamp._replace(cells_a_pixel=min(stamp.cells_a_pixel, 2)), each)
            for stamp, each in self.groups
        ]
        return replace(self, groups=tuple(groups))

    def padded(self, slots: int, like: Parameters) -> Parameters:
        """The same pictures in shapes that are the same at every step, so that a GPU can replay the step.

        There are `slots` slots in each of the groups of `like`, and the stamps are its. Sample `like` once,
        from all the scenes that a step can draw.
        """
        spare = [Group(stamp, _emptied(copies, slots)) for stamp, copies in like.groups]
        groups = merged([*self.trimmed().groups, *spare])
        too_many = any(copies.opacity[slots:].any() for _, copies in groups)
        if too_many or [group.stamp for group in groups] != [group.stamp for group in spare]:
            raise ValueError(f"These copies do not fit in {slots} slots of the stamps that were given.")
        kept = tuple(Group(stamp, copies.only(np.arange(slots))) for stamp, copies in groups)
        return Parameters(self.count, self.process, kept, self.exposures)

    def to(self, device: torch.device) -> Parameters:
        """With every tensor on a device, sent without waiting for it."""
        groups = tuple(on_device(group, device) for group in self.groups)
        exposures = map_columns(lambda column: to_device(column, device), self.exposures)
        return Parameters(self.count, self.process, groups, exposures, self.exact_window)

    def _changed(self, change: Callable[[Copies], Copies]) -> Parameters:
        groups = [Group(stamp, change(copies)) for stamp, copies in self.groups]
        occupied = tuple(group for group in groups if len(group.copies.image))
        return Parameters(self.count, self.process, occupied, self.exposures)


def _shared_process(parts: Sequence[Parameters]) -> Process:
    if any(part.process != parts[0].process for part in parts):
        raise ValueError("Pictures can share a batch only if they share a medium and a camera.")
    return parts[0].process


def _emptied(copies: Copies, slots: int) -> Copies:
    """Empty slots. They repeat a real copy's numbers, so that nothing is divided by zero."""
    spare = copies.only(np.zeros(slots, int))
    first = torch.zeros_like(spare.image)
    return spare._replace(image=first, texture=first, opacity=torch.zeros_like(spare.opacity))


def _exact_window(copies: Copies, count: int) -> Window | None:
    if copies.lighting or copies.jitter or copies.image.tolist() != list(range(count)):
        return None
    poses = copies.poses
    left, top, right, bottom = box = poses.boxes[0].astype(int).tolist()
    plain = not poses.angles.any() and (copies.opacity == 1).all() and (copies.bands.diff() == 1).all()
    alike = (poses.boxes == box).all() and not copies.texture.any() and not copies.grey.any()
    return Window(left, top, right - left, bottom - top) if plain and alike and min(box) >= 0 else None
