"""Labelled pictures of many sites, split by site."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from lookdown.errors import LookdownError
from lookdown.scenes.chipping import crop
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.desert.site import Site
from lookdown.scenes.desert.vehicles import CLASSES
from lookdown.scenes.desert.view import View
from lookdown.scenes.detections import intersections, shares_inside
from lookdown.scenes.scene import Scene, Window

_VERSION = 2
"""Raise this whenever a seed's pixels change, so that results cached on the old ones are dropped."""

_SCENES_PER_SITE = 4
_MARGIN_PX = 1

_site = lru_cache(maxsize=128)(Site)


@lru_cache(maxsize=1024)
def _picture(site_seed: int, view: View) -> np.ndarray:
    return (_site(site_seed).render(*view) * 255).round().astype(np.uint8)


@dataclass(frozen=True)
class DesertRaster:
    """One view of a site, drawn when it is first read."""

    site_seed: int
    view: View

    @property
    def width(self) -> int:
        return self.view.width_px

    @property
    def height(self) -> int:
        return self.view.height_px

    @property
    def grey(self) -> bool:
        return False

    def read(self, window: Window) -> np.ndarray:
        x, y, width, height = window
        return _picture(self.site_seed, self.view)[:, y : y + height, x : x + width] / np.float32(255)

    def fingerprint(self) -> str:
        return f"desert-{_VERSION}:{self.site_seed}:{','.join(map(str, self.view))}"


def desert_dataset(count: int, side_px: int = 192, gsd_m: float = 0.15, seed: int = 0) -> Dataset:
    """`count` square pictures, each with at least one whole vehicle. Pixels are drawn when first read."""
    splits = _splits(math.ceil(count / _SCENES_PER_SITE))
    scenes: list[Scene] = []
    for split, rng in zip(splits, np.random.default_rng(seed).spawn(len(splits)), strict=True):
        site = _site(int(rng.integers(2**63)))
        for view in _views(site, side_px, gsd_m, rng)[: count - len(scenes)]:
            scenes.append(_scene(len(scenes) + 1, site, view, split))
    category_ids = list(range(1, len(CLASSES) + 1))
    return Dataset("synthetic desert site", "synthetic", list(CLASSES), category_ids, scenes, synthetic=True)


def _splits(sites: int) -> list[str]:
    """Each site's split. Two sites are enough for a test split, and three for a validation split too."""
    test = max(round(0.23 * sites), 1) if sites >= 2 else 0
    validation = max(round(0.12 * sites), 1) if sites >= 3 else 0
    return ["train"] * (sites - validation - test) + ["validation"] * validation + ["test"] * test


def _views(site: Site, side_px: int, gsd_m: float, rng: np.random.Generator) -> list[View]:
    """Views that each hold a whole vehicle, anywhere in the frame, and share as little ground as they can."""
    side_m = side_px * gsd_m
    margin_m = _MARGIN_PX * gsd_m
    boxes = np.array([vehicle.box_m for vehicle in site.vehicles])
    # For each vehicle, the range of top left corners from which a view holds all of it.
    lowest = boxes[:, 2:] + margin_m - side_m
    highest = boxes[:, :2] - margin_m
    fitting = np.flatnonzero((lowest < highest).all(axis=1))
    if not len(fitting):
        raise LookdownError(
            f"A synthetic picture of {side_px} px at {gsd_m} m is {side_m:.1f} m wide, too small to hold a "
            "vehicle. Use more pixels or a coarser ground resolution."
        )
    anchors = rng.choice(fitting, 40)
    corners = rng.uniform(lowest[anchors], highest[anchors])
    frames = np.hstack([corners, corners + side_m])
    held = (shares_inside(boxes, frames) > 0.5).sum(axis=0)
    # Shared ground in square metres, with a tie-break against lone vehicles and crowds.
    cost = np.where((held < 2) | (held > 5), 0.01, 0)
    views = []
    for _ in range(_SCENES_PER_SITE):
        best = cost.argmin()
        views.append(View(float(corners[best, 0]), float(corners[best, 1]), side_px, side_px, gsd_m))
        cost = cost + intersections(frames, frames[[best]])[:, 0]
    return views


def _scene(number: int, site: Site, view: View, split: str) -> Scene:
    name = f"synthetic {number:04d}"
    source = f"synthetic site {site.seed:016x}"
    raster = DesertRaster(site.seed, view)
    # Labelled as the crop of a wider picture, so that cut vehicles follow the rule for chips.
    wider = replace(raster, view=view._replace(width_px=view.width_px + 1))
    labelled = crop(
        Scene(number, name, source, wider, site.boxes(*view)), Window(0, 0, raster.width, raster.height)
    )
    return Scene(
        number, name, source, raster, labelled.truth, labelled.ignored, gsd_m=view.gsd_m, split=split
    )
