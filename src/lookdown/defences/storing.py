"""The last step of a defence: storing it as a detector."""

from pathlib import Path

from torch import nn

from lookdown.defences.settings import Defence
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.defended.saving import save_defended
from lookdown.detectors.defended.smoothing import Smoothing
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.opening import OpenDetector, open_defence_of
from lookdown.detectors.weights import weights_key
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of


def marks_seen(setup: EvaluationSetup, defence: Defence) -> list[str]:
    """The scenes that a defence is made on, by which a later test on them is noticed."""
    parts = ["validation"] if defence.kind == "smoothing" else ["train", "validation"]
    return [mark for part in parts for mark in setup.part(part).marks()]


def stored(
    run: RunFolder,
    setup: EvaluationSetup,
    defence: Defence,
    threshold: float,
    *,
    tuned: nn.Module | None = None,
    filter: Masking | Smoothing | None = None,
    patch_architecture: Architecture | None = None,
) -> OpenDetector:
    """The setup's detector with tuned weights or behind a filter, as a step of the run."""
    seen, settings = marks_seen(setup, defence), defence.shareable()

    def work(folder: Path) -> None:
        save_defended(
            folder,
            setup.opened,
            tuned=tuned,
            filter=filter,
            patch_architecture=patch_architecture,
            threshold=threshold,
            seen=seen,
            defence=settings,
        )

    weights = weights_key([each for each in (tuned, filter) if each is not None])
    key = key_of(setup.key, weights, filter.settings if filter else None, threshold, seen, settings)
    return open_defence_of(setup.opened, run.step("harden", key, "Store the defence", work).folder)
