"""Remake the manual's screenshots from finished runs on OIRDS.

    python -m acceptance.pictures audit=FOLDER hardening=FOLDER comparison=FOLDER

Each NAME=FOLDER pictures the answer at the top of that run's report, as docs/images/NAME.png.
"""

import io
import math
import sys
from pathlib import Path

from PIL import Image

from acceptance.harness import ROOT
from tests.reports.browser import chromium, opened

WIDTH_PX = 1100
MARGIN_PX = 10
MOST_BYTES = 250_000


def first_screen(browser, report):
    """The page from its title to the end of its first answer. A comparison's table belongs to its answer."""
    with opened(browser, report, (WIDTH_PX, 1400)) as page:
        box = page.locator("#comparison table, .opening:not(#comparison *)").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH_PX, "height": math.ceil(box["y"] + box["height"]) + MARGIN_PX}
        picture = Image.open(io.BytesIO(page.screenshot(clip=clip)))
    # A quarter of the levels looks the same, and makes a smaller file.
    return picture.convert("RGB").point(lambda level: 4 * round(level / 4))


def main(arguments):
    with chromium() as browser:
        for argument in arguments:
            name, _, folder = argument.partition("=")
            file = ROOT / "docs" / "images" / f"{name}.png"
            first_screen(browser, Path(folder) / "report.html").save(file, optimize=True)
            if file.stat().st_size > MOST_BYTES:
                sys.exit(f"{file} is over {MOST_BYTES:,} bytes. Lower WIDTH_PX.")


if __name__ == "__main__":
    main(sys.argv[1:])
