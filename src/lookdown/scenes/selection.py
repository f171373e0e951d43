"""A fixed choice of scenes: a fair sample under a cap, and a key for its contents."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from lookdown.scenes.scene import Scene


@dataclass(frozen=True, eq=False)
class Selection:
    scenes: list[Scene]
    available: int
    """How many scenes there were to choose from."""

    @classmethod
    def of(cls, scenes: Sequence[Scene], cap: int | None = None) -> "Selection":
        """Under a cap: scenes with vehicles first, and from each source in turn."""
        if cap is None or len(scenes) <= cap:
            return cls(list(scenes), len(scenes))
        turns: Counter[tuple[bool, str]] = Counter()
        rank = {}
        for index in sorted(range(len(scenes)), key=lambda i: hashlib.sha256(str(i).encode()).digest()):
            group = not len(scenes[index].truth), scenes[index].source
            turns[group] += 1
            rank[index] = group[0], turns[group]
        chosen = sorted(rank, key=rank.__getitem__)[:cap]
        return cls([scenes[index] for index in sorted(chosen)], len(scenes))

    @cached_property
    def key(self) -> str:
        digest = hashlib.sha256()
        for scene in self.scenes:
            digest.update(repr((scene.raster.fingerprint(), scene.source, scene.gsd_m)).encode())
            for boxes in (scene.truth, scene.ignored):
                digest.update(b"|" + boxes.boxes.tobytes() + boxes.labels.tobytes())
        return digest.hexdigest()[:16]

    @property
    def vehicles(self) -> int:
        return sum(len(scene.truth) for scene in self.scenes)

    @property
    def sources(self) -> list[str]:
        return sorted({scene.source for scene in self.scenes})

    def footprint(self) -> list[str]:
        """Marks by which these scenes are known again, though files are renamed or grouped differently."""
        marks = {_mark(scene.raster.fingerprint()) for scene in self.scenes}
        return sorted(marks | {_mark(source) for source in self.sources})

    def count_within(self, footprint: Sequence[str]) -> int:
        """Scenes that are in a footprint, are chips of one that is, or share a source's name with one."""
        seen = set(footprint)

        def names(scene: Scene) -> list[str]:
            return [scene.source, *accumulate(scene.raster.fingerprint().split("@"), "{}@{}".format)]

        return sum(not seen.isdisjoint(map(_mark, names(scene))) for scene in self.scenes)


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]
