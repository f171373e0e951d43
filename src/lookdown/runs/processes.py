"""Doing a run's independent tasks side by side, each in a process with one thread.

A small network's pass is hundreds of short operations, which PyTorch's threads share badly and Python's
cannot share at all. Forked processes start with the open detector and data, so nothing is loaded twice.
Tasks hand their work on through the run folder.
"""

import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from graphlib import TopologicalSorter
from multiprocessing.queues import SimpleQueue
from pathlib import Path
from typing import Any, NamedTuple

import torch

from lookdown import progress
from lookdown.records import Json
from lookdown.runs import workers
from lookdown.runs.folder import RunFolder

CONTAINER_MEMORY = Path("/sys/fs/cgroup/memory.max")
_MOST_PROCESSES = 8
_BYTES_A_PROCESS = 3_000_000_000
_MESSAGES_EVERY_S = 0.2


class _Duty(NamedTuple):
    """What a forked process works with."""

    do: Callable[[Any], Any]
    run: RunFolder


_duty: _Duty | None = None


def processes_allowed() -> int:
    """One for each thread that PyTorch may use, as far as the memory goes. Only Linux forks safely."""
    if sys.platform != "linux" or workers.count() > 1 or multiprocessing.current_process().daemon:
        return 1
    return max(min(torch.get_num_threads(), _MOST_PROCESSES, _memory_bytes() // _BYTES_A_PROCESS), 1)


def _memory_bytes() -> int:
    """The machine's memory, or a container's limit if that is lower."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    # Without a limit the file is missing, or says "max".
    limit = CONTAINER_MEMORY.read_text().strip() if CONTAINER_MEMORY.exists() else ""
    return min(int(limit), installed) if limit.isdecimal() else installed


def do_all[Task: Hashable, Result](
    after: Mapping[Task, Sequence[Task]],
    do: Callable[[Task], Result],
    run: RunFolder,
    processes: int,
    title: str,
) -> dict[Task, Result]:
    """Do every task. `after` lists each behind those that it must wait for.

    With several processes, what `do` changes in memory stays in its own process, and its result is pickled.
    """
    done: dict[Task, Result] = {}

    def finishing() -> Iterator[tuple[Task, Result]]:
        if processes > 1 and len(after) > 1:
            try:
                yield from _side_by_side(after, do, run, min(processes, len(after)))
            except BrokenProcessPool:
                progress.say("A process was killed, perhaps for want of memory. Carrying on in one process.")
        yield from ((task, do(task)) for task in after if task not in done)

    for task, result in progress.track(finishing(), title, len(after), alike=False):
        done[task] = result
    return {task: done[task] for task in after}


def _side_by_side[Task: Hashable, Result](
    after: Mapping[Task, Sequence[Task]], do: Callable[[Task], Result], run: RunFolder, processes: int
) -> Iterator[tuple[Task, Result]]:
    """Each task with its result, as it finishes."""
    order = TopologicalSorter(after)
    order.prepare()
    urgency = _urgency(after)
    ready: list[Task] = []
    running: dict[Future[tuple[Result, dict[str, Json]]], Task] = {}
    with _forked(_Duty(do, run), processes) as (pool, messages):
        while order.is_active():
            ready = sorted([*ready, *order.get_ready()], key=urgency.__getitem__)
            while ready and len(running) < processes:
                task = ready.pop()
                running[pool.submit(_do_one, task)] = task
            finished, _ = wait(running, _MESSAGES_EVERY_S, FIRST_COMPLETED)
            while not messages.empty():
                progress.say(messages.get())
            for future in finished:
                task = running.pop(future)
                result, steps = future.result()
                run.note_steps(steps)
                order.done(task)
                yield task, result


def _urgency[Task: Hashable](after: Mapping[Task, Sequence[Task]]) -> dict[Task, tuple[int, int]]:
    """The task with the longest chain of others waiting on it goes first, and then the one listed first."""
    chain = dict.fromkeys(after, 0)
    for task in reversed(list(after)):
        for earlier in after[task]:
            chain[earlier] = max(chain[earlier], chain[task] + 1)
    return {task: (chain[task], -number) for number, task in enumerate(after)}


@contextmanager
def _forked(duty: _Duty, processes: int) -> Iterator[tuple[ProcessPoolExecutor, SimpleQueue[str]]]:
    """The processes end with the block, or with this process if it is killed."""
    context = multiprocessing.get_context("fork")
    messages: SimpleQueue[str] = context.SimpleQueue()
    watched_end, held_end = os.pipe()
    with (
        tempfile.TemporaryDirectory(prefix="lookdown-") as locks,
        ProcessPoolExecutor(
            processes, context, _take_up, (duty, Path(locks), messages, watched_end, held_end)
        ) as pool,
    ):
        try:
            yield pool, messages
            pool.shutdown()
        finally:
            os.close(held_end)
            os.close(watched_end)


def _take_up(duty: _Duty, locks: Path, messages: SimpleQueue[str], watched_end: int, held_end: int) -> None:
    """The first thing that a forked process does."""
    global _duty
    _duty = duty
    duty.run.share(locks)
    # The parent's thread pools were not copied by the fork, and waiting for them would never end.
    torch.set_num_threads(1)
    if "cv2" in sys.modules:
        sys.modules["cv2"].setNumThreads(0)
    progress.send_messages_to(messages.put)
    # Ctrl-C reaches every process. The parent reports it, and ends the others by closing the pipe.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.close(held_end)

    def end_with_parent() -> None:
        os.read(watched_end, 1)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _do_one(task: Hashable) -> tuple[Any, dict[str, Json]]:
    assert _duty is not None
    return _duty.do(task), _duty.run.steps
