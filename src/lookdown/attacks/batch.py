"""One batch of an attack: draw images, lay the patch on them, and take the loss and its gradient.

Each image has its own luck and its own part of the loss, so the result is the same however the batch is
cut into passes through the detector, or shared among workers.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.attacks.objectives import detector_losses, score_sum, stealth_sum, texture_terms, weighted
from lookdown.attacks.regularisers import median_filtered
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Sample, Victim
from lookdown.detectors.reach import gradient_within
from lookdown.formation.applying import apply
from lookdown.formation.parameters import Parameters
from lookdown.runs import workers
from lookdown.runs.seeding import seeded


class Loss(NamedTuple):
    terms: dict[str, Tensor]
    total: Tensor
    gradient: Tensor
    """Of the total, with respect to the texture. Zero where gradients are off."""


def batch_loss(victim: Victim, attack: Attack, texture: Tensor, *seeds: int) -> Loss:
    batch = [
        victim.draw(attack, np.random.default_rng((attack.seed, *seeds, n))) for n in range(attack.batch)
    ]
    drawn = median_filtered(texture, attack.median_px)
    laid, texture_grad = drawn.detach().requires_grad_(), torch.zeros_like(drawn)
    terms: dict[str, Tensor] = {}
    own = workers.own_share(batch)
    # A worker with no share learns the names of the terms from an image that does not count.
    for samples in _passes(victim, attack, own or batch[:1]):
        found = _terms(victim, attack, laid, samples, batch)
        texture_grad += _gradient(weighted(attack, found), laid) * bool(own)
        terms = {name: terms.get(name, 0) + term.detach() * bool(own) for name, term in found.items()}
    workers.summed([texture_grad, *terms.values()])
    terms |= texture_terms(attack, texture)
    total = weighted(attack, terms)
    gradient = _gradient(total + (drawn * texture_grad).sum(), texture)
    return Loss({name: term.detach() for name, term in terms.items()}, total.detach(), gradient)


def _passes(victim: Victim, attack: Attack, samples: Sequence[Sample]) -> Iterator[list[Sample]]:
    by_size: dict[tuple[int, int], list[Sample]] = {}
    for sample in samples:
        by_size.setdefault((sample.view.width, sample.view.height), []).append(sample)
    for alike in by_size.values():
        count = victim.images_a_pass(attack, alike[0].view)
        yield from (alike[first : first + count] for first in range(0, len(alike), count))


def _terms(
    victim: Victim, attack: Attack, texture: Tensor, samples: list[Sample], batch: list[Sample]
) -> dict[str, Tensor]:
    """These samples' part of each of the batch's means."""
    views, drawn, clean, _ = zip(*samples, strict=True)
    images = apply(victim.pixels(views), texture[None], Parameters.join(drawn).trimmed())
    terms: dict[str, Tensor] = {}
    still = attack.placement == "scene" and not attack.translation and not attack.conditions
    reach = gradient_within(
        victim.model, images, np.vstack([each.poses.boxes for each in samples]) if still else None
    )
    with victim.precision(victim.model), reach:
        if attack.detector_loss_weight:
            with seeded(victim.device, int(samples[0].rng.integers(2**62))):
                losses = detector_losses(victim.model, images, clean)
            terms |= {name: loss * (len(samples) / len(batch)) for name, loss in losses.items()}
        if attack.score_weight:
            count = _scores_in(attack, [len(each.view.truth) for each in batch])
            vehicles = [view.truth.boxes for view in views]
            terms["score"] = score_sum(attack, victim.model, victim.counted, images, vehicles) / count
    for model, alarm in victim.patch_detectors if attack.stealth_weight else ():
        count = _scores_in(attack, [len(each.poses.angles) for each in batch]) * len(victim.patch_detectors)
        poses = [each.poses for each in samples]
        with victim.precision(model):
            terms["stealth"] = (
                terms.get("stealth", 0) + stealth_sum(attack, model, alarm, images, poses) / count
            )
    return terms


def _scores_in(attack: Attack, boxes_in_each_image: list[int]) -> int:
    return len(boxes_in_each_image) if attack.score_of == "image" else max(sum(boxes_in_each_image), 1)


def _gradient(loss: Tensor, texture: Tensor) -> Tensor:
    # A detector that cuts its gradient leaves the patch as it was, and the objective then shows it.
    gradient = torch.autograd.grad(loss, texture, allow_unused=True)[0] if loss.requires_grad else None
    return torch.zeros_like(texture) if gradient is None else gradient
