"""A calibration's page: the file, both simulations and the photograph side by side, and the fitted values."""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from lookdown.conclusions.calibration import calibration_opening
from lookdown.fieldwork import outlines
from lookdown.fieldwork.calibration.limits import CORNER_NAMES
from lookdown.fieldwork.calibration.measuring import Calibration, inks_of
from lookdown.fieldwork.calibration.original import Original
from lookdown.reports.templating import render
from lookdown.results.calibration import CalibrationResults

_SIDE_PX = 300
_SETTINGS = {
    "blur_px": "Blur, px",
    "sharpening": "Sharpening",
    "noise": "Noise at middle grey",
    "tone_contrast": "The tone curve's contrast",
    "headroom_stops": "Stops from middle grey to white",
}


class _Row(NamedTuple):
    """One photograph's four pictures, as the names of files."""

    number: int
    file: str
    default: str
    calibrated: str
    photograph: str


def render_calibration_page(results: CalibrationResults, calibration: Calibration, original: Original) -> str:
    """One HTML file, which holds no path and nothing of the photographs but the print."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def saved(name: str, pixels: np.ndarray) -> str:
            Image.fromarray(pixels).save(folder / f"{name}.png")
            return f"{name}.png"

        rows = []
        for number in _best_middle_and_worst(results):
            overview = calibration.overviews[number]
            sides = outlines.sides(overview.outline)
            width, height = (sides * _SIDE_PX / sides.max()).round().astype(int).tolist()
            file = Image.fromarray(original.pixels).resize((width, height), Image.Resampling.BOX)
            pictures = {
                "default": calibration.default_pictures[number],
                "calibrated": calibration.calibrated_pictures[number],
                "photograph": overview.photograph,
            }
            names = {
                kind: saved(f"{kind}-{number}", overview.square_on(picture, (width, height)))
                for kind, picture in pictures.items()
            }
            rows.append(_Row(number, saved(f"file-{number}", np.asarray(file)), **names))
        edges = {}
        if sharpness := calibration.sharpness:
            edges["Default blur"] = saved("edge-default", sharpness.simulated_at_start)
            edges["Calibrated"] = saved("edge-calibrated", sharpness.simulated)
            edges["Photograph"] = saved("edge-photograph", sharpness.photographed)
        context = {
            "opening": calibration_opening(results),
            "rows": rows,
            "edges": edges,
            "settings": _SETTINGS,
            "start": calibration.start.camera.model_dump(),
            "start_inks": inks_of(calibration.start.inks),
            "corner_names": CORNER_NAMES,
        }
        return render("calibration.html", folder, dict(results) | context)


def _best_middle_and_worst(results: CalibrationResults) -> list[int]:
    """The typical picture comes first."""
    order = sorted(range(len(results.pictures)), key=lambda n: results.pictures[n].delta_e.calibrated)
    return list(dict.fromkeys([order[len(order) // 2], order[0], order[-1]]))
