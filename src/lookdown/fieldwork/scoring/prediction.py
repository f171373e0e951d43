"""What the simulation expects at each altitude that was flown. It takes nothing else from the footage."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from lookdown.evaluation.notes import data_notes, detector_notes, leak_note
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import solid
from lookdown.physics.filming import TooFine
from lookdown.results.field import Band, PredictedPoint
from lookdown.results.scores import Scores

_SAME_CAMERA = 1.25
"""The print may look this many times larger or smaller than the camera should see it, without a note."""


class Prediction(NamedTuple):
    """A point for each band that the test scenes can be coarsened to, and what limits them."""

    points: list[PredictedPoint]
    notes: list[str]


def predict(
    setup: EvaluationSetup, treatment: Treatment, bands: Sequence[Band], detector_gsd_m: float | None
) -> Prediction:
    """Simulate the `treatment`, which has a patch and conditions, at each band's mean altitude."""
    patch, conditions = treatment.patch, treatment.conditions
    assert patch and conditions
    notes = [
        *data_notes(setup.data),
        *detector_notes(setup),
        *leak_note(setup, patch.recipe.get("seen", []), "patch"),
    ]
    points = []
    scores_by_range: dict[str, Scores] = {}
    for band in bands:
        if band.altitude_m is None or band.mean_height_m is None or band.mean_height_m <= 0:
            continue
        gsd_m = conditions.camera.gsd_m(band.mean_height_m)
        if band.mean_gsd_m and not 1 / _SAME_CAMERA < band.mean_gsd_m / gsd_m < _SAME_CAMERA:
            notes.append(
                f"The print's size in the footage is not what the {conditions.camera.name} camera would see "
                "from straight above. Check --camera, --size and --ground."
            )
        seen_at = f"{max(gsd_m, detector_gsd_m or 0):.4f}m/px"
        try:
            if seen_at not in scores_by_range:
                at_range = replace(treatment, conditions=conditions.but(range=seen_at))
                scores_by_range[seen_at] = _against_grey(setup, at_range)
        except TooFine:
            notes.append(
                "It gives nothing where the camera resolves more than --data does. Give finer imagery, "
                "or score the footage at the data's resolution with --detector-gsd."
            )
            continue
        scores = scores_by_range[seen_at]
        points.append(
            PredictedPoint(
                altitude_m=band.altitude_m,
                range=seen_at,
                found=scores.estimate("recall"),
                lost=scores.estimate("lost"),
                added_false_alarms=scores.estimate("added_false_alarms"),
            )
        )
    return Prediction(points, [f"Simulation: {note}" for note in notes])


def _against_grey(setup: EvaluationSetup, treatment: Treatment) -> Scores:
    """Against a grey print in the same place, as the footage is scored."""
    assert treatment.patch
    grey = replace(treatment, patch=solid("grey", treatment.patch.placement))
    under_grey = setup.detections("test", grey, "Simulating grey")
    under_print = setup.detections("test", treatment, "Simulating the print")
    return setup.scorer("test", treatment).score(under_print, treatment, under_grey).scores
