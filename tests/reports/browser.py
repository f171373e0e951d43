"""Opening a report in Chromium. `python -m tests.reports.browser REPORT.html OUT.png` pictures its top."""

import io
import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

EXECUTABLE = shutil.which(os.environ.get("LOOKDOWN_BROWSER", "chromium"))
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=EXECUTABLE, args=_QUIET)


@contextmanager
def opened(browser, file, size):
    """Fails if the page asks for anything but itself, or if the browser complains of it."""
    faults, address = [], Path(file).resolve().as_uri()
    with browser.new_page(viewport=dict(zip(("width", "height"), size, strict=True)), offline=True) as page:
        page.on("request", lambda request: request.url == address or faults.append(request.url))
        # A request that the page's own policy blocks shows only here.
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: faults.append(dialog.message) or dialog.dismiss())
        page.goto(address)
        yield page
    assert faults == []


if __name__ == "__main__":
    with chromium() as browser, opened(browser, sys.argv[1], (1152, 900)) as page:
        page.set_viewport_size({"width": 1152, "height": int(page.locator("nav").bounding_box()["y"])})
        # A third of the levels looks the same, and makes a smaller file.
        top = Image.open(io.BytesIO(page.screenshot())).point(lambda level: 3 * round(level / 3))
        top.save(sys.argv[2], optimize=True)
