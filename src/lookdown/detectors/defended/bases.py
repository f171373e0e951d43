"""Keeping the detector that a defence was built on: a copy of its files, or else a reference to it."""

import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from lookdown.detectors.adapters import torchvision_zoo, ultralytics
from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.adapters.ultralytics.sharing import shareable_checkpoint
from lookdown.detectors.card import CARD, WEIGHTS, BaseRecord, DetectorCard
from lookdown.detectors.defended.loading import BASE, GUARD, TUNED
from lookdown.detectors.opened import OpenDetector
from lookdown.detectors.sources import END_TO_END, Kind, Source
from lookdown.detectors.storage import write_weights
from lookdown.detectors.user_code import notes
from lookdown.detectors.weights import weights_key
from lookdown.errors import LookdownError
from lookdown.runs.atomic import write_bytes


def check_storable(base: OpenDetector, folder: Path | None = None) -> None:
    """Find out before the long work that a defence of `base` can be stored, and in `folder` if given."""
    place = _stored_form(base).path
    if folder and place and _overlaps(folder.resolve(), place.resolve()):
        raise LookdownError(f"Writing to {folder} would replace {base.name} itself. Give another --out.")


def keep_base(folder: Path, base: OpenDetector) -> BaseRecord:
    """Copies what can be copied into the folder. The record holds no path from outside it."""
    source = _stored_form(base)
    record = BaseRecord(
        source=source.text,
        inside=False,
        weights=None,
        key=None,
        classes=None if base.traits.unnamed else list(base.model.classes),
    )
    if isinstance(base.model, ultralytics.UltralyticsDetector) and base.source is None:
        record = record.model_copy(update={"imgsz": base.model.size})
    elif base.imgsz:
        record = record.model_copy(update={"imgsz": base.imgsz})
    return record.model_copy(update=_kept(folder / BASE, base, source))


def _kept(target: Path, base: OpenDetector, source: Source) -> dict[str, str | bool]:
    """Returns the record's fields that say where the detector is."""
    path = source.path
    if path is None and base.source is None and isinstance(base.model, TorchvisionDetector):
        write_weights(target / WEIGHTS, base.model.model)
        return {"weights": f"{BASE}/{WEIGHTS}"}
    if path is None:
        return {"key": base.fingerprint}
    if source.kind is Kind.FUNCTION:
        notes.remember_place(path)
        return {"source": source.moved(path.name), "key": base.fingerprint, "place": notes.place_key(path)}
    if source.kind is Kind.FOLDER:
        _copy(_detector_files(path), path, target)
        # Written again, as the card of an earlier release may hold a path.
        DetectorCard.read(path).write(target)
        return {"source": BASE, "inside": True}
    name = path.resolve().name if path.is_dir() else path.name
    if source.kind is Kind.ULTRALYTICS:
        write_bytes(target / name, shareable_checkpoint(path, base.consent.any_code))
    elif path.is_dir():
        _copy(source.companions(), path, target / name)
    else:
        _copy([path, *source.companions()], path.parent, target)
    if source.kind is Kind.TORCHVISION and source.option:
        return {"weights": f"{BASE}/{name}"}
    return {"source": source.moved(f"{BASE}/{name}"), "inside": True}


def _overlaps(folder: Path, place: Path) -> bool:
    return place == folder or any(place.is_relative_to(folder / part) for part in (BASE, GUARD))


def _stored_form(base: OpenDetector) -> Source:
    """How the base can be opened again. A Python object must equal a model that has a name or a file."""
    if base.origin and base.origin.kind is not Kind.OBJECT:
        return base.origin
    model = base.model
    if isinstance(model, TorchvisionDetector) and (name := torchvision_zoo.name_of(model, base.imgsz)):
        return Source.parse(f"torchvision:{name}")
    if isinstance(model, ultralytics.UltralyticsDetector) and model.checkpoint:
        with contextlib.suppress(LookdownError):
            if weights_key([ultralytics.load(model.checkpoint, model.end_to_end)]) == weights_key([model]):
                option = f":{END_TO_END}" if model.end_to_end else ""
                return Source.parse(f"{model.checkpoint}{option}")
    raise LookdownError(
        f"{base.name} is a Python object that lookdown could not build again, so its defence cannot be "
        "stored. Return it from a function in a file, and give file.py:function."
    )


def _detector_files(folder: Path) -> Iterator[Path]:
    """Not the whole folder, which may also hold a run."""
    yield from (folder / name for name in (WEIGHTS, TUNED, CARD))
    for part in (BASE, GUARD):
        yield from (folder / part).rglob("*")


def _copy(files: Iterable[Path], origin: Path, target: Path) -> None:
    for file in [each for each in files if each.is_file()]:
        write_bytes(target / file.relative_to(origin), file.read_bytes())
