"""Writing a defended detector as a folder that opens like any other."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from torch import nn

from lookdown.detectors.defended.bases import check_storable, keep_base
from lookdown.detectors.defended.loading import GUARD, TUNED
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.storage import CARD, save_detector, write_card, write_weights
from lookdown.errors import LookdownError
from lookdown.runs.atomic import remove
from lookdown.runs.keys import key_of

_NOT_INHERITED = ("format_version", "architecture", "weights_key", "defended")


def save_defended(
    folder: Path,
    base: OpenDetector,
    *,
    tuned: nn.Module | None = None,
    filter: nn.Module | None = None,
    patch_architecture: Architecture | None = None,
    threshold: float,
    seen: Collection[str] = (),
    **facts: Any,
) -> None:
    """`tuned` is a `tunable_copy` of `base`, and `seen` the footprint of the scenes that the defence saw.

    `facts` go in the card, over those of the base.
    """
    check_storable(base, folder)
    _check_filter(filter, patch_architecture)
    facts = _inherited(base, threshold, seen, facts)
    # The card goes first and comes back last, so that a half-replaced folder does not open.
    remove(folder / CARD)
    if base.architecture and base.base is None and filter is None:
        architecture = base.architecture.model_copy(update={"classes": list(base.model.classes)})
        save_detector(folder, tuned or base.model, architecture, **facts)  # type: ignore[arg-type]
        return
    record = {
        "base": keep_base(folder, base),
        "tuned_key": tuned and write_weights(folder / TUNED, tuned),
        "filter": filter and ("guard" if isinstance(filter, Masking) else "smoothing"),
        "settings": filter and filter.settings,
    }
    if isinstance(filter, Masking) and patch_architecture:
        guard = {
            "threshold": filter.threshold,
            "training": {"key": None, "start": None, "seen": sorted(seen)},
        }
        save_detector(folder / GUARD, filter.patch_detector, patch_architecture, **guard)
    described = base.architecture.model_dump() if base.architecture else {"model": None}
    write_card(folder, architecture=described, defended=record, **facts)


def _check_filter(filter: nn.Module | None, patch_architecture: Architecture | None) -> None:
    if filter is not None and not isinstance(filter, Masking | Smoothing):
        raise LookdownError(f"A {type(filter).__name__} cannot be stored. Give a Masking or a Smoothing.")
    if isinstance(filter, Masking) and patch_architecture is None:
        raise LookdownError("A guard is stored with its patch detector's layout. Give patch_architecture.")


def _inherited(
    base: OpenDetector, threshold: float, seen: Collection[str], facts: dict[str, Any]
) -> dict[str, Any]:
    earlier = {
        name: value
        for name, value in (base.card.as_json() if base.card else {}).items()
        if name not in _NOT_INHERITED
    }
    before, now = earlier.get("training", {}), facts.get("training", {})
    footprint = sorted({*seen, *before.get("seen", ()), *now.get("seen", ())})
    # A key of its own, or `train` would take the folder for the detector that it began as.
    training = before | {"key": key_of("defended", base.key)} | now | {"seen": footprint}
    return earlier | facts | {"threshold": threshold, "training": training}
