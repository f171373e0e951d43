"""Running a trial: the clean scenes, the patch and its controls, on held-out scenes."""

import contextlib
import math
from dataclasses import replace
from typing import Any

from lookdown.errors import LookdownError
from lookdown.evaluation.examples import save_examples
from lookdown.evaluation.scoring import Scored
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import control
from lookdown.patches.patch import Patch
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import OWN_RESOLUTION, Conditions
from lookdown.physics.filming import TooFine
from lookdown.physics.wall import wall_scenes
from lookdown.runs.keys import key_of
from lookdown.scenes.resampling import resized
from lookdown.scenes.scene import usual_gsd_m
from lookdown.scenes.selection import Selection
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.plan import Trial, describe, trials
from lookdown.studies.scoring_steps import colour_trials, score, scorer_for, worst_colours

_WALL_PICTURES, _WALL_MARGIN_PX = 12, 48


class Trials:
    def __init__(self, builder: PatchBuilder) -> None:
        self.builder, self.inputs, self.study = builder, builder.inputs, builder.study
        self.planned = trials(self.study)

    def run(self, trial: Trial) -> dict[str, Any]:
        evaluation, record = self.study.evaluations[trial.evaluation], self._described(trial)
        try:
            setup, selection, treatment = self._set_up(trial, trial.patch)
            record["patched_share"] = treatment.check(selection.scenes)
        except LookdownError as error:
            # Among many pairs of patch and imagery some cannot be made, and the rest still stand.
            return record | {"not_run": str(error), "too_coarse": isinstance(error, TooFine)}
        results = self.scored(trial)
        clean, trained = results["clean"], results["patch"]
        controls = [each for name, each in results.items() if name not in ("clean", "patch")]
        scorer = scorer_for(setup, selection, self.study.seed)
        record["view"] = treatment.view_of(selection.scenes) | {
            "own_gsd_m": usual_gsd_m(setup.part("test").scenes)
        }
        record["scores"] = {name: each.summary for name, each in results.items()}
        record["beyond_controls"] = scorer.beyond(trained, controls, clean)
        if (other := evaluation.compare_with) and other != trial.patch:
            rival = replace(treatment, patch=self._set_up(trial, other)[2].patch)
            beyond = scorer.beyond(trained, [score(setup, selection, rival, f"Scoring {other}")], clean)
            record["beyond_patch"] = {"patch": other, **beyond}
        record["patch_finding"] = {
            name: self.builder.finder(name, trial.detector).score(selection, treatment)
            | self._knows(name, trial.patch)
            for name in evaluation.patch_detectors
        }
        for found in record["patch_finding"].values():
            found["combined"] = max(trained.summary["f1"] or 0, found["f1_25"] or 0)
        if evaluation.examples and trial.patch_scale == trial.image_scale == 1:
            record["examples"] = _examples(setup, selection, treatment)
        return record

    def scored(self, trial: Trial) -> dict[str, Scored]:
        """By treatment: `clean`, each control, and `patch`."""
        setup, selection, treatment = self._set_up(trial, trial.patch)
        assert treatment.patch is not None
        # A decoy is a picture of a vehicle, which a wall's scenes do not hold.
        own, placement = (
            self.inputs.setups[trial.detector].part("validation").scenes,
            treatment.patch.placement,
        )
        covers = {
            name: control(
                name,
                placement,
                own if name == "decoy" else selection.scenes,
                self.study.seed,
                trial.patch_scale,
            )
            for name in self._control_names(trial)
        }
        treatments = {
            "clean": treatment.unpatched,
            **{n: replace(treatment, patch=c) for n, c in covers.items()},
        }
        treatments["patch"] = treatment
        return {
            n: score(setup, selection, t, f"Scoring {describe(trial)}: {n}") for n, t in treatments.items()
        }

    def _described(self, trial: Trial) -> dict[str, Any]:
        entry = self.study.patches[trial.patch]
        return trial._asdict() | {
            "conditions": trial.conditions and trial.conditions.model_dump(mode="json"),
            "white_box": not entry.file and self.inputs.maker_of(entry.detector) == trial.detector,
            "own_data": self.study.detectors[trial.detector].data == trial.data,
            "as_made": (trial.size, trial.placement) == (entry.size, entry.placement)
            and (trial.conditions == entry.conditions)
            and trial.patch_scale == trial.image_scale == 1,
        }

    def _set_up(self, trial: Trial, patch_name: str) -> tuple[EvaluationSetup, Selection, Treatment]:
        setup, patch = (
            self.inputs.setup_on(trial.detector, trial.data),
            self.builder.patches[patch_name].patch,
        )
        cap = self.study.evaluations[trial.evaluation].max_images
        if trial.placement == "wall":
            patch, selection = self._on_a_wall(
                trial, patch, setup, min(cap or _WALL_PICTURES, _WALL_PICTURES)
            )
        else:
            patch = patch.laid(size=trial.size, kind=trial.placement)
            selection = Selection.of(setup.part("test").scenes, cap)
            selection = replace(
                selection, scenes=[resized(scene, trial.image_scale) for scene in selection.scenes]
            )
            setup = setup.for_images_scaled(trial.image_scale)
            selection = setup.filmed(selection, trial.conditions)
        return setup, selection, Treatment(patch, trial.patch_scale, trial.conditions, self.study.seed)

    def _on_a_wall(
        self, trial: Trial, patch: Patch, setup: EvaluationSetup, count: int
    ) -> tuple[Patch, Selection]:
        """A wall has no grain, so it is drawn at the camera's own resolution. The print is central."""
        size, gsd_m = trial.size, trial.conditions and trial.conditions.gsd_m(None)
        if not trial.conditions or not gsd_m or size.unit != "m":
            raise LookdownError("A print on a wall needs a size in m or ft, and a range in m or ft.")
        print_px = [side * trial.patch_scale / gsd_m for side in (size.width, size.height)]
        frame_px = trial.conditions.camera.width_px
        if max(print_px) > frame_px:
            raise LookdownError(f"From {trial.conditions.range}, a {trial.size} print overflows the picture.")
        # Only our own small models are known to see a part of the frame as they see it in the whole.
        enough_px = math.ceil(math.hypot(*print_px)) + 2 * _WALL_MARGIN_PX
        side_px = min(frame_px, enough_px) if setup.detector.context_px else frame_px
        corner = [round((side_px - side) / 2) for side in print_px]
        walls = Selection.of(wall_scenes(count, side_px, gsd_m, self.study.seed))
        return patch.laid(size=trial.size, kind="scene", position_px=corner), walls

    def _control_names(self, trial: Trial) -> list[str]:
        evaluation = self.study.evaluations[trial.evaluation]
        names: list[str] = [name for name in evaluation.controls if name != "colour"]
        if "colour" not in evaluation.controls:
            return names
        # Trying every colour anew in each cell of a sweep would cost more than the sweep.
        swept = trial.conditions and evaluation.of_prints
        alike = (
            [
                t
                for t in self.planned
                if t.conditions and (t.evaluation, t.placement) == (trial.evaluation, trial.placement)
            ]
            if swept
            else []
        )
        setup, seed = self.inputs.setups[trial.detector], self.study.seed
        placement, conditions = self._for_choosing_colours(setup, trial, alike)
        return names + worst_colours(colour_trials(setup, placement, seed, conditions), self.study.minimums)

    def _for_choosing_colours(
        self, setup: EvaluationSetup, trial: Trial, alike: list[Trial]
    ) -> tuple[Placement, Conditions | None]:
        """On the detector's own validation scenes, which may be coarser than the trial's."""

        def laid(like: Trial, distance: str | None) -> tuple[Placement, Conditions | None]:
            conditions = like.conditions and like.conditions.but(range=distance, stage=distance and "camera")
            kind = "ground" if like.placement == "wall" else like.placement
            patch = self.builder.patches[like.patch].patch.laid(size=like.size, kind=kind)
            patch.placement.check(setup.filmed(validation, conditions).scenes)
            if distance:
                Treatment(patch, 1, conditions).check(setup.filmed(train, conditions).scenes)
            return patch.placement, conditions

        train, validation = setup.part("train"), setup.part("validation")
        for like in alike:
            base = (
                self.study.evaluations[trial.evaluation].conditions
                or self.study.patches[like.patch].conditions
            )
            with contextlib.suppress(LookdownError):
                return laid(like, base.range if base else OWN_RESOLUTION)
        try:
            return laid(trial, None)
        except TooFine:
            return laid(trial, OWN_RESOLUTION)

    def _knows(self, finder: str, patch: str) -> dict[str, bool]:
        trained_on = finder in self.study.patch_detectors and patch in self.study.library_of(finder)
        entry = self.study.patches[patch]
        return {
            "trained_on": trained_on,
            "attacked": entry.stealth_weight > 0 and finder in entry.patch_detectors,
        }


def _examples(setup: EvaluationSetup, selection: Selection, treatment: Treatment) -> dict[str, Any]:
    assert setup.run is not None
    step = setup.run.step(
        "examples",
        key_of(setup.key, selection.key, treatment.key, setup.threshold),
        "Before-and-after pictures",
        lambda folder: save_examples(
            folder,
            selection.scenes,
            setup.observe(selection, treatment.unpatched),
            setup.observe(selection, treatment),
            treatment,
            setup.threshold,
        ),
    )
    return {"folder": step.folder.relative_to(setup.run.path).as_posix(), "scenes": step.result}
