"""The first half of forming a picture: drawing everything that is random about it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from lookdown.formation.parameters import Parameters, Process
from lookdown.patches.copies import Copies, Group, Jitter, grouped
from lookdown.patches.layout import Layout, lay_pasted, lay_prints
from lookdown.patches.placement import Placement, Poses
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import draw_lighting, draw_view, tilt_of
from lookdown.physics.optics import blur_reach_px
from lookdown.physics.response import UNPROCESSED
from lookdown.physics.sensor import draw_exposures, next_exposures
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
        exposures = None
        if process.camera:
            exposures = draw_exposures(process.camera, rngs, [scene.grey for scene in scenes])
        return Parameters(len(scenes), process, groups, exposures)

    def next_frame(self, parameters: Parameters, rng: Generators) -> Parameters:
        """Another frame of the same pass: tilt and blur are drawn again, and the exposure drifts.

        Each print keeps its place, heading, dirt and shadow. `Parameters.moved` follows a view that drifts.
        """
        if self.conditions is None:
            return parameters
        rngs = _one_each(rng, len(parameters))
        views = np.array([draw_view(self.conditions, each) for each in rngs])
        groups = []
        for stamp, copies in parameters.groups:
            assert copies.lighting is not None
            off_axis, blur_px = views[copies.image.numpy()].swapaxes(0, 1)
            tilt = tilt_of(off_axis, copies.lighting.view_angle.numpy())
            lighting = copies.lighting._replace(tilt=torch.tensor(tilt), blur_px=torch.tensor(blur_px))
            groups.append(Group(stamp, copies._replace(lighting=lighting)))
        camera, exposures = parameters.process.camera, parameters.exposures
        if camera and exposures:
            exposures = next_exposures(exposures, camera, rngs)
        return Parameters(len(parameters), parameters.process, tuple(groups), exposures)

    @property
    def _process(self) -> Process:
        conditions = self.conditions
        return Process(
            printed=conditions is not None,
            medium=conditions.inks if conditions and conditions.reaches("print") else None,
            response=conditions.response if conditions else UNPROCESSED,
            camera=conditions.camera if conditions and conditions.reaches("camera") else None,
            real_jpeg=self.real_jpeg,
        )

    def _sample_copies(
        self, placement: Placement, scenes: Sequence[Scene], rngs: Sequence[np.random.Generator]
    ) -> tuple[Group, ...]:
        scales, layouts = [], []
        for scene, rng in zip(scenes, rngs, strict=True):
            scales.append(rng.uniform(*self.scale_range))
            poses, fits = self._layout(placement, scene, rng, scales[-1])
            if self.conditions:
                poses = poses._replace(lighting=draw_lighting(scene, len(fits), self.conditions, rng))
            layouts.append(Layout(poses, fits))
        counts = [len(layout.fits) for layout in layouts]
        poses = Poses.join([layout.poses for layout in layouts])
        image = np.repeat(np.arange(len(scenes)), counts)
        opacity = np.concatenate([layout.fits for layout in layouts]) * placement.opacity
        grey = np.array([scene.grey for scene in scenes])[image]
        copies = Copies.of(poses, image, np.zeros_like(image), opacity, grey)
        variation = self.variation
        if variation.contrast or variation.brightness or variation.noise:
            copies = copies._replace(jitter=_draw_jitter(variation, counts, rngs))

        # Stamps hold the largest copy that could have been drawn. Rounding undoes the division's error.
        largest_sizes = (poses.sizes * (self.scale_range[1] / np.array(scales))[image, None]).round(6)
        camera = self._process.camera
        margin_px = blur_reach_px(camera.blur_with_motion_px()) if camera else 0
        return grouped(copies, largest_sizes, placement.lined_up or variation.rotation_deg > 0, margin_px)

    def _layout(self, placement: Placement, scene: Scene, rng: np.random.Generator, scale: float) -> Layout:
        if self.conditions:
            return lay_prints(placement, scene, self.conditions, rng, scale)
        return lay_pasted(
            placement, scene, rng, scale, self.variation.rotation_deg, self.variation.translation
        )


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
