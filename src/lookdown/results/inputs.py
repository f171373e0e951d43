"""What a run records of its data, its detectors and the machine."""

from lookdown.records import Record
from lookdown.results.pairing import BoxShapes, ClassPairing
from lookdown.results.scores import Scores
from lookdown.scenes.nouns import Noun


class DataSummary(Record, frozen=True):
    """A data set of the study."""

    name: str
    format: str
    classes: list[str]
    noun: Noun = Noun("vehicle", "vehicles")
    """What its targets are called: the singular, then the plural."""
    images: int
    gsd_m: float | None = None
    """The usual ground resolution, in metres a pixel. A note says if it was estimated."""
    synthetic: bool
    labelled: bool
    notes: list[str]


class PartSize(Record, frozen=True):
    """How much of the training, validation or test scenes was used."""

    images: int
    available: int
    sources: int
    vehicles: int | None
    """How many targets they hold. Null without labels."""


class TrainingPoint(Record, frozen=True, extra="allow"):
    """Validation scores at one step of training."""

    step: int
    map: float
    mar: float


class TrainingSummary(Record, frozen=True, extra="allow"):
    """How lookdown trained a detector."""

    start: str
    curve: list[TrainingPoint]
    chosen_step: int


class DetectorSummary(Record, frozen=True):
    """A detector of the study, as it was set up against its data."""

    name: str
    data: str
    key: str
    """It follows the detector's weights and settings."""
    threshold: float
    threshold_origin: str
    class_pairs: list[tuple[str, str]]
    """Each class of the detector that counts, with the class that it is scored as."""
    pairing: ClassPairing | None = None
    box_shapes: BoxShapes = BoxShapes.UPRIGHT
    input_px: int | None
    """The size to which it resizes its input, if it does."""
    tile_px: int | None
    """Larger images are cut into tiles of this side."""
    parts: dict[str, PartSize]
    model: str | None
    training: TrainingSummary | None
    clean: Scores | None
    """On the test scenes. Null for a stand-in."""
    notes: list[str]

    def pairing_sentences(self) -> list[str]:
        """Which classes count. A run of the first release recorded only the pairs."""
        pairing = self.pairing or ClassPairing(
            pairs=self.class_pairs,
            merged_classes=[],
            merged_by_default=False,
            detector_left_out=[],
            data_left_out={},
        )
        return pairing.sentences()


Environment = dict[str, str | int | bool]
"""Versions of libraries, and facts about the machine."""


class StepUse(Record, frozen=True):
    """A step of work that the run did or reused."""

    title: str
    seconds: float
    reused: bool
    environment: Environment | None = None
    """Present if the step was done in another environment than the run's."""
