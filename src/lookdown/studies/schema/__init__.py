"""What a study declares: data sets, detectors, patches and evaluations."""

from lookdown.studies.schema.data import Data, Synthetic
from lookdown.studies.schema.detectors import DetectorEntry, Hardening, MaxImages
from lookdown.studies.schema.evaluations import MAX_SCALE, MAX_TRIALS, Control, Evaluation, Print
from lookdown.studies.schema.patches import (
    MAX_PATCHES,
    PATCH_START,
    PLAIN_LIBRARY,
    PatchDetectorEntry,
    PatchEntry,
    grid_members,
)
from lookdown.studies.schema.study import Making, Section, Study

__all__ = [
    "MAX_PATCHES", "MAX_SCALE", "MAX_TRIALS", "PATCH_START", "PLAIN_LIBRARY", "Control", "Data",
    "DetectorEntry", "Evaluation", "Hardening", "Making", "MaxImages", "PatchDetectorEntry", "PatchEntry",
    "Print", "Section", "Study", "Synthetic", "grid_members",
]  # fmt: skip
