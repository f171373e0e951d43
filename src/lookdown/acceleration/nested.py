"""Reaching the tensors in a nest of tuples, lists, dicts and dataclasses."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from typing import Any

from torch import Tensor


def tensors_in(nest: Any) -> list[Tensor]:
    """In a fixed order."""
    if isinstance(nest, Tensor):
        return [nest]
    return [tensor for part in (_parts(nest) or {}).values() for tensor in tensors_in(part)]


def map_tensors(function: Callable[[Tensor], Tensor], nest: Any) -> Any:
    """The same nest, with the function applied to each tensor."""
    if isinstance(nest, Tensor):
        return function(nest)
    parts = _parts(nest)
    if parts is None:
        return nest
    mapped = {key: map_tensors(function, part) for key, part in parts.items()}
    if isinstance(nest, dict):
        return mapped
    if type(nest) in (list, tuple):
        return type(nest)(mapped.values())
    return type(nest)(*mapped.values())


def layout_of(nest: Any) -> object:
    """Equal for two nests that differ only in the values of their tensors."""
    if isinstance(nest, Tensor):
        return nest.shape, nest.dtype, nest.device
    parts = _parts(nest)
    return nest if parts is None else [(key, layout_of(part)) for key, part in parts.items()]


def _parts(nest: Any) -> dict[Any, Any] | None:
    """None for a single value. So is a dataclass that compares by identity, such as an open detector."""
    if isinstance(nest, dict):
        return nest
    if isinstance(nest, list | tuple):
        return dict(enumerate(nest))
    if is_dataclass(nest) and type(nest).__eq__ is not object.__eq__:
        return {field.name: vars(nest)[field.name] for field in fields(nest)}
    return None
