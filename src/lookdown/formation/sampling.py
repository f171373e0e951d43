"""The first half of forming a picture: drawing everything that is random about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from lookdown.formation.parameters import Parameters, Process
from lookdown.patches.copies import Copies, Group, Jitter, grouped
from lookdown.patches.placement import Placement, Poses, shaken
from lookdown.patches.staging import fitting, staged
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import draw_view
from lookdown.physics.optics import blur_reach_px
from lookdown.physics.sensor import draw_exposures
from lookdown.physics.tensors import NOISE_STARTS
from lookdown.scenes.scene import Scene

Generators = np.random.Generator | Sequence[np.random.Generator]
"""One for a batch; or one for each picture, which then comes out the same in any batch."""


class Variation(NamedTuple):
    """The limits of the digital changes that the published attacks make to each pasted copy."""

    rotation_deg: float = 0.0
    translation: float = 0.0
    """As a share of the room that the copy has: its target's box, or the scene."""
    brightness: float = 0.0
    contrast: float = 0.0
    noise: float = 0.0


class _Layout(NamedTuple):
    """Every place for a copy in one scene."""

    poses: Poses
    fits: np.ndarray
    """[K]: whether a copy is laid there."""
    scale: float


@dataclass(frozen=True)
class Formation:
    """How pictures with a patch are formed: where it goes, and whether it is pasted or printed and filmed."""

    placement: Placement | None
    """None leaves the scenes bare, so that only the camera acts on them."""
    conditions: Conditions | None = None
    """None pastes the patch digitally."""
    scale_range: tuple[float, float] = (1.0, 1.0)
    """Each picture draws a factor for the patch's size from this."""
    variation: Variation = Variation()  # noqa: RUF009
    """For pasted patches. Conditions take its place."""
    real_jpeg: bool = False
    """Scores go through the real codec. Gradients need its stand-in."""

    def sample(self, scenes: Sequence[Scene], rng: Generators) -> Parameters:
        """Draw the parameters of one picture of each scene. Every copy shows texture 0: see `showing`.

        The scenes must already be at the conditions' range. The shapes of the result depend on the scenes
        and not on `rng`: each place for a copy has a slot, which stays empty if the copy does not fit.
        """
        rngs = _one_each(rng, len(scenes))
        process = self._process
        groups = self._sample_copies(self.placement, scenes, rngs) if self.placement else ()
        exposures = draw_exposures(process.camera, rngs) if process.camera else None
        return Parameters(len(scenes), process, groups, exposures)

    def poses(self, scene: Scene, rng: np.random.Generator) -> Poses:
        """Where `sample` lays the copies in a scene, given a generator in the same state."""
        if self.placement is None:
            return Poses.empty()
        layout = self._layout(self.placement, scene, rng)
        return layout.poses.only(layout.fits)

    def next_frame(self, parameters: Parameters, rng: Generators) -> Parameters:
        """Another frame of the same pass: the tilt, blur, exposure and noise are drawn again.

        Each print keeps its place, heading, dirt and shadow. `Parameters.moved` follows a view that drifts.
        """
        if self.conditions is None:
            return parameters
        rngs = _one_each(rng, len(parameters))
        views = torch.from_numpy(np.array([draw_view(self.conditions, each) for each in rngs]))
        groups = []
        for stamp, copies in parameters.groups:
            assert copies.lighting is not None
            tilt, blur_px = views[copies.image].unbind(1)
            lighting = copies.lighting._replace(tilt=tilt, blur_px=blur_px)
            groups.append(Group(stamp, copies._replace(lighting=lighting)))
        camera = parameters.process.camera
        exposures = draw_exposures(camera, rngs) if camera else None
        return Parameters(len(parameters), parameters.process, tuple(groups), exposures)

    @property
    def _process(self) -> Process:
        conditions = self.conditions
        return Process(
            printed=conditions is not None,
            medium=conditions.medium if conditions and conditions.reaches("print") else None,
            camera=conditions.camera if conditions and conditions.reaches("camera") else None,
            real_jpeg=self.real_jpeg,
        )

    def _sample_copies(
        self, placement: Placement, scenes: Sequence[Scene], rngs: Sequence[np.random.Generator]
    ) -> tuple[Group, ...]:
        layouts = [self._layout(placement, scene, rng) for scene, rng in zip(scenes, rngs, strict=True)]
        counts = [len(layout.fits) for layout in layouts]
        poses = Poses.join([layout.poses for layout in layouts])
        image = np.repeat(np.arange(len(scenes)), counts)
        opacity = np.concatenate([layout.fits for layout in layouts]) * placement.opacity
        copies = Copies.of(poses, image, np.zeros_like(image), opacity)
        variation = self.variation
        if variation.contrast or variation.brightness or variation.noise:
            copies = copies._replace(jitter=_draw_jitter(variation, counts, rngs))

        # Stamps hold the largest copy that could have been drawn. Rounding undoes the division's error.
        scales = np.array([layout.scale for layout in layouts])
        largest_sizes = (poses.sizes * (self.scale_range[1] / scales)[image, None]).round(6)
        camera = self._process.camera
        margin_px = blur_reach_px(camera.blur_with_motion_px()) if camera else 0
        return grouped(copies, largest_sizes, variation.rotation_deg > 0, margin_px)

    def _layout(self, placement: Placement, scene: Scene, rng: np.random.Generator) -> _Layout:
        scale = rng.uniform(*self.scale_range)
        if self.conditions:
            poses = staged(placement, scene, self.conditions, rng, scale)
            return _Layout(poses, fitting(placement, scene, scale), scale)
        poses = placement.poses(scene, scale)
        if self.variation.rotation_deg or self.variation.translation:
            poses = shaken(
                poses, scene, placement, self.variation.rotation_deg, self.variation.translation, rng
            )
        # A pasted patch may be larger than its target, as in the published attacks.
        on_the_ground = placement.kind == "ground"
        fits = fitting(placement, scene, scale) if on_the_ground else np.ones(len(poses.angles), bool)
        return _Layout(poses, fits, scale)


def _one_each(rng: Generators, count: int) -> Sequence[np.random.Generator]:
    return [rng] * count if isinstance(rng, np.random.Generator) else rng


def _draw_jitter(variation: Variation, counts: list[int], rngs: Sequence[np.random.Generator]) -> Jitter:
    drawn = np.concatenate([rng.random((count, 3)) for count, rng in zip(counts, rngs, strict=True)])
    contrast, brightness, start = torch.from_numpy(drawn).float().unbind(1)
    return Jitter(
        contrast=1 + variation.contrast * (2 * contrast - 1),
        brightness=variation.brightness * (2 * brightness - 1),
        noise=torch.full_like(start, variation.noise),
        noise_start=(start * NOISE_STARTS).long(),
    )
