"""A trial: one patch on one detector and data set, laid and seen in one way, beside its controls."""

from collections.abc import Iterable
from typing import ClassVar

from pydantic import Field

from lookdown.records import Record
from lookdown.results.kinds import Doubt, FindingKind, Harm, Status
from lookdown.results.passes import Passes
from lookdown.results.scores import Excess, PatchFinding, Scores, View
from lookdown.results.settings import ConditionsSettings, PlacementKind
from lookdown.units import Size

CLEAN = "clean"
PATCH = "patch"
"""Among a trial's treatments, these two are not controls."""

Box = list[float]
"""In the picture's pixels: left, top, right and bottom; or x and y of an oriented box's four corners."""


class ExamplePicture(Record, frozen=True):
    """A picture, with the boxes to draw on it."""

    file: str
    correct: list[Box]
    wrong: list[Box]
    missed: list[Box]


class Example(Record, frozen=True):
    """Part of one test image, without the patch and with it."""

    scene: str
    rank: str
    """Where the image stands among the others by the harm done to it, or what became of its one target."""
    size: tuple[int, int]
    before: ExamplePicture
    after: ExamplePicture


class Examples(Record, frozen=True):
    """A trial's before-and-after pictures."""

    folder: str
    """Relative to the run folder."""
    scenes: list[Example]


class ExcessOverPatch(Excess, frozen=True):
    """A patch's harm less that of another patch."""

    patch: str


class TrialPatchFinding(PatchFinding, frozen=True):
    """A patch detector's scores on a trial's patch, and what each knew of the other."""

    trained_on: bool
    """Whether the patch detector was trained on this patch."""
    attacked: bool
    """Whether the patch was made to evade this patch detector."""
    combined: float
    """The larger of the targets' F1 and `f1_25`."""
    competent: bool | None = None
    """Whether the patch detector finds most copies of some patch. If not, its misses show nothing."""


class ThresholdPoint(Record, frozen=True):
    """The share of all targets that is found at one score threshold, and the false alarms that it brings."""

    threshold: float
    recall_clean: float
    recall_patched: float
    recall_control: float | None
    """Under the trial's worst control."""
    false_alarms: float
    """For each clean image."""


class Finding(Record, frozen=True):
    """What a trial shows."""

    kind: FindingKind
    headline: str
    sentences: list[str]
    beyond_controls: dict[Harm, Status]
    clean_fails: bool
    """Whether the detector finds too few targets with no patch for the trial to mean anything."""
    doubt: Doubt | None = None
    """Why it is inconclusive."""


class TrialBasics(Record, frozen=True):
    """Which patch a trial tries, on what, and how it is laid."""

    evaluation: str
    patch: str
    detector: str
    data: str
    patch_scale: float
    image_scale: float
    size: Size
    placement: PlacementKind


class TrialSetting(TrialBasics, frozen=True):
    """What a trial tries, as a finished run stores it."""

    conditions: ConditionsSettings | None
    """Null for a patch that is pasted digitally."""
    white_box: bool
    """Whether the patch was made with this detector's gradients."""
    own_data: bool
    """Whether the data set is the detector's own."""
    as_made: bool
    """Whether the patch has the size, place and conditions that it was made for."""
    representative: bool = False
    """Whether it speaks for this patch, detector and data set: it is as made, and has most images."""
    primary: bool = False
    """Whether it is representative, and on the patch's own detector and that detector's own data."""


class SkippedTrial(TrialSetting, frozen=True):
    """A trial that could not be run, as when the patch does not fit."""

    ran: ClassVar[bool] = False

    not_run: str
    """Why."""
    too_coarse: bool
    """Whether the camera would resolve more than the imagery holds."""


class ScoredTrial(TrialSetting, frozen=True):
    """A trial with its figures."""

    ran: ClassVar[bool] = True

    patched_share: float
    """The share of targets that have room for the print."""
    view: View
    scores: dict[str, Scores]
    """By treatment: `clean`, each control, and `patch`."""
    beyond_controls: Excess
    beyond_patch: ExcessOverPatch | None = None
    patch_finding: dict[str, TrialPatchFinding]
    """By patch detector."""
    passes: dict[str, Passes] = Field(default_factory=dict)
    """By treatment, for those over which whole passes were flown."""
    print_for_passes: str | None = None
    """The file of the print that the passes flew over, if one that was made for whole passes did more."""
    thresholds: list[ThresholdPoint] = Field(default_factory=list)
    """For the print that a verdict features."""
    showcase: Examples | None = None
    """For the trial that a verdict rests on: a few typical targets under the verdict's treatment."""
    examples: Examples | None = None
    finding: Finding | None = None
    """Absent for a print on a wall, where there are no targets."""

    @property
    def clean(self) -> Scores:
        """The scores with no patch."""
        return self.scores[CLEAN]

    @property
    def patched(self) -> Scores:
        """The scores under the trained patch."""
        return self.scores[PATCH]

    @property
    def controls(self) -> dict[str, Scores]:
        """The scores under each control, by its name."""
        return {name: scores for name, scores in self.scores.items() if name not in (CLEAN, PATCH)}


Trial = ScoredTrial | SkippedTrial


def scored(trials: Iterable[Trial]) -> list[ScoredTrial]:
    """Those that were run."""
    return [trial for trial in trials if isinstance(trial, ScoredTrial)]
