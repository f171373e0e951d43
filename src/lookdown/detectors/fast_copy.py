"""A frozen copy of a detector, tuned for gradients with respect to its input. The original is not touched."""

import copy
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from lookdown.detectors.protocols import Candidates, Differentiable
from lookdown.errors import LookdownError

_PLAIN_NORMS = ("BatchNorm2d", "FrozenBatchNorm2d")


def networks_in(detector: object) -> Iterator[nn.Module]:
    """The detector itself, or the networks that a protocol object holds as attributes."""
    held = [detector] if isinstance(detector, nn.Module) else getattr(detector, "__dict__", {}).values()
    return (value for value in held if isinstance(value, nn.Module))


def frozen_copy(detector: Any) -> Any:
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


def fast_copy(detector: Differentiable, sample: Tensor, bfloat16: bool) -> Differentiable:
    """`sample` [1, 3, H, W] is traced, and checks the result. A bfloat16 copy is called under autocast."""
    fast = frozen_copy(detector)
    with torch.no_grad():
        expected = _fold_norms(fast, sample)
        # A convolution that also feeds something other than its norm cannot be folded.
        if not torch.allclose(_best_scores(fast, sample), expected, rtol=1e-2, atol=1e-4):
            fast = frozen_copy(detector)
    if hasattr(fast, "take_shortcuts"):
        fast.take_shortcuts()
    for network in networks_in(fast):
        for module in network.modules():
            if type(module) is nn.Conv2d:
                module.to(memory_format=torch.channels_last)
            if type(module) is nn.SiLU:
                module.inplace = False  # In place, it copies its input for the backward pass.
            if bfloat16 and type(module) in (nn.Conv2d, nn.Linear):
                module.bfloat16()
    return fast


def _best_scores(detector: Differentiable, images: Tensor) -> Tensor:
    scores = Candidates(*detector.candidates(images)).scores
    return torch.cat([scores.flatten(), scores.new_zeros(10)]).topk(10).values


def _fold_norms(detector: Differentiable, sample: Tensor) -> Tensor:
    """Fold each batch norm into the convolution that feeds it. Returns the scores from before."""
    modules = [module for network in networks_in(detector) for module in network.modules()]
    latest: list[Any] = [None, None]
    feeders: dict[nn.Module, set[Any]] = {}

    def note_output(conv: nn.Module, _: Any, output: Tensor) -> None:
        latest[:] = conv, output

    def note_input(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        feeders.setdefault(norm, set()).add(latest[0] if inputs[0] is latest[1] else None)

    hooks = [m.register_forward_hook(note_output) for m in modules if type(m) is nn.Conv2d]
    hooks += [m.register_forward_pre_hook(note_input) for m in modules if _is_plain_norm(m)]
    scores = _best_scores(detector, sample)
    for hook in hooks:
        hook.remove()
    foldable = {norm: convs.pop() for norm, convs in feeders.items() if len(convs) == 1 and None not in convs}
    for norm, conv in foldable.items():
        _fold(conv, norm)
    for parent in modules:
        for name, child in list(parent._modules.items()):
            if child in foldable:
                setattr(parent, name, nn.Identity())
    return scores


def _is_plain_norm(module: nn.Module) -> bool:
    has_all = all(getattr(module, name, None) is not None for name in ("weight", "bias", "running_var"))
    return has_all and type(module).__name__.endswith(_PLAIN_NORMS)


def _fold(conv: nn.Conv2d, norm: Any) -> None:
    gain = norm.weight * (norm.running_var + getattr(norm, "eps", 1e-5)).rsqrt()
    bias = norm.bias + gain * ((0 if conv.bias is None else conv.bias) - norm.running_mean)
    conv.weight = nn.Parameter(conv.weight * gain[:, None, None, None], requires_grad=False)
    conv.bias = nn.Parameter(bias, requires_grad=False)
