"""A white wall, for close-ups of a print with nothing else in the picture."""

import numpy as np

from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene


def wall_scenes(count: int, side_px: int, gsd_m: float | None, seed: int) -> list[Scene]:
    """Each picture is lit differently, and brighter towards one side."""
    rng = np.random.default_rng(seed)
    ramp = np.linspace(-1, 1, side_px)
    scenes = []
    for number in range(1, count + 1):
        paint = rng.uniform(195, 230) + rng.uniform(-4, 4, 3)
        across, down = rng.uniform(-8, 8, 2)
        pixels = (paint + (across * ramp + down * ramp[:, None])[..., None]).round().astype(np.uint8)
        scenes.append(
            Scene(number, f"white wall {number}", f"wall {number}", ArrayRaster(pixels), gsd_m=gsd_m)
        )
    return scenes
