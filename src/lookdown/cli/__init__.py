"""The command line's entry point. This package is the only place that prints an error and exits."""

from collections.abc import Sequence

from lookdown.cli import faults


def main(arguments: Sequence[str] | None = None) -> None:
    """Without `arguments` this is the program itself, and takes over Ctrl-C."""
    if arguments is None:
        faults.stop_dead_at_ctrl_c()
    with faults.explained():
        from lookdown.cli.dispatch import dispatch

        dispatch(arguments)
