"""A detector that is ready to run, with where it came from and the keys that identify it."""

import contextlib
import secrets
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from lookdown.detectors.card import DetectorCard
from lookdown.detectors.copying import networks_in
from lookdown.detectors.defended.detector import filters_of
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.protocols import Detector
from lookdown.detectors.sources import Consent, Kind, Source
from lookdown.detectors.traits import Traits, traits_of
from lookdown.detectors.user_code.program import Program
from lookdown.detectors.weights import weights_key
from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.runs import workers
from lookdown.runs.keys import file_key, key_of
from lookdown.scenes.detections import Detections

_PROBE_PX = 256


@dataclass(eq=False)
class OpenDetector:
    """A detector ready to run. It is also a MAITE object-detection model."""

    name: str
    model: Detector
    device: torch.device
    card: DetectorCard | None = None
    """What `lookdown train` or `lookdown harden` stored with it."""
    origin: Source | None = None
    """None for one that lookdown has built itself."""
    base: OpenDetector | None = None
    """What a defended detector was built on."""
    imgsz: tuple[int, int] | None = None
    """The input size that was asked for, as height and width."""
    program: Program | None = None
    """The user's code, for `file.py:function`."""
    consent: Consent = field(default_factory=Consent)

    @property
    def source(self) -> str | None:
        """DETECTOR as it was given. None for a Python object."""
        return self.origin.text if self.origin and self.origin.kind is not Kind.OBJECT else None

    @property
    def traits(self) -> Traits:
        """What is known about it beyond its boxes."""
        return traits_of(self.model)

    @property
    def architecture(self) -> Architecture | None:
        """For one of our own models, defended or not."""
        return self.card.architecture if self.card else None

    @cached_property
    def fingerprint(self) -> str:
        """Identifies it by its weights, its main file and its classes, on any computer.

        Defended folders store this for a base that they do not copy, so its recipe must not change.
        """
        file = self.origin.main_file if self.origin else None
        running: list[Any] = [self.traits.input_px, self.traits.tile_px, None]
        running += [each.settings for each in filters_of(self.model)]
        if self.base:
            running.append(self.base.fingerprint)
        weights = weights_key(networks_in(self.model))
        return key_of(weights, file_key(file) if file else None, list(self.model.classes), running)

    @cached_property
    def key(self) -> str:
        """What its results are stored under. It covers all that decides them, or else is new every time."""
        parts: list[Any] = [self.fingerprint, self.imgsz, self.base.key if self.base else None]
        if self.origin:
            parts += [self.origin.option, [file_key(file) for file in self.origin.companions()]]
        parts.append(self._program_key if self.program else self._library_versions())
        if self.why_not_reusable:
            parts.append(secrets.token_hex())
        key = key_of(*parts)
        # Workers must agree on the name of every step.
        return workers.gathered(key, f"keying {self.fingerprint}")[0] if self.opaque else key

    @property
    def why_not_reusable(self) -> str | None:
        """A sentence, if what decides its answers cannot be known, so that no earlier result is reused."""
        if self.base:
            return self.base.why_not_reusable
        if self.origin and self.origin.kind is Kind.OBJECT:
            doubt: str | None = "is a Python object, which may have been changed in memory"
        else:
            doubt = self.program.doubt if self.program and self._program_key else None
        return f"{self.name} {doubt}, so the results of earlier runs are not reused." if doubt else None

    @cached_property
    def _program_key(self) -> str:
        assert self.program is not None
        # Many detectors load their weights, or connect, on their first image.
        noise = torch.rand(3, _PROBE_PX, _PROBE_PX, generator=torch.Generator().manual_seed(0))
        with contextlib.suppress(LookdownError), self.program.running():
            self([noise])
        return self.program.key()

    def _library_versions(self) -> dict[str, str]:
        libraries = ["torch", "torchvision", *(self.origin.libraries if self.origin else ())]
        return {name: str(sys.modules[name].__version__) for name in libraries if name in sys.modules}

    @property
    def opaque(self) -> bool:
        """Whether it runs the user's own code, whose answers on real scenes are then worth keying too."""
        if self.base:
            return self.base.opaque
        return self.origin is not None and self.origin.kind in (Kind.FUNCTION, Kind.OBJECT)

    @property
    def metadata(self) -> Json:
        """As MAITE asks of a model."""
        return {"id": self.name, "index2label": dict(enumerate(self.model.classes))}

    def __call__(self, batch: Sequence[ArrayLike]) -> list[Detections]:
        """CHW images, as floats from 0 to 1 or as bytes."""
        found = []
        for given in batch:
            image = (given if torch.is_tensor(given) else torch.as_tensor(np.array(given))).to(self.device)
            image = image / 255 if image.dtype == torch.uint8 else image.float()
            with torch.no_grad():
                found.append(self.model.predict(image[None])[0])
        return found
