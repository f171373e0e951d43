"""What it costs to look for repeated images in a large data set, and how many planted repeats are found."""

import os
import shutil
import time
from collections import Counter
from unittest.mock import patch

import numpy as np
from PIL import Image

from lookdown import load_data
from lookdown.scenes.splits import split

SIDE_PX = 256
PLANTED_EVERY = 100
REPEATS = {
    "re-encoded copy": lambda ground: _chip(ground, 0),
    "mirrored copy": lambda ground: _chip(ground, 0).transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "copy turned by 25 degrees": lambda ground: _chip(ground, 0).rotate(25, Image.Resampling.BILINEAR),
    "chip that overlaps by half": lambda ground: _chip(ground, SIDE_PX // 2 + 1),
    "chip that overlaps by a quarter": lambda ground: _chip(ground, SIDE_PX * 3 // 4 + 1),
}


def _ground(rng):
    """A random texture, two chips wide."""
    cells = Image.fromarray(rng.integers(0, 256, (SIDE_PX // 3, 2 * SIDE_PX // 3), np.uint8))
    return cells.resize((2 * SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR)


def _chip(ground, left):
    return ground.crop((left, 0, left + SIDE_PX, SIDE_PX)).convert("RGB")


def _write(folder, count):
    """Images whose names say nothing. Returns each planted repeat's kind, by the names of its two files."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    planted = {}
    for number in range(0, count, 2):
        ground = _ground(rng)
        names = f"{number}.jpg", f"{number + 1}.jpg"
        _chip(ground, 0).save(folder / names[0], quality=85)
        second = _chip(ground, SIDE_PX)
        if number % PLANTED_EVERY == 0:
            planted[names] = list(REPEATS)[len(planted) % len(REPEATS)]
            second = REPEATS[planted[names]](ground)
        second.save(folder / names[1], quality=60)
    return planted


def _cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def measure(ledger, folder, count=30_000):
    planted = _write(folder / "images", count)
    data = load_data(folder / "images")
    with patch.dict(os.environ, XDG_CACHE_HOME=str(folder)):  # So that no earlier answer is at hand.
        splitting = _cpu_seconds(lambda: split(data))
    reading = _cpu_seconds(lambda: sum(scene.read().size for scene in data.scenes))
    ledger.note(f"{count:,} images, CPU time to read each once", f"{reading:.1f} s")
    ledger.check(f"CPU time to split ({splitting:.1f} s), ms an image", 1000 * splitting / count, "<=", 3)

    splits = split(data)
    source = {scene.name: scene.source for scene in splits.train + splits.validation + splits.test}
    found = Counter(kind for (first, second), kind in planted.items() if source[first] == source[second])
    for kind, total in Counter(planted.values()).items():
        ledger.check(f"{kind}, share found of {total}", found[kind] / total, ">=", 0.9)
    ledger.check("false joins", count - len(set(source.values())) - found.total(), "<=", 0)
    shutil.rmtree(folder / "images")
