"""The application that commands register with, and how a command's result reaches the terminal."""

import json as json_module
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

from cyclopts import App, Parameter

import lookdown
from lookdown.cli.allocator import keeping_freed_memory
from lookdown.runs import workers

app = App(
    name="lookdown",
    help="Measure how much adversarial patches threaten an overhead vehicle detector.",
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    suppress_keyboard_interrupt=False,
)


def show(work: Callable[[], Any], describe: Callable[[Any], str], json: bool) -> Any:
    # Whatever a user's model prints must not get into the JSON.
    with (
        workers.sharing_work(),
        keeping_freed_memory(),
        lookdown.show_progress(),
        redirect_stdout(sys.stderr),
    ):
        result, speaks = work(), workers.rank() == 0
    if speaks:
        print(json_module.dumps(getattr(result, "results", result)) if json else describe(result))
    return result
