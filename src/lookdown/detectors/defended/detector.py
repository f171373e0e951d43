"""A detector behind a filter."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from lookdown.detectors.copying import networks_in
from lookdown.detectors.defended.masking import Masking
from lookdown.detectors.protocols import Candidates, Detector, Differentiable
from lookdown.detectors.traits import Traits, traits_of
from lookdown.scenes.detections import Detections


class Defended(nn.Module):
    """Filters images, then runs `base` on them. It is Differentiable exactly when `base` is."""

    def __new__(cls, base: Detector | None = None, filter: nn.Module | None = None) -> Defended:
        return super().__new__(_WithGradients if isinstance(base, Differentiable) else cls)

    def __init__(self, base: Detector, filter: nn.Module) -> None:
        super().__init__()
        self.base: Any = base
        self.filter: Any = filter
        if not isinstance(base, nn.Module):
            # Registered as children, so that moving or keying this reaches them.
            self.networks = nn.ModuleList(networks_in(base))
        self.classes = list(base.classes)
        self.training = isinstance(base, nn.Module) and base.training

    @property
    def traits(self) -> Traits:
        """A filter changes none of them."""
        return traits_of(self.base)

    def predict(self, images: Tensor) -> Sequence[Detections]:
        return self.base.predict(self._filtered(images))

    @torch.no_grad()
    def alarms(self, images: Tensor) -> list[Detections]:
        """The patches that its guards find in each image. Without a guard, none."""
        found = [[Detections.empty()] * len(images)]
        for each in filters_of(self):
            if isinstance(each, Masking):
                found.append(each.alarms(images))
            images = each(images)
        return [Detections.join(parts) for parts in zip(*found, strict=True)]

    def _filtered(self, images: Tensor) -> Tensor:
        """The filter's own values, with the identity's gradient (BPDA; Athalye, Carlini and Wagner 2018)."""
        with torch.no_grad():
            filtered = self.filter(images.detach())
        return filtered + (images - images.detach()) if images.requires_grad else filtered


class _WithGradients(Defended):
    def candidates(self, images: Tensor) -> Candidates:
        return self.base.candidates(self._filtered(images))

    def losses(self, images: Tensor, targets: Sequence[Detections]) -> dict[str, Tensor]:
        return self.base.losses(self._filtered(images), targets)


def filters_of(detector: object) -> list[Any]:
    """In the order that an image meets them."""
    return [detector.filter, *filters_of(detector.base)] if isinstance(detector, Defended) else []


def undefended(detector: object) -> Any:
    """The detector behind all the filters."""
    return undefended(detector.base) if isinstance(detector, Defended) else detector
