"""The figures of one treatment on one set of scenes."""

from lookdown.records import Record


class Estimate(Record, frozen=True):
    """A figure and the ends of its 95% interval. Each is null where it cannot be known."""

    value: float | None
    low: float | None
    high: float | None


class Measured(Record, frozen=True):
    """A record whose figures have intervals."""

    intervals: dict[str, tuple[float, float]]
    """The 95% interval of each figure that has one, by the figure's name."""

    def estimate(self, name: str) -> Estimate:
        """The figure of that name, with its interval."""
        low, high = self.intervals.get(name, (None, None))
        return Estimate(value=getattr(self, name), low=low, high=high)


class Scores(Measured, frozen=True):
    """A detector's accuracy under one treatment and, under a patch, what became of the targets."""

    map: float | None
    """COCO's mean average precision, at IoU 0.50 to 0.95."""
    map50: float | None
    map75: float | None
    map_small: float | None
    map_medium: float | None
    map_large: float | None
    map_probiou: float | None = None
    """For oriented boxes with no patch: `map` by ProbIoU, as Ultralytics' `val` measures it."""
    map50_probiou: float | None = None
    mar: float | None
    """COCO's mean average recall."""
    mar1: float | None
    mar10: float | None
    mar_small: float | None
    mar_medium: float | None
    mar_large: float | None

    recall: float | None
    """The share of targets found, at the threshold and IoU 0.5."""
    precision: float | None
    f1: float | None
    """The mean over classes."""
    false_alarms: float | None
    """Detections an image that account for no target."""

    lost: float | None = None
    """Of the targets found with no patch, the share that is hidden, distorted or of the wrong class."""
    hidden: float | None = None
    """The part of `lost` that has no box at all."""
    hidden_covered: float | None = None
    """The part of `hidden` that the patch touches."""
    hidden_at_distance: float | None = None
    """The part of `hidden` that the patch does not touch."""
    distorted: float | None = None
    """The part of `lost` whose box no longer fits."""
    wrong_class: float | None = None
    """The part of `lost` whose box fits, under another class."""
    added_false_alarms: float | None = None
    """False alarms beyond the clean scenes', for each patch laid."""
    score_left: float | None = None
    """Over the targets found with no patch, the mean share of its score that each keeps."""

    threshold: float
    images: int
    vehicles: int
    """How many targets the scenes hold, whatever their kind."""
    sources: int
    """How many source scenes the images come from."""
    images_at_detection_cap: int
    """Images with 300 or more boxes at the threshold, which is where many detectors stop."""

    @property
    def targets_found(self) -> int:
        """How many targets were found."""
        return round((self.recall or 0) * self.vehicles)


class Excess(Record, frozen=True):
    """A patch's harm less that of the worst rival treatment, paired scene by scene."""

    lost: Estimate
    added_false_alarms: Estimate
    map_drop: Estimate

    def estimate(self, name: str) -> Estimate:
        """The figure of that name."""
        return getattr(self, name)


class PatchFinding(Measured, frozen=True):
    """How well one patch detector finds the copies of a patch."""

    found: float | None
    """The share of copies that raise the alarm."""
    f1_50: float | None
    """F1 at IoU 0.5, at the patch detector's own threshold."""
    f1_25: float | None
    """The same at IoU 0.25."""
    clean_alarms: float | None
    """Alarms for each clean image."""
    threshold: float
    alarm_threshold: float
    copies: int


class View(Record, frozen=True):
    """How the scenes and the patch appear to the camera."""

    gsd_m: float | None
    """The usual ground resolution, in metres a pixel."""
    altitude_m: float | None
    """The height from which this camera gives that resolution."""
    patch_px: list[float] | None
    """The patch's usual width and height."""
    own_gsd_m: float | None = None
    """The imagery's own resolution, before it was brought to the camera's range."""
