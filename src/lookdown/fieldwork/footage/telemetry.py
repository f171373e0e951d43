"""A drone's height, from the subtitles that DJI writes beside a video or inside it.

The subtitles also hold positions, which are never read.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookdown.fieldwork.footage.clips import Unreadable
from lookdown.units import METRES_PER

_START_TIME = re.compile(r"(\d+):(\d\d):(\d\d)[,.](\d+)\s*-->")
# A comma is a decimal mark only before a unit. Something must follow the number, or the file may have been
# cut inside it.
_NUMBER = r"(?P<number>[-+]?\d+(?:\.\d+|,\d+(?=\s?(?:m|ft)))?)\s?(?P<feet>ft)?(?=[^\d.])"
_HEIGHT_PATTERNS = {
    label: re.compile(rf"(?<![\w.]){label}\s*[:=(\s]\s*{_NUMBER}")
    for label in ("rel_alt", "H", "BAROMETER", "Hb", "altitude")
}
"""By the label that each model of drone writes, the most trusted first."""
_MAYBE_FROM_SEA_LEVEL = "altitude"
_LONGEST_GAP_S = 1.5
"""How far a frame may be from an entry. Some drones write an entry a second, starting at the first second."""


class Subtitle(NamedTuple):
    """One entry of an SRT file or a subtitle track."""

    time_s: float
    text: str


class _Reading(NamedTuple):
    time_s: float
    height_m: float
    label: str


@dataclass(frozen=True)
class Telemetry:
    """The heights in one video's subtitles, in order of time."""

    times_s: np.ndarray
    heights_m: np.ndarray
    labels: list[str]
    """What the drone called each height."""
    notes: list[str]

    def height_m(self, time_s: float) -> float | None:
        """None where no entry is near: a file that was cut off says nothing of the rest of the flight."""
        after = int(np.searchsorted(self.times_s, time_s, side="right"))
        near = [
            entry
            for entry in (after - 1, after)
            if 0 <= entry < len(self.times_s) and abs(self.times_s[entry] - time_s) <= _LONGEST_GAP_S
        ]
        if not near:
            return None
        # Two kinds of height mean two recordings, and the drone did not fly from one to the other.
        if self.labels[near[0]] != self.labels[near[-1]]:
            return float(self.heights_m[near[0]])
        return float(np.interp(time_s, self.times_s[near], self.heights_m[near]))


def srt_beside(video: Path) -> Path | None:
    """The SRT file with the video's name, if there is one."""
    candidates = (video.with_suffix(suffix) for suffix in (".SRT", ".srt"))
    return next((path for path in candidates if path.is_file()), None)


def read_srt(path: Path) -> Telemetry:
    """The heights in an SRT file. One that gives none has a note that says so."""
    return telemetry_from(_subtitles_in(path), path.name)


def telemetry_from(subtitles: Iterable[Subtitle], name: str) -> Telemetry:
    """The heights in these subtitles. `name` is what the notes call their source."""
    readings: list[_Reading] = []
    notes = []
    entries = 0
    first_s = latest_s = None
    for subtitle in subtitles:
        if first_s is None or latest_s is None:
            first_s = latest_s = subtitle.time_s
        if subtitle.time_s <= first_s < latest_s:
            notes.append(
                f"The times in {name} start again after {entries} entries, as when two files are pasted "
                "together. The later entries are not used. Give each video its own SRT file."
            )
            break
        latest_s = max(latest_s, subtitle.time_s)
        entries += 1
        if reading := _reading_in(subtitle):
            readings.append(reading)
    readings.sort(key=lambda reading: reading.time_s)
    return Telemetry(
        times_s=np.array([reading.time_s for reading in readings]),
        heights_m=np.array([reading.height_m for reading in readings]),
        labels=[reading.label for reading in readings],
        notes=notes + _notes_on(readings, entries, name),
    )


def _reading_in(subtitle: Subtitle) -> _Reading | None:
    for label, pattern in _HEIGHT_PATTERNS.items():
        if match := pattern.search(subtitle.text):
            unit_m = METRES_PER["ft" if match["feet"] else "m"]
            return _Reading(subtitle.time_s, float(match["number"].replace(",", ".")) * unit_m, label)
    return None


def _notes_on(readings: list[_Reading], entries: int, name: str) -> list[str]:
    if not readings:
        cause = "gives no height" if entries else "holds no subtitles in UTF-8"
        return [f"{name} {cause}. Give the height with --altitude."]
    notes = []
    if len(readings) < entries:
        notes.append(f"{name} gives no height in {entries - len(readings)} of its {entries} entries.")
    labels = Counter(reading.label for reading in readings)
    if len(labels) > 1:
        kinds = " and ".join(f"'{label}' in {count}" for label, count in labels.items())
        notes.append(
            f"{name} mixes kinds of height: {kinds} of its entries. Each is used as it is written, but they "
            "may not count from the same level. Score each recording as a file of its own."
        )
    if _MAYBE_FROM_SEA_LEVEL in labels:
        first = next(reading for reading in readings if reading.label == _MAYBE_FROM_SEA_LEVEL)
        notes.append(
            f"{name} gives 'altitude', which some drones count from sea level. It starts at "
            f"{first.height_m:g} m. If that is not the height above the patch, correct it with --ground."
        )
    return notes


def _subtitles_in(path: Path) -> Iterator[Subtitle]:
    time_s = None
    text = ""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            for line in file:
                start = _START_TIME.search(line)
                if start is None:
                    text += line
                    continue
                if time_s is not None:
                    yield Subtitle(time_s, text)
                hours, minutes, seconds, fraction = start.groups()
                time_s = 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}")
                text = ""
    except OSError as error:
        raise Unreadable(f"Cannot read {path.name}: {error.strerror}. Copy it again.") from error
    if time_s is not None:
        yield Subtitle(time_s, text)
