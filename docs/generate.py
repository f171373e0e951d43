"""Write the reference's tables from the command line and the settings models: `python -m docs.generate`.

A page marks each table with `<!-- generated: NAME -->` and `<!-- end -->`, where NAME is a key of `TABLES`.
"""

import ast
import inspect
import json
import re
from collections import Counter
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from lookdown import options
from lookdown.attacks.settings import PRESETS, Attack
from lookdown.cli.dispatch import app
from lookdown.defences.settings import Threat
from lookdown.detectors.models.catalogue import Training
from lookdown.passes.settings import PassSettings
from lookdown.physics.cameras import CAMERAS, Camera
from lookdown.physics.conditions import Conditions
from lookdown.studies import schema
from lookdown.studies.effort import EFFORTS, Effort
from lookdown.validation import as_option

DOCS = Path(__file__).parent
_MARKED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.S)
_SHARED_GROUPS = {
    "data": (options.LabelOptions, options.PixelOptions),
    "class": (options.ClassOptions,),
    "detector": (options.DetectorOptions, options.PairingOptions),
    "camera": (options.CameraOptions,),
}
_ATTACK_FLAGS = "attack"
"""Their page is settings.md, which gives each method's defaults too."""


class Option(NamedTuple):
    """One argument or flag of a command."""

    name: str
    meaning: str
    group: str | None
    """The shared group that it comes from."""


def table(headings, rows):
    """A Markdown table."""
    lines = ["| " + " | ".join(row) + " |" for row in [headings, *rows]]
    lines.insert(1, "|" + "---|" * len(headings))
    return "\n".join(lines) + "\n"


def code(names):
    """Names as code, with commas between them."""
    return ", ".join(f"`{name}`" for name in names)


@cache
def options_of(command):
    """What `--help` lists for a command."""
    groups = {each: name for name, members in _SHARED_GROUPS.items() for each in members}
    groups[options.AttackOptions] = _ATTACK_FLAGS
    arguments = app[command].assemble_argument_collection(
        default_parameter=app.default_parameter, parse_docstring=True
    )
    found, group = [], None
    for argument in arguments:
        if not argument.keys:
            group = next((name for each, name in groups.items() if argument.hint == each | None), None)
        if not argument.show:
            continue
        meaning = " ".join(argument.parameter.help.split())
        default = argument.field_info.default
        if argument.required and argument.name.startswith("-"):
            meaning += " Required."
        elif default not in (None, inspect.Parameter.empty) and not argument.is_flag():
            meaning += f" By default, `{default}`."
        found.append(Option(code(argument.names), meaning, group))
    return found


def commands():
    """A section for each command, and then the options that several share."""
    names = sorted(name for name in app if not name.startswith("-"))
    own = {name: [each for each in options_of(name) if not each.group] for name in names}
    uses = Counter(each for name in names for each in own[name])
    shared = [each for each, count in uses.items() if count > 1]
    sections = [_command(name, own[name], shared) for name in names]
    sections.append("## Shared options\n\n" + _option_table(shared))
    for group in _SHARED_GROUPS:
        members = [each for each in options_of("audit") if each.group == group]
        sections.append(f"### {group.capitalize()} options\n\n" + _option_table(members))
    return "\n".join(sections)


def _option_table(listed):
    return table(["Option", "Meaning"], [(each.name, each.meaning) for each in listed])


def _command(name, own, shared):
    summary, _, rest = inspect.getdoc(app[name].default_command).partition("\n\nFor example:\n")
    text = f"## {name}\n\n{summary}\n\n```sh\n{rest.splitlines()[0].strip()}\n```\n\n"
    text += _option_table([each for each in own if each not in shared])
    also = [each.name for each in own if each in shared and each.name.startswith("`-")]
    for group in dict.fromkeys(each.group for each in options_of(name) if each.group):
        also.append(_group_link(name, group))
    return f"{text}\nAlso: {', '.join(also)}.\n"


def _group_link(command, group):
    if group == _ATTACK_FLAGS:
        return "[attack settings](settings.md#attack-settings)"
    taken = [each.name for each in options_of(command) if each.group == group]
    lacking = [each.name for each in options_of("audit") if each.group == group and each.name not in taken]
    link = f"[{group} options](#{group}-options)"
    if len(lacking) > len(taken):
        return ", ".join(taken)
    return f"{link} except {' and '.join(lacking)}" if lacking else link


@cache
def docstrings(model):
    """The docstring under each field of a model, and of the models that it derives from."""
    found = {}
    for each in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        body = ast.parse(inspect.getsource(each)).body[0].body
        for field, below in pairwise(body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = " ".join(below.value.value.split())
    return found


def shown(value):
    """A default, as a study file would give it. One that is empty or is a whole table is left blank."""
    if isinstance(value, BaseModel):
        return ""
    value = to_jsonable_python(value)
    if value in (None, [], {}):
        return ""
    if isinstance(value, float):
        return f"{value:.3g}" if abs(value) < 1 else f"{value:g}"
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    return f"`{value}`" if isinstance(value, str) else json.dumps(value)


def _flag_for(key):
    """A key without a docstring means what the flag of its name does."""
    flag = as_option((key,))
    if not any(f"`{flag}`" in each.name for name in ("audit", "train") for each in options_of(name)):
        raise ValueError(f"The setting {key} has no docstring, and no flag of that name.")
    return flag


def keys(model, without=()):
    """A model's keys with their defaults. Those that only repeat a flag share one sentence."""
    rows, like_flags = [], []
    for key, field in model.model_fields.items():
        if key in without:
            continue
        if key not in docstrings(model):
            flag = _flag_for(key)
            like_flags.append(f"`{key}`" if flag == "--" + key.replace("_", "-") else f"`{key}` (`{flag}`)")
            continue
        default = "Required" if field.is_required() else shown(field.get_default(call_default_factory=True))
        rows.append((f"`{key}`", default, docstrings(model)[key]))
    text = table(["Key", "Default", "Meaning"], rows)
    return text + (
        f"\nAs on the [command line](commands.md): {', '.join(like_flags)}.\n" if like_flags else ""
    )


def presets(variants, meanings):
    """A table of the keys in which presets differ, and one of those in which they agree."""
    differing, agreeing = [], []
    for key, meaning in meanings.items():
        values = [shown(dict(each)[key]) for each in variants.values()]
        if len(set(values)) > 1:
            differing.append((f"`{key}`", *values, meaning))
        else:
            agreeing.append((f"`{key}`", values[0], meaning))
    first = table(["Key", *(f"`{name}`" for name in variants), "Meaning"], differing)
    return (
        f"{first}\nThese have the same default in each:\n\n{table(['Key', 'Default', 'Meaning'], agreeing)}"
    )


def _described(model, without=()):
    return {key: docstrings(model)[key] for key in model.model_fields if key not in without}


def attack_settings():
    """Each setting by method, in the words of its flag if it has one."""
    flags = [each for each in options_of("attack") if each.group == _ATTACK_FLAGS]
    flag_of = dict(zip(options.AttackOptions.__annotations__, flags, strict=True))
    meanings = {}
    for key in Attack.model_fields:
        if key in flag_of:
            flag = flag_of[key]
            renamed = f"`--{key.replace('_', '-')}`" not in flag.name
            meanings[key] = f"{flag.meaning} Its flag is {flag.name}." if renamed else flag.meaning
        elif key not in ("method", "seed"):
            meanings[key] = docstrings(Attack)[key]
    return presets({name: Attack(method=name) for name in PRESETS}, meanings)


TABLES = {
    "commands": commands,
    "efforts": lambda: presets(EFFORTS, _described(Effort)),
    "attack": attack_settings,
    "cameras": lambda: presets(CAMERAS, _described(Camera, without=["name"])),
    "conditions": partial(keys, Conditions),
    "study": partial(keys, schema.Study, ["data", "detectors", "patches", "patch_detectors", "evaluations"]),
    "data": partial(keys, schema.Data),
    "synthetic": partial(keys, schema.Synthetic),
    "detectors": partial(keys, schema.DetectorEntry),
    "max_images": partial(keys, schema.MaxImages),
    "train": partial(keys, Training),
    "harden": partial(keys, schema.Hardening),
    "ladder": partial(keys, Threat),
    "patches": partial(keys, schema.PatchEntry, [*Attack.model_fields, "group"]),
    "patch_detectors": partial(keys, schema.PatchDetectorEntry),
    "evaluations": partial(keys, schema.Evaluation),
    "passes": partial(keys, PassSettings),
}


def regenerated(text):
    """A page's text, with each marked table made again."""
    return _MARKED.sub(lambda found: found[1] + TABLES[found[2]]() + found[3], text)


if __name__ == "__main__":
    for page in DOCS.rglob("*.md"):
        page.write_text(regenerated(page.read_text(encoding="utf-8")), encoding="utf-8")
