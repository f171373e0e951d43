"""From the words on the command line to the command that they name."""

import sys
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass

from cyclopts import CycloptsError

from lookdown.api.usage import check_usage
from lookdown.cli import commands as commands
from lookdown.cli import field_commands as field_commands
from lookdown.cli import study_commands as study_commands
from lookdown.cli.app import app


def dispatch(arguments: Sequence[str] | None) -> None:
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(2)
    for name, value in given.kwargs.items():
        check_usage(asdict(value) if is_dataclass(value) and not isinstance(value, type) else {name: value})
    command(*given.args, **given.kwargs)
