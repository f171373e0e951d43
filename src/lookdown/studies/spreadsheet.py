"""results.csv: a row for each treatment of each trial."""

import csv
import io
from typing import Any

from lookdown.evaluation.scoring import SHARES_LOST
from lookdown.runs.csv_escape import as_text

_FIGURES = (
    "map",
    "map50",
    "mar",
    "recall",
    "precision",
    "f1",
    "false_alarms",
    *SHARES_LOST,
    "added_false_alarms",
)
_TRIAL = ("evaluation", "patch", "detector", "data", "patch_scale", "image_scale", "size", "placement")
_CONDITIONS = ("medium", "camera", "range", "stage")
_CONTEXT = ("threshold", "images", "vehicles", "sources")


def spreadsheet(results: dict[str, Any]) -> bytes:
    rows: list[list[Any]] = [
        [*_TRIAL, *_CONDITIONS, "treatment", "synthetic", *_CONTEXT]
        + [name + end for name in _FIGURES for end in ("", "_low", "_high")]
    ]

    def add(trial: dict[str, Any], treatment: str, scores: dict[str, Any]) -> None:
        seen = trial.get("conditions")
        row = [
            *(trial.get(name) for name in _TRIAL),
            *(
                (seen[name]["name"] if name == "camera" else seen[name]) if seen else None
                for name in _CONDITIONS
            ),
            treatment,
            results["data"][trial["data"]]["synthetic"],
        ]
        row += [scores[name] for name in _CONTEXT]
        for name in _FIGURES:
            row += [scores.get(name), *scores["intervals"].get(name, (None, None))]
        rows.append(row)

    for trial in results["trials"]:
        for treatment, scores in trial.get("scores", {}).items():
            add(trial, treatment, scores)
    tried = {trial["detector"] for trial in results["trials"]}
    for name, detector in results["detectors"].items():
        if name not in tried and detector["clean"]:
            add({"detector": name, "data": detector["data"]}, "clean", detector["clean"])
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) for cell in row] for row in rows)
    # Without the byte-order mark, Excel misreads accents.
    return text.getvalue().encode("utf-8-sig", "backslashreplace")
