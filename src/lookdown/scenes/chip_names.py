"""The picture that a chip or an exported copy was made from, judged by how its name ends."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

_PLAIN_ENDINGS = re.compile(
    r"""(
        (_(jpe?g|png|tiff?|bmp|webp))?\.rf\.\w+               # Roboflow: _jpg.rf.0a1b
      | __[\d.]+__\d+___\d+                                   # DOTA's devkit and Ultralytics: __1024__0___824
      | (\||__)\d+(_\d+){4,6}                                 # YOLT: |0_416_416_416_0_3000_3000
      | [_.-][xy][_=]?\d+[_.-]?[xy][_=]?\d+([_.-]?[wh]\d+)*   # _x512_y0
      | [_.-](r|row|c|col)[_=]?\d+[_.-]?(r|row|c|col)[_=]?\d+ # _row3_col4
      | [_.-](tile|chip|slice|crop|patch)([_.-]?\d+)+         # _tile_3_4
    )$""",
    re.IGNORECASE | re.VERBOSE,
)
_FOUR_NUMBERS = re.compile(r"(.+?)_(\d{1,7})_(\d{1,7})_(\d{1,7})_(\d{1,7})")
_TWO_NUMBERS = re.compile(r"(.+?)[_.-]+(\d{1,7})[_.-]+(\d{1,7})")
_MIN_CHIP_PX = 60  # More than any field of a time of day, which can also end a name.
_MIN_STEP_PX = 32


def parent_stems(stems: Sequence[str]) -> list[str]:
    """`depot_102_0_230_128` and `depot_jpg.rf.0a1b` are from `depot`. Any other stem is its own parent."""
    parents = [_without_endings(stem) for stem in stems]
    placed = [_TWO_NUMBERS.fullmatch(parent) for parent in parents]
    places = defaultdict(set)
    for found in filter(None, placed):
        places[found[1]].add((int(found[2]), int(found[3])))
    grids = {name for name, cells in places.items() if _is_grid(cells, several_parents=len(places) > 1)}
    return [
        found[1] if found and found[1] in grids else parent
        for found, parent in zip(placed, parents, strict=True)
    ]


def _without_endings(stem: str) -> str:
    """One tool's output can be another's input, so endings come off until none is left."""
    shorter = _PLAIN_ENDINGS.sub("", stem)
    if shorter == stem and (found := _FOUR_NUMBERS.fullmatch(stem)):
        left, top, third, fourth = map(int, found.groups()[1:])
        corners = min(third - left, fourth - top) >= _MIN_CHIP_PX  # As SAHI writes them.
        width_and_height = third == fourth >= _MIN_CHIP_PX
        if corners or width_and_height:
            shorter = found[1].rstrip("_")
    return _without_endings(shorter) if shorter not in (stem, "") else stem


def _is_grid(cells: set[tuple[int, int]], several_parents: bool) -> bool:
    """Whether two closing numbers are a chip's place. They could also count clips and their frames."""
    firsts, seconds = (sorted(set(numbers)) for numbers in zip(*cells, strict=True))
    if min(len(firsts), len(seconds)) < 2:
        return False
    from_the_corner = min(firsts[0], seconds[0]) <= 1
    pixel_offsets = min(np.median(np.diff(firsts)), np.median(np.diff(seconds))) >= _MIN_STEP_PX
    every_row_and_column = len(cells) == len(firsts) * len(seconds)
    return from_the_corner and (pixel_offsets or (every_row_and_column and several_parents))
