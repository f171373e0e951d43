"""Writing a defended detector as a folder that opens like any other."""

from collections.abc import Collection
from pathlib import Path
from typing import Any, Literal

from torch import nn

from lookdown.detectors.card import CARD, DefenceRecord, DetectorCard, TrainingRecord
from lookdown.detectors.defended.bases import check_storable, keep_base
from lookdown.detectors.defended.loading import GUARD, TUNED
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.opened import OpenDetector
from lookdown.detectors.storage import save_detector, write_weights
from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.runs.atomic import remove
from lookdown.runs.keys import key_of


def save_defended(
    folder: Path,
    base: OpenDetector,
    *,
    tuned: nn.Module | None = None,
    filter: Any = None,
    patch_architecture: Architecture | None = None,
    threshold: float,
    seen: Collection[str] = (),
    defence: Json | None = None,
) -> None:
    """`tuned` is a `tunable_copy` of `base`, and `filter` a Masking or a Smoothing to put in front.

    `seen` holds the hashes of the scenes that the defence saw, and `defence` its settings.
    """
    check_storable(base, folder)
    filter_kind = _kind_of(filter, patch_architecture)
    training = _inherited_training(base, seen)
    if defence is None and base.card:
        defence = base.card.defence
    # The card goes first and comes back last, so that a half-replaced folder does not open.
    remove(folder / CARD)
    if base.architecture and base.base is None and filter is None and base.imgsz is None:
        architecture = base.architecture.model_copy(update={"classes": list(base.model.classes)})
        model: Any = tuned or base.model
        save_detector(folder, model, architecture, threshold=threshold, training=training, defence=defence)
        return
    record = DefenceRecord(
        base=keep_base(folder, base),
        tuned_key=write_weights(folder / TUNED, tuned) if tuned else None,
        filter=filter_kind,
        settings=filter.settings if filter else None,
    )
    if filter_kind == "guard" and patch_architecture:
        guard_training = TrainingRecord(key=None, start=None, seen=sorted(seen))
        guard = filter.patch_detector
        save_detector(
            folder / GUARD, guard, patch_architecture, threshold=filter.threshold, training=guard_training
        )
    DetectorCard(
        architecture=base.architecture,
        defended=record,
        threshold=threshold,
        training=training,
        defence=defence,
    ).write(folder)


def _kind_of(filter: object, patch_architecture: Architecture | None) -> Literal["guard", "smoothing"] | None:
    if filter is None:
        return None
    if isinstance(filter, Smoothing):
        return "smoothing"
    if not isinstance(filter, Masking):
        raise LookdownError(f"A {type(filter).__name__} cannot be stored. Give a Masking or a Smoothing.")
    if patch_architecture is None:
        raise LookdownError("A guard is stored with its patch detector's layout. Give patch_architecture.")
    return "guard"


def _inherited_training(base: OpenDetector, seen: Collection[str]) -> TrainingRecord:
    before = base.card.training if base.card else TrainingRecord()
    # A key of its own, or `train` would take the folder for the detector that it began as.
    key = key_of("defended", base.fingerprint)
    return before.model_copy(update={"key": key, "seen": sorted({*seen, *before.seen})})
