"""A field test's flight card: one page to take to the site."""

import math
import shlex
from collections.abc import Mapping
from pathlib import Path

from lookdown.conclusions.controls import control_name
from lookdown.conclusions.flight_plan import footage_folders
from lookdown.conclusions.wording import capitalised, metres_in_words, size_in_words
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.reports.templating import render
from lookdown.results.prints import FlightPlan
from lookdown.results.study import Results
from lookdown.results.trials import CLEAN, PATCH

_SPEED_M_S = 10
"""A ground speed, for an example of a shutter time."""


def render_flight_card(
    plan: FlightPlan, results: Results, audit: Path, printed: Mapping[str, str], patch: Patch
) -> str:
    """`printed` has the name of each treatment's file. `audit` is the run folder, which holds the picture."""
    made = results.patches[plan.patch]
    assert made.attack.conditions is not None, "the rungs of a ladder are prints"
    # A run folder only names a printer's profile, and the card needs no more than that name.
    seen = Conditions.model_validate(made.attack.conditions.as_json() | {"medium": "matte"})
    camera = seen.camera
    finest_gsd_m = min(height.view.gsd_m or math.inf for height in plan.heights)
    shortened = results.invocation.shortened if results.invocation else []
    labels = {CLEAN: "Bare", PATCH: "Trained print"}
    context = {
        "plan": plan,
        "noun": results.noun,
        "detector": results.detectors[made.detector].name,
        "picture_file": made.file,
        "labels": {
            name: labels.get(name) or capitalised(control_name(name, results.noun))
            for name in plan.treatments
        },
        "printed": printed,
        "folders": footage_folders(plan),
        "aligned": patch.placement.aligned,
        "medium": made.attack.conditions.medium,
        "camera": camera,
        "view_angle_deg": seen.view_angle_deg,
        "field_of_view_deg": math.degrees(2 * math.atan(camera.sensor_mm / (2 * camera.focal_mm))),
        "speed_m_s": _SPEED_M_S,
        "shutters_a_second": math.ceil(_SPEED_M_S / (camera.motion_px * finest_gsd_m))
        if camera.motion_px
        else None,
        "unnamed": [name for name in shortened if name in shlex.split(plan.command)],
    }
    return render("flight-card.html", audit, context, metres=metres_in_words, size=size_in_words)
