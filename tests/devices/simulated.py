"""A GPU simulated on the CPU, so that the GPU's code runs, with real values, on a machine that has none.

Its tensors are CPU tensors with a mark on their storage. It keeps PyTorch's rules for devices: it refuses to
mix marked and plain tensors, to hand a marked one to NumPy, and float64 on MPS. It notes each call that would
make the CPU wait. Its graphs replay the recorded operators on the recorded memory, and run no other Python.

It knows nothing of real kernels, their rounding or their speed, nor of streams.
"""

import threading
import traceback
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

import pytest
import torch
import torch._dynamo  # PyTorch would import it later, and it would take the stand-ins for its own functions.
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from lookdown.detectors.feeding import kept_on
from lookdown.detectors.hardware import memory_of

_READS_BACK = {
    *("item", "tolist", "equal", "allclose", "__bool__", "__int__", "__float__", "__index__", "__contains__"),
    *("nonzero", "argwhere", "masked_select", "unique", "bincount", "nms", "numpy"),
}
_FROM_VALUES = {"tensor", "as_tensor", "new_tensor", "asarray"}
_TAKES_BOTH = {"expand_as", "view_as", "reshape_as", "_has_compatible_shallow_copy_type", "__set__"}
_CPU = torch.device("cpu")


def _tensors(*nests):
    found = []
    for each in nests:
        if isinstance(each, Tensor):
            found.append(each)
        elif isinstance(each, list | tuple):
            found += _tensors(*each)
    return found


def _mark(tensor):
    """Either `gpu`, `pinned` or None. It lies on the storage, so that views share it."""
    with torch._C.DisableTorchFunction():
        return vars(tensor.untyped_storage()).get("mark")


def _set_mark(tensor, mark):
    tensor.untyped_storage().mark = mark
    return tensor


def _on_gpu(tensor):
    return _mark(tensor) == "gpu"


class SimulatedGpu:
    """The device, with what it has been made to do."""

    def __init__(self, kind, memory_bytes):
        self.device = torch.device(kind, 0)
        self.memory_bytes = memory_bytes
        self.waits = []
        """Where each call was made that a real GPU would have made the CPU wait for."""
        self.sync_debug_mode = 0
        self.capturing = False
        self.call = threading.local()
        """While a thread is inside a call on the GPU, `cpu_inputs` are those of its inputs on the CPU."""

    def wait(self, name):
        if self.capturing or self.sync_debug_mode:
            raise RuntimeError(f"{name} is a synchronizing CUDA operation")
        frames = (frame for frame, _ in traceback.walk_stack(None))
        caller = next(each for each in frames if each.f_code.co_filename != __file__)
        self.waits.append(f"{name} at {caller.f_code.co_filename}:{caller.f_lineno}")

    def is_cpu(self, tensor):
        """Within a call on the GPU, what it makes along the way has no mark, and is on the GPU too."""
        cpu_inputs = vars(self.call).get("cpu_inputs")
        return not _on_gpu(tensor) if cpu_inputs is None else any(tensor is each for each in cpu_inputs)

    @contextmanager
    def running(self, cpu_inputs):
        self.call.cpu_inputs = cpu_inputs
        try:
            yield
        finally:
            self.call.cpu_inputs = None


class _DeviceRules(TorchFunctionMode):
    def __init__(self, gpu):
        super().__init__()
        self.gpu = gpu

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        name = func.__name__.removesuffix(".default")
        if name == "__get__":
            return self._attribute(func, args[0])
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, args[0], args[1:], kwargs)
        if kwargs.pop("pin_memory", False):
            return _set_mark(func(*args, **kwargs), "pinned")
        given = args[:1] if name == "__deepcopy__" else _tensors(*args, *kwargs.values())
        on_cpu = [tensor for tensor in given if not _on_gpu(tensor)]
        if kwargs.get("device") is not None and name != "_parse_to":
            if torch.device(kwargs["device"]).type == self.gpu.device.type:
                return self._made(func, name, args, kwargs | {"device": _CPU})
            return func(*args, **kwargs)
        if len(on_cpu) == len(given):
            return func(*args, **kwargs)
        if name == "new_tensor":
            return self._made(func, name, args, kwargs)
        self._check(name, args, kwargs, on_cpu)
        if name == "numpy":
            return args[0].detach().numpy().copy()
        with self.gpu.running(on_cpu):
            result = func(*args, **kwargs)
        for tensor in _tensors(result):
            if not any(tensor is each for each in on_cpu):
                self._placed(tensor)
        return result

    def _attribute(self, getter, tensor):
        value, name = getter(tensor), getter.__self__.__name__
        if name not in ("device", "is_cuda", "is_mps", "grad") or not _on_gpu(tensor):
            return value
        if name == "grad":
            return value if value is None else self._placed(value)
        return self.gpu.device if name == "device" else name == f"is_{self.gpu.device.type}"

    def _placed(self, tensor):
        if tensor.dtype == torch.float64 and self.gpu.device.type == "mps":
            raise TypeError("MPS has no float64")
        return _set_mark(tensor, "gpu")

    def _made(self, func, name, args, kwargs):
        if kwargs.get("generator") is not None:
            raise RuntimeError(f"{name} was given a CPU's generator for a GPU")
        values = args[-1] if name in _FROM_VALUES else None
        if values is not None and not (isinstance(values, Tensor) and _on_gpu(values)):
            self.gpu.wait(name)
            return self._placed(func(*args, **kwargs).clone())
        with self.gpu.running([]):
            return self._placed(func(*args, **kwargs))

    def _moved(self, name, tensor, args, kwargs):
        copy = kwargs.pop("copy", False)
        args = {"cpu": [_CPU], "cuda": [self.gpu.device]}.get(name, args)
        if args and isinstance(args[0], Tensor):
            args = [self.gpu.device if _on_gpu(args[0]) else _CPU, args[0].dtype, *args[1:]]
        device, dtype, non_blocking, layout = torch._C._nn._parse_to(*args, **kwargs)
        to_gpu = device.type == self.gpu.device.type if device else _on_gpu(tensor)
        crosses = to_gpu != _on_gpu(tensor)
        if crosses and non_blocking and not (to_gpu and self.gpu.device.type == "cuda"):
            raise RuntimeError("Nothing makes sure that this copy is done before its memory is used")
        if crosses and not (non_blocking and _mark(tensor) == "pinned"):
            self.gpu.wait(name)
        options = {"copy": copy or crosses, "memory_format": layout or torch.preserve_format}
        if not to_gpu:
            return tensor.to(device or tensor.device, dtype or tensor.dtype, **options)
        with self.gpu.running([tensor] if crosses else []):
            return self._placed(tensor.to(dtype or tensor.dtype, **options))

    def _check(self, name, args, kwargs, on_cpu):
        """Of a call that has a tensor on the GPU."""
        if name == "__array__" or (name == "numpy" and not kwargs.get("force")):
            raise TypeError("can't convert a GPU's tensor to numpy")
        if name in ("__getitem__", "__setitem__"):
            if not _on_gpu(args[0]) and any(map(_on_gpu, _tensors(args[1]))):
                raise RuntimeError("a CPU's tensor is indexed by a GPU's")
            if any(map(_index_waits, args[1] if isinstance(args[1], tuple) else [args[1]])) or on_cpu:
                self.gpu.wait(name)
        elif name in _READS_BACK or (name == "where" and len(args) == 1) or (name == "copy_" and on_cpu):
            self.gpu.wait(name)
        elif name not in _TAKES_BOTH and any(tensor.dim() for tensor in on_cpu):
            raise RuntimeError(f"{name} expected all tensors to be on the same device")


def _index_waits(index):
    """A mask's count is read back, and a list or an array is sent."""
    if isinstance(index, Tensor):
        return index.dtype == torch.bool
    return not (index is None or index is ... or isinstance(index, int | slice))


class _Graph(TorchDispatchMode):
    """Stands for `torch.cuda.CUDAGraph`. It records while it is entered."""

    def __init__(self):
        super().__init__()
        self.recorded = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        with torch._C.DisableTorchFunction():
            # Aliases keep today's shapes, and share the memory.
            given = tree_map_only(Tensor, Tensor.detach, (args, kwargs or {}))
            result = func(*args, **(kwargs or {}))
            if not func.is_view and torch.Tag.inplace_view not in func.tags:
                self.recorded.append((func, given, [each.detach() for each in _tensors(result)]))
        return result

    def replay(self):
        with torch._C.DisableTorchFunction(), torch.no_grad():
            for func, (args, kwargs), outputs in self.recorded:
                for output, result in zip(outputs, _tensors(func(*args, **kwargs)), strict=True):
                    output.copy_(result)

    def pool(self):
        return None


class _Stream:
    """All work is done at once, so there is nothing to wait for."""

    def __init__(self, device=None):
        self.device = device

    def wait_stream(self, other):
        pass


def _stand_ins(gpu):
    """For the functions of `torch.cuda` and `torch.mps`."""

    @contextmanager
    def capture(graph, *_, **__):
        gpu.capturing = True
        try:
            with graph:
                yield
        finally:
            gpu.capturing = False

    shared = {
        "synchronize": lambda *_: None,
        "manual_seed": lambda seed: None,
        "get_rng_state": lambda device: None,
        "set_rng_state": lambda state, device: None,
    }
    if gpu.device.type == "mps":
        return shared | {"recommended_max_memory": lambda: gpu.memory_bytes}
    return shared | {
        "device_count": lambda: 1,
        "current_device": lambda: 0,
        "device": lambda device: nullcontext(),
        "get_device_name": lambda device: "simulated GPU",
        "get_device_capability": lambda device: (9, 0),
        "get_device_properties": lambda device: SimpleNamespace(total_memory=gpu.memory_bytes),
        "Stream": _Stream,
        "current_stream": _Stream,
        "stream": lambda stream: nullcontext(),
        "CUDAGraph": _Graph,
        "graph": capture,
        "get_sync_debug_mode": lambda: gpu.sync_debug_mode,
        "set_sync_debug_mode": lambda mode: vars(gpu).update(sync_debug_mode=mode),
    }


@contextmanager
def simulated_gpu(kind="cuda", memory_bytes=16_000_000_000):
    """In the block, `--device cuda` or `--device mps` names the simulated GPU."""
    gpu = SimulatedGpu(kind, memory_bytes)
    run_thread, start_autocast = threading.Thread.run, torch.autocast.__init__

    def run_under_the_rules(thread):
        with _DeviceRules(gpu):
            run_thread(thread)

    def autocast_on_cpu(block, device_type, *args, **kwargs):
        start_autocast(block, "cpu", *args, **kwargs)

    memory_of.cache_clear()
    with pytest.MonkeyPatch.context() as patched:
        for name, stand_in in _stand_ins(gpu).items():
            patched.setattr(torch.get_device_module(kind), name, stand_in)
        patched.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        patched.setattr(threading.Thread, "run", run_under_the_rules)
        patched.setattr(torch.autocast, "__init__", autocast_on_cpu)
        patched.setattr(Tensor, "is_cpu", property(gpu.is_cpu), raising=False)
        try:
            with _DeviceRules(gpu):
                yield gpu
        finally:
            kept_on.cache_clear()
            memory_of.cache_clear()
