"""A trained detector's folder: its weights as safetensors, and JSON for the rest."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from lookdown.detectors.adapters import darknet
from lookdown.detectors.card import CARD, WEIGHTS, DetectorCard, TrainingRecord
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.weights import read_weights
from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.runs.atomic import write_bytes
from lookdown.runs.keys import file_key


def save_detector(
    folder: Path,
    model: torch.nn.Module,
    architecture: Architecture,
    *,
    threshold: float,
    training: TrainingRecord,
    defence: Json | None = None,
) -> None:
    """Write one of our own models. The card comes last, so it marks the folder as whole."""
    key = write_weights(folder / WEIGHTS, model)
    if isinstance(model, darknet.DarknetDetector):
        darknet.save(model, (folder / WEIGHTS).with_suffix(".cfg"))
    DetectorCard(
        architecture=architecture, weights_key=key, threshold=threshold, training=training, defence=defence
    ).write(folder)


def load_model(folder: Path) -> Any:
    """The model that `save_detector` wrote, frozen."""
    card = DetectorCard.read(folder)
    if card.architecture is None or card.weights_key is None:
        raise LookdownError(f"{folder / CARD} describes no model. Copy the folder again, or make it again.")
    weights = checked_weights(folder / WEIGHTS, card.weights_key)
    with torch.random.fork_rng(devices=[]):
        model = card.architecture.build()
    model.load_state_dict(weights)
    return model.to(memory_format=torch.channels_last).requires_grad_(False)


def write_weights(path: Path, model: torch.nn.Module) -> str:
    """Returns the file's key."""
    # Cloned, as safetensors refuses tensors that share memory.
    weights = {name: value.cpu().contiguous().clone() for name, value in model.state_dict().items()}
    write_bytes(path, safetensors.torch.save(weights))
    return file_key(path)


def checked_weights(path: Path, key: str) -> dict[str, torch.Tensor]:
    """The weights in a file, if it is the one that has this key."""
    weights = read_weights(path)
    if file_key(path) != key:
        raise LookdownError(f"{path} is not the file that {CARD} describes. Train it again.")
    return weights
