"""What is done to the scenes before the detector sees them."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from torch import Tensor

from lookdown.detectors.inference import View
from lookdown.formation.applying import apply
from lookdown.formation.parameters import Parameters
from lookdown.formation.sampling import Formation
from lookdown.patches.controls import GroundCover
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Poses
from lookdown.patches.staging import check_prints, share_with_room
from lookdown.physics.cameras import Camera
from lookdown.physics.conditions import Conditions
from lookdown.physics.sensor import draw_exposures
from lookdown.records import Json
from lookdown.runs.devices import to_device
from lookdown.runs.keys import key_of
from lookdown.scenes.scene import Scene, usual_gsd_m

_LAYING = 1
_RECORDING = 2
_SCENES_KEPT = 512


@dataclass(frozen=True)
class Treatment:
    """No patch, a control or a trained patch, at a scale: pasted digitally, or as a print under conditions.

    The scenes must already be at the conditions' range: see `EvaluationSetup.part`.
    """

    patch: Patch | None = None
    scale: float = 1.0
    conditions: Conditions | None = None
    seed: int = 0

    @property
    def key(self) -> str:
        """Changes when anything does that changes the pictures."""
        if self.patch is None:
            camera = self._camera
            return key_of(None) if camera is None else key_of(camera.model_dump(exclude={"name"}), self.seed)
        drawn_at_random = self.conditions is not None or self.patch.placement.lined_up
        seed = self.seed if drawn_at_random else None
        return key_of(self.patch.key, self.scale, self.conditions and self.conditions.key, seed)

    @property
    def unpatched(self) -> Treatment:
        """The same camera with the same exposures and noise, which the patch is compared with."""
        return replace(self, patch=None, scale=1.0)

    def check(self, scenes: Sequence[Scene]) -> float:
        """Raises if the patch cannot be laid. Returns the share of its copies that can."""
        if self.patch and self.conditions:
            check_prints(self.patch.placement, scenes, self.conditions, self.scale)
            return share_with_room(self.patch.placement, scenes, self.conditions, self.scale)
        if self.patch:
            self.patch.placement.check(scenes, self.scale)
        return 1.0

    def view_of(self, scenes: Sequence[Scene]) -> Json:
        """JSON: the scenes' usual ground resolution, the altitude that gives it, and the patch's pixels."""
        gsd_m = usual_gsd_m(scenes)
        return {
            "gsd_m": gsd_m,
            "altitude_m": self.conditions.camera.altitude_m(gsd_m) if self.conditions and gsd_m else None,
            "patch_px": self.patch and self.patch.placement.median_px(scenes, self.scale),
        }

    @property
    def formation(self) -> Formation:
        """How this treatment's pictures are formed."""
        placement = self.patch.placement if self.patch else None
        conditions = self.conditions
        if conditions and isinstance(self.patch, GroundCover):
            conditions = self.patch.lit_like_the_ground(conditions)
        return Formation(placement, conditions, (self.scale, self.scale), real_jpeg=True)

    def poses(self, scene: Scene) -> Poses:
        """Where the patch's copies lie in a scene."""
        return self.parameters(scene).poses()

    def parameters(self, scene: Scene) -> Parameters:
        """All that is drawn for a scene. It is the same in any batch."""
        return _drawn(self.formation, self.seed, scene)

    def textures(self, scenes: Sequence[Scene]) -> list[Tensor]:
        """The patch's one texture; or one for each scene, if it is a cover that is matched to the ground."""
        if isinstance(self.patch, GroundCover):
            return [self.patch.texture_in(scene, self.conditions) for scene in scenes]
        return [self.patch.texture] if self.patch else []

    def paint(self, images: Tensor, views: list[View]) -> Tensor:
        """The pictures that the detector gets, from the bare `images` of these views."""
        if self.patch is None and self._camera is None:
            return images
        scenes = [view.scene for view in views]
        parameters = Parameters.join([self.parameters(scene) for scene in scenes])
        parameters = parameters.within([view.window for view in views])
        textures = [to_device(texture, images.device) for texture in self.textures(scenes)]
        if len(textures) > 1:
            parameters = parameters.showing(range(len(textures)))
        return apply(images, textures, parameters.trimmed())

    @property
    def _camera(self) -> Camera | None:
        return self.conditions.camera if self.conditions and self.conditions.reaches("camera") else None

    def rng(self, scene: Scene, purpose: int) -> np.random.Generator:
        """A generator that follows the scene's pixels, so every treatment draws the same in any batch."""
        return _rng(self.seed, scene, purpose)


def _rng(seed: int, scene: Scene, purpose: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(scene.raster.fingerprint().encode()), purpose])


@lru_cache(maxsize=_SCENES_KEPT)
def _drawn(formation: Formation, seed: int, scene: Scene) -> Parameters:
    """A patch and its controls share one draw, and so do the tiles of a large scene."""
    parameters = formation.sample([scene], _rng(seed, scene, _LAYING))
    if (camera := parameters.process.camera) is None:
        return parameters
    # From a generator of its own, so that the scene is exposed alike with any patch and with none.
    return replace(
        parameters, exposures=draw_exposures(camera, [_rng(seed, scene, _RECORDING)], [scene.grey])
    )
