"""The simulation's prediction, which `field` sets beside what was filmed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from lookdown.api.field_inputs import FilmedPrint
from lookdown.api.loading import set_up
from lookdown.api.options import conditions_from
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.options import Options
from lookdown.results.field import SimulationSettings
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.scenes.selection import Selection
from lookdown.scenes.splits import scored_scenes


@dataclass(frozen=True)
class Simulation:
    """The filmed print, as it is simulated on a data set's test scenes."""

    data: str | Path
    gsd: float | None
    treatment: Treatment

    @classmethod
    def asked_for(
        cls,
        printed: FilmedPrint,
        data: str | Path | None,
        gsd: float | None,
        camera: Any,
        medium: str | Path | None,
        seed: int,
    ) -> Self | None:
        """None if none of its options is given."""
        if not any((data, gsd, camera, medium)):
            return None
        if not (data and camera and printed.patch and printed.size_m):
            raise LookdownError(
                "The simulation's prediction needs --data, --camera, --patch and its true --size."
            )
        return cls(data, gsd, Treatment(printed.patch, 1, conditions_from(camera, None, medium), seed))

    @property
    def settings(self) -> SimulationSettings:
        """As the results store them."""
        conditions = self.treatment.conditions
        assert conditions is not None
        return SimulationSettings(
            data=Path(self.data).resolve().name,
            camera=conditions.camera.name,
            medium=Path(conditions.medium).name,
        )

    def set_up(self, detector: FieldDetector) -> EvaluationSetup:
        """With the classes and threshold that the footage is scored at."""
        assert self.treatment.patch
        in_scene = self.treatment.patch.placement.kind == "scene"

        def choose(
            dataset: Dataset, chipped: Callable[[Sequence[Scene]], list[Scene]]
        ) -> dict[str, Selection]:
            scenes = scored_scenes(dataset)
            return {"test": Selection.of(chipped(scenes) if in_scene else scenes)}

        options: Options = {
            "gsd": self.gsd,
            "merge_classes": True,
            "threshold": detector.threshold,
            "tile": detector.inference.tile_px,
            "batch": detector.inference.batch,
        }
        setup = set_up(detector.opened, self.data, options, choose)
        self.treatment.check(setup.part("test").scenes)
        return replace(setup, detector=detector.matched)
