"""Training a detector that has seen plain paint on its targets, so that paint alone does not defeat it."""

from collections.abc import Sequence
from functools import cached_property

from lookdown.defences.pasting import Pasting, UsualTarget
from lookdown.detectors.models.catalogue import Training
from lookdown.detectors.training_job import TrainingJob
from lookdown.patches.controls import solid
from lookdown.patches.paints import PAINTS
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.runs.keys import key_of
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.scene import Scene
from lookdown.units import Size

_SIZES = (Size("35x22%"), Size("55x25%"), Size("65x28%"))
"""From a sheet on the roof to one that covers most of a car."""
_PAINTED_SHARE = 0.4
_EARTH_TONES = (*["sand"] * 12, *["brown", "grey", "olive", "forest green"] * 3)
_COLOURS = (*PAINTS, *_EARTH_TONES, *["cyan", "azure"] * 2)
"""Paint that matches the ground does most harm, and then paint that is least like it, so those come oftener.
With many bright colours the detector would learn to ignore the roof, and be hardened against prints too."""


class PaintedTrainingJob(TrainingJob):
    """Some targets in each batch carry a sheet of one plain colour."""

    def __init__(
        self, training: Training, data: Dataset, train: Sequence[Scene], validation: Sequence[Scene]
    ) -> None:
        super().__init__(training, data, train, validation)
        sheets = [solid(paint, Placement(kind="vehicle", size=size)) for paint in _COLOURS for size in _SIZES]
        self.pasting = Pasting(sheets, UsualTarget.of(train), [Conditions()], patched_share=_PAINTED_SHARE)
        self.augment = self.pasting

    @cached_property
    def key(self) -> str:
        """Covers all that decides the trained weights."""
        return key_of(super().key, self.pasting.key)
