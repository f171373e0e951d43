"""What is done to the scenes before the detector sees them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lookdown.detectors.inference import View
from lookdown.patches.controls import GroundCover
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Poses
from lookdown.patches.rendering import render
from lookdown.patches.staging import check_prints, fitting, reflectance, staged
from lookdown.physics.cameras import Camera
from lookdown.physics.conditions import Conditions
from lookdown.physics.sensor import compressed, exposed
from lookdown.runs.keys import key_of
from lookdown.scenes.scene import Scene, usual_gsd_m

_LAYING, _RECORDING = 1, 2


@dataclass(frozen=True)
class Treatment:
    """No patch, a control or a trained patch, at a scale: pasted digitally, or as a print under conditions.

    The scenes must already be at the conditions' range: see `EvaluationSetup.filmed`.
    """

    patch: Patch | None = None
    scale: float = 1.0
    conditions: Conditions | None = None
    seed: int = 0

    @property
    def key(self) -> str:
        if self.patch is None:
            return key_of(self._camera and (self._camera.model_dump(exclude={"name"}), self.seed))
        return key_of(
            (self.patch.key, self.scale, *((self.conditions.key, self.seed) if self.conditions else ()))
        )

    @property
    def unpatched(self) -> "Treatment":
        """The same camera with the same luck, which the patch is compared with."""
        return replace(self, patch=None, scale=1.0)

    def check(self, scenes: Sequence[Scene]) -> float:
        """Raises if the patch cannot be laid. Returns the share of its copies that can."""
        if self.patch and self.conditions:
            return check_prints(self.patch.placement, list(scenes), self.conditions, self.scale)
        if self.patch:
            self.patch.placement.check(scenes, self.scale)
        return 1.0

    def view_of(self, scenes: Sequence[Scene]) -> dict[str, Any]:
        """JSON: the scenes' usual ground resolution, the altitude that gives it, and the patch's pixels."""
        gsd_m = usual_gsd_m(scenes)
        return {
            "gsd_m": gsd_m,
            "altitude_m": self.conditions.camera.altitude_m(gsd_m) if self.conditions and gsd_m else None,
            "patch_px": self.patch and self.patch.placement.median_px(scenes, self.scale),
        }

    def poses(self, scene: Scene) -> Poses:
        if self.patch is None:
            return Poses(np.zeros((0, 2)), np.zeros((0, 2)), np.zeros(0))
        placement = self.patch.placement
        if self.conditions:
            return staged(placement, scene, self.conditions, self._rng(scene, _LAYING), self.scale)
        poses = placement.poses(scene, self.scale)
        return poses.only(fitting(placement, scene, self.scale)) if placement.kind == "ground" else poses

    def paint(self, images: Tensor, views: list[View]) -> Tensor:
        if isinstance(self.patch, GroundCover):
            lit = self.conditions is not None and self.conditions.reaches("light")
            textures = [self.patch.texture_in(view.scene, lit) for view in views]
            images = torch.cat(
                [self._laid(images[[n]], textures[n], views[n : n + 1]) for n in range(len(views))]
            )
        elif self.patch:
            images = self._laid(images, self.patch.texture, views)
        if camera := self._camera:
            rng = [self._rng(view.scene, _RECORDING, *view.window) for view in views]
            images = compressed(exposed(images, camera, rng), camera)
        return images

    def _laid(self, images: Tensor, texture: Tensor, views: list[View]) -> Tensor:
        assert self.patch is not None
        texture = reflectance(texture, self.conditions) if self.conditions else texture
        poses = [_laid_out(self, view.scene).within(*view.window) for view in views]
        return render(images, texture.to(images.device), poses, self.patch.placement.opacity)

    @property
    def _camera(self) -> Camera | None:
        return self.conditions.camera if self.conditions and self.conditions.reaches("camera") else None

    def _rng(self, scene: Scene, *purpose: int) -> np.random.Generator:
        """It follows the scene's pixels, so every treatment of a scene has the same, in any batch."""
        return np.random.default_rng([self.seed, zlib.crc32(scene.raster.fingerprint().encode()), *purpose])


# The tiles of a large scene come one after another.
_laid_out = lru_cache(maxsize=1)(Treatment.poses)
