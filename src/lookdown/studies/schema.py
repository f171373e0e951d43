"""What a study declares: data sets, detectors, patches and evaluations."""

import itertools
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    BaseModel,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from lookdown.attacks.settings import PLAIN, Attack
from lookdown.conclusions.status import DEFAULT_MINIMUMS, Minimums
from lookdown.defences.patch_detector import DEFAULT_TRAINING
from lookdown.defences.settings import Defence
from lookdown.detectors.models.catalogue import Training
from lookdown.errors import LookdownError
from lookdown.options import ImageSide, Share, Weight
from lookdown.passes.settings import PassSettings
from lookdown.patches.patch import Patch
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.results.kinds import Harm
from lookdown.results.settings import PlacementKind
from lookdown.units import Range, Size

Control = Literal["random", "grey", "colour", "tarp", "ground", "decoy"]
Section = Literal[
    "findings", "outcomes", "examples", "patches", "losses", "training", "table", "relative-losses",
    "other-data", "transfer", "resizing", "verdict", "waterfall", "envelope", "gallery", "patch-finding",
    "size-and-opacity", "stealth", "defence", "ladder", "altitude", "threshold", "patch-detection",
]  # fmt: skip
PATCH_START = "patch:"
"""Before a patch's name, makes it another patch's start."""
PLAIN_LIBRARY = ("random", "colours")
DEFAULT_SECTIONS: list[Section] = ["findings", "outcomes", "examples", "patches", "losses"]
MAX_PATCHES = 10_000
MAX_TRIALS = 100_000
MAX_SCALE = 10
Scale = Annotated[float, Field(gt=0, le=MAX_SCALE)]


class _Table(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Synthetic(_Table, frozen=True):
    """The generated desert site."""

    count: Annotated[int, Field(ge=12, le=100_000)]
    """The number of pictures."""
    side_px: Annotated[int, Field(ge=48, le=4096)] = 192
    """Each picture's side."""
    gsd_m: PositiveFloat = 0.15
    """Metres a pixel."""
    seed: NonNegativeInt = 0
    """Chooses the site."""


class Data(_Table, frozen=True):
    """A data set, and how it is read."""

    path: Path | None = None
    """A folder or an annotation file."""
    synthetic: Synthetic | None = None
    """The generated desert site, in place of `path`."""
    format: str | None = None
    gsd_m: PositiveFloat | None = None
    classes: list[str] | None = None
    merge_classes: bool = False
    group_by: str | None = None
    bands: Annotated[list[PositiveInt], Field(min_length=1)] | None = None
    white_level: PositiveFloat | None = None
    coarsen_to_m: PositiveFloat | None = None
    """Resample to this ground resolution, which cannot be finer than the imagery's."""
    chip_px: Annotated[int, Field(ge=32)] | None = None
    """Cut scenes into overlapping chips of this side, after splitting."""

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.path is None) == (self.synthetic is None):
            raise ValueError("give either path or synthetic")
        if self.synthetic and (self.format or self.gsd_m or self.group_by or self.bands or self.white_level):
            raise ValueError(
                "format, gsd_m, group_by, bands and white_level go with path, not with synthetic"
            )
        return self


class MaxImages(_Table, frozen=True):
    """The most images that are taken from each part of the data."""

    train: PositiveInt | None = None
    """For attacks. Training a detector uses every image."""
    validation: PositiveInt | None = 200
    """For making choices."""
    test: PositiveInt | None = None
    """For scoring."""


class Hardening(Defence, frozen=True):
    """A defence of an earlier detector of the study."""

    of: str
    """An earlier detector of the study."""


class DetectorEntry(_Table, frozen=True):
    """A detector that is loaded, trained or hardened, and the data that it is scored on."""

    data: str
    """Its own data set."""
    load: str | None = None
    """A DETECTOR to open. Give one of `load`, `train` and `harden`."""
    train: Training | None = None
    """How to train it."""
    with_paint: bool = False
    """Train it with plain paint on some of the targets."""
    harden: Hardening | None = None
    """A defence of another detector, whose other settings it takes."""
    weights: Path | None = None
    classes: list[str] | None = None
    """Names for its labels, in order."""
    class_map: dict[str, str] = {}
    threshold: Share | None = None
    imgsz: ImageSide | None = None
    tile_px: Annotated[int, Field(ge=32)] | None = None
    batch: PositiveInt | None = None
    max_images: MaxImages = MaxImages()
    """The most images to use."""
    stand_in: str | list[str] | None = None
    """Another detector of the study, or several together, on which this one's patches are made."""

    @property
    def stand_ins(self) -> list[str]:
        """`stand_in` as a list."""
        return [self.stand_in] if isinstance(self.stand_in, str) else self.stand_in or []

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if [self.load, self.train, self.harden].count(None) != 2:
            raise ValueError("give either load or train, or harden another detector")
        if self.with_paint and not self.train:
            raise ValueError("with_paint goes with train")
        if self.train and (self.weights or self.classes):
            raise ValueError("weights and classes go with load; to fine-tune, give train.start")
        return self


class PatchEntry(Attack, frozen=True):
    """One patch: an attack, its detector, and the starts among which validation scenes choose."""

    detector: str
    """The detector to attack."""
    starts: Annotated[list[str], Field(min_length=1)] | None = None
    """Validation keeps the best. Each is a `start`, `colour` for the worst paint, or `patch:NAME`."""
    patch_detectors: list[str] = Field(default_factory=list)
    """The patch detectors that it must evade. A guarded detector's name stands for its guard."""
    ensemble: list[str] = Field(default_factory=list)
    """Other detectors of the study. The patch is made on them together, and never asks its own detector."""
    file: Path | None = None
    """A finished patch to score as it is. It needs no `method`, and a plain picture needs a `size`."""
    group: str
    """Its table in the study file, which all members of a grid share."""

    @model_validator(mode="before")
    @classmethod
    def _placed_as_its_file_is(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("file"), str | Path):
            return given
        try:
            patch = Patch.load(Path(given["file"]), size=given.get("size"), kind=given.get("placement"))
        except LookdownError as error:
            raise ValueError(str(error)) from error
        placed = patch.placement.model_dump(include=set(Attack.model_fields))
        # A print that was made for a camera is scored through that camera, and not pasted.
        conditions = patch.recipe.get("attack", {}).get("conditions")
        stored = {"method": "camolo", "placement": patch.placement.kind, "conditions": conditions, **placed}
        return stored | given

    @model_validator(mode="after")
    def _one_way_to_start(self) -> Self:
        if self.starts and self.start not in ("noise", PLAIN):
            raise ValueError("give either start or starts")
        if self.file and (self.starts or self.start != "noise"):
            raise ValueError("a file is scored as it is; to carry on from it, give it as start")
        return self

    @property
    def attack(self) -> Attack:
        """Its settings without the study's own keys."""
        return Attack(**self.model_dump(include=set(Attack.model_fields)))

    @property
    def every_start(self) -> list[str]:
        """`starts`, or else the one `start`."""
        return self.starts or [self.start]

    @property
    def starting_patches(self) -> list[str]:
        """The other patches of the study from which it carries on."""
        return [
            start.removeprefix(PATCH_START) for start in self.every_start if start.startswith(PATCH_START)
        ]


class PatchDetectorEntry(_Table, frozen=True):
    """A detector of patches, which is loaded or is trained on some of the study's."""

    detector: str
    """The detector whose scenes it learns on."""
    load: str | None = None
    """A DETECTOR to open, in place of `library`."""
    imgsz: ImageSide | None = None
    library: list[str] = []
    """Patches or their tables, with `random` and `colours` for untrained ones."""
    train: Training = Training.model_validate(DEFAULT_TRAINING)
    """How to train it."""
    conditions: Conditions | None = None
    """With these, it learns prints too."""

    @field_validator("train", mode="before")
    @classmethod
    def _on_top_of_defaults(cls, given: Any) -> Any:
        small = isinstance(given, dict) and given.get("model", "dense") == "dense" and "epochs" not in given
        return DEFAULT_TRAINING | given if small else given

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.load is None) == (set(self.library) <= set(PLAIN_LIBRARY)):
            raise ValueError("give either load or a library with a patch in it")
        return self


class Print(_Table, frozen=True):
    """A size and medium at which a patch is tried."""

    size: Size
    """Its width and height."""
    medium: str | None = None
    """By default, the conditions' medium."""


class Evaluation(_Table, frozen=True):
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


class Making(NamedTuple):
    """A patch or a patch detector that is to be made."""

    table: Literal["patches", "patch_detectors"]
    name: str


class Study(_Table, frozen=True):
    """All that a run does. `audit`, `harden` and `demo` build one, and a study file declares one."""

    title: str
    """The report's title. A study file's is its name, by default."""
    seed: NonNegativeInt = 0
    """For controls and intervals, and for training and patches that give none."""
    notes: list[str] = []
    """Text for the report: one note, or a list."""
    sections: list[Section] = DEFAULT_SECTIONS
    """The report's sections, in order."""
    min_lost: Share = DEFAULT_MINIMUMS[Harm.LOST]
    min_false_alarms: Weight = DEFAULT_MINIMUMS[Harm.FALSE_ALARMS]
    print_size: Size | None = None
    """If given, the verdict's `lost_through_camera` counts only prints of this size."""
    passes: PassSettings | None = None
    """Whole passes over the print that the verdict rests on, and over its worst control."""
    best_frame_steps: NonNegativeInt = 0
    """Carry that print on against each target's best frame, and fly whichever of the two does more."""
    tuned: bool = True
    data: Annotated[dict[str, Data], Field(min_length=1)]
    detectors: Annotated[dict[str, DetectorEntry], Field(min_length=1)]
    patches: dict[str, PatchEntry] = {}
    patch_detectors: dict[str, PatchDetectorEntry] = {}
    evaluations: dict[str, Evaluation] = {"main": Evaluation()}

    @property
    def minimums(self) -> Minimums:
        """The least of each harm that counts."""
        return {Harm.LOST: self.min_lost, Harm.FALSE_ALARMS: self.min_false_alarms}

    @field_validator("notes", mode="before")
    @classmethod
    def _one_note_or_several(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("detectors", mode="before")
    @classmethod
    def _defences_take_after_their_detectors(cls, given: Any) -> Any:
        tables = dict(given) if isinstance(given, dict) else {}
        for name, table in tables.items():
            hardening = table.get("harden") if isinstance(table, dict) else None
            if isinstance(hardening, dict) and isinstance(base := tables.get(str(hardening.get("of"))), dict):
                own = ("load", "train", "with_paint", "weights", "classes", "imgsz")
                tables[name] = {key: value for key, value in base.items() if key not in own} | table
        return tables or given

    def patches_named(self, names: list[str] | None) -> list[str]:
        """Tables stand for all their members. None stands for every patch."""
        if names is None:
            return list(self.patches)
        named = [
            patch for name in names for patch, entry in self.patches.items() if name in (patch, entry.group)
        ]
        return list(dict.fromkeys(named))

    def makers_of(self, patch: str) -> list[str]:
        """The detectors whose gradients make a patch: its ensemble, its detector's stand-ins, or that one."""
        entry = self.patches[patch]
        return entry.ensemble or self.detectors[entry.detector].stand_ins or [entry.detector]

    def stood_in_for(self, stand_in: str) -> list[str]:
        """The detectors whose patches are made on this one in their place."""
        served = [name for name, entry in self.detectors.items() if stand_in in entry.stand_ins]
        served += [patch.detector for patch in self.patches.values() if stand_in in patch.ensemble]
        return list(dict.fromkeys(served))

    def library_of(self, patch_detector: str) -> list[str]:
        """The patches that it is trained on."""
        return self.patches_named(self.patch_detectors[patch_detector].library)

    def making_order(self) -> list[Making]:
        """Patches and patch detectors, each after those that it needs. Raises graphlib's CycleError."""
        needs: dict[Making, list[Making]] = {}
        for name, patch in self.patches.items():
            evaded = [each for each in patch.patch_detectors if each in self.patch_detectors]
            needs[Making("patches", name)] = [
                *(Making("patches", each) for each in patch.starting_patches),
                *(Making("patch_detectors", each) for each in evaded),
            ]
        for name in self.patch_detectors:
            needs[Making("patch_detectors", name)] = [
                Making("patches", each) for each in self.library_of(name)
            ]
        return list(TopologicalSorter(needs).static_order())


def grid_members(name: str, table: Json, grid: dict[str, list[Any]]) -> dict[str, Json]:
    """A patch's settings for every combination of the grid's values, by name."""
    members = {}
    for values in itertools.product(*grid.values()):
        varied = dict(zip(grid, values, strict=True))
        words = [
            str(value) if key in ("detector", "size", "method") else f"{key}={value}"
            for key, value in varied.items()
        ]
        members[" ".join([name, *words])] = table | varied
    return members
