"""A patch's size as the user writes it: 160px, 1.22m, 4ft, 2x3ft or 25%."""

import re
from typing import Literal, NamedTuple

from lookdown.errors import LookdownError

_METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}
MAX_SIDE_PX = 4096
_LARGEST = {"px": MAX_SIDE_PX, "m": 1000, "diagonal": 10}
_NUMBER = r"(\d+\.?\d*|\.\d+)"
_PATTERN = re.compile(rf"{_NUMBER}(?:x{_NUMBER})?(px|%|{'|'.join(_METRES)})")


class Size(NamedTuple):
    width: float
    height: float
    unit: Literal["px", "m", "diagonal"]
    """`diagonal` is a share of the vehicle's box diagonal."""

    @classmethod
    def parse(cls, text: str) -> "Size":
        match = _PATTERN.fullmatch(text.lower().replace(" ", ""))
        if match:
            width, height, unit = float(match[1]), float(match[2] or match[1]), match[3]
        if not match or min(width, height) <= 0:
            raise LookdownError(
                f"'{text}' is not a size. Give a number above zero and a unit: "
                "160px, 1.22m, 4ft, 2x3ft, or 25% of the vehicle's box diagonal."
            )
        if unit == "px":
            size = cls(width, height, "px")
        elif unit == "%":
            size = cls(width / 100, height / 100, "diagonal")
        else:
            size = cls(width * _METRES[unit], height * _METRES[unit], "m")
        if max(size.width, size.height) > _LARGEST[size.unit]:
            raise LookdownError(
                f"'{text}' is over the limit of {_LARGEST['px']}px, {_LARGEST['m']}m or "
                f"{_LARGEST['diagonal']:.0%} a side. Check the unit, or give a smaller size."
            )
        return size


def scaled_size(text: str, factor: float) -> str:
    """In the same unit: 2x3ft by a half is 1x1.5ft."""
    Size.parse(text)
    return re.sub(_NUMBER, lambda number: f"{float(f'{float(number[0]) * factor:.3g}'):g}", text)
