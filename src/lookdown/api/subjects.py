"""Opening the detector and the data that `audit` and `harden` are given."""

from pathlib import Path
from typing import Any, NamedTuple

from lookdown.api.loading import opened_with
from lookdown.api.options import reader_settings
from lookdown.defences.filtering import guard_of
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.options import Options
from lookdown.records import Json
from lookdown.scenes.dataset import Dataset
from lookdown.studies.built_in.subject import DATA, DETECTOR, Subject
from lookdown.studies.data_entries import open_entry
from lookdown.studies.effort import Effort
from lookdown.studies.inputs import Provided
from lookdown.studies.schema import Data
from lookdown.validation import checked


class OpenSubject(NamedTuple):
    """The detector and the data, both as a study's tables and open."""

    tables: Subject
    detector: OpenDetector
    provided: Provided


def open_subject_data(data: str | Path, options: Options) -> Dataset:
    """DATA, as the options describe it."""
    return open_entry(checked(Data, path=data, **reader_settings(options)))


def open_subject(
    detector: Any, dataset: Dataset, stand_in: str | Path | None, effort: Effort, options: Options
) -> OpenSubject:
    """A detector without gradients gets a stand-in: the one that is given, or one that the study trains."""
    opened, inference = opened_with(detector, options)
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
    maker: Json | None = None
    if stand_in:
        maker = {"load": str(stand_in), **running}
    elif not isinstance(opened.model, Differentiable):
        maker = {"train": {"model": "dense", "steps": effort.training_steps, "seed": options.get("seed", 0)}}
    data = {"path": dataset.where, **reader_settings(options)}
    provided = Provided(opened.device, options.get("trust_code", False), {DATA: dataset}, {DETECTOR: opened})
    return OpenSubject(Subject(data, entry, maker, guarded=guard_of(opened) is not None), opened, provided)
