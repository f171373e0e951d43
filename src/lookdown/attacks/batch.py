"""One batch of an attack: draw pictures, lay each texture on them, and take its loss and gradient.

Every texture is tried on the same pictures. Each clip has its own generator and its own part of the loss,
so the result is the same however the batch is cut into passes through the detector, or shared among workers.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.attacks.framing import Grid
from lookdown.attacks.objectives import (
    DETECTOR_LOSS,
    Aims,
    Terms,
    guard_losses,
    stealth_losses,
    target_losses,
    texture_terms,
    weighted,
)
from lookdown.attacks.pictures import Clip, Picture, PictureSource, form
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Alarm, Victim
from lookdown.detectors.protocols import Candidates
from lookdown.runs import workers
from lookdown.runs.devices import to_device
from lookdown.runs.seeding import seeded
from lookdown.scenes.detections import Detections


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


class _Counts(NamedTuple):
    """What a whole batch's means are taken over."""

    clips: int
    targets: int
    copies: int


def batch_losses(
    opponents: Opponents, attacks: Sequence[Attack], textures: Sequence[Tensor], *seeds: int
) -> list[Loss]:
    """The loss of each texture under its attack. The attacks may differ only in what they optimise."""
    filtered = [
        median_filtered(each, attack.median_px) for attack, each in zip(attacks, textures, strict=True)
    ]
    # The chain rule is split here. Each pass gives a gradient for `shown` and frees its graph, and the sum
    # goes back through the median filter once.
    shown = torch.stack(filtered).detach().requires_grad_()
    shown_grad = torch.zeros_like(shown)
    terms: list[Terms] = [{} for _ in attacks]
    for source in opponents.sources:
        for numbers, parts, counts in _passes(source, opponents.alarms, attacks, shown, seeds):
            share = counts / len(opponents.sources)
            total = sum(weighted(attacks[number], part) for number, part in zip(numbers, parts, strict=True))
            shown_grad += share * gradient_of(total, shown)
            for number, part in zip(numbers, parts, strict=True):
                for name, term in part.items():
                    terms[number][name] = terms[number].get(name, 0) + share * term.detach()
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
) -> Iterator[tuple[list[int], list[Terms], bool]]:
    """For each pass through the detector: which textures it shows, their terms, and whether those count."""
    victim, drawing = source.victim, source.attack
    detected = any(attack.detector_loss_weight for attack in attacks)
    rngs = [np.random.default_rng((drawing.seed, *seeds, n)) for n in range(source.clips_for(drawing.batch))]
    batch = [source.draw(rng, detected) for rng in rngs]
    counts = _Counts(
        clips=len(batch),
        targets=max(sum(len(cell.targets) for clip in batch for cell in clip[0].cells), 1),
        copies=max(sum(len(cell.copies) for clip in batch for cell in clip[0].cells), 1),
    )
    own = workers.own_share(range(len(batch)))
    # A worker with no share learns the names of the terms from a clip that does not count.
    for numbers, chosen in _divided(victim, attacks, batch, own or [0]):
        clips = [batch[n] for n in chosen]
        # Some detectors sample anchors in their losses, from torch's global generator.
        with seeded(victim.device, drawing.seed, *seeds, chosen[0]):
            parts = _terms(
                victim, alarms, [attacks[n] for n in numbers], _rows(shown, numbers), clips, counts
            )
        yield numbers, parts, bool(own)


def _rows(shown: Tensor, numbers: list[int]) -> Tensor:
    return shown if len(numbers) == len(shown) else torch.stack([shown[number] for number in numbers])


def _divided(
    victim: Victim, attacks: Sequence[Attack], batch: Sequence[Clip], own: Sequence[int]
) -> Iterator[tuple[list[int], list[int]]]:
    """The textures and the clips of each pass, by number."""
    by_grid: dict[Grid, list[int]] = defaultdict(list)
    for number in own:
        by_grid[batch[number][0].grid].append(number)
    on_losses = [number for number, attack in enumerate(attacks) if attack.detector_loss_weight]
    on_scores = [number for number, attack in enumerate(attacks) if not attack.detector_loss_weight]
    for grid, clips in by_grid.items():
        room = max(victim.images_a_pass(grid.width, grid.height) // len(batch[0]), 1)
        for chosen in _chunks(clips, room):
            yield from ((numbers, chosen) for numbers in _chunks(on_scores, room // len(chosen)))
        # Most detectors divide their losses by a count over the batch, which ties its images together.
        for chosen in _chunks(clips, room if victim.detector.traits.losses_by_image else 1):
            yield from (([number], chosen) for number in on_losses)


def _chunks(items: list[int], size: int) -> list[list[int]]:
    return [items[first : first + size] for first in range(0, len(items), size)]


def _terms(
    victim: Victim,
    alarms: Sequence[Alarm],
    attacks: Sequence[Attack],
    textures: Tensor,
    clips: Sequence[Clip],
    counts: _Counts,
) -> list[Terms]:
    """For each texture, these clips' part of each of the batch's means."""
    pictures = [picture for clip in clips for picture in clip]
    images = form(victim, pictures, textures)
    copy_boxes = [picture.copies for picture in pictures]
    copies = Aims.of(copy_boxes, victim.device)
    terms: list[Terms] = [{} for _ in attacks]
    detector, first = victim.detector, attacks[0]
    fixed_place = first.placement == "scene" and not first.translation and not first.conditions
    shortcut = detector.gradient_within(images, np.vstack(copy_boxes)) if fixed_place else nullcontext()
    with detector.precision(), shortcut:
        if first.detector_loss_weight:
            clean = [_clean_predictions(victim, each) for each in pictures]
            losses = detector.unguarded.losses(images, clean)
            terms[0] = {
                DETECTOR_LOSS + name: loss * len(clips) / counts.clips for name, loss in losses.items()
            }
        found = _by_texture(detector.unguarded.candidates(images), len(attacks)) if first.score_weight else []
    if found:
        matched = victim.setup.detector
        boxes = [picture.targets for picture in pictures]
        own_labels = [each.labels[:, None] == matched.labels for each in boxes]
        targets = Aims.of([each.boxes for each in boxes], victim.device, own_labels)
        counted = to_device(matched.counted, victim.device)
        for attack, candidates, own in zip(attacks, found, terms, strict=True):
            aims, count = (
                (copies, counts.copies) if attack.objective == "decoy" else (targets, counts.targets)
            )
            losses_by_aim = target_losses(attack, candidates, counted, victim.setup.threshold, aims)
            own["score"] = _part_of_mean(attack, losses_by_aim, aims, count, counts.clips)
    for guard in detector.guards:
        with detector.precision():
            seen = _by_texture(guard.patch_detector.candidates(images), len(attacks))
        for attack, candidates, own in zip(attacks, seen, terms, strict=True):
            losses_by_aim = guard_losses(attack, candidates, guard.threshold, copies)
            part = _part_of_mean(attack, losses_by_aim, copies, counts.copies, counts.clips)
            own["guard"] = own.get("guard", 0) + part
    for alarm in alarms if any(attack.stealth_weight for attack in attacks) else ():
        finder = victim.copy_of(alarm.opened)
        with finder.precision():
            seen = _by_texture(finder.model.candidates(images), len(attacks))
        for attack, candidates, own in zip(attacks, seen, terms, strict=True):
            losses_by_aim = stealth_losses(attack, candidates, alarm.threshold, copies)
            part = _part_of_mean(attack, losses_by_aim, copies, counts.copies, counts.clips)
            own["stealth"] = own.get("stealth", 0) + part / len(alarms)
    return terms


def _clean_predictions(victim: Victim, picture: Picture) -> Detections:
    return picture.placed([victim.clean_predictions(cell.scene) for cell in picture.cells])


def _by_texture(found: Candidates, textures: int) -> list[Candidates]:
    boxes, class_scores, objectness = found
    objectnesses = [None] * textures if objectness is None else objectness.chunk(textures)
    return list(map(Candidates, boxes.chunk(textures), class_scores.chunk(textures), objectnesses))


def _part_of_mean(attack: Attack, losses: Tensor, aims: Aims, aim_count: int, clip_count: int) -> Tensor:
    """Over a pass, each aim counts by its worst frame: one frame is enough to start a track."""
    if attack.score_of == "image":
        return losses.view(-1, attack.frames).amax(1).sum() / clip_count
    return (losses * aims.present).unflatten(0, (-1, attack.frames)).amax(1).sum() / aim_count


def gradient_of(loss: Tensor | int, texture: Tensor, retain_graph: bool = False) -> Tensor:
    """The gradient of a loss with respect to a texture, or zero if it has none."""
    # A detector that cuts its gradient leaves the patch as it was, and the objective then shows it.
    if not isinstance(loss, Tensor) or not loss.requires_grad:
        return torch.zeros_like(texture)
    (gradient,) = torch.autograd.grad(loss, texture, retain_graph=retain_graph, allow_unused=True)
    return torch.zeros_like(texture) if gradient is None else gradient
