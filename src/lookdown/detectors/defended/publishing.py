"""Putting a detector that a run made at the top of the run's folder, which then opens as a DETECTOR."""

from pathlib import Path

from lookdown.detectors.card import CARD
from lookdown.runs.atomic import remove, write_bytes
from lookdown.runs.folder import STEP_RECORD


def copy_detector(step: Path, folder: Path) -> None:
    """One that was there before stays whole in its own step."""
    # The card goes first and comes back last, so that a half-replaced folder does not open.
    remove(folder / CARD)
    files = [file for file in step.rglob("*") if file.is_file() and file != step / STEP_RECORD]
    for file in sorted(files, key=lambda file: file == step / CARD):
        write_bytes(folder / file.relative_to(step), file.read_bytes())
