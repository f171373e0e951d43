"""What the simulation expects at each altitude that was flown. It takes nothing else from the footage."""

from collections.abc import Callable
from typing import Any

from lookdown.physics.cameras import Camera
from lookdown.physics.filming import TooFine

Evaluate = Callable[[str], dict[str, Any]]
"""Scores the print on labelled scenes, seen from a range."""
_FIGURES = {"found": "recall", "lost": "lost", "added_false_alarms": "added_false_alarms"}
_SAME_CAMERA = 1.25


def predict(
    evaluate: Evaluate, bands: list[dict[str, Any]], camera: Camera, detector_gsd_m: float | None
) -> dict[str, Any]:
    """JSON: `points` by altitude, and `notes`."""
    points, notes, by_range = [], list[str](), dict[str, dict[str, Any]]()
    for band in bands:
        height_m = band["mean_height_m"]
        if band["altitude_m"] is None or not height_m or height_m < 0:
            continue
        seen_as = f"{max(camera.gsd_m(height_m), detector_gsd_m or 0):.4f}m/px"
        try:
            scores = by_range[seen_as] = by_range.get(seen_as) or evaluate(seen_as)
        except TooFine:
            notes.append(
                "The simulation gives nothing where the camera resolves more than --data does. "
                "Give finer imagery, or score the footage at the data's resolution with --detector-gsd."
            )
            continue
        figures = {name: _estimate(scores, key) for name, key in _FIGURES.items()}
        points.append({"altitude_m": band["altitude_m"], "range": seen_as, **figures})
        notes += [f"Simulation: {note}" for note in scores["notes"]]
        if (
            band["mean_gsd_m"]
            and not 1 / _SAME_CAMERA < band["mean_gsd_m"] / camera.gsd_m(height_m) < _SAME_CAMERA
        ):
            notes.append(
                f"The print's size in the footage is not what the {camera.name} camera would see from "
                "straight above at those altitudes. Check --camera, --size and --ground."
            )
    return {"points": points, "notes": list(dict.fromkeys(notes))}


def _estimate(scores: dict[str, Any], name: str) -> dict[str, float | None]:
    low, high = scores["intervals"].get(name, (None, None))
    return {"value": scores[name], "low": low, "high": high}
