"""Height above the take-off point, from a DJI SRT file. Positions in the file are never read."""

import re
from array import array
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from lookdown.errors import LookdownError
from lookdown.units import METRES_PER

_START = re.compile(r"(\d+):(\d\d):(\d\d)[,.](\d+)\s*-->")
# In order of trust. A number must be followed by something, or the file may have been cut inside it.
_HEIGHTS = {
    name: re.compile(rf"(?<![\w.]){name}\s*[:=(\s]\s*([-+]?\d+(?:\.\d+)?)\s?(ft)?(?=[^\d.])")
    for name in ("rel_alt", "H", "BAROMETER", "Hb", "altitude")
}
_REACH_S = 1.5
"""Some drones write an entry a second, starting at the first second."""


@dataclass(frozen=True)
class Telemetry:
    times_s: np.ndarray
    heights_m: np.ndarray
    notes: list[str] = field(default_factory=list)

    def height_m(self, time_s: float) -> float | None:
        """None where no entry is near: a file that was cut off says nothing of the rest of the flight."""
        after = int(np.searchsorted(self.times_s, time_s))
        near = slice(max(after - 1, 0), after + 1)
        if not (abs(self.times_s[near] - time_s) <= _REACH_S).any():
            return None
        return float(np.interp(time_s, self.times_s[near], self.heights_m[near]))


def srt_beside(video: Path) -> Path | None:
    return next((path for end in (".SRT", ".srt") if (path := video.with_suffix(end)).is_file()), None)


def read_srt(path: Path) -> Telemetry:
    found = {name: array("d") for name in _HEIGHTS}
    entries = 0
    for time_s, text in _entries(path):
        entries += 1
        for name, pattern in _HEIGHTS.items():
            if match := pattern.search(text):
                found[name].extend((time_s, float(match[1]) * (METRES_PER["ft"] if match[2] else 1)))
                break
    name = max(found, key=lambda each: len(found[each]))
    rows = np.array(found[name]).reshape(-1, 2)
    notes = []
    if not len(rows):
        cause = "gives no height" if entries else "holds no subtitles in UTF-8"
        notes.append(f"{path.name} {cause}. Give the height with --altitude.")
    elif len(rows) < entries:
        notes.append(f"{path.name} gives no height in {entries - len(rows)} of its {entries} entries.")
    if len(rows) and name == "altitude":
        notes.append(
            f"{path.name} gives 'altitude', which some drones count from sea level. It starts at "
            f"{rows[0, 1]:g} m. If that is not the height above the patch, correct it with --ground."
        )
    rows = rows[np.argsort(rows[:, 0], kind="stable")]
    return Telemetry(rows[:, 0].copy(), rows[:, 1].copy(), notes)


def _entries(path: Path) -> Iterator[tuple[float, str]]:
    time_s, text = None, ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in file:
                if start := _START.search(line):
                    if time_s is not None:
                        yield time_s, text
                    time_s = 3600 * int(start[1]) + 60 * int(start[2]) + float(f"{start[3]}.{start[4]}")
                    text = ""
                else:
                    text += line
    except OSError as error:
        raise LookdownError(
            f"Cannot read {path}: {error.strerror}. Copy it again, or give --altitude."
        ) from error
    if time_s is not None:
        yield time_s, text
