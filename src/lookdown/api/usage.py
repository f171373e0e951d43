"""Options that can be judged by their value alone. It imports no torch, so a slip is told at once."""

from collections.abc import Mapping
from typing import Any, Literal

from lookdown.errors import LookdownError
from lookdown.units import Size

EffortName = Literal["quick", "standard", "thorough"]
DefenceName = Literal["finetune", "guard", "smoothing"]

_RANGES = {
    "threshold": (0, 1),
    "tile": (32, 16_384),
    "batch": (1, 4096),
    "seed": (0, 2**62),
    "fail_above": (0, 100),
    **dict.fromkeys(("steps", "epochs", "rounds"), (1, 10**9)),
}
_SIZES = ("size", "scene_size", "vehicle_size", "print_size", "patch_size")


def check_usage(options: Mapping[str, Any]) -> None:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is not None and name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            raise LookdownError("{} is {}. Give a value from {} to {}.".format(flag, value, *_RANGES[name]))
        if value is not None and name in _SIZES:
            try:
                Size(value)
            except LookdownError as error:
                raise LookdownError(f"{flag}: {error}") from None
