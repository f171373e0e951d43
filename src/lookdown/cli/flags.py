"""The shared options as groups of flags, and the few flags that only the command line has."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, get_args

from cyclopts import Parameter

from lookdown import options

Json = Annotated[bool, Parameter(help="Print one JSON value on standard output.")]
Overwrite = Annotated[bool, Parameter(help="Replace a different result that is already there.")]
Tuned = Annotated[
    bool,
    Parameter(
        negative="--no-tuned", help="Attack a faster copy. Figures always come from the unchanged model."
    ),
]
DetectorArgument = Annotated[
    str,
    Parameter(
        help="A .pt, .pth, .onnx or .cfg file; a folder made by train or harden; torchvision:NAME, hf:ID or "
        "file.py:function."
    ),
]
DataArgument = Annotated[Path, Parameter(help="A folder of images and their labels, or an annotation file.")]
Device = Annotated[str | None, Parameter(help="cpu, cuda, cuda:N or mps. By default, CUDA when present.")]
Seed = Annotated[options.Seed, Parameter(help="The same seed gives the same result on a CPU.")]
Classes = Annotated[options.Names, Parameter(help="Keep only these classes: car,van.")]
Tracker = Annotated[
    str | None, Parameter(help="bytetrack (the default), sort, or a file of your tracker's settings.")
]
TrustCode = Annotated[bool, Parameter(help="Let the detectors' files run Python code, if you trust them.")]


def _check_effort(_: object, effort: str) -> None:
    names = get_args(options.EffortName)
    if effort not in names and not effort.endswith(".toml"):
        raise ValueError(f"Choose from {', '.join(names)}, or give a TOML file of budgets.")


Effort = Annotated[
    str,
    Parameter(
        validator=_check_effort,
        help="How much work to do: quick, standard, thorough, or a TOML file of budgets.",
    ),
]

LabelFlags = Annotated[options.LabelOptions | None, Parameter(name="*", group="Data")]
ClassFlags = Annotated[options.ClassOptions | None, Parameter(name="*", group="Data")]
PixelFlags = Annotated[options.PixelOptions | None, Parameter(name="*", group="Data")]
DetectorFlags = Annotated[options.DetectorOptions | None, Parameter(name="*", group="Detector")]
PairingFlags = Annotated[options.PairingOptions | None, Parameter(name="*", group="Detector")]
CameraFlags = Annotated[options.CameraOptions | None, Parameter(name="*", group="Print and camera")]
AttackFlags = Annotated[
    options.AttackOptions | None, Parameter(name="*", group="Attack (the method's preset gives the defaults)")
]


def keywords(*groups: Mapping[str, object] | None, **others: object) -> Any:
    """The flags that were given, as keywords for the API. A group is None if none of its flags was."""
    given = dict(others)
    for group in groups:
        given |= group or {}
    return given


def toml_value(text: str) -> Any:
    """A bare word is text, so that `size=80px` needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
