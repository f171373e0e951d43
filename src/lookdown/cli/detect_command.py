"""The `detect` command."""

from pathlib import Path

import lookdown
from lookdown.cli import printing
from lookdown.cli.app import app, show
from lookdown.cli.flags import ClassFlags, DetectorArgument, DetectorFlags, Json, PixelFlags, keywords


@app.command
def detect(
    detector: DetectorArgument,
    file: Path,
    /,
    *more: Path,
    json: Json = False,
    classes: ClassFlags = None,
    pixels: PixelFlags = None,
    running: DetectorFlags = None,
) -> None:
    """Run a detector on images of any size.

    Args:
        file: An image, or a folder of them.
        more: Further images or folders.
    """
    options = keywords(classes, pixels, running)
    show(lambda: lookdown.detect(detector, file, *more, **options), printing.detections, json)
