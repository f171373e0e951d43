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
        typical = f"{self.typical_length_m:g} m"
        if self.range_m:
            finest, coarsest = self.range_m
            how = (
                f"for each image, at {finest:g} to {coarsest:g} m a pixel, by taking its {self.measured} "
                f"to be {typical} long"
            )
        else:
            how = (
                f"at {self.gsd_m:g} m a pixel: its {self.measured} are about {self.length_px:.0f} pixels "
                f"long, and were taken to be {typical}"
            )
        return (
            f"The imagery states no ground resolution, so it was estimated {how}. "
            "If you know the true figure, give it with --gsd."
        )
