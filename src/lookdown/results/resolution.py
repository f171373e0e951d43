"""A ground resolution that was estimated, for imagery that states none."""

from lookdown.records import Record


class EstimatedResolution(Record, frozen=True):
    """The ground resolution at which the targets would have their typical length."""

    gsd_m: float
    """Metres a pixel, as the median over the targets."""
    range_m: tuple[float, float] | None
    """The finest and the coarsest, if images differ so much that each was given its own. Otherwise null."""
    measured: str
    """What was measured, in the plural: `cars`."""
    length_px: float
    """Their median length."""
    typical_length_m: float
    """The length that they were taken to have."""

    def sentence(self) -> str:
        """How the estimate was made, and how to override it."""
        if self.range_m:
            finest, coarsest = self.range_m
            return (
                f"The imagery states no ground resolution, so it was estimated for each image, at {finest:g} to "
                f"{coarsest:g} m a pixel, by taking its {self.measured} to be {self.typical_length_m:g} m long. "
                "If you know the true figure, give it with --gsd."
            )
        return (
            f"The imagery states no ground resolution, so it was estimated at {self.gsd_m:g} m a pixel: its "
            f"{self.measured} are about {self.length_px:.0f} pixels long, and were taken to be "
            f"{self.typical_length_m:g} m. If you know the true figure, give it with --gsd."
        )
