"""Reading a defended detector's folder. Its card's `defended` entry says which of the parts it has."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from lookdown.detectors.card import BaseRecord, DefenceRecord
from lookdown.detectors.defended.detector import Defended
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.sources import Consent, Kind, Source
from lookdown.detectors.storage import checked_weights, load_model
from lookdown.detectors.user_code import notes
from lookdown.errors import LookdownError
from lookdown.records import Json

BASE, GUARD, TUNED = "base", "guard", "tuned.safetensors"


def base_source(folder: Path, record: BaseRecord, consent: Consent) -> Source:
    """Where to find the detector that was defended."""
    text = record.source
    if record.inside:
        prefix = "hf:" if text.startswith("hf:") else ""
        text = f"{prefix}{folder / text.removeprefix(prefix)}"
    source = Source.parse(text, folder / record.weights if record.weights else None)
    if source.kind is not Kind.FUNCTION or not record.place or source.path is None:
        return source
    file = _python_file(source.path.name, record.place, folder, consent)
    return replace(source, text=source.moved(str(file)), path=file)


def _python_file(name: str, place: str, folder: Path, consent: Consent) -> Path:
    """The folder holds only the file's name, and a hash of where it was."""
    typed = [file for file, _ in consent.functions if notes.place_key(file) == place]
    candidates = [*typed, folder / BASE / name, notes.recall_place(place), Path(name)]
    if found := next((file for file in candidates if file and file.is_file()), None):
        return found
    raise LookdownError(
        f"{name} does not exist where it was. Run this from the folder that holds it, or put it and all "
        f"that it needs in {folder / BASE}. To run it, lookdown also needs --trust-code."
    )


def with_defence(folder: Path, record: DefenceRecord, model: Any) -> Any:
    """Takes the freshly opened base model over."""
    if record.tuned_key:
        model.load_state_dict(checked_weights(folder / TUNED, record.tuned_key))
    settings: Json = record.settings or {}
    if record.filter == "guard":
        return Defended(model, Masking(load_model(folder / GUARD), **settings))
    return Defended(model, Smoothing(**settings)) if record.filter else model
