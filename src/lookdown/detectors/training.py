"""The training loop. It keeps the checkpoint that scores best on validation scenes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import torch
from pydantic import NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from lookdown import progress
from lookdown.detectors.crops import Crops
from lookdown.detectors.extended import Extended
from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.inference import Inference, detect_shared
from lookdown.detectors.models.box_bias import box_bias_of, edge_residuals
from lookdown.detectors.traits import traits_of
from lookdown.errors import LookdownError
from lookdown.metrics.coco import CocoScores
from lookdown.metrics.outcomes import best_threshold, outside_ignored_regions
from lookdown.records import Json, Record
from lookdown.runs import workers
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.devices import to_device
from lookdown.runs.seeding import seeded
from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection

_BIAS_IMAGES = 80
_STEPS_BETWEEN_READS = 20
Augmentation = Callable[[Tensor, list[Detections], np.random.Generator], tuple[Tensor, list[Detections]]]
"""Changes a training batch and its labels, as by pasting patches on it."""


class Recipe(Extended, frozen=True, extra="forbid"):
    """The settings of one training. `batch` counts crops, and `validations` the points of the curve."""

    optional_keys = ("flips_until",)

    optimiser: Literal["sgd", "adamw"]
    rate: PositiveFloat
    weight_decay: float
    batch: PositiveInt
    steps: PositiveInt
    validations: PositiveInt
    crop_px: PositiveInt
    augment: bool
    mosaic: bool = True
    """Lay augmented crops side by side."""
    decay_at: PositiveInt | None = None
    """Divide the rate by 10 after this many steps. Without it: a warm-up, then a cosine."""
    flips_until: NonNegativeInt | None = None
    """After this many steps crops are not flipped, so that the model can learn its labels' steady offset."""

    def rate_at(self, step: int) -> float:
        """The learning rate."""
        if self.decay_at:
            return self.rate if step < self.decay_at else self.rate / 10
        warm_up = min((step + 1) / (0.04 * self.steps), 1)
        return self.rate * warm_up * (0.01 + 0.99 * (1 + math.cos(math.pi * step / self.steps)) / 2)


class Validation(Record, frozen=True):
    """One point of the training curve. `loss` is the mean since the point before."""

    step: int
    loss: float
    map: float
    mar: float
    threshold: float


def best_of(curve: Sequence[Validation]) -> Validation:
    """The point with the highest mAP, or the latest of several."""
    return max(reversed(curve), key=lambda point: point.map)


@dataclass
class _Progress:
    """All that a stopped training needs besides the weights and the optimiser."""

    step: int = 0
    curve: list[Validation] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    """Of the steps since the last point of the curve."""
    best: dict[str, Tensor] | None = None
    """The weights at the curve's best point."""
    unread: list[Tensor] = field(default_factory=list)
    """The latest losses. Reading one makes a GPU wait, so they are read in bunches."""

    def read_losses(self) -> None:
        self.losses += [loss.item() for loss in self.unread]
        self.unread.clear()
        if not all(map(math.isfinite, self.losses)):
            raise LookdownError(
                f"The training loss stopped being a number by step {self.step}. "
                "Try a lower --rate; or, with `harden`, --no-tuned."
            )

    def for_checkpoint(self, model: nn.Module, optimiser: torch.optim.Optimizer) -> Json:
        self.read_losses()  # Weights that have stopped being numbers must not be kept.
        return {
            "step": self.step,
            "curve": [point.as_json() for point in self.curve],
            "losses": self.losses,
            "best": self.best,
            "model": model.state_dict(),
            "optimiser": optimiser.state_dict(),
        }


def fit(
    model: Any,
    train: Sequence[Scene],
    validation: Sequence[Scene],
    recipe: Recipe,
    seed: int,
    device: torch.device,
    checkpoint: Checkpoint,
    augment: Augmentation | None = None,
    tuned: bool = True,
) -> list[Validation]:
    """Train a Differentiable module in place, leave it at its best checkpoint, and return the curve.

    `tuned` allows bfloat16, where the device is fast at it.
    """
    model.to(device, memory_format=torch.channels_last)
    optimiser = _optimiser(model, recipe)
    oriented = traits_of(model).oriented
    # Cutting oriented boxes to each crop is slow, and only such a model or a pasted patch reads them.
    labelled = train if oriented or augment else [replace(each, truth=each.truth.upright()) for each in train]
    crops = Crops(labelled, recipe.crop_px, recipe.augment, recipe.mosaic, oriented)
    box_bias = box_bias_of(model)
    bias_scenes = Selection.of(train, _BIAS_IMAGES).scenes
    validate_at = set(np.linspace(0, recipe.steps, recipe.validations + 1).round().astype(int).tolist())
    state = _resumed(checkpoint, model, optimiser, recipe)

    model.train()
    remaining = range(state.step, recipe.steps)
    for step in progress.track(remaining, "Training", recipe.steps, state.step, show_eta=True):
        if box_bias is not None and (step == remaining.start or step in validate_at):
            crops.label_offset_px = box_bias.view(2, 2).mean(0).cpu().numpy()
        crops.flips = recipe.flips_until is None or step < recipe.flips_until
        with seeded(device, seed, step) as rng:
            images, targets = crops.batch(recipe.batch, rng)
            if augment:
                images, targets = augment(images, targets, rng)
            with torch.autocast(device.type, torch.bfloat16, tuned and fast_at_bfloat16(device)):
                loss = _own_loss(model, to_device(images, device), targets)
        state.unread.append(_backward(loss, optimiser))
        optimiser.param_groups[0]["lr"] = recipe.rate_at(step)
        optimiser.step()
        state.step = step + 1
        if len(state.unread) == _STEPS_BETWEEN_READS or state.step in validate_at:
            state.read_losses()
        if state.step in validate_at:
            _add_to_curve(model, state, validation, [] if augment else bias_scenes, device)
        checkpoint.save_if_due(lambda: state.for_checkpoint(model, optimiser))
    model.load_state_dict(state.best)
    model.eval()
    return state.curve


def _resumed(
    checkpoint: Checkpoint, model: nn.Module, optimiser: torch.optim.Optimizer, recipe: Recipe
) -> _Progress:
    saved = checkpoint.load()
    if not saved:
        return _Progress()
    model.load_state_dict(saved["model"])
    _restore(optimiser, saved["optimiser"])
    progress.say(f"Resuming training at step {saved['step']} of {recipe.steps}.")
    curve = [Validation(**point) for point in saved["curve"]]
    return _Progress(step=saved["step"], curve=curve, losses=saved["losses"], best=saved["best"])


def _add_to_curve(
    model: Any,
    state: _Progress,
    validation: Sequence[Scene],
    bias_scenes: Sequence[Scene],
    device: torch.device,
) -> None:
    """Validate, and keep the weights if they are the best. `bias_scenes` correct the boxes' bias first."""
    model.eval()
    workers.as_the_first_has([each for each in model.buffers() if each.is_floating_point()])
    box_bias = box_bias_of(model)
    if box_bias is not None and bias_scenes:
        found = detect_shared(model, bias_scenes, Inference(device))
        box_bias += box_bias.new_tensor(edge_residuals(bias_scenes, found))
    point = _validate(model, validation, device, state.step, float(np.mean(state.losses)))
    model.train()
    state.curve.append(point)
    state.losses = []
    if best_of(state.curve) is point:
        state.best = {name: value.clone() for name, value in model.state_dict().items()}


def _optimiser(model: Any, recipe: Recipe) -> torch.optim.Optimizer:
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    if recipe.optimiser == "sgd":
        return torch.optim.SGD(weights, recipe.rate, momentum=0.9, weight_decay=recipe.weight_decay)
    return torch.optim.AdamW(weights, recipe.rate, weight_decay=recipe.weight_decay, fused=True)


def _restore(optimiser: torch.optim.Optimizer, saved: Json) -> None:
    optimiser.load_state_dict(saved)
    # The fused kernel walks raw memory, so moments must be laid out as their channels-last weights are.
    for weight, moments in optimiser.state.items():
        for name, moment in moments.items():
            if moment.dim() == 4:
                moments[name] = torch.empty_like(weight).copy_(moment)


def _own_loss(model: Any, images: Tensor, targets: list[Detections]) -> Tensor:
    """This worker's part of the batch's. One with no share takes an image that does not count."""
    share = len(workers.own_share(range(len(images)))) / len(images)
    taken = slice(workers.rank(), None, workers.count()) if share else slice(1)
    losses = model.losses(images[taken], targets[taken])
    return torch.stack(list(losses.values())).sum() * share


def _backward(loss: Tensor, optimiser: torch.optim.Optimizer) -> Tensor:
    """Leaves the whole batch's gradient on the weights, and returns its loss."""
    optimiser.zero_grad()
    loss.backward()
    loss = loss.detach()
    if workers.count() > 1:
        weights = optimiser.param_groups[0]["params"]
        for weight in weights:
            if weight.grad is None:
                weight.grad = torch.zeros_like(weight)
        workers.summed([loss, *(weight.grad for weight in weights)])
    return loss


def _validate(
    model: Any, scenes: Sequence[Scene], device: torch.device, step: int, loss: float
) -> Validation:
    found = list(
        map(outside_ignored_regions, scenes, detect_shared(model, scenes, Inference(device)), strict=True)
    )
    scores = CocoScores(scenes, found, len(model.classes)).summary()
    mean_precision, mean_recall = scores["map"] or 0.0, scores["mar"] or 0.0
    progress.say_under_the_bar(f"Step {step}: loss {loss:.3f}, validation mAP {mean_precision:.3f}")
    threshold = best_threshold(scenes, found)
    return Validation(step=step, loss=loss, map=mean_precision, mar=mean_recall, threshold=threshold)
