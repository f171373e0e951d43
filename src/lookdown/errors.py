"""The one error that the library raises for anything a user can put right."""

import importlib
from types import ModuleType


class LookdownError(Exception):
    """Its message names the file, the cause and the fix. The command line prints it and exits 2."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise LookdownError(
            f"This needs {error.name}, which is not installed. "
            f"In lookdown's checkout, run: pip install '.[{extra}]'"
        ) from error
