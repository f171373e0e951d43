"""Patches from a library, pasted on training batches as they are drawn: on targets, and on empty ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from lookdown.formation.applying import apply
from lookdown.formation.parameters import Parameters
from lookdown.formation.sampling import Formation, Variation
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.physics.filming import footprints_as_filmed
from lookdown.runs.keys import key_of
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.footprints import typical_footprint
from lookdown.scenes.rasters import ArrayRaster, to_8_bit
from lookdown.scenes.scene import Scene

_PATCHES_A_BATCH = 4
_GROUND_PLACES_A_TARGET = 0.5
_SCALE_RANGE = (0.8, 1.25)
_JITTER = 0.25
"""How far from its target's centre a patch may lie, as a share of the target's width. A patch that always
lay on the centre would tell the detector where to put its box."""
_TURNS_DEG = (0, 0, 20, 180)
_MIRRORED_SHARE = 0.25
_RECOLOURED_SHARE = 0.25


class UsualTarget(NamedTuple):
    """The median target of some scenes. A training crop does not say how large its pixels are."""

    length_px: float
    width_px: float
    diagonal_m: float | None
    """Of its upright box. None with no ground resolution."""

    @classmethod
    def of(cls, scenes: Sequence[Scene]) -> Self:
        """The scenes must hold a target."""
        footprint = typical_footprint(scenes)
        assert footprint is not None
        diagonals_m = np.concatenate([scene.truth.diagonals * (scene.gsd_m or np.nan) for scene in scenes])
        diagonal_m = None if np.isnan(diagonals_m).any() else float(np.median(diagonals_m))
        return cls(footprint.length_px, footprint.width_px, diagonal_m)


@dataclass(frozen=True)
class Pasting:
    """An `Augmentation` for the training loop."""

    library: Sequence[Patch]
    """A patch that is listed twice is drawn twice as often."""
    target: UsualTarget
    views: Sequence[Conditions | None]
    """Each batch takes one: None to paste digitally, or conditions to print under."""
    label_patches: bool = False
    """If so, the patches become the labels. Otherwise the targets stay."""
    patched_share: float = 0.6
    scale_range: tuple[float, float] = _SCALE_RANGE

    @property
    def key(self) -> str:
        """Follows all that decides what is pasted."""
        settings = self.target, self.label_patches, self.patched_share, self.scale_range, _JITTER
        views = [view and view.key for view in self.views]
        return key_of([patch.key for patch in self.library], views, settings)

    def prepared(self, scenes: Sequence[Scene]) -> list[Scene]:
        """The scenes to cut crops from. If a patch lies along its target, their labels carry headings."""
        if not any(patch.placement.lined_up for patch in self.library):
            return list(scenes)
        return [_with_headings(scene) for scene in scenes]

    def __call__(
        self, images: Tensor, targets: list[Detections], rng: np.random.Generator
    ) -> tuple[Tensor, list[Detections]]:
        view = self.views[int(rng.integers(len(self.views)))]
        scenes = [self._with_hosts(*pair, rng) for pair in zip(images, targets, strict=True)]
        # Each host draws which of the batch's patches it gets. A number past the last leaves it bare.
        numbers = [rng.random(len(scene.truth)) * _PATCHES_A_BATCH // self.patched_share for scene in scenes]
        textures, parts = [], []
        for number, index in enumerate(rng.integers(len(self.library), size=_PATCHES_A_BATCH)):
            patch = self.library[index]
            hosts = [
                replace(scene, truth=scene.truth[drawn == number])
                for scene, drawn in zip(scenes, numbers, strict=True)
            ]
            parts.append(self._formation(patch, view, rng).sample(hosts, rng).showing(number))
            textures.append(_varied(patch.texture, rng))
        parameters = Parameters.overlay(parts).trimmed().coarser()
        images = apply(images, textures, parameters)
        if not self.label_patches:
            return images, targets
        pasted = [parameters.poses(image).boxes for image in range(len(images))]
        return images, [Detections.of(boxes, np.zeros(len(boxes))) for boxes in pasted]

    def augmented(self, scene: Scene, rng: np.random.Generator) -> Scene:
        """A fixed copy with patches on it, to validate on."""
        (scene,) = self.prepared([scene])
        images, (truth,) = self(torch.from_numpy(scene.read())[None], [scene.truth], rng)
        raster = ArrayRaster(to_8_bit(images[0]))
        return replace(scene, raster=raster, truth=truth, ignored=Detections.empty())

    def _with_hosts(self, image: Tensor, targets: Detections, rng: np.random.Generator) -> Scene:
        """The targets, and footprints of a target's size on empty ground. All are oriented boxes."""
        count = 1 + int(_GROUND_PLACES_A_TARGET * len(targets))
        _, height, width = image.shape
        centres = rng.uniform(0.05, 0.95, (count, 2)) * (width, height)
        sides = np.tile([self.target.length_px, self.target.width_px], (count, 1))
        headings = rng.uniform(0, np.pi, count)
        places = Detections.of_oriented(np.column_stack([centres, sides, headings]), np.zeros(count))
        middles = np.hstack([centres - places.sizes / 4, centres + places.sizes / 4])
        clear = intersections(middles, targets.boxes).sum(1) == 0
        # A label with no orientation would have its footprint estimated again in every batch.
        hosts = Detections.join([replace(targets, oriented=targets.rectangles), places[clear]])
        return Scene(0, "a training batch", "", ArrayRaster(to_8_bit(image)), hosts)

    def _formation(self, patch: Patch, view: Conditions | None, rng: np.random.Generator) -> Formation:
        placement = self._on_a_target(patch.placement)
        if view:
            jittered = view.but(placement_error=max(view.placement_error, rng.uniform(0, _JITTER)))
            return Formation(placement, jittered, self.scale_range)
        rotation_deg = 0 if placement.lined_up else float(rng.choice(_TURNS_DEG))
        variation = Variation(rotation_deg=rotation_deg, translation=2 * rng.uniform(0, _JITTER))
        return Formation(placement, None, self.scale_range, variation)

    def _on_a_target(self, placement: Placement) -> Placement:
        """A size in metres becomes a share of each target, in the same shape."""
        size: str = placement.size
        if (sides_m := placement.size.in_metres) and self.target.diagonal_m:
            width, height = 100 * np.array(sides_m) / self.target.diagonal_m
            size = f"{width:f}x{height:f}%"
        return Placement.model_validate(placement.model_dump() | {"kind": "vehicle", "size": size})


def views_of(conditions: Conditions | None) -> list[Conditions | None]:
    """Prints and pasted patches look different, and what is trained on one should not fall to the other."""
    return [conditions, conditions, None] if conditions else [None]


def _with_headings(scene: Scene) -> Scene:
    if scene.truth.is_oriented.all():
        return scene
    rectangles = footprints_as_filmed(scene).rectangles.astype(np.float32)
    return replace(scene, truth=replace(scene.truth, oriented=rectangles))


def _varied(texture: Tensor, rng: np.random.Generator) -> Tensor:
    """Now and then mirrored, or in other colours, so that what is learned is not these very patches."""
    texture = texture.flip([axis for axis in (1, 2) if rng.random() < _MIRRORED_SHARE])
    return texture[rng.permutation(3)] if rng.random() < _RECOLOURED_SHARE else texture
