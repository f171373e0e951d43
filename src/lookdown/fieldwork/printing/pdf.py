"""A print as a lossless PDF at true size, tagged as sRGB, with crop marks and a ruler on every page."""

import hashlib
import io
import math
import struct
from typing import NamedTuple

import numpy as np
from PIL import ImageCms
from reportlab.lib.units import mm
from reportlab.pdfbase.pdfdoc import PDFArray, PDFDictionary, PDFName, PDFStream, PDFZCompress
from reportlab.pdfgen.canvas import Canvas

from lookdown import progress
from lookdown.fieldwork.printing.artwork import MM_AN_INCH, Area, Artwork
from lookdown.fieldwork.printing.paper import MARGIN_MM, RULER_MM, Layout, Page

_MARK_START_MM = 1.0
_MARK_END_MM = 5.0
"""A crop mark starts and ends this far from the picture."""
_RULER_GAP_MM = 9.0
_TEXT_MM = 2.2
_BLOCK_MM = 0.5
_MOST_BLOCKS = 2000
"""Along one side of a page."""
_PROFILE_DATE = slice(24, 36)
"""Where an ICC profile's header holds the time at which it was made."""


def pdf_of(artwork: Artwork, layout: Layout, title: str) -> bytes:
    """The file. The same arguments give the same bytes."""
    file = io.BytesIO()
    # ICC profiles of version 4 need a later PDF than reportlab's default.
    canvas = Canvas(file, [side * mm for side in layout.page_mm], invariant=True, pdfVersion=(1, 7))
    canvas.setTitle(title)
    canvas.setViewerPreference("PrintScaling", "None")
    images = _SrgbImages(canvas)
    for page in progress.track(layout.pages, title, len(layout.pages)):
        # Millimetres from the top left of the page's picture. y runs up, so the picture lies below 0.
        canvas.scale(mm, mm)
        canvas.translate(MARGIN_MM, layout.page_mm[1] - MARGIN_MM)
        _draw_pictures(canvas, images, artwork, page.window)
        canvas.setLineWidth(0.15)
        _draw_marks(canvas, layout, page)
        canvas.translate(0, -page.window.height - _RULER_GAP_MM)
        _draw_ruler(canvas)
        canvas.drawString(0, -6.5, _caption(title, layout, page))
        canvas.showPage()
    canvas.save()
    return file.getvalue()


class _SrgbImages:
    """Draws images that carry an sRGB profile.

    reportlab's own `drawImage` writes DeviceRGB, which a print shop's software reads as whatever its
    working space happens to be.
    """

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
        profile[_PROFILE_DATE] = struct.pack(">6H", 2000, 1, 1, 0, 0, 0)
        stream = PDFStream(PDFDictionary({"N": 3}), bytes(profile), filters=[PDFZCompress])
        self._colour_space = PDFArray([PDFName("ICCBased"), canvas._doc.Reference(stream)])

    def draw(self, pixels: np.ndarray, x: float, y: float, width: float, height: float) -> None:
        content = pixels.tobytes()
        name = f"{hashlib.sha256(content).hexdigest()[:16]}w{pixels.shape[1]}"
        if not self._canvas.hasForm(name):
            entries = {
                "Type": PDFName("XObject"),
                "Subtype": PDFName("Image"),
                "Width": pixels.shape[1],
                "Height": pixels.shape[0],
                "BitsPerComponent": 8,
                "ColorSpace": self._colour_space,
                "Filter": PDFName("FlateDecode"),
            }
            # Compressed now, so that a thousand pages are not all held raw until the file is saved.
            self._canvas._doc.addForm(name, PDFStream(PDFDictionary(entries), PDFZCompress.encode(content)))
        self._canvas.saveState()
        self._canvas.transform(width, 0, 0, height, x, y)
        self._canvas.doForm(name)
        self._canvas.restoreState()


class _Blocks(NamedTuple):
    """Along one axis, the run of a picture's blocks that touches a page."""

    pixels: np.ndarray
    """Which of the picture's pixels each block shows."""
    start_mm: float
    length_mm: float


def _caption(title: str, layout: Layout, page: Page) -> str:
    sentences = [f"{title}."]
    if len(layout.pages) > 1:
        sentences.append(
            f"Row {page.row + 1} of {layout.rows}, column {page.column + 1} of {layout.columns}."
        )
    sentences.append(f"Print at 100%: the ruler is {RULER_MM} mm.")
    return " ".join(sentences)


def _draw_pictures(canvas: Canvas, images: _SrgbImages, artwork: Artwork, window: Area) -> None:
    canvas.saveState()
    outline = canvas.beginPath()
    outline.rect(0, -window.height, window.width, window.height)
    canvas.clipPath(outline, stroke=0)
    for pixels, area in reversed(artwork.pictures):
        across = _blocks_on_page(pixels.shape[1], area.x - window.x, area.width, window.width)
        down = _blocks_on_page(pixels.shape[0], area.y - window.y, area.height, window.height)
        if len(down.pixels) and len(across.pixels):
            first_row = down.pixels[0]
            rows = pixels[first_row : down.pixels[-1] + 1]
            blocks = rows.take(across.pixels, axis=1).take(down.pixels - first_row, axis=0)
            bottom_mm = down.start_mm + down.length_mm
            images.draw(blocks, across.start_mm, -bottom_mm, across.length_mm, down.length_mm)
    canvas.restoreState()


def _blocks_on_page(pixel_count: int, start_mm: float, length_mm: float, page_mm: float) -> _Blocks:
    """Each pixel is split into small blocks: some viewers and drivers smooth an image that they enlarge."""
    blocks_a_pixel = math.ceil(length_mm / pixel_count / max(_BLOCK_MM, page_mm / _MOST_BLOCKS))
    block_mm = length_mm / (pixel_count * blocks_a_pixel)
    first = max(math.floor(-start_mm / block_mm), 0)
    end = min(math.ceil((page_mm - start_mm) / block_mm), pixel_count * blocks_a_pixel)
    blocks = np.arange(first, end)
    return _Blocks(blocks // blocks_a_pixel, start_mm + first * block_mm, len(blocks) * block_mm)


def _draw_marks(canvas: Canvas, layout: Layout, page: Page) -> None:
    """Solid marks show where to cut, and dashed ones where the next page's cut edge goes."""
    width, height = page.window.width, page.window.height
    near, far = _MARK_START_MM, _MARK_END_MM

    def mark_above_and_below(x: float) -> None:
        canvas.lines([(x, near, x, far), (x, -height - near, x, -height - far)])

    def mark_left_and_right(y: float) -> None:
        canvas.lines([(-near, -y, -far, -y), (width + near, -y, width + far, -y)])

    for x in (0, width):
        mark_above_and_below(x)
    for y in (0, height):
        mark_left_and_right(y)
    canvas.setDash([0.6, 0.5])
    if page.column < layout.columns - 1:
        mark_above_and_below(width - layout.overlap_mm)
    if page.row < layout.rows - 1:
        mark_left_and_right(height - layout.overlap_mm)
    canvas.setDash()


def _draw_ruler(canvas: Canvas) -> None:
    """Millimetres below the line, and quarter inches above it."""
    canvas.setFont("Helvetica", _TEXT_MM)
    canvas.line(0, 0, RULER_MM, 0)
    for x in range(RULER_MM + 1):
        if x % 10 == 0:
            canvas.line(x, 0, x, -2)
            canvas.drawCentredString(x, -4, str(x))
        else:
            canvas.line(x, 0, x, -1.5 if x % 5 == 0 else -1)
    for quarters in range(int(4 * RULER_MM / MM_AN_INCH) + 1):
        at_mm = quarters * MM_AN_INCH / 4
        is_whole_inch = quarters % 4 == 0
        canvas.line(at_mm, 0, at_mm, 2.5 if is_whole_inch else 1)
        if is_whole_inch and quarters > 0:
            canvas.drawString(at_mm + 0.5, 1.2, f"{quarters // 4} in")
