"""Reading Python source for what it may use, without running it.

This finds what watching a run cannot: an import in a branch that only patched pictures take, and a file
that compiled code opens, such as an ONNX graph.
"""

import ast
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from importlib.machinery import PathFinder
from pathlib import Path

from lookdown.detectors.user_code.libraries import is_users

_LONGEST_NAME = 250


@dataclass
class Mentions:
    """What some source files name, themselves or through the user's other modules."""

    modules: dict[str, Path] = field(default_factory=dict)
    """The user's own modules, by the name that they are imported under."""
    libraries: set[str] = field(default_factory=set)
    files: set[Path] = field(default_factory=set)
    variables: set[str] = field(default_factory=set)
    """Environment variables that are set."""


def scan(sources: dict[str, Path]) -> Mentions:
    """`sources` are modules by name. Imports are followed through all the user's own modules."""
    mentions, waiting = Mentions(), dict(sources)
    strings: set[str] = set()
    while waiting:
        name, file = waiting.popitem()
        mentions.modules[name] = file
        nodes = _nodes(file)
        strings |= set(_strings(nodes))
        package = name if file.stem == "__init__" else name.rpartition(".")[0]
        # A string may be handed to importlib.import_module.
        neighbours = [text for text in _strings(nodes) if _is_neighbour(text, file)]
        for imported in [*_imports(nodes, package), *neighbours]:
            found = dict(_users_modules(imported))
            waiting |= {each: path for each, path in found.items() if each not in mentions.modules}
            if not found:
                mentions.libraries.add(imported.partition(".")[0])
    mentions.files = _named_files(strings, {file.parent for file in mentions.modules.values()})
    mentions.variables = strings & os.environ.keys()
    return mentions


def _nodes(file: Path) -> list[ast.AST]:
    try:
        return list(ast.walk(ast.parse(file.read_bytes())))
    except OSError, SyntaxError, ValueError:  # A compiled module, or one that could not be imported either.
        return []


def _strings(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        text = node.value if isinstance(node, ast.Constant) else None
        if isinstance(text, str) and 0 < len(text) <= _LONGEST_NAME and text.isprintable():
            yield text


def _is_neighbour(text: str, file: Path) -> bool:
    parts = text.split(".")
    return all(map(str.isidentifier, parts)) and _exists(file.parent.joinpath(*parts).with_suffix(".py"))


def _imports(nodes: Iterable[ast.AST], package: str) -> Iterator[str]:
    """Dotted names. The last part of `from a import b` may or may not be a module."""
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = package.split(".")
            start = parents[: len(parents) + 1 - node.level] if node.level else []
            yield from (".".join(filter(None, [*start, node.module, alias.name])) for alias in node.names)


def _users_modules(dotted: str) -> Iterator[tuple[str, Path]]:
    """Each package along the name and the module at its end, if they are the user's. None is imported."""
    name, folders = "", None
    for part in dotted.split("."):
        name = f"{name}.{part}" if name else part
        # Within a package, the bare name is enough, and needs no parent to have been imported.
        specs = (
            finder.find_spec(part, folders)
            for finder in sys.meta_path
            if folders is None or finder is PathFinder
        )
        spec = next(filter(None, specs), None)
        if spec is None:
            return
        if spec.has_location and spec.origin:
            if not is_users(file := Path(spec.origin).resolve()):
                return
            yield name, file
        if not (folders := list(spec.submodule_search_locations or ())):
            return


def _named_files(strings: set[str], folders: set[Path]) -> set[Path]:
    """Files that a string names, alone or under one or two folders that other strings name."""
    names = [Path(text).expanduser() if text.startswith("~/") else Path(text) for text in strings]
    folders = folders | {folder.parent for folder in folders} | {Path.cwd()}
    files: set[Path] = set()
    for _ in range(3):
        found = {path.resolve() for folder in folders for name in names if _exists(path := folder / name)}
        files |= {path for path in found if path.is_file() and is_users(path)}
        folders = {path for path in found if path.is_dir()} - folders
    return files


def _exists(path: Path) -> bool:
    """Most strings are not paths, and some are too long for one or lead where we may not look."""
    return os.access(path, os.F_OK)
