"""Copying a detector, so that the user's own keeps its mode, its flags and its statistics."""

import copy
from collections.abc import Iterator
from typing import Any

from torch import nn

from lookdown.errors import LookdownError


def networks_in(detector: object) -> Iterator[nn.Module]:
    """The detector itself, or the networks that a protocol object holds as attributes."""
    held = [detector] if isinstance(detector, nn.Module) else getattr(detector, "__dict__", {}).values()
    return (value for value in held if isinstance(value, nn.Module))


def modules_in(detector: object) -> list[nn.Module]:
    """Every layer of every network that the detector holds."""
    return [module for network in networks_in(detector) for module in network.modules()]


def frozen_copy(detector: Any) -> Any:
    """A deep copy in evaluation mode, whose weights take no gradient."""
    try:
        twin = copy.deepcopy(detector)
    except Exception as error:
        raise LookdownError(
            f"lookdown works on a copy of the detector, and {type(detector).__name__} cannot be copied "
            f"({error}). Give the class a __deepcopy__ method."
        ) from error
    for network in networks_in(twin):
        network.eval().requires_grad_(False)
    return twin
