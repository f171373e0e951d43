"""Patches from a library, pasted on training batches as they are drawn: on vehicles, and on empty ground."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lookdown.formation.applying import apply
from lookdown.formation.parameters import Parameters
from lookdown.formation.sampling import Formation, Variation
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.runs.keys import key_of
from lookdown.scenes.detections import Detections, intersections
from lookdown.scenes.rasters import ArrayRaster, to_8_bit
from lookdown.scenes.scene import Scene

_PATCHES_A_BATCH = 6
_GROUND_PLACES_A_VEHICLE = 0.5
_TRANSLATION = 0.15
_SHUFFLED_SHARE = 0.25


@dataclass(frozen=True)
class Pasting:
    """An `Augmentation` for the training loop."""

    library: Sequence[Patch]
    """A patch that is listed twice is drawn twice as often."""
    vehicle_px: float
    vehicle_m: float | None
    """Both are the usual vehicle's diagonal."""
    views: Sequence[Conditions | None]
    """Each batch takes one: None to paste digitally, or conditions to print under."""
    patched_share: float
    scale_range: tuple[float, float]
    label_patches: bool
    """If so, the patches become the labels. Otherwise the vehicles stay."""

    @property
    def key(self) -> str:
        settings = self.vehicle_px, self.vehicle_m, self.patched_share, self.scale_range, self.label_patches
        return key_of(
            [patch.key for patch in self.library], [view and view.key for view in self.views], settings
        )

    def __call__(
        self, images: Tensor, targets: list[Detections], rng: np.random.Generator
    ) -> tuple[Tensor, list[Detections]]:
        view = self.views[int(rng.integers(len(self.views)))]
        scenes = [self._with_hosts(*pair, rng) for pair in zip(images, targets, strict=True)]
        # A host whose turn is past the last patch stays bare.
        turns = [rng.random(len(scene.truth)) * _PATCHES_A_BATCH // self.patched_share for scene in scenes]
        textures, parts = [], []
        for turn, index in enumerate(rng.integers(len(self.library), size=_PATCHES_A_BATCH)):
            patch = self._on_a_vehicle(self.library[index])
            hosts = [replace(s, truth=s.truth[each == turn]) for s, each in zip(scenes, turns, strict=True)]
            parts.append(self._formation(patch, view, rng).sample(hosts, rng).showing(turn))
            textures.append(_varied(patch.texture, rng))
        parameters = Parameters.overlay(parts).trimmed()
        images = apply(images, textures, parameters)
        pasted = [parameters.poses(image).boxes for image in range(len(images))]
        found = [Detections.of(boxes, np.zeros(len(boxes))) for boxes in pasted]
        return images, found if self.label_patches else targets

    def augmented(self, scene: Scene, rng: np.random.Generator) -> Scene:
        """A fixed copy with patches on it, to validate on."""
        images, (truth,) = self(torch.from_numpy(scene.read())[None], [scene.truth], rng)
        return replace(scene, raster=_raster_of(images[0]), truth=truth, ignored=Detections.empty())

    def _on_a_vehicle(self, patch: Patch) -> Patch:
        """A crop's ground resolution is not known, so a size in metres is taken from its vehicles."""
        size_m = patch.placement.size.in_metres
        if not size_m or not self.vehicle_m:
            return patch.laid(kind="vehicle")
        width, height = size_m
        return patch.laid(
            kind="vehicle", size=f"{100 * width / self.vehicle_m:f}x{100 * height / self.vehicle_m:f}%"
        )

    def _with_hosts(self, image: Tensor, vehicles: Detections, rng: np.random.Generator) -> Scene:
        """The vehicles, and boxes of a vehicle's size on empty ground."""
        count = 1 + int(_GROUND_PLACES_A_VEHICLE * len(vehicles))
        half = self.vehicle_px / np.sqrt(8)
        centres = rng.uniform(0.05, 0.95, (count, 2)) * image.shape[:0:-1]
        places = Detections.of(np.hstack([centres - half, centres + half]), np.zeros(count))
        inner = np.hstack([centres - half / 2, centres + half / 2])
        hosts = Detections.join([vehicles, places[intersections(inner, vehicles.boxes).sum(1) == 0]])
        return Scene(0, "a training batch", "", _raster_of(image), hosts)

    def _formation(self, patch: Patch, view: Conditions | None, rng: np.random.Generator) -> Formation:
        if view:
            return Formation(patch.placement, view, self.scale_range)
        variation = Variation(rotation_deg=rng.choice([0, 0, 20, 180]), translation=_TRANSLATION)
        return Formation(patch.placement, None, self.scale_range, variation)


def usual_diagonal(scenes: Sequence[Scene]) -> tuple[float, float | None]:
    """In pixels, and in metres if that is known."""
    in_px = np.concatenate([scene.truth.diagonals for scene in scenes])
    in_m = np.concatenate([scene.truth.diagonals * (scene.gsd_m or np.nan) for scene in scenes])
    return float(np.median(in_px)), None if np.isnan(in_m).any() else float(np.median(in_m))


def _raster_of(image: Tensor) -> ArrayRaster:
    return ArrayRaster(to_8_bit(image))


def _varied(texture: Tensor, rng: np.random.Generator) -> Tensor:
    """Mirrored, and now and then in other colours, so that what is learned is not these very patches."""
    texture = texture.flip([axis for axis in (1, 2) if rng.random() < _SHUFFLED_SHARE])
    return texture[rng.permutation(3)] if rng.random() < _SHUFFLED_SHARE else texture
