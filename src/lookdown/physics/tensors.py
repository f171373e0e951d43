"""Small helpers for the batches of numbers that describe prints and pictures."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from lookdown.runs.devices import to_device

NOISE_STARTS = 1 << 21
"""How many places there are to start reading in the noise series."""
_noise_series: dict[torch.device, Tensor] = {}


def map_columns[Table](function: Callable[..., Any], *tables: Table) -> Table:
    """Apply `function` to each column of some tables, and return a table of the results.

    A table is a named tuple of arrays or tensors with the same number of rows. A column may also be another
    table, or None, which stays None.
    """
    first: Any = tables[0]
    if first is None:
        return tables[0]
    if not isinstance(first, tuple):
        return function(*tables)
    table_type: Any = type(first)
    all_columns: Any = tables
    return table_type(*[map_columns(function, *columns) for columns in zip(*all_columns, strict=True)])


def constant(values: tuple, like: Tensor) -> Tensor:
    """Fixed numbers on a tensor's device and in its type. They are copied there once, not at every step."""
    return _constant(values, like.device, like.dtype)


@lru_cache(maxsize=256)
def _constant(values: tuple, device: torch.device, dtype: torch.dtype) -> Tensor:
    with torch.inference_mode(False):
        return to_device(torch.tensor(values, dtype=dtype), device)


def clipped(values: Tensor) -> Tensor:
    """Clipped to between 0 and 1. On a CPU, this has a far cheaper backward pass than `clamp`."""
    return torch.nn.functional.hardtanh(values, 0, 1)


def from_8_bit(levels: Tensor) -> Tensor:
    """uint8 as float32 from 0 to 1, with the same bits on any device."""
    values = levels.float()
    # Given a plain number, CUDA would multiply by its reciprocal, which rounds differently.
    return values.div_(constant((255,), values))


def noise_series(length: int, device: torch.device) -> Tensor:
    """Standard normal numbers, with at least `length` of them after each of the `NOISE_STARTS`.

    Noise is read from one long series, because drawing it anew costs a fifth of a small detector's pass.
    """
    needed = NOISE_STARTS + length
    if device not in _noise_series or len(_noise_series[device]) < needed:
        # A longer series begins with the shorter one, so no result depends on what was asked for before.
        drawn = np.random.default_rng(0).standard_normal(needed, np.float32)
        with torch.inference_mode(False):
            _noise_series[device] = torch.from_numpy(drawn).to(device)
    return _noise_series[device]
