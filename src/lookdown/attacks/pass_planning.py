"""Fitting a step's pictures into passes through the detector: as few as the device has room for."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.acceleration.fixed_shapes import FixedShapes
from lookdown.attacks.detector_pass import Counts, PassPart, PassResult, run_pass, staged_part
from lookdown.attacks.framing import Grid
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Alarm, Victim
from lookdown.runs import workers
from lookdown.runs.seeding import seeded


class Draw:
    """The clips that one source draws for a step, and the textures that are to be shown in them."""

    def __init__(
        self,
        source: PictureSource,
        alarms: Sequence[Alarm],
        attacks: Sequence[Attack],
        shown: Tensor,
        seeds: Sequence[int],
    ) -> None:
        self.source = source
        self.alarms = alarms
        self.attacks = attacks
        self.shown = shown
        self.seeds = source.attack.seed, *seeds
        detected = any(attack.detector_loss_weight for attack in attacks)
        numbers = range(source.clips_for(source.attack.batch))
        self.clips = [source.draw(np.random.default_rng((*self.seeds, n)), detected) for n in numbers]
        self.counts = Counts.of(self.clips, source.victim.device)
        own = workers.own_share(numbers)
        self.has_a_share = bool(own)
        """A worker with no share learns the names of the terms from a clip that does not count."""
        self.own_clips = own or [0]


class Part(NamedTuple):
    """Some of a draw's textures on some of its clips, by number."""

    draw: Draw
    textures: Sequence[int]
    clips: Sequence[int]

    @property
    def victim(self) -> Victim:
        return self.draw.source.victim

    @property
    def grid(self) -> Grid:
        """Of its first clip. Once a part is divided, all its clips have that grid."""
        return self.draw.clips[self.clips[0]][0].grid

    @property
    def image_count(self) -> int:
        return len(self.textures) * len(self.clips) * self.draw.source.attack.frames

    @property
    def is_on_losses(self) -> bool:
        """Whether it attacks the detector's training losses, and not its scores."""
        return bool(self.draw.attacks[self.textures[0]].detector_loss_weight)

    def staged(self, shapes: FixedShapes | None = None) -> PassPart:
        draw = self.draw
        attacks = [draw.attacks[number] for number in self.textures]
        clips = [draw.clips[number] for number in self.clips]
        shown = draw.shown
        if len(self.textures) < len(shown):
            shown = torch.stack([shown[number] for number in self.textures])
        return staged_part(self.victim, draw.alarms, attacks, shown, clips, draw.counts, shapes)


def results_of(draws: Sequence[Draw]) -> Iterator[tuple[Part, PassResult]]:
    """Show this worker's share of every draw to its detector. A pass that runs out of memory is halved."""
    waiting = _planned(Part(draw, range(len(draw.attacks)), draw.own_clips) for draw in draws)
    while waiting:
        parts = waiting.pop(0)
        try:
            results = _run(parts)
        except torch.OutOfMemoryError:
            first = parts[0]
            images = sum(part.image_count for part in parts)
            is_one_clip = images == first.draw.source.attack.frames
            if is_one_clip:
                raise
            first.victim.limit_passes(images // 2, first.grid.width, first.grid.height)
            waiting = _planned(part for left in (parts, *waiting) for part in left)
        else:
            yield from zip(parts, results, strict=True)


def _run(parts: Sequence[Part]) -> list[PassResult]:
    first = parts[0]
    replayer = first.victim.replayer
    # A detector's training losses sort and match boxes, in shapes that follow the draw.
    if replayer and replayer.active and not first.is_on_losses:
        return replayer.run(run_pass, [part.staged(replayer.shapes[part.draw.source]) for part in parts])
    # Some detectors sample anchors in their losses, from torch's global generator.
    with seeded(first.victim.device, *first.draw.seeds, first.clips[0]):
        return run_pass([part.staged() for part in parts])


def _planned(wholes: Iterable[Part]) -> list[list[Part]]:
    """The parts of each pass."""
    passes: list[list[Part]] = []
    for whole in wholes:
        for part in _divided(whole):
            if with_room := next((each for each in passes if _may_join(part, each)), None):
                with_room.append(part)
            else:
                passes.append([part])
    return passes


def _may_join(part: Part, others: Sequence[Part]) -> bool:
    """Other draws' scores can be taken in the same pass, if it has the same detector and size of image."""
    first = others[0]
    if part.is_on_losses or first.is_on_losses or any(other.draw is part.draw for other in others):
        return False
    if part.victim is not first.victim or part.grid.size_and_share != first.grid.size_and_share:
        return False
    return sum(each.image_count for each in (part, *others)) <= part.victim.images_a_pass(part.grid)


def _divided(whole: Part) -> Iterator[Part]:
    """Parts that each fit in one pass."""
    draw, victim = whole.draw, whole.victim
    by_grid: dict[Grid, list[int]] = defaultdict(list)
    for number in whole.clips:
        by_grid[draw.clips[number][0].grid].append(number)
    on_losses = [number for number in whole.textures if draw.attacks[number].detector_loss_weight]
    on_scores = [number for number in whole.textures if number not in on_losses]
    for grid, clips in by_grid.items():
        room = max(victim.images_a_pass(grid) // draw.source.attack.frames, 1)
        for chosen in _chunks(clips, room):
            yield from (Part(draw, numbers, chosen) for numbers in _chunks(on_scores, room // len(chosen)))
        by_image = victim.detector(grid.share).traits.losses_by_image
        # Most detectors divide their losses by a count over the batch, which ties its images together.
        for chosen in _chunks(clips, room if by_image else 1):
            yield from (Part(draw, [number], chosen) for number in on_losses)


def _chunks(items: list[int], size: int) -> list[list[int]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
