"""Writing and reading whole image files, for tests."""

import rasterio

from lookdown.scenes.scene import Window


def read(raster):
    return raster.read(Window(0, 0, raster.width, raster.height))


def write_bands(path, bands, driver="GTiff", **profile):
    count, height, width = bands.shape
    with rasterio.open(path, "w", driver, width, height, count, dtype=bands.dtype, **profile) as file:
        file.write(bands)
    return path
