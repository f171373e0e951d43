"""`field`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.field_inputs import (
    FilmedPrint,
    check_bare_footage,
    check_sampling,
    open_detectors,
    open_print,
)
from lookdown.api.field_simulation import Simulation
from lookdown.api.loading import checked_tracker
from lookdown.api.reporting import Run, report
from lookdown.conclusions.field import caveats
from lookdown.errors import LookdownError
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.fieldwork.footage.boxes import Box, read_boxes
from lookdown.fieldwork.footage.files import Footage, FootageFile, list_footage
from lookdown.fieldwork.scoring.detecting import FieldDetector
from lookdown.fieldwork.scoring.frame_records import ScoredClip
from lookdown.fieldwork.scoring.gathering import Heights, gather
from lookdown.fieldwork.scoring.passes import passes_of
from lookdown.fieldwork.scoring.prediction import predict
from lookdown.fieldwork.scoring.scorer import FootageScorer
from lookdown.options import DetectorOptions, Options, check_options
from lookdown.passes.settings import TrackerGiven, TrackerSettings, can_track
from lookdown.results.field import FieldPasses, FieldResults, FieldSettings, Role
from lookdown.runs.folder import RESULTS, RunFolder, check_run_folder, open_run, read_results
from lookdown.runs.keys import key_of
from lookdown.runs.workers import require_alone
from lookdown.scenes.nouns import Noun, noun_for
from lookdown.studies.environment import environment
from lookdown.units import metres

Paths = str | Path | Sequence[str | Path]


def field(
    detector: Any,
    *footage: str | Path,
    out: str | Path = "lookdown-field",
    patch: str | Path | None = None,
    size: str | None = None,
    placement: str | None = None,
    boxes: str | Path | None = None,
    control: Paths = (),
    bare: Paths = (),
    also: Sequence[Any] = (),
    altitude: str | None = None,
    ground: str = "0m",
    band: str = "50ft",
    every: int = 1,
    detector_gsd: float | None = None,
    data: str | Path | None = None,
    gsd: float | None = None,
    camera: Any = None,
    medium: str | Path | None = None,
    classes: Sequence[str] | None = None,
    tracker: TrackerGiven = None,
    seed: int = 0,
    **options: Unpack[DetectorOptions],
) -> Run:
    """Score photos and video of a printed patch, with `detector` and any in `also`. The same call resumes.

    `control` is footage of the control print, and `bare` is footage of the target with nothing on it.
    With `data` and `camera`, the simulation's prediction is set beside the measurements.
    """
    check_options(options, DetectorOptions)
    check_options({"seed": seed}, Options)
    require_alone("field")
    _check_out(Path(out))
    by_role = {Role.PATCH: footage, Role.CONTROL: _as_list(control), Role.BARE: _as_list(bare)}
    listing = list_footage(by_role, other_inputs=[patch, boxes, data])
    user_boxes = read_boxes(Path(boxes), listing.files) if boxes else {}
    heights = Heights(
        given_m=None if altitude is None else metres(altitude, "--altitude"),
        ground_m=metres(ground, "--ground", any_sign=True),
        band_m=metres(band, "--band"),
    )
    printed = open_print(patch, size, placement)
    check_sampling(printed, every, detector_gsd)
    check_bare_footage(listing.files, user_boxes)
    tracking = checked_tracker(tracker)
    simulation = Simulation.asked_for(printed, data, gsd, camera, medium, seed)
    settings = FieldSettings(
        patch=printed.file_name,
        size=printed.size,
        placement=printed.placement,
        every=every,
        detector_gsd_m=detector_gsd,
        simulation=simulation.settings if simulation else None,
        band=band.strip().lower(),
        seed=seed,
    )
    detectors = open_detectors([detector, *_as_list(also)], classes, options)
    test = _FieldTest(detectors, listing, user_boxes, printed, heights, tracking, simulation, settings)
    return test.carry_out(Path(out))


@dataclass(frozen=True)
class _FieldTest:
    """All that `field` was given, opened and checked."""

    detectors: Sequence[FieldDetector]
    footage: Footage
    boxes: Mapping[FootageFile, Sequence[Box]]
    printed: FilmedPrint
    heights: Heights
    tracking: TrackerSettings
    simulation: Simulation | None
    settings: FieldSettings

    @property
    def noun(self) -> Noun:
        return noun_for(self.detectors[0].record.classes)

    def carry_out(self, out: Path) -> Run:
        # Before the footage, so that a mistake in the data is not found after hours.
        setups = {each.name: self.simulation.set_up(each) for each in self.detectors if self.simulation}
        with open_run(out, environment(self.detectors[0].opened.device)) as run:
            stored = self._results(run, setups).as_json()
            run.publish(stored | {"key": key_of(stored), "environment": run.environment}, {})
            return report(run.path)

    def _results(self, run: RunFolder, setups: Mapping[str, EvaluationSetup]) -> FieldResults:
        scored = self._scorer().score_all(run, self.footage.files, self.boxes)
        gathered = gather(run, scored.clips, self.heights, self.settings.seed)
        predictions = {
            name: predict(
                replace(setup, run=run),
                self.simulation.treatment,
                gathered.bands,
                self.settings.detector_gsd_m,
            )
            for name, setup in setups.items()
            if self.simulation
        }
        results = FieldResults(
            kind="field",
            detectors={each.name: each.record for each in self.detectors},
            noun=self.noun.singular,
            nouns=self.noun.plural,
            files=gathered.files,
            skipped=dict(self.footage.skipped),
            overall=gathered.overall,
            bands=gathered.bands,
            passes=self._passes(scored.clips) if can_track() else {},
            settings=self.settings,
            prediction={name: prediction.points for name, prediction in predictions.items()},
            notes=[],
        )
        notes = [*scored.notes, *self.footage.notes()]
        notes += [note for prediction in predictions.values() for note in prediction.notes]
        notes += caveats(results)
        return results.model_copy(update={"notes": list(dict.fromkeys(notes))})

    def _scorer(self) -> FootageScorer:
        return FootageScorer(
            detectors=self.detectors,
            patch=self.printed.patch,
            print_size_m=self.printed.size_m,
            on_roof=self.printed.placement == "vehicle",
            every=self.settings.every,
            detector_gsd_m=self.settings.detector_gsd_m,
            seed=self.settings.seed,
            noun=self.noun.singular,
        )

    def _passes(self, clips: Sequence[ScoredClip]) -> dict[str, FieldPasses]:
        passes = {}
        for detector in self.detectors:
            tracker = self.tracking.for_threshold(detector.threshold)
            if figures := passes_of(clips, detector.name, tracker, self.settings.every, self.settings.seed):
                passes[detector.name] = figures
        return passes


def _as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _check_out(out: Path) -> None:
    check_run_folder(out)
    if (out / RESULTS).exists() and read_results(out).get("kind") != "field":
        raise LookdownError(f"{out} holds a run that is not a field test. Give another --out.")
