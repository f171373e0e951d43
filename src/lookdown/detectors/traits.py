"""What lookdown knows about a detector beyond its boxes, declared once when it is opened."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Traits:
    """Facts that decide how a detector is fed, matched and attacked. The defaults assume nothing."""

    input_px: int | None = None
    """The side that it resizes its input to. None if it does not resize, or if that is not known."""
    input_sides: tuple[int, int] | None = None
    """The height and width of its input, where those may differ. Read `input_shape`."""
    tile_px: int | None = None
    """Every scene larger than this is cut into tiles of this side."""
    context_px: int | None = None
    """About how far a patch's effect reaches. It is known only for fully convolutional detectors."""
    grid_px: int = 16
    """A window that starts at a multiple of this meets a fully convolutional grid as the whole image does."""
    unnamed: bool = False
    """Whether its classes are only label numbers."""
    safe_in_bfloat16: bool = False
    """Whether it works its boxes out in float32 under autocast. In bfloat16 they would be pixels off."""
    losses_by_image: bool = False
    """Whether a batch's losses are the mean of those that its images would have alone."""
    oriented: bool = False
    """Whether its detections have oriented boxes."""
    channels: int = 3
    """How many its network takes. It is handed RGB all the same, and with 1 it makes that grey itself."""
    ours: bool = False
    """Whether it is one of the models that `lookdown train` builds."""

    @property
    def input_shape(self) -> tuple[int, int] | None:
        """The height and width of a picture that it takes without resizing. None where `input_px` is."""
        if self.input_px is None:
            return None
        return self.input_sides or (self.input_px, self.input_px)

    @property
    def fully_convolutional(self) -> bool:
        """Whether it sees images at their own scale, so that a crop is detected as it is in the whole."""
        return self.context_px is not None


def traits_of(detector: object) -> Traits:
    """An adapter declares its `traits`. A user's own object may have the optional members instead."""
    declared = getattr(detector, "traits", None)
    if isinstance(declared, Traits):
        return declared
    return Traits(
        input_px=getattr(detector, "input_px", None),
        tile_px=getattr(detector, "tile_px", None),
        safe_in_bfloat16=bool(getattr(detector, "safe_in_bfloat16", False)),
        oriented=bool(getattr(detector, "oriented", False)),
    )
