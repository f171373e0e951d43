"""Which passes are judged: stretches of labelled video where the scenes hold any, and otherwise stills."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.passes.flight import frames_of
from lookdown.passes.settings import PassSettings
from lookdown.passes.treatments import FlownTreatment, VideoTreatment
from lookdown.physics.cameras import Camera, likely_camera
from lookdown.physics.conditions import Conditions
from lookdown.scenes.scene import ClipFrame, Scene, usual_gsd_m
from lookdown.scenes.selection import Selection

_FLYING = 21
"""Sets the draws for a flight apart from the others that are made for a scene."""
_SATELLITE_GSD_M = 0.3
_HIGHEST_AIRCRAFT_M = 30_000
_SHORTEST_PASS_S = 1.0


@dataclass(frozen=True)
class Plan:
    """The frames of every pass, and what is done to them."""

    passes: list[list[Scene]]
    treatment: Treatment
    """For the frames."""
    laid_on: list[Scene]
    """For each pass, a scene in which to count the patch's copies."""
    simulated: bool

    @property
    def frames(self) -> Selection:
        """All the passes' frames, in order."""
        return Selection.of([frame for frames in self.passes for frame in frames])


def place_in_clip(frame: Scene) -> ClipFrame:
    """Where a frame of a pass lies in its clip."""
    assert frame.frame is not None
    return frame.frame


def can_be_flown(scenes: Sequence[Scene], conditions: Conditions | None) -> bool:
    """False for stills from a satellite, which sees a place once."""
    if any(scene.frame for scene in scenes):
        return True
    return _camera_of(scenes, conditions).altitude_m(_SATELLITE_GSD_M) < _HIGHEST_AIRCRAFT_M


def require_flight(scenes: Sequence[Scene], conditions: Conditions | None) -> None:
    """Raise if these scenes have no passes. Call it before any long work."""
    if not can_be_flown(scenes, conditions):
        why = (
            "That camera is a satellite's" if conditions else "Imagery this coarse is taken for a satellite's"
        )
        raise LookdownError(
            f"--pass: {why}, and a satellite sees a place once, so there is no pass to track. Leave out "
            "--pass or, if an aircraft took the imagery, give --camera aircraft."
        )


def _camera_of(scenes: Sequence[Scene], conditions: Conditions | None) -> Camera:
    return conditions.camera if conditions else likely_camera(usual_gsd_m(scenes))


def plan_passes(
    setup: EvaluationSetup, scenes: Sequence[Scene], treatment: Treatment, settings: PassSettings
) -> Plan:
    """The same scenes, camera and seed give the same frames under every patch."""
    if stretches := _stretches(scenes, settings.seconds):
        chosen = set(Selection.of([frames[len(frames) // 2] for frames in stretches], settings.most).scenes)
        passes = [frames for frames in stretches if frames[len(frames) // 2] in chosen]
        if treatment.patch and treatment.conditions:
            treatment = VideoTreatment(
                treatment.patch, treatment.scale, treatment.conditions, treatment.seed, passes
            )
        return Plan(passes, treatment, [frames[len(frames) // 2] for frames in passes], simulated=False)

    require_flight(scenes, treatment.conditions)
    camera = _camera_of(scenes, treatment.conditions)
    stills = Selection.of(setup.inference.chipped(setup.detector, scenes), settings.most).scenes
    count = round(settings.seconds * settings.frames_a_second)
    passes = [
        frames_of(still, count, settings.frames_a_second, camera.motion_px, treatment.rng(still, _FLYING))
        for still in stills
    ]
    conditions = treatment.conditions or Conditions(camera=camera)
    flown = FlownTreatment(
        treatment.patch, treatment.scale, conditions, treatment.seed, pasted=treatment.conditions is None
    )
    return Plan(passes, flown, stills, simulated=True)


def _stretches(scenes: Sequence[Scene], seconds: float) -> list[list[Scene]]:
    """Each unbroken run of a clip's frames, cut evenly into passes of about that length."""
    frames = sorted((scene for scene in scenes if scene.frame), key=place_in_clip)

    def run_of(numbered: tuple[int, Scene]) -> tuple[str, int]:
        index, frame = numbered
        return place_in_clip(frame).clip, place_in_clip(frame).number - index

    stretches = []
    for _, numbered in groupby(enumerate(frames), run_of):
        run = [frame for _, frame in numbered]
        run_s = len(run) / place_in_clip(run[0]).frames_a_second
        if run_s >= _SHORTEST_PASS_S:
            parts = np.array_split(np.arange(len(run)), max(round(run_s / seconds), 1))
            stretches += [[run[index] for index in part] for part in parts]
    return stretches
