"""Reading a study file. Every mistake in it is reported, with its line, before any work starts."""

import bisect
import contextlib
import math
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lookdown.errors import LookdownError
from lookdown.patches.controls import SOLIDS
from lookdown.physics.media import MEDIA
from lookdown.studies.plan import trial_count
from lookdown.studies.references import circular, dangling
from lookdown.studies.schema import MAX_PATCHES, MAX_TRIALS, Study, grid_members
from lookdown.validation import Place, mistakes, nearest

_MAX_FILE_KB = 200
_MOST_TOLD = 30
_SWITCHES = ("tuned", "merge_classes", "examples", "waterfall")
_NOT_PATHS = re.compile(
    "|".join(["(torchvision|timm|patch):.*|coco|scratch|noise|colour|plain", *SOLIDS, *MEDIA])
)
_PATH_KEYS = {"path", "load", "weights", "start", "starts", "file", "palette", "medium", "camera"}


def read_study(
    path: Path, paths: Mapping[str, str | Path] | None = None, settings: Mapping[str, Any] | None = None
) -> Study:
    """`paths` moves a data set or a loaded detector, by name. `settings` replaces values, by dotted key."""
    try:
        if path.stat().st_size > _MAX_FILE_KB * 1000:
            raise LookdownError(
                f"{path} is over the limit of {_MAX_FILE_KB} kB for a study file. Check that it is the right "
                "file, or declare its patches as grids."
            )
        text = path.read_text(encoding="utf-8-sig")
        document = {"title": path.stem} | tomllib.loads(text)
        _anchor_paths(document, path.parent)
    except OSError as error:
        raise LookdownError(
            f"Cannot read the study file {path}: {error.strerror}. Check the path."
        ) from error
    except ValueError as error:
        raise LookdownError(f"{path} is not TOML in UTF-8: {error}") from error
    except RecursionError as error:
        raise LookdownError(f"{path} nests too deeply to be a study file. Check that it is one.") from error
    where = partial(_where, path, text)
    for name, moved in (paths or {}).items():
        _set(document, _path_key(document, name, path), str(moved))
    for key, value in (settings or {}).items():
        _set(document, tuple(key.split(".")), value)

    for finder in _tables(document, "patch_detectors").values():
        finder.setdefault("train", {})
    for detector in [
        *_tables(document, "detectors").values(),
        *_tables(document, "patch_detectors").values(),
    ]:
        for how in (detector.get("train"), detector.get("harden")):
            if isinstance(how, dict):
                how.setdefault("seed", document.get("seed", 0))
    groups, found = _expand_grids(document, where)
    try:
        study = Study.model_validate(document)
        found += list(dangling(study)) or circular(study) or _too_many_trials(study)
    except ValidationError as error:
        found += mistakes(Study, error)
    found = found or list(_misplaced_booleans(document))
    if not found:
        return study
    in_file = dict.fromkeys(
        ((p[0], groups.get(p[1], p[1]), *p[2:]) if p[:1] == ("patches",) and p[1:] else p, m)
        for p, m in found
    )
    told = dict.fromkeys(f"{where(p)}: {m}" for p, m in list(in_file)[:_MOST_TOLD])
    more = [f"And {len(in_file) - _MOST_TOLD:,} more."] * (len(in_file) > _MOST_TOLD)
    raise LookdownError("\n".join([*told, *more]))


def _too_many_trials(study: Study) -> list[tuple[Place, str]]:
    count = 0
    for name, evaluation in study.evaluations.items():
        if (count := count + trial_count(study, evaluation)) > MAX_TRIALS:
            message = (
                f"This brings the study to {count:,} trials, over the limit of {MAX_TRIALS:,}. Patches, "
                "detectors, data, scales, prints, placements and ranges multiply: give each sweep its own "
                "evaluation, or divide the study."
            )
            return [(("evaluations", name), message)]
    return []


def _tables(document: dict[str, Any], kind: str) -> dict[str, dict[str, Any]]:
    tables = document.get(kind)
    return {n: t for n, t in tables.items() if isinstance(t, dict)} if isinstance(tables, dict) else {}


def _anchor_paths(document: dict[str, Any], folder: Path) -> None:
    """Paths in the file are relative to the file, wherever the command is run."""

    def anchored(value: Any, key: str) -> Any:
        if isinstance(value, list):
            return [anchored(each, key) for each in value]
        if isinstance(value, dict):
            return {
                name: each if name == "class_map" else anchored(each, name) for name, each in value.items()
            }
        if key not in _PATH_KEYS or not isinstance(value, str) or _NOT_PATHS.fullmatch(value):
            return value
        if value.startswith("hf:"):
            return f"hf:{folder / value[3:]}" if (folder / value[3:]).is_dir() else value
        named = (key == "camera" and not value.endswith(".toml")) or (
            key == "palette" and value.startswith("#")
        )
        return value if named else str(folder / Path(value).expanduser())

    document.update(anchored(document, ""))


def _path_key(document: dict[str, Any], name: str, path: Path) -> Place:
    keys = {
        entry: (kind, entry, key)
        for kind, key in (("detectors", "load"), ("data", "path"))
        for entry, table in _tables(document, kind).items()
        if key in table
    }
    if name not in keys:
        raise LookdownError(
            f"--path: {path} has no data set or detector {name} with a path. {nearest(name, keys)}"
        )
    return keys[name]


def _set(document: dict[str, Any], place: Place, value: Any) -> None:
    table: Any = document
    for key in place[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise LookdownError(f"--set {'.'.join(map(str, place))}: {key} is a value, not a table.")
    table[place[-1]] = value


def _expand_grids(
    document: dict[str, Any], where: Callable[[Place], str]
) -> tuple[dict[Any, str], list[tuple[Place, str]]]:
    """Replace each patch table by its members. Returns each member's table, and any mistakes."""
    groups: dict[Any, str] = {}
    found: list[tuple[Place, str]] = []
    for group, table in _tables(document, "patches").items():
        grid, place = table.pop("grid", {}), ("patches", group, "grid")
        if not isinstance(grid, dict) or not all(isinstance(v, list) and v for v in grid.values()):
            found.append((place, 'Give a list of values for each setting: { size = ["80px", "160px"] }.'))
            grid = {}
        found += [
            ((*place, key), "It is set outside the grid too. Keep one.") for key in grid if key in table
        ]
        listed = table.pop("members", {group: {}})
        if (
            not isinstance(listed, dict)
            or not listed
            or not all(isinstance(v, dict) for v in listed.values())
        ):
            found.append((("patches", group, "members"), 'Give a table for each: small = { size = "20%" }.'))
            listed = {group: {}}
        if (count := len(groups) + len(listed) * math.prod(map(len, grid.values()))) > MAX_PATCHES:
            raise LookdownError(
                f"{where(place)}: This brings the study to {count:,} patches, over the limit of "
                f"{MAX_PATCHES:,}. Members and each list of a grid multiply: vary fewer settings at once, "
                "or divide the study."
            )
        members: dict[str, dict[str, Any]] = {}
        for name, own in listed.items():
            members |= grid_members(
                name, {"seed": document.get("seed", 0)} | table | own | {"group": group}, grid
            )
        del document["patches"][group]
        found += [
            (place, f"Another patch is named {name}.") for name in members if name in document["patches"]
        ]
        document["patches"] |= members
        groups |= dict.fromkeys(members, group)
    return groups, found


def _misplaced_booleans(value: Any, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """pydantic would read `steps = true` as one step."""
    if isinstance(value, bool) and place[-1] not in _SWITCHES:
        yield place, f"This is not a switch, so it cannot be {str(value).lower()}."
    for key, item in value.items() if isinstance(value, dict) else ():
        yield from _misplaced_booleans(item, (*place, key))


def _where(path: Path, text: str, place: Place) -> str:
    """tomllib keeps no positions, so find the shortest start of the file that holds the key."""
    lines, keys = text.split("\n"), [key for key in place if isinstance(key, str)]

    def depth_by(line: int) -> int:
        for count in range(line, 0, -1):  # A cut inside a value of several lines does not parse.
            if not lines[count - 1].rstrip().endswith(","):
                with contextlib.suppress(tomllib.TOMLDecodeError):
                    return _depth(tomllib.loads("\n".join(lines[:count])), keys)
        return 0

    line = bisect.bisect_left(range(len(lines)), _depth(tomllib.loads(text), keys), key=depth_by)
    return f"{path}{f', line {line}' if line else ''}, {'.'.join(keys)}"


def _depth(table: Any, keys: list[str]) -> int:
    if not keys or not isinstance(table, dict):
        return 0
    if keys[0] in table:
        return 1 + _depth(table[keys[0]], keys[1:])
    members = table.get("members")
    nested = [table.get("grid"), *(members.values() if isinstance(members, dict) else ())]
    return max(_depth(each, keys) for each in nested)
