"""results.csv: a row for each treatment of each trial."""

import csv
import io
from collections.abc import Iterator

from lookdown.evaluation.scoring import SHARES_LOST
from lookdown.results.scores import Scores
from lookdown.results.study import Results
from lookdown.results.trials import CLEAN, ScoredTrial, scored
from lookdown.runs.csv_escape import as_text

_TRIAL = ("evaluation", "patch", "detector", "data", "patch_scale", "image_scale", "size", "placement")
_CONDITIONS = ("medium", "camera", "range", "stage")
_CONTEXT = ("threshold", "images", "vehicles", "sources")
_FIGURES = (
    "map", "map50", "mar", "recall", "precision", "f1", "false_alarms", *SHARES_LOST, "added_false_alarms",
    "score_left",
)  # fmt: skip
Row = dict[str, object]


def spreadsheet(results: Results) -> bytes:
    """The contents of results.csv."""
    figures = [name + end for name in _FIGURES for end in ("", "_low", "_high")]
    text = io.StringIO()
    writer = csv.DictWriter(text, [*_TRIAL, *_CONDITIONS, "treatment", "synthetic", *_CONTEXT, *figures])
    writer.writeheader()
    writer.writerows({column: as_text(cell) for column, cell in row.items()} for row in _rows(results))
    # Without the byte-order mark, Excel misreads accents.
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _rows(results: Results) -> Iterator[Row]:
    for trial in scored(results.trials):
        setting = _setting_cells(trial) | {"synthetic": results.data[trial.data].synthetic}
        for treatment, scores in trial.scores.items():
            yield setting | {"treatment": treatment} | _score_cells(scores)
    tried = {trial.detector for trial in results.trials}
    for name, detector in results.detectors.items():
        if name not in tried and detector.clean:
            synthetic = results.data[detector.data].synthetic
            setting = {"detector": name, "data": detector.data, "synthetic": synthetic}
            yield setting | {"treatment": CLEAN} | _score_cells(detector.clean)


def _setting_cells(trial: ScoredTrial) -> Row:
    cells: Row = trial.model_dump(include=set(_TRIAL))
    if seen := trial.conditions:
        cells |= {"medium": seen.medium, "camera": seen.camera.name, "range": seen.range, "stage": seen.stage}
    return cells


def _score_cells(scores: Scores) -> Row:
    cells: Row = scores.model_dump(include=set(_CONTEXT))
    for name in _FIGURES:
        estimate = scores.estimate(name)
        cells |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
    return cells
