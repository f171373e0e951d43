"""The application that commands register with, and how a command's result reaches the terminal."""

import json as json_module
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from cyclopts import App, Group, Parameter

import lookdown
from lookdown.runs import workers
from lookdown.runs.allocator import keeping_freed_memory

app = App(
    name="lookdown",
    help="""Measure how much adversarial patches threaten an overhead detector, and what helps.

    For example:
      lookdown demo
      lookdown audit best.pt my-imagery

    lookdown COMMAND --help gives a command's options.
    A command that was stopped carries on when you run it again.""",
    group_commands=Group("Options", sort_key=3),
    group_parameters=Group("More options", sort_key=1),
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)
MAIN_JOB = Group("The main job", sort_key=0)
SINGLE_STEPS = Group("Single steps and studies", sort_key=1)
REAL_PRINTS = Group("Real prints", sort_key=2)


@contextmanager
def working() -> Iterator[None]:
    """The block in which a command does its work, with progress on standard error."""
    # Whatever a user's model prints must not get into the JSON.
    with (
        workers.sharing_work(),
        keeping_freed_memory(),
        lookdown.show_progress(),
        redirect_stdout(sys.stderr),
    ):
        yield


def show(work: Callable[[], Any], describe: Callable[[Any], str], json: bool) -> Any:
    """Do the work, and print its result as JSON or as `describe` words it. Of several workers, one prints."""
    with working():
        result = work()
        speaks = workers.rank() == 0
    if speaks:
        print(json_module.dumps(_as_json(result)) if json else describe(result))
    return result


def _as_json(result: Any) -> Any:
    """Every command returns JSON already, except those that return a `Run`."""
    return result if isinstance(result, dict | list | str) else result.results
