"""Reading a study file. Every mistake in it is reported, with its line, before any work starts."""

import math
import tomllib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.studies.lines import place_in_file
from lookdown.studies.paths import anchor_paths
from lookdown.studies.plan import trial_count
from lookdown.studies.references import circular, dangling
from lookdown.studies.schema import MAX_PATCHES, MAX_TRIALS, Study, grid_members
from lookdown.validation import Place, mistakes, nearest

_MAX_FILE_KB = 200
_MOST_TOLD = 30
_SWITCHES = (
    "tuned",
    "merge_classes",
    "examples",
    "stop_when_settled",
    "waterfall",
    "search",
    "aligned",
    "with_paint",
)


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
        document = anchor_paths(document, path.parent)
    except OSError as error:
        raise LookdownError(
            f"Cannot read the study file {path}: {error.strerror}. Check the path."
        ) from error
    except ValueError as error:
        raise LookdownError(f"{path} is not TOML in UTF-8: {error}") from error
    except RecursionError as error:
        raise LookdownError(f"{path} nests too deeply to be a study file. Check that it is one.") from error
    where = partial(place_in_file, path, text)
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
    raise LookdownError(_listed(found, groups, where))


def _listed(found: list[tuple[Place, str]], groups: dict[Any, str], where: Callable[[Place], str]) -> str:
    """A mistake that all members of a grid share is told once, at their table."""

    def in_file(place: Place) -> Place:
        if len(place) > 1 and place[0] == "patches":
            return ("patches", groups.get(place[1], place[1]), *place[2:])
        return place

    distinct = list(dict.fromkeys((in_file(place), message) for place, message in found))
    lines = list(dict.fromkeys(f"{where(place)}: {message}" for place, message in distinct[:_MOST_TOLD]))
    if len(distinct) > _MOST_TOLD:
        lines.append(f"And {len(distinct) - _MOST_TOLD:,} more.")
    return "\n".join(lines)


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


def _tables(document: Json, kind: str) -> dict[str, Json]:
    tables = document.get(kind)
    if not isinstance(tables, dict):
        return {}
    return {name: table for name, table in tables.items() if isinstance(table, dict)}


def _path_key(document: Json, name: str, path: Path) -> Place:
    keys = {
        entry: (kind, entry, key)
        for kind, key in (("detectors", "load"), ("data", "path"))
        for entry, table in _tables(document, kind).items()
        if key in table
    }
    if name not in keys:
        fix = nearest(name, keys) if keys else "Check that it is the right file."
        raise LookdownError(f"--path: {path} has no data set or detector {name} with a path. {fix}")
    return keys[name]


def _set(document: Json, place: Place, value: Any) -> None:
    table: Any = document
    for key in place[:-1]:
        table = table.setdefault(key, {})
        if not isinstance(table, dict):
            raise LookdownError(f"--set {'.'.join(map(str, place))}: {key} is a value, not a table.")
    table[place[-1]] = value


def _expand_grids(
    document: Json, where: Callable[[Place], str]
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
        members: dict[str, Json] = {}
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
