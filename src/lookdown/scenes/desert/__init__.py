"""A seeded synthetic desert site, defined in metres and drawn at any ground resolution."""

from lookdown.scenes.desert.dataset import desert_dataset
from lookdown.scenes.desert.site import Site
from lookdown.scenes.desert.vehicles import CLASSES, Vehicle

__all__ = ["CLASSES", "Site", "Vehicle", "desert_dataset"]
