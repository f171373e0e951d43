"""A study's evaluations, which say what is scored."""

# Pydantic copies a default that is a list or a dict.
# ruff: noqa: RUF012

from typing import Annotated, Literal

from pydantic import (
    Field,
    PositiveInt,
)

from lookdown.passes.settings import PassSettings
from lookdown.physics.conditions import Conditions
from lookdown.results.settings import PlacementKind
from lookdown.studies.schema.table import Table
from lookdown.units import Range, Size

Control = Literal["random", "grey", "colour", "tarp", "ground", "decoy"]
MAX_TRIALS = 100_000
MAX_SCALE = 10
Scale = Annotated[float, Field(gt=0, le=MAX_SCALE)]


class Print(Table, frozen=True):
    """A size and medium at which a patch is tried."""

    size: Size
    """Its width and height."""
    medium: str | None = None
    """By default, the conditions' medium."""


class Evaluation(Table, frozen=True):
    """A set of trials. Its lists multiply."""

    patches: list[str] | None = None
    """Tables of the study file, or single members of their grids. All of them by default."""
    detectors: list[str] | None = None
    """The detectors to score. By default, each patch's own."""
    data: list[str] | None = None
    """By default, each detector's own. On other data it keeps its threshold, and all classes are one."""
    controls: list[Control] = ["random", "grey", "colour"]
    """Any of these three, `tarp`, `ground` and `decoy`."""
    patch_scales: list[Scale] = []
    """Also score with the patch resized by each factor."""
    image_scales: list[Scale] = []
    """Also score with the images resized by each factor."""
    max_images: PositiveInt | None = None
    """The most test images. By default, the detector's limit."""
    stop_when_settled: bool = False
    """Score 60 images, then four times as many and so on, until each harm is clearly shown or ruled out."""
    examples: bool = True
    """Keep before-and-after pictures."""
    conditions: Conditions | None = None
    """Print, light and camera. By default, each patch's own."""
    prints: list[Print] = []
    """Sizes and media to print each patch at. A scene patch's prints lie on the ground."""
    placements: list[PlacementKind] = []
    """Any of `vehicle`, `ground`, `strips`, `scene`, and `wall` for up to 12 close-ups on a white wall."""
    ranges: list[Range] = []
    """Heights or resolutions to see it from, such as `100ft`, `0.3m/px` and `2x`."""
    waterfall: bool = False
    """Score the patch pasted, and then after each step of the simulation."""
    compare_with: str | None = None
    """A patch, for the paired difference from it."""
    patch_detectors: list[str] = []
    """Score these at finding each patch. The first gives the combined score."""
    passes: PassSettings | None = None
    """Whole passes over each patch, followed by a tracker."""

    @property
    def of_prints(self) -> bool:
        """Whether it takes each patch through other prints, ranges or stages than its own."""
        return bool(self.prints or self.ranges or self.waterfall)
