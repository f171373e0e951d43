"""The code and the machine that a run was made with."""

import hashlib
import platform
from functools import cache
from importlib.metadata import version
from pathlib import Path

import torch

from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.results.inputs import Environment

_PACKAGE = Path(__file__).resolve().parents[1]
_DECIDE_NO_STEP = {"cli", "reports", "conclusions"}


def environment(device: torch.device) -> Environment:
    """A run folder keys each step by the `lookdown` entry, so that changed code never reuses old work."""
    return {
        "lookdown": f"{version('lookdown')}+{_code_digest()}",
        **{package: version(package) for package in ("torch", "torchvision", "numpy")},
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": torch.get_num_threads(),
        "bfloat16": fast_at_bfloat16(device),
    }


@cache
def _code_digest() -> str:
    """The version alone would miss a checkout between releases, and a user's own edits."""
    digest = hashlib.sha256()
    for name in sorted(file.relative_to(_PACKAGE).as_posix() for file in _PACKAGE.rglob("*.py")):
        if name.split("/")[0] not in _DECIDE_NO_STEP:
            # As text, so that a checkout with Windows' line endings is the same code.
            digest.update((_PACKAGE / name).read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:8]
