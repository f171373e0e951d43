"""Replaying a computation as a CUDA graph.

A pass through a small detector is a thousand small kernels, and Python takes longer to launch them than a
GPU takes to run them. A graph records them once and launches them together. It runs no Python, so it is
right only for work that never waits for the GPU, and whose changing numbers all come in as tensors.
"""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.weak import WeakIdKeyDictionary

from lookdown.acceleration.checking import or_step_aside, require_close
from lookdown.acceleration.fixed_shapes import FixedShapes
from lookdown.acceleration.nested import layout_of, map_tensors, tensors_in

_PLAIN_CALLS = 3
"""Shapes that come up less often are not worth a graph. These calls also fill the libraries' caches."""
_CHECKED_CALLS = 2
_TOLERANCE = 0.02
"""A GPU adds some gradients up in no fixed order, and bfloat16 magnifies the difference."""
_MOST_GRAPHS = 32


class UnrecordableError(Exception):
    """The work waits for the GPU or takes numbers from the CPU, as a two-stage detector does."""


class _Graph:
    """One recording, with the tensors that it reads and writes."""

    def __init__(self, work: Callable[[Any], Any], inputs: Any, stream: torch.cuda.Stream, pool: Any) -> None:
        recorded_inputs = map_tensors(Tensor.clone, inputs)
        self._inputs = tensors_in(recorded_inputs)
        self.graph = torch.cuda.CUDAGraph()
        watch = _Watch()
        with _on_side_stream(stream):
            # A failed capture can leave CUDA unusable, so a rehearsal first looks for what would fail it.
            try:
                with waits_refused(), watch:
                    work(recorded_inputs)
            except Exception as error:  # A user's detector may have wrapped PyTorch's error in its own.
                raise UnrecordableError(error) from error
            # Other threads, such as NCCL's, may go on calling CUDA meanwhile.
            with torch.cuda.graph(self.graph, pool, stream, capture_error_mode="thread_local"), watch:
                self._outputs = work(recorded_inputs)
        self._held = list(watch.read)
        """A graph knows only addresses. A cache that later dropped one of these would leave it dangling."""

    def __call__(self, inputs: Any) -> Any:
        for recorded, given in zip(self._inputs, tensors_in(inputs), strict=True):
            recorded.copy_(given)
        self.graph.replay()
        # The next replay of any graph in the pool may write over these.
        return map_tensors(Tensor.clone, self._outputs)


@dataclass
class _Case:
    """Calls whose inputs differ only in their tensors' values."""

    layout: object
    calls: int = 0
    graph: _Graph | None = None


class Replayer:
    """Runs work on one GPU, from a graph wherever that has proved to give the plain result."""

    def __init__(self, device: torch.device) -> None:
        self.active = False
        """Whether work should be handed to `run`: inside `replaying`, and while no check has failed."""
        self.shapes: dict[object, FixedShapes] = defaultdict(FixedShapes)
        """What the work's inputs are to be padded with, for each source of them."""
        self.replays = 0
        """How many calls a graph has answered alone."""
        self.refusal: str | None = None
        """Why graphs have been given up, if they have."""
        self._device = device
        self._cases: list[_Case] = []
        self._stream = torch.cuda.Stream(device)

    @contextmanager
    def replaying(self) -> Iterator[None]:
        """A block of many like calls. Its graphs and their memory are freed at its end."""
        self.active = self.refusal is None
        try:
            yield
        finally:
            self.active = False
            self.shapes.clear()
            self._cases = []

    def run[Inputs, Outputs](self, work: Callable[[Inputs], Outputs], inputs: Inputs) -> Outputs:
        """`work(inputs)`. Both are nests of tensors, and the inputs' other values must compare with `==`."""
        case = self._case_of((work, torch.is_grad_enabled(), layout_of(inputs)))
        case.calls += 1
        if case.graph and case.calls > _PLAIN_CALLS + _CHECKED_CALLS:
            self.replays += 1
            return case.graph(inputs)
        plain = work(inputs)
        with or_step_aside("CUDA graphs"):
            self._record_or_check(case, work, inputs, plain)
        return plain

    def _record_or_check(self, case: _Case, work: Callable[[Any], Any], inputs: Any, plain: Any) -> None:
        try:
            with torch.cuda.device(self._device):
                if case.graph:
                    # These are other inputs than were recorded, so a number that was frozen into it shows.
                    require_close(tensors_in(case.graph(inputs)), tensors_in(plain), _TOLERANCE)
                elif case.calls == _PLAIN_CALLS:
                    case.graph = self._recorded(work, inputs)
        except Exception as error:
            self.refusal = repr(error)
            self.active = False
            self._cases = []
            # Many detectors cannot be recorded. That is no fault, and needs no warning.
            if not isinstance(error, UnrecordableError):
                raise

    def _case_of(self, layout: object) -> _Case:
        for case in self._cases:
            if case.layout == layout:
                return case
        self._cases.append(_Case(layout))
        return self._cases[-1]

    def _recorded(self, work: Callable[[Any], Any], inputs: Any) -> _Graph | None:
        graphs = [case.graph for case in self._cases if case.graph]
        if len(graphs) == _MOST_GRAPHS:
            return None
        # They never run at the same time, so together they need only the memory of the largest.
        return _Graph(work, inputs, self._stream, pool=graphs[0].graph.pool() if graphs else None)


@contextmanager
def _on_side_stream(stream: torch.cuda.Stream) -> Iterator[None]:
    """CUDA cannot record its default stream. The other starts after that one's work, which then waits."""
    default = torch.cuda.current_stream()
    stream.wait_stream(default)
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        default.wait_stream(stream)


@contextmanager
def waits_refused() -> Iterator[None]:
    """In the block, whatever makes the CPU wait for a CUDA GPU raises an error."""
    before = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(action="ignore"):  # PyTorch warns that this may miss some waits.
        torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)


class _Watch(TorchDispatchMode):
    """Refuses copies from the CPU, and notes the tensors that are read without keeping them alive."""

    def __init__(self) -> None:
        super().__init__()
        self.read = WeakIdKeyDictionary()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        given = tensors_in((args, kwargs))
        result = func(*args, **(kwargs or {}))
        # A single number goes to a kernel as an argument, and is not copied.
        from_cpu = any(tensor.is_cpu and tensor.dim() for tensor in given)
        if from_cpu and not all(tensor.is_cpu for tensor in (*given, *tensors_in(result))):
            raise RuntimeError(f"{func} reads from the CPU's memory, which will not last until a replay")
        for tensor in given:
            self.read[tensor] = None
        return result
