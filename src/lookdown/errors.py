"""The one error that the library raises for anything a user can put right."""

import importlib
import sys
from types import ModuleType


class LookdownError(Exception):
    """Its message names the file, the cause and the fix. The command line prints it and exits 2."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise LookdownError(
            f"This needs {error.name}, which is not installed. Run: {install_line(extra)}"
        ) from error
    except ImportError as error:
        raise LookdownError(
            f"{module} is installed but cannot be loaded: {error}. Install what it lacks, or reinstall it."
        ) from error


def install_line(extra: str) -> str:
    """Names the extra's own requirements: `lookdown[extra]` could fetch a stranger's package of our name."""
    from importlib.metadata import requires  # Slow, and --help does not need it.

    split = (line.partition(";") for line in requires("lookdown") or ())
    wanted = [f'"{name.strip()}"' for name, _, marker in split if f"'{extra}'" in marker.replace('"', "'")]
    python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
    return f"{python} -m pip install {' '.join(wanted)}"
