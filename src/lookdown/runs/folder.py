"""The run folder. A step is kept under a key made of its settings and inputs, and is done only once."""

import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from lookdown import progress
from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.runs import workers
from lookdown.runs.atomic import check_version, check_writable, read_json, remove, write_bytes, write_json
from lookdown.runs.keys import key_of

FORMAT_VERSION = 1
RESULTS = "results.json"
TABLE = "results.csv"
REPORT = "report.html"
PATCHES = "patches"
SUMMARY = "summary.md"
COMPARABLE = "comparable.json"
STEP_RECORD = "step.json"
_MARKER = "run.json"


class Step(NamedTuple):
    """A finished step: the folder with its files, and the JSON that its work returned."""

    folder: Path
    result: Any


class RunFolder:
    """An open run folder, which does each step once and keeps it."""

    def __init__(self, path: Path, environment: Json, also_in: Sequence[Path] = ()) -> None:
        self.path = path
        self.environment = environment
        self.also_in = also_in
        """Other run folders, whose finished steps are copied in place of being done again."""
        self.steps: dict[str, Json] = {}
        """The steps that this run has used, by folder name."""
        self._locks: Path | None = None

    def share(self, locks: Path) -> None:
        """Other processes use this folder too. With the locks kept in `locks`, no two do the same step."""
        self._locks = locks

    def note_steps(self, used: dict[str, Json]) -> None:
        """Add the steps that another process has used. One that any process did counts as not reused."""
        for name, step in used.items():
            if name not in self.steps or not step["reused"]:
                self.steps[name] = step

    def step(self, kind: str, key: str, title: str, work: Callable[[Path], Any]) -> Step:
        """`work` writes into the given folder, where it may find a checkpoint, and returns JSON."""
        folder = self._folder_of(kind, key)
        with FileLock(self._locks / folder.name) if self._locks else nullcontext():
            self._copy_in(folder)
            # The record is written last, so it marks the step as whole.
            reused = (folder / STEP_RECORD).exists()
            workers.gathered(None, f"{'reusing' if reused else 'starting'} {folder.name}")
            if not reused:
                started = time.monotonic()
                result = work(folder)
                how = {"seconds": round(time.monotonic() - started, 2), "environment": self.environment}
                write_json(folder / STEP_RECORD, how | {"result": result})
        record = read_json(folder / STEP_RECORD)
        used = {"title": title, "seconds": record["seconds"], "reused": reused}
        if record["environment"] != self.environment:
            used["environment"] = record["environment"]
        self.steps.setdefault(folder.name, used)
        return Step(folder, record["result"])

    def has_step(self, kind: str, key: str) -> bool:
        """Whether that step is finished."""
        return (self._folder_of(kind, key) / STEP_RECORD).exists()

    def _folder_of(self, kind: str, key: str) -> Path:
        return self.path / "steps" / f"{kind}-{key_of(key, self.environment.get('lookdown'))}"

    def _copy_in(self, step: Path) -> None:
        for other in (run / "steps" / step.name for run in self.also_in):
            wanted = (other / STEP_RECORD).exists() and not (step / STEP_RECORD).exists()
            # Every worker must have looked before the first one writes.
            if workers.gathered(wanted, f"looking for {step.name}")[0]:
                files = [file for file in other.rglob("*") if file.is_file()]
                for file in sorted(files, key=lambda file: file.name == STEP_RECORD):
                    write_bytes(step / file.relative_to(other), file.read_bytes())

    def publish(self, results: Json, files: dict[str, bytes]) -> None:
        """Write the results, after putting any different ones that were there under earlier/."""
        outdated = []
        if (self.path / RESULTS).exists() and (key := read_results(self.path)["key"]) != results["key"]:
            named = [self.path / name for name in (RESULTS, TABLE, REPORT, SUMMARY, COMPARABLE)]
            outdated = [file for file in (*named, *self.path.glob(f"{PATCHES}/*.png")) if file.exists()]
            for file in outdated:
                kept = self.path / "earlier" / key / file.relative_to(self.path)
                if not kept.exists():
                    write_bytes(kept, file.read_bytes())
            progress.say(f"The results that were in {self.path} are now in {self.path / 'earlier' / key}.")
        for name, content in files.items():
            write_bytes(self.path / name, content)
        for file in set(outdated) - {self.path / name for name in (RESULTS, *files)}:
            remove(file)
        write_json(self.path / RESULTS, {"format_version": FORMAT_VERSION, **results})


def check_run_folder(path: Path) -> None:
    """Refuse a place that holds something else."""
    if (path / _MARKER).exists():
        check_version(read_json(path / _MARKER), FORMAT_VERSION, path / _MARKER)
    elif path.is_file() or (path.exists() and any(not p.name.startswith(".") for p in path.iterdir())):
        raise LookdownError(f"{path} already holds something that is not a lookdown run. Give another --out.")


@contextmanager
def exclusive(lock: Path, guarded: Path) -> Iterator[None]:
    """The operating system frees the lock when its holder dies, so a kill leaves nothing to clear up."""
    check_writable(lock)

    def take() -> None:
        try:
            held.enter_context(FileLock(lock).acquire(timeout=0))
        except Timeout as error:
            raise LookdownError(
                f"Another run is using {guarded}. Wait for it, or give another --out."
            ) from error

    with ExitStack() as held:
        workers.by_the_first(take)
        yield


@contextmanager
def reserved(file: Path) -> Iterator[None]:
    """Keeps a second command from making the same file, which the slower of the two would replace."""
    lock = file.with_name(f".{file.name}.lock")
    with exclusive(lock, file):
        try:
            yield
        finally:
            # It would litter the user's folder. On Windows, filelock removes it.
            if workers.rank() == 0 and sys.platform != "win32":
                lock.unlink(missing_ok=True)


@contextmanager
def open_run(path: Path, environment: Json, also_in: Sequence[Path] = ()) -> Iterator[RunFolder]:
    """Make or reopen a run folder, and keep other commands out of it for the block."""
    check_run_folder(path)
    with exclusive(path / ".lock", path):
        for leftover in path.rglob(".*.partial"):
            remove(leftover)
        if not (path / _MARKER).exists():
            write_json(path / _MARKER, {"format_version": FORMAT_VERSION})
        yield RunFolder(path, environment, also_in)


def read_results(path: Path) -> Json:
    """A finished run's results.json."""
    if not (path / RESULTS).exists():
        raise LookdownError(
            f"{path} has no {RESULTS}. Give a finished run; the command that began a run resumes it."
        )
    results = read_json(path / RESULTS)
    check_version(results, FORMAT_VERSION, path / RESULTS)
    return results
