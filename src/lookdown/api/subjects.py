"""Opening the detector and the data that `audit` and `harden` are given."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lookdown.api.loading import opened_with
from lookdown.api.options import reader_settings
from lookdown.api.resolution import with_resolution
from lookdown.defences.filtering import guard_of
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.options import Options
from lookdown.scenes.dataset import Dataset
from lookdown.studies.built_in.demo import site_table
from lookdown.studies.built_in.subject import DATA, DETECTOR, Subject, trained_stand_ins
from lookdown.studies.data_entries import open_entry
from lookdown.studies.effort import Effort
from lookdown.studies.inputs import Provided
from lookdown.studies.schema import Data
from lookdown.validation import checked

StandIns = str | Path | Sequence[str | Path] | None
"""A DETECTOR, or several."""


class OpenSubject(NamedTuple):
    """The detector and the data, both as a study's tables and open."""

    tables: Subject
    detector: OpenDetector
    data: Dataset
    provided: Provided


def open_subject(
    detector: Any,
    data: str | Path,
    stand_in: StandIns,
    effort: Effort,
    options: Options,
    needs_resolution: bool,
) -> OpenSubject:
    """Its stand-ins are those that are given, or else those that the effort trains."""
    data_table = (site_table(data) or {"path": data}) | reader_settings(options)
    dataset = open_entry(checked(Data, **data_table))
    opened, inference = opened_with(detector, options)
    if needs_resolution:
        dataset = with_resolution(dataset, opened, inference)
    running = {"tile_px": inference.tile_px, "batch": inference.batch}
    entry = {
        **running,
        "load": opened.source or opened.name,
        "weights": options.get("weights"),
        "classes": options.get("detector_classes"),
        "class_map": options.get("class_map") or {},
        "threshold": options.get("threshold"),
        "imgsz": options.get("imgsz"),
    }
    only_transfer = not isinstance(opened.model, Differentiable)
    given = [stand_in] if isinstance(stand_in, str | Path) else stand_in or []
    if only_transfer and not effort.stand_ins:
        effort = effort.model_copy(update={"stand_ins": ("dense",)})
    stand_ins = [{"load": str(each), **running} for each in given]
    stand_ins = stand_ins or trained_stand_ins(effort, options.get("seed", 0))
    provided = Provided(opened.device, options.get("trust_code", False), {DATA: dataset}, {DETECTOR: opened})
    tables = Subject(data_table, entry, stand_ins, only_transfer, guarded=guard_of(opened) is not None)
    return OpenSubject(tables, opened, dataset, provided)
