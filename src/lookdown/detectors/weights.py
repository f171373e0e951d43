"""Reading a weights file without running anything in it, and keying a model by its weights."""

import argparse
import hashlib
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor, nn

from lookdown.errors import LookdownError

_WRAPPERS = ("model", "state_dict", "model_state_dict")


def read_weights(path: Path) -> dict[str, Tensor]:
    """A state dict, on its own or inside a training checkpoint."""
    if not path.is_file():
        raise LookdownError(f"The weights file {path} does not exist. Check the path.")
    stored: Any
    try:
        if path.suffix.lower() == ".safetensors":
            stored = safetensors.torch.load_file(path)
        else:
            # torchvision's reference scripts keep their arguments beside the weights.
            with torch.serialization.safe_globals([argparse.Namespace]):
                stored = torch.load(path, "cpu", weights_only=True)
    except Exception as error:
        raise LookdownError(
            f"{path} is cut off, or is not a plain file of weights ({type(error).__name__}). lookdown does "
            "not unpickle whole models, as that runs code. Save model.state_dict(), or use file.py:function."
        ) from error
    if isinstance(stored, Mapping):
        stored = next((stored[name] for name in _WRAPPERS if isinstance(stored.get(name), Mapping)), stored)
    if not isinstance(stored, Mapping) or not all(isinstance(value, Tensor) for value in stored.values()):
        raise LookdownError(f"{path} holds no state dict. Save model.state_dict(), or use file.py:function.")
    return {name.removeprefix("module."): value for name, value in stored.items()}


def made_by_ultralytics(path: Path) -> bool:
    """Whether a PyTorch archive names its model classes. Nothing is unpickled."""
    with zipfile.ZipFile(path) as archive:
        pickles = (archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl"))
        return any(b"ultralytics.nn.tasks" in pickle for pickle in pickles)


def load_what_fits(network: nn.Module, weights: Mapping[str, Tensor], origin: str) -> None:
    """For fine-tuning: layers of another shape, such as a predictor for other classes, stay as they are."""
    own = network.state_dict()
    # Unknown names go in too: torchvision's layers rename those of its older files as they load.
    fitting = {name: value for name, value in weights.items() if own.get(name, value).shape == value.shape}
    loaded = len(own) - len(network.load_state_dict(fitting, strict=False).missing_keys)
    if loaded < 0.9 * len(own):
        raise LookdownError(
            f"Only {loaded} of this model's {len(own)} tensors are in {origin}, so those weights are "
            "for another model. Choose another --start or --model."
        )


def weights_key(networks: Iterable[nn.Module]) -> str:
    """A hash of the networks' tensors and their names, whatever their device or layout in memory."""
    digest = hashlib.sha256()
    for network in networks:
        for name, value in network.state_dict().items():
            digest.update(name.encode())
            if isinstance(value, Tensor):
                digest.update(value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()[:16]
