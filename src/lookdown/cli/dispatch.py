"""From the words on the command line to the command that they name."""

import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

# Importing these registers their commands.
from lookdown.cli import commands as commands
from lookdown.cli import detect_command as detect_command
from lookdown.cli import field_commands as field_commands
from lookdown.cli import study_commands as study_commands
from lookdown.cli.app import app
from lookdown.options import AttackOptions, Options, check_values

_GROUPED_FLAGS = Options.__annotations__ | AttackOptions.__annotations__


def dispatch(arguments: Sequence[str] | None) -> None:
    """Check the flags' values before the command runs, since it takes seconds to import torch."""
    try:
        command, given, _ = app.parse_args(arguments, exit_on_error=False)
    except CycloptsError:
        sys.exit(2)
    for name, value in given.kwargs.items():
        if isinstance(value, dict):
            check_values(value, _GROUPED_FLAGS)
        else:
            check_values({name: value}, command.__annotations__)
    command(*given.args, **given.kwargs)
