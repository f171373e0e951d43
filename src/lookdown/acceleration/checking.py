"""Trying a speed trick, and comparing it with the plain computation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from lookdown import progress

Computation = Callable[..., Sequence[Tensor]]


class DisagreementError(Exception):
    """A trick gave other numbers than the plain model."""


@contextmanager
def or_step_aside(trick: str) -> Iterator[None]:
    """The block checks a trick and, as its last act, turns it on. If anything fails, the trick stays off."""
    try:
        yield
    except Exception as error:  # A changed library can raise anything.
        progress.say(
            f"Running more slowly, without {trick}, which failed its check ({type(error).__name__})."
        )


def require_close(ours: Sequence[Tensor], plain: Sequence[Tensor], tolerance: float = 1e-3) -> None:
    """Each of ours must differ from the plain one by no more than `tolerance` of the plain one's norm."""
    for first, second in zip(ours, plain, strict=True):
        if first.shape != second.shape:
            raise DisagreementError
        if not (first.float() - second.float()).norm() <= tolerance * second.float().norm() + 1e-9:
            raise DisagreementError


def require_same(ours: Computation, plain: Computation, inputs: Sequence[Tensor]) -> None:
    """The two must give the same outputs for these inputs, and the same gradients with respect to them."""
    require_close(outputs_and_gradients(ours, inputs), outputs_and_gradients(plain, inputs))


def outputs_and_gradients(compute: Computation, inputs: Sequence[Tensor]) -> list[Tensor]:
    """The gradients are of a randomly weighted sum of the outputs, so that errors cannot cancel."""
    inputs = [each.detach().requires_grad_() for each in inputs]
    with torch.enable_grad():
        outputs = compute(*inputs)
        total = sum((output.float() * noise(*output.shape, device=output.device)).sum() for output in outputs)
        gradients = torch.autograd.grad(torch.as_tensor(total), inputs, materialize_grads=True)
    return [*(output.detach() for output in outputs), *gradients]


def noise(*shape: int, device: torch.device) -> Tensor:
    """Normal values that are the same on every call, and leave the caller's random generator alone."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)
