"""Sharing one command among the processes that torchrun starts.

Every worker runs the same code in the same order and sees the same files. They meet only here. With one
process, each function does the plain thing.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from lookdown.errors import LookdownError

if TYPE_CHECKING:
    from torch import Tensor

# One worker may tile a huge scene while the others wait.
_PATIENCE = timedelta(hours=12)
_group: Any = None


@contextmanager
def sharing_work() -> Iterator[None]:
    """Under torchrun, share the work of the calls in this block. Every process must make the same calls."""
    global _group
    if _group is not None or int(os.environ.get("WORLD_SIZE", 1)) == 1 or "RANK" not in os.environ:
        yield
        return
    import torch
    from torch import distributed

    if gpus := torch.cuda.device_count():
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)) % gpus)
    backend = _backend(gpus)
    ours = not distributed.is_initialized()
    if ours:
        # torchrun's store outlives a restart, and still holds the dead workers' addresses.
        store, own_rank, world_size = next(distributed.rendezvous("env://"))
        store = distributed.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
        distributed.init_process_group(
            backend, timeout=_PATIENCE, store=store, rank=own_rank, world_size=world_size
        )
    _group = distributed.group.WORLD if ours else distributed.new_group(backend=backend, timeout=_PATIENCE)
    try:
        yield
    finally:
        group, _group = _group, None
        distributed.destroy_process_group(None if ours else group)


def _backend(gpus: int) -> str:
    """NCCL needs a GPU for each worker, and some builds of PyTorch lack it, such as those for Windows."""
    from torch import distributed

    one_each = gpus >= int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return "cpu:gloo,cuda:nccl" if one_each and distributed.is_nccl_available() else "gloo"


def count() -> int:
    """How many workers share the command."""
    return 1 if _group is None else _group.size()


def rank() -> int:
    """This worker's number, from 0."""
    return 0 if _group is None else _group.rank()


def require_alone(command: str) -> None:
    """Refuses a command that cannot be shared."""
    if count() > 1:
        raise LookdownError(f"`{command}` works in one process. Run it without torchrun.")


def own_share[Item](items: Sequence[Item]) -> Sequence[Item]:
    """The items that fall to this worker."""
    return items[rank() :: count()]


def gathered[Item](value: Item, occasion: str) -> list[Item]:
    """Every worker's value, in their order. They must all have come on the same occasion."""
    if _group is None:
        return [value]
    values: list[Any] = [None] * count()
    with _together() as distributed:
        distributed.all_gather_object(values, (occasion, value), _group)
    if len(occasions := {each for each, _ in values}) > 1:
        raise LookdownError(
            f"The workers are out of step ({'; '.join(sorted(occasions))}). Give them all the same command, "
            "the same files, and an --out on a file system that they share."
        )
    return [each for _, each in values]


def summed(tensors: Sequence[Tensor]) -> None:
    """Replaces each by its sum over the workers."""
    if _group is None:
        return
    import torch

    flat = torch.cat([tensor.flatten().float() for tensor in tensors])
    with _together() as distributed:
        distributed.all_reduce(flat, group=_group)
    for tensor, part in zip(tensors, flat.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(part.view(tensor.shape))


def as_the_first_has(tensors: Sequence[Tensor]) -> None:
    """Replaces each by the first worker's."""
    if rank() != 0:
        for tensor in tensors:
            tensor.zero_()
    if tensors:
        summed(tensors)


def by_the_first(change: Callable[[], object]) -> None:
    """The first worker changes files while the others wait, so that all see the same before and after."""
    gathered(None, "about to write")
    refusal = None
    try:
        if rank() == 0:
            change()
    except LookdownError as error:
        refusal = error
    if refusal := gathered(refusal, "written")[0]:
        raise refusal


@contextmanager
def _together() -> Iterator[Any]:
    from torch import distributed

    try:
        yield distributed
    except RuntimeError as error:
        raise LookdownError(
            "The workers lost touch, as when one is killed. Finished work is kept, and the same command "
            f"carries on from it. PyTorch says: {str(error).splitlines()[0]}"
        ) from error
