"""Opening a DETECTOR, whichever kind it is. No code runs from a file or a folder without consent."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from lookdown.detectors.adapters import huggingface, python, torchvision_zoo, ultralytics
from lookdown.detectors.adapters.resizing import Resizable, as_size
from lookdown.detectors.adapters.ultralytics import objects
from lookdown.detectors.adapters.ultralytics.predictor import PredictorDetector
from lookdown.detectors.card import BaseRecord, DetectorCard
from lookdown.detectors.copying import networks_in
from lookdown.detectors.defended.detector import undefended
from lookdown.detectors.defended.loading import base_source, with_defence
from lookdown.detectors.opened import OpenDetector
from lookdown.detectors.sources import END_TO_END, Consent, Kind, Source, unknown_detector
from lookdown.detectors.storage import load_model
from lookdown.detectors.traits import traits_of
from lookdown.detectors.user_code.program import Program
from lookdown.errors import LookdownError

__all__ = ["OpenDetector", "open_defence_of", "open_detector"]

_BY_SUFFIX = {".onnx": "onnx", ".cfg": "darknet"}
"""The module in `adapters` whose `load(path)` opens each kind of file."""


def open_detector(
    source: Any,
    device: torch.device,
    weights: Path | None = None,
    classes: Sequence[str] | None = None,
    *,
    trust_code: bool = False,
    imgsz: int | Sequence[int] | None = None,
) -> OpenDetector:
    """`source` is DETECTOR as on the command line, or a Python object. `classes` names its labels.

    `trust_code` lets a checkpoint's custom layers run, and the Python files that a folder refers to.
    `imgsz` is the size to run it at: a side, or a height and a width.
    """
    if isinstance(source, OpenDetector):
        return _as_it_is(source, imgsz)
    if weights and not str(source).startswith("torchvision:"):
        raise LookdownError(f"--weights goes with torchvision:NAME, not with {source}. Leave it out.")
    if objects.is_ultralytics(source):
        source = objects.exported_file(source) or source
    opener = _Opener(device, Consent(any_code=trust_code))
    if isinstance(source, str | Path):
        return opener.open_typed(Source.parse(str(source), weights), classes, imgsz)
    name = getattr(source, "__name__", type(source).__name__)
    opened = OpenDetector(name, opener.adapt(source, name, classes), device, origin=Source(name, Kind.OBJECT))
    return _made_ready(opened, imgsz)


def open_defence_of(original: OpenDetector, folder: Path) -> OpenDetector:
    """Open a folder that was made from `original`, with the consent that was given for that."""
    return _Opener(original.device, original.consent).open(Source.parse(str(folder)), None, None)


def _as_it_is(opened: OpenDetector, imgsz: int | Sequence[int] | None) -> OpenDetector:
    if imgsz is not None and as_size(imgsz) != opened.imgsz:
        raise LookdownError(f"{opened.name} is already open at another size. Give imgsz to load_detector.")
    if not opened.opaque:
        return opened
    # A copy is keyed afresh: the user's code may have changed since it was last used.
    return replace(opened, base=_as_it_is(opened.base, None) if opened.base else None)


@dataclass(frozen=True)
class _Opener:
    device: torch.device
    consent: Consent
    within: tuple[Path, ...] = ()
    """The defended folders whose base is being opened, outermost first."""

    def open_typed(
        self, source: Source, classes: Sequence[str] | None, imgsz: int | Sequence[int] | None
    ) -> OpenDetector:
        """To type `file.py:function` is to ask for it to be run."""
        if source.kind is Kind.FUNCTION and source.path:
            consent = self.consent.with_function(source.path, source.option)
            return replace(self, consent=consent).open(source, classes, imgsz)
        return self.open(source, classes, imgsz)

    def open(
        self, source: Source, classes: Sequence[str] | None, imgsz: int | Sequence[int] | None
    ) -> OpenDetector:
        if source.kind is Kind.FOLDER:
            opened = self._open_folder(source, classes)
        elif source.kind is Kind.FUNCTION:
            opened = self._open_function(source, classes)
        else:
            opened = OpenDetector(source.text, self._load(source, classes), self.device)
        opened.origin, opened.consent = source, self.consent
        return _made_ready(opened, imgsz)

    def adapt(
        self, model: Any, name: str, classes: Sequence[str] | None, program: Program | None = None
    ) -> Any:
        if not objects.is_ultralytics(model):
            return python.adapt(model, name, classes, program)
        if file := objects.exported_file(model):
            return self._load(Source.parse(str(file)), classes)
        return _renamed(objects.adapt(model, name), name, classes)

    def _load(self, source: Source, classes: Sequence[str] | None) -> Any:
        path = source.path
        if source.kind is Kind.TORCHVISION:
            return torchvision_zoo.load(source.option or None, path, classes)
        model: Any
        if source.kind is Kind.HUGGING_FACE or path is None:
            model = huggingface.load(path or source.option)
        elif source.kind is Kind.ULTRALYTICS:
            model = ultralytics.load(path, source.option == END_TO_END, self.consent.any_code)
        elif source.kind is Kind.PREDICTOR:
            model = PredictorDetector(path, self.device)
        elif adapter := _BY_SUFFIX.get(path.suffix.lower()):
            model = import_module(f"lookdown.detectors.adapters.{adapter}").load(path)
        else:
            raise unknown_detector(path)
        return _renamed(model, source.text, classes)

    def _open_function(self, source: Source, classes: Sequence[str] | None) -> OpenDetector:
        assert source.path is not None
        if not self.consent.covers(source.path, source.option):
            raise LookdownError(
                f"That would run the Python file {source.path}. If you trust whoever made the folder, add "
                "--trust-code."
            )
        program = Program(source.path)
        model = self.adapt(program.call(source.option), source.text, classes, program)
        return OpenDetector(source.text, model, self.device, program=program)

    def _open_folder(self, source: Source, classes: Sequence[str] | None) -> OpenDetector:
        assert source.path is not None
        folder, base = source.path, None
        card = DetectorCard.read(folder)
        if card.defended:
            base = self._open_base(folder, card.defended.base)
            model = with_defence(folder, card.defended, base.model)
        else:
            model = load_model(folder)
        return OpenDetector(source.text, _renamed(model, source.text, classes), self.device, card, base=base)

    def _open_base(self, folder: Path, record: BaseRecord) -> OpenDetector:
        if folder.resolve() in self.within:
            raise LookdownError(f"{folder} names itself as the detector that it defends. Make it again.")
        inner = replace(self, within=(*self.within, folder.resolve()))
        try:
            base = inner.open(base_source(folder, record, self.consent), record.classes, record.imgsz)
        except LookdownError as error:
            raise LookdownError(
                f"{folder} is a defence of {record.source}, which cannot be opened. {error}"
            ) from error
        if record.key and record.key != base.fingerprint:
            raise LookdownError(
                f"{folder} is a defence of {base.name}, which has changed since. Put it back as it was, or "
                "run `lookdown harden` again."
            )
        return base


def _made_ready(opened: OpenDetector, imgsz: int | Sequence[int] | None) -> OpenDetector:
    """At the size that was asked for, and on its device."""
    if imgsz is not None:
        model = undefended(opened.model)
        if not isinstance(model, Resizable) or opened.traits.input_px is None:
            raise LookdownError(
                f"--imgsz: lookdown does not resize images for {opened.name}, so it has no size to set. "
                "Leave it out. To cut large images into tiles, use --tile."
            )
        opened.imgsz = as_size(imgsz)
        model.set_input_size(opened.imgsz)
    for network in networks_in(opened.model):
        network.to(opened.device)
    return opened


def _renamed(model: Any, name: str, classes: Sequence[str] | None) -> Any:
    if not classes:
        return model
    if len(classes) != len(model.classes):
        raise LookdownError(
            f"{name} has {len(model.classes)} classes, but --detector-classes names {len(classes)}. "
            "Name each one, in the order of its labels."
        )
    model.classes = list(classes)
    undefended(model).traits = replace(traits_of(model), unnamed=False)
    return model
