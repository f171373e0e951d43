"""A trained detector's folder: its weights as safetensors, and JSON for the rest."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from lookdown.detectors.adapters import darknet
from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.weights import read_weights
from lookdown.errors import LookdownError
from lookdown.runs.atomic import check_version, read_json, write_bytes, write_json
from lookdown.runs.keys import file_key

FORMAT_VERSION = 1
CARD, WEIGHTS = "detector.json", "detector.safetensors"


def save_detector(folder: Path, model: torch.nn.Module, architecture: Architecture, **facts: Any) -> None:
    key = write_weights(folder / WEIGHTS, model)
    if isinstance(model, darknet.DarknetDetector):
        darknet.save(model, (folder / WEIGHTS).with_suffix(".cfg"))
    write_card(folder, architecture=architecture.model_dump(), weights_key=key, **facts)


def write_weights(path: Path, model: torch.nn.Module) -> str:
    """Returns the file's key."""
    # Cloned, as safetensors refuses tensors that share memory.
    weights = {name: value.cpu().contiguous().clone() for name, value in model.state_dict().items()}
    write_bytes(path, safetensors.torch.save(weights))
    return file_key(path)


def checked_weights(path: Path, key: str) -> dict[str, torch.Tensor]:
    weights = read_weights(path)
    if file_key(path) != key:
        raise LookdownError(f"{path} is not the file that {CARD} describes. Train it again.")
    return weights


def write_card(folder: Path, **facts: Any) -> None:
    write_json(folder / CARD, {"format_version": FORMAT_VERSION} | facts)


def read_card(folder: Path) -> dict[str, Any]:
    if not (folder / CARD).is_file():
        raise LookdownError(
            f"{folder} has no {CARD}, so `lookdown train` did not make it or has not finished. "
            f"For a Hugging Face model's folder, write hf:{folder}."
        )
    card = read_json(folder / CARD)
    check_version(card, FORMAT_VERSION, folder / CARD)
    return card


def load_detector(folder: Path) -> tuple[Any, dict[str, Any]]:
    card = read_card(folder)
    weights = checked_weights(folder / WEIGHTS, card["weights_key"])
    with torch.random.fork_rng(devices=[]):
        model = Architecture(**card["architecture"]).build()
    model.load_state_dict(weights)
    return model.to(memory_format=torch.channels_last).requires_grad_(False), card
