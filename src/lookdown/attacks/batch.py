"""One batch of an attack: draw pictures, lay each texture on them, and take its loss and gradient.

Every texture is tried on the same pictures. Each clip has its own generator and its own part of the loss,
so the result is the same however the batch is cut into passes through the detector, or shared among workers.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.attacks.detector_pass import Counts, PassResult, gradient_of, run_pass, staged_pass
from lookdown.attacks.framing import Grid
from lookdown.attacks.objectives import Terms, texture_terms, weighted
from lookdown.attacks.pictures import Clip, PictureSource
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Alarm, Victim
from lookdown.runs import workers
from lookdown.runs.seeding import seeded


class Opponents(NamedTuple):
    """What a patch is optimised against."""

    sources: Sequence[PictureSource]
    """One for each detector. Several are an ensemble, whose losses are averaged."""
    alarms: Sequence[Alarm] = ()


class Loss(NamedTuple):
    """One texture's loss on one batch."""

    terms: Terms
    total: Tensor
    gradient: Tensor
    """Of the total, with respect to the texture. Zero where gradients are off."""


class _Part(NamedTuple):
    """Some of a batch's textures on some of its clips, by number."""

    textures: Sequence[int]
    clips: Sequence[int]


def batch_losses(
    opponents: Opponents, attacks: Sequence[Attack], textures: Sequence[Tensor], *seeds: int
) -> list[Loss]:
    """The loss of each texture under its attack. The attacks may differ only in what they optimise."""
    filtered = [
        median_filtered(each, attack.median_px) for attack, each in zip(attacks, textures, strict=True)
    ]
    # The chain rule is split here. Each pass gives a gradient for `shown` and frees its graph, and the sum
    # goes back through the median filter once.
    shown = torch.stack(filtered).detach()
    shown_grad = torch.zeros_like(shown)
    terms: list[Terms] = [{} for _ in attacks]
    for source in opponents.sources:
        for numbers, result, counts in _passes(source, opponents.alarms, attacks, shown, seeds):
            share = 1 / len(opponents.sources) if counts else 0.0
            for number, part, gradient in zip(numbers, result.terms, share * result.gradients, strict=True):
                shown_grad[number].add_(gradient)
                for name, term in part.items():
                    terms[number][name] = terms[number].get(name, 0) + share * term
    workers.summed([shown_grad, *(term for each in terms for term in each.values())])

    losses = []
    for number, (attack, texture) in enumerate(zip(attacks, textures, strict=True)):
        own = terms[number] | texture_terms(attack, texture)
        total = weighted(attack, own)
        gradient = gradient_of(total + (filtered[number] * shown_grad[number]).sum(), texture)
        losses.append(Loss({name: term.detach() for name, term in own.items()}, total.detach(), gradient))
    return losses


def _passes(
    source: PictureSource,
    alarms: Sequence[Alarm],
    attacks: Sequence[Attack],
    shown: Tensor,
    seeds: Sequence[int],
) -> Iterator[tuple[Sequence[int], PassResult, bool]]:
    """For each pass through the detector: which textures it shows, its result, and whether that counts."""
    victim, drawing = source.victim, source.attack
    detected = any(attack.detector_loss_weight for attack in attacks)
    rngs = [np.random.default_rng((drawing.seed, *seeds, n)) for n in range(source.clips_for(drawing.batch))]
    batch = [source.draw(rng, detected) for rng in rngs]
    counts = Counts.of(batch, victim.device)

    def result_of(part: _Part) -> PassResult:
        chosen = [attacks[number] for number in part.textures]
        clips = [batch[number] for number in part.clips]
        inputs = victim, alarms, chosen, _rows(shown, part.textures), clips, counts
        # A detector's training losses sort and match boxes, in shapes that follow the draw.
        if victim.replayer and victim.replayer.active and not chosen[0].detector_loss_weight:
            return victim.replayer.run(run_pass, staged_pass(*inputs, victim.replayer.shapes))
        # Some detectors sample anchors in their losses, from torch's global generator.
        with seeded(victim.device, drawing.seed, *seeds, part.clips[0]):
            return run_pass(staged_pass(*inputs))

    own = workers.own_share(range(len(batch)))
    # A worker with no share learns the names of the terms from a clip that does not count.
    waiting = list(_divided(victim, attacks, batch, _Part(range(len(attacks)), own or [0])))
    while waiting:
        part = waiting.pop(0)
        try:
            result = result_of(part)
        except torch.OutOfMemoryError:
            shown_clips = len(part.textures) * len(part.clips)
            if shown_clips == 1:
                raise
            grid = batch[part.clips[0]][0].grid
            victim.limit_passes(shown_clips * drawing.frames // 2, grid.width, grid.height)
            waiting = [each for left in (part, *waiting) for each in _divided(victim, attacks, batch, left)]
        else:
            yield part.textures, result, bool(own)


def _rows(shown: Tensor, numbers: Sequence[int]) -> Tensor:
    return shown if len(numbers) == len(shown) else torch.stack([shown[number] for number in numbers])


def _divided(
    victim: Victim, attacks: Sequence[Attack], batch: Sequence[Clip], whole: _Part
) -> Iterator[_Part]:
    """The passes that a part of the batch takes."""
    by_grid: dict[Grid, list[int]] = defaultdict(list)
    for number in whole.clips:
        by_grid[batch[number][0].grid].append(number)
    on_losses = [number for number in whole.textures if attacks[number].detector_loss_weight]
    on_scores = [number for number in whole.textures if not attacks[number].detector_loss_weight]
    for grid, clips in by_grid.items():
        room = max(victim.images_a_pass(grid) // len(batch[0]), 1)
        for chosen in _chunks(clips, room):
            yield from (_Part(numbers, chosen) for numbers in _chunks(on_scores, room // len(chosen)))
        by_image = victim.detector(grid.share).traits.losses_by_image
        # Most detectors divide their losses by a count over the batch, which ties its images together.
        for chosen in _chunks(clips, room if by_image else 1):
            yield from (_Part([number], chosen) for number in on_losses)


def _chunks(items: list[int], size: int) -> list[list[int]]:
    return [items[first : first + size] for first in range(0, len(items), size)]
