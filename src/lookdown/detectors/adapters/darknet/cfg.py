"""Darknet's `.cfg`: like an INI file, but its sections repeat and their order is the network."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from lookdown.errors import LookdownError


@dataclass
class Section:
    """One `[kind]` and its options, with the line of each for errors."""

    kind: str
    source: str
    line: int
    values: dict[str, str] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)

    def error(self, problem: str, key: str = "") -> LookdownError:
        """An error that names the file, and the line of `key` or of the section."""
        return LookdownError(f"{self.source}, line {self.lines.get(key, self.line)}: [{self.kind}] {problem}")

    def unsupported(self, what: str, key: str = "") -> LookdownError:
        """The error for something that Darknet has and lookdown does not."""
        return self.error(
            f"{what} is not supported. Wrap the model in a function and give file.py:function.", key
        )

    def numbers[Number](self, key: str, kind: Callable[[str], Number]) -> list[Number]:
        """An option that must be there, as a list."""
        if key not in self.values:
            raise self.error(f"has no `{key}`. Add it.")
        try:
            return [kind(value) for value in self.values[key].rstrip(",").split(",")]
        except ValueError:
            raise self.error(f"`{key}={self.values[key]}` is not a valid number. Correct it.", key) from None

    def number(self, key: str, default: float) -> float:
        """An option that may have a fraction."""
        return self.numbers(key, float)[0] if key in self.values else default

    def integer(self, key: str, default: int | None = None, least: int = 1) -> int:
        """Without a default, the option must be there."""
        if key not in self.values and default is not None:
            return default
        value = self.numbers(key, int)[0]
        if value < least:
            raise self.error(f"`{key}` is {value}. It must be at least {least}.", key)
        return value

    def flag(self, key: str) -> bool:
        """Off unless it is there and is not 0."""
        return bool(self.number(key, 0))

    def choice(self, key: str, default: str, known: Collection[str]) -> str:
        """An option that must be one of the `known` words."""
        value = self.values.get(key, default)
        if value not in known:
            raise self.unsupported(f"`{key}={value}`", key)
        return value


def parse(text: str, source: str) -> list[Section]:
    """The `[net]` section, then one for each layer. `source` names the file in errors."""
    sections: list[Section] = []
    for number, raw in enumerate(text.splitlines(), start=1):
        line = "".join(raw.partition("#")[0].split())
        if not line or line.startswith(";"):
            continue
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(line[1:-1], source, number))
        elif "=" in line and sections:
            key, _, value = line.partition("=")
            # Darknet takes the first of a repeated key.
            sections[-1].values.setdefault(key, value)
            sections[-1].lines.setdefault(key, number)
        else:
            raise LookdownError(
                f"{source}, line {number}: expected a [section] or its key=value, not {raw[:40]!r}."
            )
    if not sections or sections[0].kind not in ("net", "network"):
        raise LookdownError(f"{source} is not a Darknet network: it must start with a [net] section.")
    return sections
