"""A fixed choice of scenes: a fair sample under a cap, and a key for its contents."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from lookdown.scenes.detections import Detections
from lookdown.scenes.scene import Scene


@dataclass(frozen=True, eq=False)
class Selection:
    """The scenes that one step trains on or scores."""

    scenes: list[Scene]
    available: int
    """How many scenes there were to choose from."""

    @classmethod
    def of(cls, scenes: Sequence[Scene], cap: int | None = None) -> Selection:
        """All the scenes, or `cap` of them: those with targets first, and from each source in turn."""
        if cap is None or len(scenes) <= cap:
            return cls(list(scenes), len(scenes))
        shuffled = sorted(range(len(scenes)), key=lambda index: hashlib.sha256(str(index).encode()).digest())
        turns: Counter[tuple[bool, str]] = Counter()
        rank = {}
        for index in shuffled:
            is_empty = not len(scenes[index].truth)
            turns[is_empty, scenes[index].source] += 1
            rank[index] = is_empty, turns[is_empty, scenes[index].source]
        chosen = sorted(shuffled, key=lambda index: rank[index])[:cap]
        return cls([scenes[index] for index in sorted(chosen)], len(scenes))

    @cached_property
    def key(self) -> str:
        """Changes when anything about these scenes that could change a result does."""
        digest = hashlib.sha256()
        for scene in self.scenes:
            digest.update(repr((scene.raster.fingerprint(), scene.source, scene.gsd_m)).encode())
            # What a scene lacks adds nothing, so that the keys in stored runs hold as fields are added.
            if scene.view_angle_deg is not None or scene.frame is not None:
                digest.update(repr((scene.view_angle_deg, scene.frame)).encode())
            digest.update(_as_bytes(scene.truth) + _as_bytes(scene.ignored))
        return digest.hexdigest()[:16]

    @property
    def vehicles(self) -> int:
        """How many labelled targets the scenes hold."""
        return sum(len(scene.truth) for scene in self.scenes)

    @property
    def sources(self) -> list[str]:
        """The names of the source scenes, in order."""
        return sorted({scene.source for scene in self.scenes})

    def marks(self) -> list[str]:
        """Short hashes by which these scenes are known again, though files are renamed or regrouped."""
        of_pixels = {_mark(scene.raster.fingerprint()) for scene in self.scenes}
        return sorted(of_pixels | {_mark(source) for source in self.sources})

    def count_within(self, marks: Sequence[str]) -> int:
        """How many of these scenes were marked, are chips of a marked one, or come from a marked source."""
        marked = set(marks)
        return sum(any(_mark(name) in marked for name in _identities(scene)) for scene in self.scenes)


def _as_bytes(boxes: Detections) -> bytes:
    """Every field that the labels have, so that a new one cannot be forgotten. Their scores are all 1."""
    stored = b"|" + boxes.boxes.tobytes() + boxes.labels.tobytes()
    for field in fields(boxes):
        values = vars(boxes)[field.name]
        if field.name not in ("boxes", "labels", "scores") and values is not None:
            stored += field.name.encode() + np.asarray(values).tobytes()
    return stored


def _identities(scene: Scene) -> list[str]:
    """The scene's source, and the fingerprints of its raster and of each raster that it was cropped from."""
    crops = scene.raster.fingerprint().split("@")
    return [scene.source, *("@".join(crops[: depth + 1]) for depth in range(len(crops)))]


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
