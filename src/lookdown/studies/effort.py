"""How much work an audit, a hardening or the demo does."""

import tomllib
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, NonNegativeInt

from lookdown.errors import LookdownError
from lookdown.options import Count, ModelName
from lookdown.units import Range
from lookdown.validation import checked, nearest


class Effort(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """A budget, for `effort=`. What is not given is as in the `standard` effort."""

    search_steps: Count = 480
    """The most steps for each print on the roof. Other searches take half as many."""
    scene_steps: Count = 300
    """The most steps for the one patch in the scene."""
    train_images: Count | None = 128
    """The most images that attacks draw on. None is no limit."""
    validation_images: Count = 40
    """The most images that choices are made on. With fewer, the best threshold is largely chance."""
    test_images: Count | None = 300
    """The most images that are scored."""
    sweep_images: Count | None = 60
    """The most test images at each waterfall stage and each range. A settled sweep stops sooner."""
    training_steps: Count = 600
    """Training steps for a stand-in. With many fewer, any paint fools it, and its prints do not transfer."""
    patch_detector_steps: Count | None = None
    """Training steps for a patch detector. By default, half of a stand-in's."""
    stand_ins: tuple[ModelName, ...] = ("dense", "faster-rcnn-lite")
    """The models that an attacker without the weights trains, unless stand-ins are given."""
    passes: NonNegativeInt = 32
    """Whole passes that are flown over the verdict's print, if a tracker is installed."""
    best_frame_steps: NonNegativeInt = 120
    """Steps for a second print in those passes, made to lower each target's best frame."""
    rounds: Count = 6
    """Rounds of hardening."""
    ladder: tuple[Annotated[float, Field(gt=0, le=1)], ...] = (0.06, 0.3, 0.5)
    """The prints that are tried besides the print size, as shares of the typical target's footprint."""
    ranges: tuple[Range, ...] | None = None
    """The ranges that are tried besides the audit's own. By default, the camera's usual heights."""
    demo_images: Annotated[int, Field(ge=12, le=100_000)] = 200
    """The pictures in the demo's synthetic site."""
    demo_training_steps: Count = 700
    """Training steps for the demo's own detector."""


EFFORTS = {
    "quick": Effort(
        search_steps=144,
        scene_steps=100,
        train_images=64,
        test_images=60,
        sweep_images=20,
        patch_detector_steps=100,
        stand_ins=("dense",),
        passes=12,
        best_frame_steps=0,
        rounds=2,
        demo_training_steps=150,
    ),
    "standard": Effort(),
    "thorough": Effort(
        search_steps=4800,
        scene_steps=3000,
        train_images=2000,
        validation_images=200,
        test_images=5000,
        sweep_images=1000,
        training_steps=2000,
        passes=120,
        best_frame_steps=240,
        rounds=16,
        demo_training_steps=3000,
    ),
}


def effort_of(given: Effort | str | Path) -> Effort:
    """An effort from its name, or from a TOML file of its fields."""
    if isinstance(given, Effort):
        return given
    if str(given) in EFFORTS:
        return EFFORTS[str(given)]
    if Path(given).suffix.lower() != ".toml":
        raise LookdownError(
            f"--effort {given} is not an effort or a .toml file. {nearest(str(given), EFFORTS)}"
        )
    try:
        fields = tomllib.loads(Path(given).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LookdownError(f"Cannot read the effort {given}: {error}. Check the file.") from error
    return checked(Effort, lambda place: f"{given}, {place[0]}", **fields)
