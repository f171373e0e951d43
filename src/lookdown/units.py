"""Lengths as users write them: a patch's size, a camera's range, and plain distances.

`Size` and `Range` are parsed once, where they enter. Each is still the user's own text, so it prints and
stores as it was written, and it carries its numbers as attributes.
"""

import re
from typing import Any, Literal, Self

from lookdown.errors import LookdownError

METRES_PER = {"mm": 0.001, "cm": 0.01, "m": 1.0, "km": 1000.0, "in": 0.0254, "ft": 0.3048}
MAX_SIDE_PX = 4096

_NUMBER = r"(\d+\.?\d*|\.\d+)"
_SIZE = re.compile(rf"{_NUMBER}(?:x{_NUMBER})?(px|%|mm|cm|m|in|ft)")
_RANGE = re.compile(rf"{_NUMBER}(m/px|x|km|ft|m|)")
_LENGTH = re.compile(rf"(-?){_NUMBER}(mm|cm|m|in|ft)")
_LARGEST_SIDE = {"px": MAX_SIDE_PX, "m": 1000, "diagonal": 10}


def _compact(text: object) -> str:
    return str(text).lower().replace(" ", "")


class _ParsedText(str):
    """Text that its constructor checks, and that can be a field of a pydantic model."""

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> Any:
        from pydantic_core import core_schema

        def parse(given: object) -> str:
            try:
                return given if isinstance(given, cls) else cls(given)
            except LookdownError as error:
                raise ValueError(str(error)) from error

        return core_schema.no_info_plain_validator_function(
            parse,
            json_schema_input_schema=core_schema.str_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(
                str, return_schema=core_schema.str_schema()
            ),
        )


class Size(_ParsedText):
    """A patch's width by its height: 160px, 1.22m, 4ft, 2x3ft or 25%."""

    width: float
    height: float
    unit: Literal["px", "m", "diagonal"]
    """`diagonal` is a share of the diagonal of the target's box."""

    def __new__(cls, text: object) -> Self:
        match = _SIZE.fullmatch(_compact(text))
        if not match or not float(match[1]) or not float(match[2] or match[1]):
            raise LookdownError(
                f"'{text}' is not a size. Give a number above zero and a unit: "
                "160px, 1.22m, 4ft, 2x3ft, or 25% of the target's box diagonal."
            )
        size = super().__new__(cls, text)
        width, height, unit = float(match[1]), float(match[2] or match[1]), match[3]
        if unit == "px":
            size.width, size.height, size.unit = width, height, "px"
        elif unit == "%":
            size.width, size.height, size.unit = width / 100, height / 100, "diagonal"
        else:
            size.width, size.height, size.unit = width * METRES_PER[unit], height * METRES_PER[unit], "m"
        if max(size.width, size.height) > _LARGEST_SIDE[size.unit]:
            raise LookdownError(
                f"'{text}' is over the limit of {_LARGEST_SIDE['px']}px, {_LARGEST_SIDE['m']}m or "
                f"{_LARGEST_SIDE['diagonal']:.0%} a side. Check the unit, or give a smaller size."
            )
        return size

    @property
    def in_metres(self) -> tuple[float, float] | None:
        """Width and height, or None for a size in pixels or as a share of a target."""
        return (self.width, self.height) if self.unit == "m" else None

    def scaled(self, factor: float) -> Size:
        """In the same unit, to three significant figures: 2x3ft by a half is 1x1.5ft."""

        def scale(number: re.Match[str]) -> str:
            rounded = float(f"{float(number[0]) * factor:.3g}")
            return f"{rounded:g}"

        return Size(re.sub(_NUMBER, scale, self))


class Range(_ParsedText):
    """How far away a camera is: 400ft, 120m, 0.3m/px, or 2x the imagery's own resolution.

    A bare number is an altitude in metres.
    """

    value: float
    unit: Literal["m", "m/px", "x"]
    """`m` is an altitude, `m/px` a ground resolution, and `x` a multiple of the imagery's own."""

    def __new__(cls, text: object) -> Self:
        match = _RANGE.fullmatch(_compact(text))
        if not match or not float(match[1]):
            raise LookdownError(
                f"'{text}' is not a range. Give an altitude (400ft, 120m), a ground resolution (0.3m/px), "
                "or a multiple of the imagery's own resolution (2x)."
            )
        number, unit = float(match[1]), match[2] or "m"
        # From a million up, the short form would have an exponent, which could not be read back.
        parsed = super().__new__(cls, f"{number:g}{unit}" if number < 1e6 else match[0])
        if unit == "x":
            parsed.value, parsed.unit = number, "x"
        elif unit == "m/px":
            parsed.value, parsed.unit = number, "m/px"
        else:
            parsed.value, parsed.unit = number * METRES_PER[unit], "m"
        return parsed


def metres(text: str, option: str, any_sign: bool = False) -> float:
    """A distance such as 10mm or 400ft, in metres. `option` is the flag to name if it is wrong."""
    if match := _LENGTH.fullmatch(_compact(text)):
        distance = float(match[1] + match[2]) * METRES_PER[match[3]]
        if any_sign or distance > 0:
            return distance
    kind = "a number" if any_sign else "a number above zero"
    raise LookdownError(f"{option} is '{text}'. Give {kind} and a unit: mm, cm, m, in or ft.")
