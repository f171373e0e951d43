"""Folding each frozen batch norm into the convolution that feeds it."""

from typing import Any

import torch
from torch import Tensor, nn

from lookdown.acceleration.checking import or_step_aside, require_close
from lookdown.detectors.copying import frozen_copy, modules_in
from lookdown.detectors.protocols import Candidates, Differentiable

_NORMS = ("BatchNorm2d", "FrozenBatchNorm2d")
"""How their class names end. torchvision, timm and transformers each have a frozen one of their own."""
_SCORES_COMPARED = 10


@torch.no_grad()
def with_norms_folded(detector: Differentiable, sample: Tensor) -> Differentiable:
    """A frozen copy. It is left unfolded if folding changes its scores on `sample`.

    That happens where a convolution also feeds something other than its norm.
    """
    with or_step_aside("folded batch norms"):
        folded = frozen_copy(detector)
        if any(map(_is_norm, modules_in(folded))):
            feeders, expected = _trace(folded, sample)
            for norm, convolution in feeders.items():
                _fold(convolution, norm)
            for parent in modules_in(folded):
                for name, child in list(parent._modules.items()):
                    if child in feeders:
                        setattr(parent, name, nn.Identity())
            require_close([_best_scores(folded, sample)], [expected], tolerance=1e-2)
        return folded
    return frozen_copy(detector)


def _best_scores(detector: Differentiable, images: Tensor) -> Tensor:
    scores = Candidates(*detector.candidates(images)).scores
    return torch.cat([scores.flatten(), scores.new_zeros(_SCORES_COMPARED)]).topk(_SCORES_COMPARED).values


def _trace(detector: Differentiable, sample: Tensor) -> tuple[dict[nn.Module, nn.Conv2d], Tensor]:
    """The norms that are always fed straight from one convolution, and the detector's best scores."""
    latest: dict[int, tuple[nn.Conv2d, Tensor]] = {}
    feeders: dict[nn.Module, set[Any]] = {}

    def note_output(convolution: Any, _: Any, output: Tensor) -> None:
        latest.clear()
        latest[id(output)] = convolution, output  # The output is held, so that its id stays its own.

    def note_input(norm: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        convolution, _ = latest.get(id(inputs[0]), (None, None))
        feeders.setdefault(norm, set()).add(convolution)

    modules = modules_in(detector)
    hooks = [module.register_forward_hook(note_output) for module in modules if type(module) is nn.Conv2d]
    hooks += [module.register_forward_pre_hook(note_input) for module in modules if _is_norm(module)]
    scores = _best_scores(detector, sample)
    for hook in hooks:
        hook.remove()
    return {norm: fed.pop() for norm, fed in feeders.items() if len(fed) == 1 and None not in fed}, scores


def _is_norm(module: nn.Module) -> bool:
    if not type(module).__name__.endswith(_NORMS):
        return False
    return {"weight", "bias", "running_mean", "running_var"} <= module.state_dict().keys()


def _fold(convolution: nn.Conv2d, norm: Any) -> None:
    epsilon = vars(norm).get("eps", 1e-5)  # transformers' frozen norms have it in their code.
    gain = norm.weight * (norm.running_var + epsilon).rsqrt()
    bias = norm.bias + gain * ((0 if convolution.bias is None else convolution.bias) - norm.running_mean)
    convolution.weight = nn.Parameter(convolution.weight * gain[:, None, None, None], requires_grad=False)
    convolution.bias = nn.Parameter(bias, requires_grad=False)
