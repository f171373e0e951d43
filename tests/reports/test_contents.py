"""What a report says, and its spreadsheets."""

import csv
import re

import pytest

from lookdown import LookdownError
from tests.reports.conftest import MARKUP


def test_no_name_starts_a_formula_in_any_spreadsheet(study, field):
    files = [*study.folder.glob("*.csv"), *field.folder.glob("*.csv")]
    cells = {
        cell for file in files for row in csv.reader(file.read_text("utf-8-sig").splitlines()) for cell in row
    }
    assert {f"'{name} {MARKUP}" for name in ("=Detector", "@Patch", "+Sweep")} | {
        f"'=Photo {MARKUP}.jpg"
    } <= cells
    assert not [cell for cell in cells if re.match(r"[=+@]|-\D", cell)]


def test_a_damaged_picture_is_named(field, redrawn):
    with pytest.raises(LookdownError, match=r"still\.jpg is missing or damaged"):
        redrawn(field, lambda results, folder: (folder / results["files"][0]["still"]).write_text("x"))


def test_a_cell_stands_under_its_own_detector_when_rows_have_different_ones(study, redrawn):
    def one_range(results, _):
        cell = next(t for t in results["trials"] if t["evaluation"].startswith("+") and "scores" in t)
        results["study"]["evaluations"][cell["evaluation"]]["ranges"] = ["1x"]
        results["study"]["sections"] = ["envelope"]
        results["trials"] = [cell, cell | {"patch": "corner", "detector": "smoothed"}]

    rows = re.findall(r"<tr><th>1.5m.*?</tr>", redrawn(study, one_range).report.read_text(), re.DOTALL)
    assert [[" lost" in cell for cell in row.split("<td")[1:]] for row in rows] == [
        [True, False],
        [False, True],
    ]
