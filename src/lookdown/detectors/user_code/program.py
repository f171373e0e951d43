"""The program behind `file.py:function`: running it, and keying all that decides its answers."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from types import ModuleType
from typing import Any

from lookdown.detectors.user_code import notes
from lookdown.detectors.user_code.libraries import installed_key, is_users
from lookdown.detectors.user_code.scanning import scan
from lookdown.detectors.user_code.watching import Activity, watching
from lookdown.errors import LookdownError
from lookdown.runs.keys import file_key, key_of

_UNWATCHABLE = frozenset(["grpc", "multiprocessing", "pycurl", "rclpy", "tritonclient", "zmq"])
"""Libraries that reach other processes without Python's audit events showing it."""
_programs: list[Program] = []
"""Those whose modules Python may still hold, with the one that ran last at the end."""


class Program:
    """A user's Python file, with the modules that it imports and the files that it reads."""

    def __init__(self, file: Path) -> None:
        self.file = file.resolve()
        self._entry_name = f"lookdown_user_{file.stem}"
        self._modules: dict[str, ModuleType] = {}
        """The user's modules that were imported for it."""
        self._activity = Activity()
        self._stamps: dict[Path, tuple[int, int] | None] = {}
        """The time and size of each input when it was first used."""
        self._variables: dict[str, str] = {}
        """The environment variables that it names, as they were when it was first keyed."""
        self._keyed: tuple[str, set[Path]] | None = None
        """The key that was given out, and the inputs that it covers."""
        self._imported_before = dict(sys.modules)
        self._doubt: str | None = None

    def __deepcopy__(self, memo: Any) -> Program:
        return self

    def call(self, function: str) -> Any:
        """Run the file, as the user asked, and return what its function makes."""
        spec = importlib.util.spec_from_file_location(self._entry_name, self.file)
        if not self.file.is_file() or spec is None or spec.loader is None:
            raise LookdownError(f"{self.file} does not exist. Give file.py:function, with the file's path.")
        self._take_over_from_earlier_programs()
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            with self.running(), redirect_stdout(sys.stderr):
                spec.loader.exec_module(module)
                return getattr(module, function)()
        except Exception as error:
            raise LookdownError(
                f"{self.file}:{function} failed with {type(error).__name__}: {error}. It must be a function "
                "that takes no arguments and returns the detector."
            ) from error

    @contextmanager
    def running(self) -> Iterator[None]:
        """For every call into the user's code: it imports its own neighbours, and is watched."""
        if not _programs or _programs[-1] is not self:
            self._come_to_the_front()
        # Python's cache of bytecode misses an edit that is made within the same second.
        no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        imported = sys.modules.copy()
        try:
            with watching(self._activity):
                yield
        finally:
            sys.dont_write_bytecode = no_bytecode
            if len(sys.modules) != len(imported):
                self._modules |= {
                    name: sys.modules[name]
                    for name in sys.modules.keys() - imported
                    if _users_file(sys.modules[name])
                }
            self._note_new_inputs()

    def key(self) -> str:
        """Covers its modules, the files and environment variables that it uses, and all libraries."""
        mentions = scan({self._entry_name: self.file} | self._sources())
        inputs = ({*mentions.modules.values(), *mentions.files} | self._inputs()) - self._activity.written
        contents = sorted([path.name, _contents_key(path)] for path in inputs if path.exists())
        self._variables = {name: os.environ[name] for name in mentions.variables} | self._variables
        self._stamp_new(inputs)
        key = key_of(contents, self._variables, sys.version, installed_key())
        self._keyed = key, inputs
        shared = sorted(name for name in mentions.modules if self._is_the_callers(name))
        if shared:
            self._doubt = (
                f"uses {shared[0]}, which was imported before it and may have been changed in memory"
            )
        elif unwatchable := sorted(mentions.libraries & _UNWATCHABLE):
            self._doubt = f"uses {unwatchable[0]} to reach another process"
        elif notes.is_incomplete(key):
            self._doubt = "chooses what to read as it runs"
        elif self._has_changed():
            self._doubt = "has changed since it was opened"
        return key

    @property
    def doubt(self) -> str | None:
        """Why `key` does not cover all that decides its answers, as a phrase. None if it does."""
        return self._activity.outside_help or self._doubt

    def _sources(self) -> dict[str, Path]:
        return {name: file for name, module in self._modules.items() if (file := _users_file(module))}

    def _inputs(self) -> set[Path]:
        """What it writes itself, such as a log, is not an input."""
        return {*self._sources().values(), *self._activity.read} - self._activity.written

    def _note_new_inputs(self) -> None:
        inputs = self._inputs()
        self._stamp_new(inputs)
        if self._keyed:
            key, covered = self._keyed
            if inputs - covered or self._activity.outside_help:
                # Results are being stored under that key, so the next run must not take them.
                notes.mark_incomplete(key)
                self._keyed = None

    def _stamp_new(self, inputs: set[Path]) -> None:
        self._stamps |= {path: _stamp(path) for path in inputs - self._stamps.keys()}

    def _has_changed(self) -> bool:
        files = (path for path in self._stamps.keys() - self._activity.written if not path.is_dir())
        if any(_stamp(path) != self._stamps[path] for path in files):
            return True
        return any(os.environ.get(name) != value for name, value in self._variables.items())

    def _is_the_callers(self, name: str) -> bool:
        module = self._imported_before.get(name)
        return (
            name != self._entry_name
            and module is not None
            and module is sys.modules.get(name)
            and self._modules.get(name) is not module
        )

    def _take_over_from_earlier_programs(self) -> None:
        """Python imports a module once, so an edit since an earlier opening would not take effect."""
        importlib.invalidate_caches()
        for earlier in list(_programs):
            if earlier._has_changed():
                earlier._unload(set(earlier._modules))
                _programs.remove(earlier)
            elif earlier.file.parent == self.file.parent and earlier._modules:
                # They will not run again, so what they did as they started counts for this program too.
                self._modules |= earlier._modules
                self._activity.read |= earlier._activity.read
                self._activity.written |= earlier._activity.written
                self._activity.outside_help = self._activity.outside_help or earlier._activity.outside_help

    def _come_to_the_front(self) -> None:
        """Two detectors in different folders may each have a `utils.py`."""
        folder = self.file.parent
        for other in _programs:
            if other.file.parent != folder:
                other._unload({name for name in other._modules if _is_in(folder, name)})
        sys.modules.update(self._modules)
        # As when Python runs a script, its neighbours can be imported. They go after the libraries, so
        # that a file such as onnx.py does not hide one, and before the other programs' neighbours.
        others = {str(other.file.parent) for other in _programs} - {str(folder)}
        later = [entry for entry in sys.path if entry in others]
        sys.path[:] = [entry for entry in sys.path if entry not in others]
        sys.path += later if str(folder) in sys.path else [str(folder), *later]
        _programs[:] = [*(other for other in _programs if other is not self), self]

    def _unload(self, names: set[str]) -> None:
        for name in names:
            if sys.modules.get(name) is self._modules[name]:
                del sys.modules[name]


def _users_file(module: object) -> Path | None:
    name = vars(module).get("__file__") if isinstance(module, ModuleType) else None
    return file if name and (file := Path(name).resolve()).is_file() and is_users(file) else None


def _is_in(folder: Path, module_name: str) -> bool:
    top = module_name.partition(".")[0]
    return (folder / f"{top}.py").is_file() or (folder / top).is_dir()


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_mtime_ns, path.stat().st_size) if path.exists() else None


def _contents_key(path: Path) -> str:
    if path.is_dir():
        return key_of(sorted(each.name for each in path.iterdir()))
    return file_key(path) if path.is_file() and os.access(path, os.R_OK) else ""
