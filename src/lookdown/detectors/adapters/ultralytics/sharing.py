"""A copy of an Ultralytics checkpoint that can be passed on.

Ultralytics records where it was trained: the paths of the data and of the run, and the Git repository
with its latest commit message. The copy holds only what is needed to run and fine-tune the network.
"""

import io
from pathlib import Path

import torch

from lookdown.detectors.adapters.ultralytics.loading import unpickled

_KEPT = ("modelopt", "version", "license", "docs")
_ABOUT_TRAINING = ("args", "criterion", "pt_path", "yaml_file")
"""The network's attributes that may hold paths. Ultralytics sets them again where it needs them."""


def shareable_checkpoint(path: Path, trust_code: bool) -> bytes:
    """The same network, with the numbers among its training settings."""
    checkpoint = unpickled(path, trust_code)
    network = checkpoint.get("ema") or checkpoint["model"]
    for name in _ABOUT_TRAINING:
        vars(network).pop(name, None)
    if described_in := network.yaml.get("yaml_file"):
        # The file's name says which size of the model this is.
        network.yaml["yaml_file"] = str(described_in).replace("\\", "/").rpartition("/")[2]
    settings = checkpoint.get("train_args") or {}
    copy = {name: value for name, value in checkpoint.items() if name in _KEPT}
    copy["model"] = network
    copy["train_args"] = {name: value for name, value in settings.items() if _is_numeric(value)}
    file = io.BytesIO()
    torch.save(copy, file)
    return file.getvalue()


def _is_numeric(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float)
