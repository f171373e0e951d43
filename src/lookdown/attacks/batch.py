"""One batch of an attack: draw pictures, lay each texture on them, and take its loss and gradient.

Every texture is tried on the same pictures. Each clip has its own generator and its own part of the loss,
so the result is the same however the batch is cut into passes through the detector, or shared among workers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from lookdown.attacks.detector_pass import PassResult, gradients_of
from lookdown.attacks.objectives import Terms, texture_terms, weighted
from lookdown.attacks.pass_planning import Draw, results_of
from lookdown.attacks.pictures import PictureSource
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Alarm
from lookdown.runs import workers


class Opponents(NamedTuple):
    """What a patch is optimised against."""

    sources: Sequence[PictureSource]
    """One for each detector. Several are an ensemble, whose losses are averaged."""
    alarms: Sequence[Alarm] = ()


class Batch(NamedTuple):
    """Textures of one size, each with its attack. The attacks may differ only in what they optimise."""

    opponents: Opponents
    attacks: Sequence[Attack]
    textures: Sequence[Tensor]


class Loss(NamedTuple):
    """One texture's loss on one batch."""

    terms: Terms
    total: Tensor
    gradient: Tensor
    """Of the total, with respect to the texture. Zero where gradients are off."""


def batch_losses(
    opponents: Opponents, attacks: Sequence[Attack], textures: Sequence[Tensor], *seeds: int
) -> list[Loss]:
    """The loss of each texture of one `Batch`."""
    (losses,) = losses_side_by_side([Batch(opponents, attacks, textures)], *seeds)
    return losses


def losses_side_by_side(batches: Sequence[Batch], *seeds: int) -> list[list[Loss]]:
    """Each batch's losses, as it would have them alone. Batches share passes where the device has room."""
    tallies = [_Tally(batch) for batch in batches]
    tally_of: dict[Draw, _Tally] = {}
    for batch, tally in zip(batches, tallies, strict=True):
        for source in batch.opponents.sources:
            tally_of[Draw(source, batch.opponents.alarms, batch.attacks, tally.shown, seeds)] = tally
    for part, result in results_of(list(tally_of)):
        tally_of[part.draw].add(part.textures, result, part.draw.has_a_share)
    return [tally.losses() for tally in tallies]


class _Tally:
    """Adds up what the passes find for one batch.

    The chain rule is split here. Each pass gives a gradient for `shown` and frees its graph, and the sum goes
    back through the median filter once.
    """

    def __init__(self, batch: Batch) -> None:
        self._batch = batch
        pairs = zip(batch.attacks, batch.textures, strict=True)
        self._filtered = [median_filtered(texture, attack.median_px) for attack, texture in pairs]
        self.shown = torch.stack(self._filtered).detach()
        self._gradients = torch.zeros_like(self.shown)
        self._terms: list[Terms] = [{} for _ in batch.attacks]

    def add(self, textures: Sequence[int], result: PassResult, is_counted: bool) -> None:
        share = 1 / len(self._batch.opponents.sources) if is_counted else 0.0
        for number, terms, gradient in zip(textures, result.terms, share * result.gradients, strict=True):
            self._gradients[number].add_(gradient)
            for name, term in terms.items():
                self._terms[number][name] = self._terms[number].get(name, 0) + share * term

    def losses(self) -> list[Loss]:
        workers.summed([self._gradients, *(term for each in self._terms for term in each.values())])
        losses = []
        for number, attack in enumerate(self._batch.attacks):
            texture = self._batch.textures[number]
            terms = self._terms[number] | texture_terms(attack, texture)
            total = weighted(attack, terms)
            through_the_detector = (self._filtered[number] * self._gradients[number]).sum()
            (gradient,) = gradients_of(total + through_the_detector, [texture])
            detached = {name: term.detach() for name, term in terms.items()}
            losses.append(Loss(detached, total.detach(), gradient))
        return losses
