"""The results of a field test: what detectors made of real footage of a print."""

from enum import StrEnum
from typing import Literal

from pydantic import Field

from lookdown.records import Json, Record
from lookdown.results.passes import TrackerUsed, TrackFigures
from lookdown.results.scores import Estimate

SHORTEST_BLOCK_S = 2
"""Intervals resample stretches of time that last this long at least."""


class Role(StrEnum):
    """What was laid out for a piece of footage."""

    PATCH = "patch"
    CONTROL = "control"
    BARE = "bare"


class FieldView(StrEnum):
    """What a detector was shown. The first three are made from the same frames of the patch."""

    FILMED = "filmed"
    GREYED = "greyed"
    PASTED = "pasted"
    CONTROL = "control"
    BARE = "bare"


class FoundBy(StrEnum):
    """How the print, or a bare target, was found in a frame."""

    MARKERS = "markers"
    BOX = "box"
    TRACKING = "tracking"


class FootageEstimate(Estimate, frozen=True):
    """A mean over frames, with its interval and the amount of footage behind it."""

    frames: int
    blocks: int
    """The stretches of time that were resampled for the interval."""


class ViewFigures(Record, frozen=True):
    """One detector's figures in one view. A figure that no frame has is left out."""

    false_alarms: FootageEstimate | None = None
    """Detections a frame that lie on the print and account for no target."""
    found: FootageEstimate | None = None
    """The share of frames in which a detection fits the target."""
    hidden: FootageEstimate | None = None
    """The share of frames in which no detection is on the target at all."""
    added_false_alarms: FootageEstimate | None = None
    """`false_alarms`, less those of the same frames with the print greyed out."""
    lost: FootageEstimate | None = None
    """Of the frames in which the greyed view finds the target, the share in which this view does not."""
    drop_from_bare: FootageEstimate | None = None
    """`found` for the bare target less `found` in this view, at the altitudes that both were filmed from."""

    def by_name(self) -> dict[str, FootageEstimate]:
        """The figures that it has."""
        return {name: figure for name, figure in self if figure is not None}

    @property
    def frames(self) -> int:
        """How many frames were scored in this view."""
        return max((figure.frames for figure in self.by_name().values()), default=0)


class FrameCounts(Record, frozen=True):
    """The frames in which each print, or the bare target, was found and scored, and the rest."""

    patch: int
    patch_not_found: int
    control: int
    control_not_found: int
    bare: int = 0
    bare_not_found: int = 0


class Summary(Record, frozen=True):
    """The figures of a set of frames. The means are over those in which the patch was found."""

    frames: FrameCounts
    mean_height_m: float | None
    mean_side_px: float | None
    """The side of a square with the print's area in the frame."""
    mean_gsd_m: float | None
    """Metres a pixel, from the print's true size."""
    scores: dict[str, dict[FieldView, ViewFigures]]
    """By detector, and then by view."""

    def figures(self, detector: str, view: FieldView) -> ViewFigures:
        """Empty where that detector scored no frame in that view."""
        return self.scores.get(detector, {}).get(view, ViewFigures())


class Band(Summary, frozen=True):
    """The figures of the frames in one band of altitude."""

    altitude_m: float | None
    """The middle of the band. Null for frames whose altitude is not known."""


class FramesFound(Record, frozen=True):
    """One file's scored frames, by how the print was found in them."""

    markers: int
    box: int
    tracking: int
    not_found: int

    @property
    def found(self) -> int:
        """In any way."""
        return self.markers + self.box + self.tracking


class ScoredFile(Record, frozen=True):
    """One video or photo."""

    name: str
    print: Role
    decoded: int
    """How many frames were read."""
    frames: FramesFound
    annotated: str
    """Its annotated copy, within the run folder."""
    still: str | None
    """One annotated frame, within the run folder."""


class FieldDetectorRecord(Record, frozen=True):
    """How one detector was run on the footage."""

    key: str
    threshold: float
    classes: list[str]
    """Its classes that count, all as one."""
    classes_left_out: list[str] = Field(default_factory=list)
    tile_px: int | None
    oriented: bool = False
    """Whether its boxes are oriented."""


class FieldPasses(Record, frozen=True):
    """What a tracker makes of one detector's boxes, with each video taken as one pass."""

    tracker: TrackerUsed
    views: dict[FieldView, TrackFigures]


class PredictedPoint(Record, frozen=True):
    """What the simulation expects in one band of altitude, against a grey print."""

    altitude_m: float
    range: str
    """The ground resolution that was simulated."""
    found: Estimate
    lost: Estimate
    added_false_alarms: Estimate

    def by_name(self) -> dict[str, Estimate]:
        """Its figures, under the names that they have in `ViewFigures`."""
        return {"found": self.found, "lost": self.lost, "added_false_alarms": self.added_false_alarms}


class SimulationSettings(Record, frozen=True):
    """The names of what the prediction was made with."""

    data: str
    camera: str
    medium: str


class FieldSettings(Record, frozen=True):
    """The options that the footage was scored with."""

    patch: str | None
    size: str | None
    placement: str | None
    every: int
    detector_gsd_m: float | None
    simulation: SimulationSettings | None
    band: str
    seed: int


class FieldResults(Record, frozen=True):
    """The results.json of `lookdown field`."""

    format_version: int = 1
    kind: Literal["field"]
    detectors: dict[str, FieldDetectorRecord]
    files: list[ScoredFile]
    noun: str = "vehicle"
    """What the target is called, from the first detector's classes."""
    nouns: str = "vehicles"
    """The same in the plural."""
    skipped: dict[str, str] = Field(default_factory=dict)
    """Files among the footage that were not read, each with the reason."""
    overall: Summary
    bands: list[Band]
    passes: dict[str, FieldPasses] = Field(default_factory=dict)
    """By detector. Empty without video, or without the `track` extra."""
    settings: FieldSettings
    prediction: dict[str, list[PredictedPoint]]
    """By detector."""
    notes: list[str]
    key: str = ""
    """Differs between runs whose results differ."""
    environment: Json = Field(default_factory=dict)
