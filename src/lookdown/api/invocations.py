"""An audit's keywords as command-line arguments, which its advice repeats."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.tuning import tunable_copy
from lookdown.errors import LookdownError
from lookdown.options import DataOptions, Options
from lookdown.results.invocation import FILE_FLAGS, Flags, Invocation
from lookdown.studies.paths import file_name

_FOR_BOTH = {*Options.__annotations__, "effort", "tuned"}


class Arguments(NamedTuple):
    """An invocation that can be shared, and the path that each of its shortened names stands for."""

    invocation: Invocation
    paths: dict[str, str]


def arguments_of(
    detector: str | None,
    data: str | Path,
    out: str | Path,
    keywords: Mapping[str, object],
    can_be_tuned: bool,
) -> Arguments:
    """`keywords` are those that differ from their defaults. One that holds a Python object is left out."""
    flags_given = {name: _as_flag(name, value) for name, value in keywords.items()}
    files = [str(each) for each in (detector, data, out) if each]
    files += [
        each for flags in flags_given.values() for flag in flags if flag in FILE_FLAGS for each in flags[flag]
    ]
    paths: dict[str, str] = {}

    def shareable(given: str | Path) -> str:
        text = str(given)
        if not Path(text.removeprefix("hf:")).is_absolute() and ".." not in Path(text).parts:
            return text
        name = file_name(text)
        # Two files of one name must stay two, also where the other was given by that name alone.
        while paths.get(name, text) != text or name in files:
            name = f"other-{name}"
        paths[name] = text
        return name

    source = shareable(detector) if detector else None
    data_name, out_name = shareable(data), shareable(out)
    data_flags: Flags = {}
    shared_flags: Flags = {}
    audit_flags: Flags = {}
    for name, given in flags_given.items():
        flags = data_flags if name in DataOptions.__annotations__ else shared_flags
        for flag, values in given.items():
            named = [shareable(each) for each in values] if flag in FILE_FLAGS else values
            (flags if name in _FOR_BOTH else audit_flags)[flag] = named
    invocation = Invocation(
        detector=source,
        data=data_name,
        out=out_name,
        data_flags=data_flags,
        shared_flags=shared_flags,
        audit_flags=audit_flags,
        can_be_tuned=can_be_tuned,
        shortened=list(paths),
    )
    return Arguments(invocation, paths)


def _as_flag(name: str, value: object) -> Flags:
    flag = "--" + name.replace("_", "-")
    if name == "tuned":
        return {} if value else {"--no-tuned": []}
    if isinstance(value, bool):
        return {flag: []} if value else {}
    if isinstance(value, str | Path | int | float):
        return {flag: [str(value)]}
    if name == "class_map" and isinstance(value, Mapping) and value:
        return {flag: [",".join(f"{own}={theirs}" for own, theirs in value.items())]}
    if isinstance(value, Sequence) and value:
        values = [str(each) for each in value]
        return {flag: values if name == "stand_in" else [",".join(values)]}
    return {}


def is_tunable(detector: OpenDetector) -> bool:
    """Whether `harden` can fine-tune it."""
    try:
        tunable_copy(detector)
    except LookdownError:
        return False
    return True
