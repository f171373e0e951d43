"""Progress bars and messages. The library is silent unless a caller is inside `show_progress()`."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, Task, TextColumn, TimeRemainingColumn
from rich.text import Text

_LOG_EVERY_S = 30
_display: ContextVar[Progress | None] = ContextVar("display", default=None)
_messenger: ContextVar[Callable[[str], None] | None] = ContextVar("messenger", default=None)


class _TimeLeftColumn(TimeRemainingColumn):
    def render(self, task: Task) -> Text:
        return super().render(task) if task.fields["alike"] else Text()


@contextmanager
def show_progress() -> Iterator[None]:
    """Show progress on standard error for the length of the block."""
    # Names come from users' files, so nothing is read as markup.
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    # Under torchrun, the first worker speaks for all.
    console.quiet = "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    display = Progress(
        *columns,
        _TimeLeftColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
        disable=not console.is_terminal,
    )
    token = _display.set(display)
    try:
        with display:
            yield
    finally:
        _display.reset(token)


def send_messages_to(messenger: Callable[[str], None]) -> None:
    """For a forked process, which must leave the terminal to its parent. It shows no bars."""
    _display.set(None)
    _messenger.set(messenger)


def say(message: str) -> None:
    """Print a message, if progress is being shown."""
    if messenger := _messenger.get():
        messenger(message)
    else:
        say_under_the_bar(message)


def say_under_the_bar(message: str) -> None:
    """For a message that does not name its work. It is left out where tasks run side by side."""
    if display := _display.get():
        display.console.print(message)


def duration(seconds: float) -> str:
    """A rough time, in seconds, minutes or hours."""
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def track[Item](
    items: Iterable[Item],
    description: str,
    total: int,
    done: int = 0,
    show_eta: bool = False,
    alike: bool = True,
) -> Iterator[Item]:
    """Yield `items` under a bar. `done` of the `total` were finished before, by a run that is resumed.

    With `show_eta`, the time to expect is printed as soon as it is known, whether or not bars are shown.
    Unless the items are `alike` in the time that they take, their count says nothing of the time left.
    """
    display = _display.get()
    if display is None:
        yield from items
        return
    task = display.add_task(description, total=total, completed=done, alike=alike)
    log = _progress_log(description, total, done, alike)
    try:
        for item in items:
            yield item
            display.advance(task)
            if (display.disable or show_eta) and log():
                show_eta = False
    finally:
        display.remove_task(task)


def _progress_log(description: str, total: int, done: int, alike: bool) -> Callable[[], bool]:
    """A log file has no bars, so it gets an occasional line instead."""
    started, count, due = time.monotonic(), 0, 5.0

    def log() -> bool:
        nonlocal count, due
        count += 1
        elapsed = time.monotonic() - started
        if elapsed < due:
            return False
        due = elapsed + _LOG_EVERY_S
        left = duration(elapsed / count * (total - done - count))
        so_far = f"{description}: {done + count}/{total}"
        say(f"{so_far}, about {left} left" if alike else so_far)
        return True

    return log
