"""Reading a defended detector's folder. Its card's `defended` entry says which of the parts it has."""

from pathlib import Path
from typing import Any

from lookdown.detectors.defended.detector import Defended
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.storage import checked_weights, load_detector

BASE, GUARD, TUNED = "base", "guard", "tuned.safetensors"


def base_arguments(folder: Path, base: dict[str, Any]) -> tuple[str, Path | None, list[str] | None]:
    """DETECTOR, weights and classes, to open the detector that was defended."""
    source = str(folder / base["source"]) if base["inside"] else base["source"]
    return source, base["weights"] and folder / base["weights"], base["classes"]


def with_defence(folder: Path, record: dict[str, Any], model: Any) -> Any:
    """Takes the freshly opened base model over."""
    if record["tuned_key"]:
        model.load_state_dict(checked_weights(folder / TUNED, record["tuned_key"]))
    if record["filter"] == "guard":
        return Defended(model, Masking(load_detector(folder / GUARD)[0], **record["settings"]))
    return Defended(model, Smoothing(**record["settings"])) if record["filter"] else model
