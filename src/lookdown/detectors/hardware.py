"""Which device to use, and whether bfloat16 pays on it."""

import torch

from lookdown.errors import LookdownError
from lookdown.runs import workers


def choose_device(name: str | None) -> torch.device:
    """What `--device` names. With none, a GPU if there is one."""
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    kind, _, index = name.partition(":")
    if kind not in ("cpu", "cuda") or (index and not index.isdecimal()):
        raise LookdownError(f"--device {name} is not a device. Use cpu, cuda or cuda:N.")
    if kind == "cuda" and int(index or 0) >= torch.cuda.device_count():
        raise LookdownError(f"--device {name}: PyTorch sees no such GPU here. Use --device cpu.")
    if index and kind == "cuda" and workers.count() > 1:
        raise LookdownError("Under torchrun each worker takes a GPU of its own. Use --device cuda.")
    return torch.device(name)


def fast_at_bfloat16(device: torch.device) -> bool:
    """Elsewhere it is emulated, which is far slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    try:
        return torch.cpu._is_avx512_bf16_supported()
    except AttributeError:  # PyTorch has no public way to ask, and may rename this one.
        return False
