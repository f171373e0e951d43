"""What the simulation expects at each altitude that was flown. It takes nothing else from the footage."""

from dataclasses import replace
from typing import Any

from lookdown.evaluation.scoring import Scorer
from lookdown.evaluation.setup import EvaluationSetup, data_notes
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import solid
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.physics.filming import TooFine

_FIGURES = {"found": "recall", "lost": "lost", "added_false_alarms": "added_false_alarms"}
_SAME_CAMERA = 1.25


def predict(
    setup: EvaluationSetup, treatment: Treatment, bands: list[dict[str, Any]], detector_gsd_m: float | None
) -> tuple[list[dict[str, Any]], list[str]]:
    """A point for each band that the bench's test scenes can be coarsened to, and notes."""
    patch, conditions = treatment.patch, treatment.conditions
    assert patch and conditions
    points, by_range = [], dict[str, dict[str, Any]]()
    notes = data_notes(setup.data) + setup.notes() + setup.leak_note(patch.recipe.get("seen", []), "patch")
    for band in bands:
        if band["altitude_m"] is None or (band["mean_height_m"] or 0) <= 0:
            continue
        gsd_m = conditions.camera.gsd_m(band["mean_height_m"])
        if not 1 / _SAME_CAMERA < band["mean_gsd_m"] / gsd_m < _SAME_CAMERA:
            notes.append(
                f"The print's size in the footage is not what the {conditions.camera.name} camera would see "
                "from straight above. Check --camera, --size and --ground."
            )
        seen_as = f"{max(gsd_m, detector_gsd_m or 0):.4f}m/px"
        try:
            if seen_as not in by_range:
                by_range[seen_as] = _simulated(setup, patch, conditions.but(range=seen_as), treatment.seed)
        except TooFine:
            notes.append(
                "It gives nothing where the camera resolves more than --data does. Give finer imagery, "
                "or score the footage at the data's resolution with --detector-gsd."
            )
        else:
            points.append({"altitude_m": band["altitude_m"], "range": seen_as, **by_range[seen_as]})
    return points, [f"Simulation: {note}" for note in notes]


def _simulated(setup: EvaluationSetup, patch: Patch, conditions: Conditions, seed: int) -> dict[str, Any]:
    """Against a grey print in the same place, as the footage is scored."""
    selection, treatment = setup.filmed(setup.part("test"), conditions), Treatment(patch, 1, conditions, seed)
    grey = setup.observe(
        selection, replace(treatment, patch=solid("grey", patch.placement)), "Simulating grey"
    )
    found = setup.observe(selection, treatment, "Simulating the print")
    scorer = Scorer(selection.scenes, len(setup.data.classes), setup.threshold, seed)
    scores = scorer.score(found, treatment, grey).summary
    return {
        name: dict(
            zip(
                ("value", "low", "high"),
                (scores[key], *scores["intervals"].get(key, (None, None))),
                strict=True,
            )
        )
        for name, key in _FIGURES.items()
    }
