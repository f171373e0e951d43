"""Choosing how an attack frames its pictures, by checking packed windows against whole images."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from lookdown.attacks.descent import starting_texture
from lookdown.attacks.detector_pass import gradients_of
from lookdown.attacks.framing import Framing, FramingKind
from lookdown.attacks.objectives import Aims, target_losses
from lookdown.attacks.pictures import Picture, PictureSource, form
from lookdown.attacks.settings import Attack
from lookdown.attacks.trying import best_scores
from lookdown.attacks.victim import Alarm, Victim
from lookdown.detectors.adapters.resizing import Resizable
from lookdown.detectors.defended.detector import undefended
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.traits import Traits
from lookdown.formation.applying import apply
from lookdown.runs import workers
from lookdown.runs.devices import to_device
from lookdown.runs.keys import key_of
from lookdown.scenes.scene import Scene

LEAST_AGREEMENT = 0.7
"""The cosine between the patch's gradient in packed windows and in whole images."""
_LEAST_SCORE_KEPT = 0.8
_SIDES_OVER_TARGET = (1.25, 1.6, 2.1, 3.2)
_LONE_WINDOW_OVER_TARGET = 1.6
_STRIPS_OVER_TARGET = 1.25
_FEWEST_CELLS = 4
_ENOUGH_CELLS = 25
"""With this many windows a step's gradient is steady, and more would only slow it."""
_LEAST_INPUT_PX = 256
_INPUT_STEP_PX = 32
_LARGEST_USEFUL_SHARE = 0.75
_CHECKED_WINDOWS = 12
_FEWEST_STEPS = 20
"""In a shorter attack, the check would cost more than packing saves."""
_CHECK_SEED = 3


def choose_framing(victim: Victim, attack: Attack, alarms: Sequence[Alarm] = ()) -> Framing:
    """The cheapest framing whose gradient agrees with that of whole images."""
    context_px = victim.setup.opened.traits.context_px
    if attack.placement == "scene":
        return Framing(FramingKind.WINDOWS, context_px) if context_px else Framing()
    may_pack = victim.tuned and victim.has_gradients and attack.score_of == "vehicle"
    may_cut = _takes_smaller_images(victim.setup.opened)
    may_cut &= all(alarm.opened.traits.fully_convolutional for alarm in alarms)
    if may_pack and attack.steps >= _FEWEST_STEPS and (packed := _packed_framing(victim, attack, may_cut)):
        return packed
    if context_px:
        span_px = _span_px(attack, victim.scenes("train", attack.conditions))
        return Framing(FramingKind.WINDOWS, max(context_px, round(_LONE_WINDOW_OVER_TARGET * span_px)))
    return Framing()


def _takes_smaller_images(opened: OpenDetector) -> bool:
    """Whether it can be shown a part of a scene at the scale at which it sees the whole."""
    traits = opened.traits
    has_square_input = traits.input_shape == (traits.input_px, traits.input_px)
    return traits.fully_convolutional or (
        has_square_input and isinstance(undefended(opened.model), Resizable)
    )


def _packed_framing(victim: Victim, attack: Attack, may_cut: bool) -> Framing | None:
    """The smallest windows that pass the check. Attacks that lay their patches alike share the answer."""
    laid = Attack.laid_as(attack.placed, attack.conditions, seed=0).model_copy(update={"texture_px": None})
    scenes = victim.scenes("train", attack.conditions)
    span_px = _span_px(attack, scenes)
    traits = victim.setup.opened.traits
    key = key_of(laid, span_px, may_cut)
    if key not in victim.checked_framings:
        texture = starting_texture(victim, laid)
        framings = [_packed(traits, scenes, round(factor * span_px)) for factor in _SIDES_OVER_TARGET]
        if may_cut:
            cut = [_cut_down(each, scenes, traits.input_px) for each in framings]
            framings = list(dict.fromkeys([*cut, *framings]))
        passing = (each for each in framings if _passes_check(PictureSource(victim, laid, each), texture))
        victim.checked_framings[key] = next(passing, None)
    return victim.checked_framings[key]


def likely_share(opened: OpenDetector, scenes: Sequence[Scene]) -> float:
    """The share of these scenes' side that a packed image has, if its smallest windows pass the check."""
    if not _takes_smaller_images(opened) or not any(len(scene.truth) for scene in scenes):
        return 1.0
    framing = _packed(opened.traits, scenes, round(_SIDES_OVER_TARGET[0] * _large_target_px(scenes)))
    return _cut_down(framing, scenes, opened.traits.input_px).share


def _packed(traits: Traits, scenes: Sequence[Scene], side_px: int) -> Framing:
    if traits.fully_convolutional:
        return Framing(FramingKind.PACKED, side_px)
    usual_scene_px = int(np.median([max(scene.width, scene.height) for scene in scenes]))
    return Framing(FramingKind.PACKED, side_px, usual_scene_px)


def _cut_down(framing: Framing, scenes: Sequence[Scene], input_px: int | None) -> Framing:
    """With the smallest images that hold enough windows, if those are much smaller than the scenes."""
    usual = sorted(scenes, key=lambda scene: scene.width * scene.height)[len(scenes) // 2]
    full_px = input_px or max(usual.width, usual.height)
    for side_px in range(_LEAST_INPUT_PX, int(_LARGEST_USEFUL_SHARE * full_px) + 1, _INPUT_STEP_PX):
        cut = framing._replace(share=side_px / full_px)
        if cut.grid(usual).cells >= _ENOUGH_CELLS:
            return cut
    return framing


def _passes_check(source: PictureSource, texture: Tensor) -> bool:
    if source.clips_for(_FEWEST_CELLS) > 1:
        return False
    try:
        return _finds_targets_alike(source) and agreement(source, texture) >= LEAST_AGREEMENT
    except RuntimeError:
        # Some networks work only at the input size that they were built for.
        if source.framing.share == 1:
            raise
        return False


def _span_px(attack: Attack, scenes: list[Scene]) -> float:
    """The side that holds a large target with its patch."""
    target_px = _large_target_px(scenes)
    patch_px = max(attack.placed.median_px(scenes, attack.scale_range[1]))
    if attack.placement == "ground":
        return float(target_px + patch_px)
    around = _STRIPS_OVER_TARGET if attack.placement == "strips" else 1
    return float(around * max(target_px, patch_px))


def _large_target_px(scenes: Sequence[Scene]) -> float:
    return float(np.quantile(np.concatenate([scene.truth.sizes.max(1) for scene in scenes]), 0.9))


def _finds_targets_alike(source: PictureSource) -> bool:
    """Whether the bare targets score about as well in packed windows as where they really lie."""
    victim = source.victim
    packed, whole = 0.0, 0.0
    for picture in _checked_pictures(source):
        (found,) = victim.predict(form(victim, [picture], None), picture.grid.share)
        for cell, shift in zip(picture.cells[:_CHECKED_WINDOWS], picture.shifts, strict=False):
            packed += best_scores(cell.targets.shifted(*shift), found).sum()
            (in_scene,) = victim.predict(victim.pixels([cell.scene], [cell.scene.window]))
            whole += best_scores(cell.targets, in_scene).sum()
    return workers.gathered(bool(packed > _LEAST_SCORE_KEPT * whole), "checking packed windows")[0]


def _checked_pictures(source: PictureSource) -> list[Picture]:
    count = source.clips_for(_CHECKED_WINDOWS)
    return [source.draw(np.random.default_rng((_CHECK_SEED, number)))[0] for number in range(count)]


def agreement(source: PictureSource, texture: Tensor) -> float:
    """The cosine between a texture's gradient in packed windows and in the same targets' own scenes.

    Those are whole, or cut to the packed image's size where that is smaller.
    """
    victim = source.victim
    texture = texture.detach().requires_grad_()
    packed, whole = torch.zeros_like(texture), torch.zeros_like(texture)
    for picture in _checked_pictures(source):
        checked = range(min(len(picture.cells), _CHECKED_WINDOWS))
        aims = [_aims_of(source.attack, picture, cell) for cell in checked]
        image = form(victim, [picture], texture[None])
        packed += _gradient(source, image, [np.vstack(aims)], texture)
        room = victim.images_a_pass(picture.grid)
        for first in range(0, len(checked), room):
            cells = checked[first : first + room]
            scenes = [_in_whole_scene(victim, picture, image[0], cell, texture) for cell in cells]
            whole += _gradient(source, torch.stack(scenes), aims[first : first + room], texture)
    cosine = torch.cosine_similarity(packed.flatten(), whole.flatten(), 0, eps=1e-20).item()
    # Rounding may differ between workers, and all of them must choose alike.
    return workers.gathered(cosine, "choosing a framing")[0]


def _aims_of(attack: Attack, picture: Picture, cell: int) -> np.ndarray:
    boxes = picture.cells[cell].copies if attack.placement == "ground" else picture.cells[cell].targets.boxes
    return (boxes + np.tile(picture.shifts[cell], 2)).astype(np.float32)


def _in_whole_scene(victim: Victim, picture: Picture, image: Tensor, cell: int, texture: Tensor) -> Tensor:
    """The packed image with one cell as it is, and that cell's own scene rolled into place around it.

    The targets then have the same pixels and meet the detector's grid alike. Only their surroundings differ.
    """
    scene = picture.cells[cell].scene
    with torch.no_grad():
        whole = apply(victim.pixels([scene], [scene.window]), texture[None], picture.drawn[[cell]].trimmed())
    shift_x, shift_y = picture.shifts[cell].tolist()
    whole = whole[0].roll((shift_y, shift_x), (1, 2))[:, : picture.grid.height, : picture.grid.width]
    x, y = picture.grid.corners[cell].tolist()
    width, height = picture.grid.cell_size
    whole[:, y : y + height, x : x + width] = image[:, y : y + height, x : x + width]
    return whole


def _gradient(source: PictureSource, images: Tensor, boxes: list[np.ndarray], texture: Tensor) -> Tensor:
    victim = source.victim
    detector = victim.detector(source.framing.share)
    with detector.precision():
        found = detector.unguarded.candidates(images)
    aims = Aims.of(boxes, victim.device)
    counted = to_device(victim.setup.detector.counted, victim.device)
    # At a threshold of 0 every target has some way to go, so each has its say in the gradient.
    margin = source.attack.model_copy(update={"objective": "margin"})
    loss = (target_losses(margin, found, counted, 0, aims) * aims.present).sum()
    (gradient,) = gradients_of(loss, [texture], retain_graph=True)
    return gradient
