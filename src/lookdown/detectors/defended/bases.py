"""Keeping the detector that a defence was built on: a copy of its files, or else a reference to it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lookdown.detectors.adapters import torchvision_zoo
from lookdown.detectors.adapters.torchvision import TorchvisionDetector
from lookdown.detectors.defended.loading import BASE, GUARD, TUNED
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.storage import CARD, WEIGHTS, write_weights
from lookdown.errors import LookdownError
from lookdown.runs.atomic import write_bytes


def check_storable(base: OpenDetector, folder: Path | None = None) -> None:
    """Find out before the long work that a defence of `base` can be stored, and in `folder` if given."""
    if base.source is None:
        _stock_name(base)
    place = Path(base.source) if base.source and base.card else base.file
    if folder and place and _overlaps(folder.resolve(), place.resolve()):
        raise LookdownError(f"Writing to {folder} would replace {base.name} itself. Give another --out.")


def _overlaps(folder: Path, place: Path) -> bool:
    return place == folder or any(place.is_relative_to(folder / part) for part in (BASE, GUARD))


def _stock_name(base: OpenDetector) -> str:
    if isinstance(base.model, TorchvisionDetector) and (name := torchvision_zoo.name_of(base.model)):
        return name
    raise LookdownError(
        f"{base.name} is a Python object that lookdown could not build again, so its defence cannot be "
        "stored. Return it from a function in a file, and give file.py:function."
    )


def keep_base(folder: Path, base: OpenDetector) -> dict[str, Any]:
    """Returns the card's record of it."""
    classes = None if getattr(base.model, "unnamed", False) else list(base.model.classes)
    return {"inside": False, "weights": None, "key": None, "classes": classes} | _kept(folder, base)


def _kept(folder: Path, base: OpenDetector) -> dict[str, Any]:
    source, file = base.source, base.file
    if source is None:
        write_weights(folder / BASE / WEIGHTS, base.model.model)  # type: ignore[attr-defined]
        return {"source": f"torchvision:{_stock_name(base)}", "weights": f"{BASE}/{WEIGHTS}"}
    if base.card:
        _copy(_detector_files(Path(source)), Path(source), folder / BASE)
        return {"source": BASE, "inside": True}
    if file is None:
        local = Path(source.removeprefix("hf:"))
        return {"source": f"hf:{local.resolve()}" if local.is_dir() else source, "key": base.key}
    option = source.rpartition(file.name)[2]
    if file.suffix == ".py":
        return {"source": f"{file.resolve()}{option}", "key": base.key}
    _copy(_with_companions(file), file.parent, folder / BASE)
    if source.startswith("torchvision:"):
        return {"source": source, "weights": f"{BASE}/{file.name}"}
    return {"source": f"{BASE}/{file.name}{option}", "inside": True}


def _detector_files(folder: Path) -> Iterator[Path]:
    """Not the whole folder, which may also hold a run."""
    yield from (folder / name for name in (WEIGHTS, TUNED, CARD))
    for part in (BASE, GUARD):
        yield from (folder / part).rglob("*")


def _with_companions(file: Path) -> Iterator[Path]:
    yield file
    if file.suffix.lower() == ".cfg":
        yield from map(file.with_suffix, (".weights", ".names"))
    # Where torch.onnx.export puts the weights.
    yield file.with_name(f"{file.name}.data")


def _copy(files: Iterator[Path], origin: Path, target: Path) -> None:
    for file in [each for each in files if each.is_file()]:
        write_bytes(target / file.relative_to(origin), file.read_bytes())
