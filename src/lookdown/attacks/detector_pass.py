"""One pass through the detector: some textures on some clips, with their loss terms and their gradient.

`staged_part` does the CPU's part, and sends its numbers to the device. `run_pass` then works on tensors and
reads nothing back, so a GPU can replay it as a graph.
"""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lookdown.acceleration.fixed_shapes import FixedShapes
from lookdown.attacks.objectives import (
    DETECTOR_LOSS,
    Aims,
    Terms,
    guard_losses,
    stealth_losses,
    target_losses,
    weighted,
)
from lookdown.attacks.pictures import Clip, Picture, Staged, staged
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Alarm, Victim, WorkingCopy
from lookdown.detectors.protocols import Candidates
from lookdown.runs.devices import to_device
from lookdown.scenes.detections import Detections


class Counts(NamedTuple):
    """What a whole batch's means are taken over. Those that change with the draw are on the device."""

    clips: int
    targets: Tensor
    copies: Tensor

    @classmethod
    def of(cls, batch: Sequence[Clip], device: torch.device) -> Counts:
        """Of all the clips of a batch, whichever passes or workers they fall to."""
        cells = [cell for clip in batch for cell in clip[0].cells]
        targets = max(sum(len(cell.targets) for cell in cells), 1)
        copies = max(sum(len(cell.copies) for cell in cells), 1)
        return cls(len(batch), *to_device(np.array([targets, copies], np.float32), device))


class PassPart(NamedTuple):
    """All that decides one patch's losses in a pass. A pass has several parts when searches share it."""

    pictures: Staged
    textures: Tensor
    """[T, 3, h, w], one for each of the attacks."""
    counts: Counts
    copies: Aims
    targets: Aims | None
    """Where an attack is on scores."""
    counted: Tensor
    """The detector's labels that are targets."""
    clean: list[Detections] | None
    """The detector's predictions without the patch, where an attack is on its training losses."""
    fixed_boxes: np.ndarray | None
    """The copies' boxes, where they lie in the same place at every step."""
    attacks: Sequence[Attack]
    victim: Victim
    alarms: Sequence[Alarm]

    @property
    def detector(self) -> WorkingCopy:
        """The victim's working copy for these pictures."""
        return self.victim.detector(self.pictures.grid.share)


class PassResult(NamedTuple):
    """For each texture: these clips' part of each of the batch's means, and of the gradient."""

    terms: list[Terms]
    gradients: Tensor


def staged_part(
    victim: Victim,
    alarms: Sequence[Alarm],
    attacks: Sequence[Attack],
    textures: Tensor,
    clips: Sequence[Clip],
    counts: Counts,
    shapes: FixedShapes | None = None,
) -> PassPart:
    """With `shapes`, every tensor is padded to a shape that seldom changes from one step to the next."""
    pictures = [picture for clip in clips for picture in clip]
    first, matched, device = attacks[0], victim.setup.detector, victim.device

    def aims_of(boxes: list[np.ndarray], own_labels: Sequence[np.ndarray] = ()) -> Aims:
        rows = shapes.rows_for(max(map(len, boxes))) if shapes else 1
        return Aims.of(boxes, device, own_labels, rows)

    unformed = staged(victim, pictures, len(attacks))
    if shapes:
        unformed = unformed._replace(drawn=shapes.padded(unformed.drawn).to(device))
    copy_boxes = [picture.copies for picture in pictures]
    targets = None
    if first.score_weight:
        truths = [picture.targets for picture in pictures]
        own_labels = [truth.labels[:, None] == matched.labels for truth in truths]
        targets = aims_of([truth.boxes for truth in truths], own_labels)
    fixed_place = first.placement == "scene" and not first.translation and not first.conditions
    return PassPart(
        pictures=unformed,
        textures=textures.detach(),
        counts=counts,
        copies=aims_of(copy_boxes),
        targets=targets,
        counted=to_device(matched.counted, device),
        clean=[_clean_predictions(victim, each) for each in pictures] if first.detector_loss_weight else None,
        fixed_boxes=np.vstack(copy_boxes) if fixed_place and not shapes else None,
        attacks=attacks,
        victim=victim,
        alarms=alarms,
    )


def _clean_predictions(victim: Victim, picture: Picture) -> Detections:
    return picture.placed([victim.clean_predictions(cell.scene) for cell in picture.cells])


def run_pass(parts: Sequence[PassPart]) -> list[PassResult]:
    """Form the pictures, run the detector on all of them at once, and go back to the textures."""
    textures = [part.textures.detach().requires_grad_() for part in parts]
    images = [part.pictures.formed(own) for part, own in zip(parts, textures, strict=True)]
    terms = _detector_terms(parts, images)
    totals: list[Tensor] = []
    for part, its_images, its_terms in zip(parts, images, terms, strict=True):
        _add_evasion_terms(part, its_images, its_terms)
        totals += map(weighted, part.attacks, its_terms, strict=True)
    return [
        PassResult([{name: term.detach() for name, term in own.items()} for own in its_terms], gradients)
        for its_terms, gradients in zip(terms, gradients_of(sum(totals), textures), strict=True)
    ]


def _detector_terms(parts: Sequence[PassPart], images: Sequence[Tensor]) -> list[list[Terms]]:
    """For each part, each texture's terms on the detector that is attacked."""
    first = parts[0]
    detector = first.detector
    terms: list[list[Terms]] = [[{} for _ in part.attacks] for part in parts]
    together = images[0] if len(parts) == 1 else torch.cat(list(images))
    boxes = first.fixed_boxes if len(parts) == 1 else None
    shortcut = nullcontext() if boxes is None else detector.gradient_within(together, boxes)
    with detector.precision(), shortcut:
        # A pass for the training losses has only one part, with one texture.
        if first.clean is not None:
            terms[0][0] = _loss_terms(first, detector.unguarded.losses(together, first.clean))
        if first.targets is None:
            return terms
        found = detector.unguarded.candidates(together)
    by_part = _split(found, [len(each) for each in images])
    for part, candidates, its_terms in zip(parts, by_part, terms, strict=True):
        _add_score_terms(part, candidates, its_terms)
    return terms


def _loss_terms(given: PassPart, losses: dict[str, Tensor]) -> Terms:
    clips = len(given.copies.boxes) // given.attacks[0].frames
    return {DETECTOR_LOSS + name: loss * clips / given.counts.clips for name, loss in losses.items()}


def _add_score_terms(given: PassPart, found: Candidates, terms: list[Terms]) -> None:
    assert given.targets is not None
    counts = given.counts
    for attack, candidates, own in zip(given.attacks, _by_texture(found, len(terms)), terms, strict=True):
        on_copies = attack.objective == "decoy"
        aims, count = (given.copies, counts.copies) if on_copies else (given.targets, counts.targets)
        losses_by_aim = target_losses(attack, candidates, given.counted, given.victim.setup.threshold, aims)
        own["score"] = _part_of_mean(attack, losses_by_aim, aims, count, counts.clips)


def _add_evasion_terms(given: PassPart, images: Tensor, terms: list[Terms]) -> None:
    """Each texture's terms on the detector's guards, and on the alarms that a stealthy patch must evade."""
    detector, attacks, copies, counts = given.detector, given.attacks, given.copies, given.counts
    for guard in detector.guards:
        with detector.precision():
            seen = _by_texture(guard.patch_detector.candidates(images), len(attacks))
        for attack, candidates, own in zip(attacks, seen, terms, strict=True):
            losses_by_aim = guard_losses(attack, candidates, guard.threshold, copies)
            part = _part_of_mean(attack, losses_by_aim, copies, counts.copies, counts.clips)
            own["guard"] = own.get("guard", 0) + part
    for alarm in given.alarms if any(attack.stealth_weight for attack in attacks) else ():
        finder = given.victim.copy_of(alarm.opened, given.pictures.grid.share)
        with finder.precision():
            seen = _by_texture(finder.model.candidates(images), len(attacks))
        for attack, candidates, own in zip(attacks, seen, terms, strict=True):
            losses_by_aim = stealth_losses(attack, candidates, alarm.threshold, copies)
            part = _part_of_mean(attack, losses_by_aim, copies, counts.copies, counts.clips)
            own["stealth"] = own.get("stealth", 0) + part / len(given.alarms)


def _by_texture(found: Candidates, textures: int) -> list[Candidates]:
    boxes, _, _ = found
    images_each = len(boxes) // textures
    return _split(found, [images_each] * textures)


def _split(found: Candidates, images: list[int]) -> list[Candidates]:
    """The candidates of each run of that many images."""
    boxes, class_scores, objectness = found
    objectnesses = [None] * len(images) if objectness is None else objectness.split(images)
    return list(map(Candidates, boxes.split(images), class_scores.split(images), objectnesses, strict=True))


def _part_of_mean(attack: Attack, losses: Tensor, aims: Aims, aim_count: Tensor, clip_count: int) -> Tensor:
    """Over a clip, each aim counts by its worst frame: one frame is enough to start a track."""
    if attack.score_of == "image":
        return losses.view(-1, attack.frames).amax(1).sum() / clip_count
    return (losses * aims.present).unflatten(0, (-1, attack.frames)).amax(1).sum() / aim_count


def gradients_of(loss: Tensor | int, textures: Sequence[Tensor], retain_graph: bool = False) -> list[Tensor]:
    """The gradient of a loss with respect to each texture, or zero where it has none."""
    # A detector that cuts its gradient leaves the patch as it was, and the objective then shows it.
    if not isinstance(loss, Tensor) or not loss.requires_grad:
        return [torch.zeros_like(texture) for texture in textures]
    return list(torch.autograd.grad(loss, textures, retain_graph=retain_graph, materialize_grads=True))
