"""Writing a calibrated camera as the TOML file that `--camera` takes."""

import json
from collections.abc import Collection

from lookdown.physics.cameras import Camera
from lookdown.records import Json

_DECIMALS = {"medium_colours": 1, "medium_corrections": 1, "noise": 4}
_USUAL_DECIMALS = 3


def camera_values(camera: Camera, measured: Collection[str]) -> Json:
    """Every field but the name, which comes from the file's. Those that were `measured` are rounded."""
    values = camera.model_dump(mode="json", exclude={"name"}, exclude_none=True)
    for key in measured:
        values[key] = _rounded(values[key], _DECIMALS.get(key, _USUAL_DECIMALS))
    return values


def camera_text(values: Json, measured: Collection[str]) -> str:
    """The file. It is whole in itself, so it does not change if a preset does."""
    # Numbers and lists of them are written alike in JSON and in TOML.
    lines = {key: f"{key} = {json.dumps(value)}" for key, value in values.items()}
    return "\n".join(
        [
            "# Measured by `lookdown calibrate`.",
            *(line for key, line in lines.items() if key in measured),
            "",
            "# Not measured: kept from the camera that the calibration started from.",
            *(line for key, line in lines.items() if key not in measured),
            "",
        ]
    )


def _rounded(value: float | list, decimals: int) -> float | list:
    return [_rounded(each, decimals) for each in value] if isinstance(value, list) else round(value, decimals)
