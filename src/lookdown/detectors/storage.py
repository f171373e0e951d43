"""A trained detector's folder: its weights as safetensors, and JSON for the rest."""

from pathlib import Path
from typing import Any

import safetensors.torch
import torch

from lookdown.detectors.models.catalogue import Architecture
from lookdown.detectors.weights import read_weights
from lookdown.errors import LookdownError
from lookdown.runs.atomic import check_version, read_json, write_bytes, write_json
from lookdown.runs.keys import file_key

FORMAT_VERSION = 1
CARD, WEIGHTS = "detector.json", "detector.safetensors"


def save_detector(folder: Path, model: torch.nn.Module, architecture: Architecture, **facts: Any) -> None:
    weights = {name: value.cpu().contiguous() for name, value in model.state_dict().items()}
    write_bytes(folder / WEIGHTS, safetensors.torch.save(weights))
    card = {"format_version": FORMAT_VERSION, "architecture": architecture.model_dump()}
    write_json(folder / CARD, card | {"weights_key": file_key(folder / WEIGHTS)} | facts)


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
    weights = read_weights(folder / WEIGHTS)
    if file_key(folder / WEIGHTS) != card["weights_key"]:
        raise LookdownError(f"{folder / WEIGHTS} is not the file that {CARD} describes. Train it again.")
    with torch.random.fork_rng(devices=[]):
        model = Architecture(**card["architecture"]).build()
    model.load_state_dict(weights)
    return model.to(memory_format=torch.channels_last).requires_grad_(False), card
