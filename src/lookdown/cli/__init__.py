"""The command line's entry point: the only place that prints an error and exits."""

import sys
from collections.abc import Sequence

from cyclopts import CycloptsError

from lookdown.cli.commands import app
from lookdown.errors import LookdownError


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        app(arguments, exit_on_error=False, result_action="return_value")
    except CycloptsError:
        sys.exit(2)
    except LookdownError as error:
        print(f"lookdown: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("lookdown: stopped. The same command carries on from the last checkpoint.", file=sys.stderr)
        sys.exit(130)
