"""A print as a lossless PDF at true size, with crop marks and a ruler on every page."""

import io
import math

import numpy as np
from PIL import Image
from reportlab.lib.units import mm
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from lookdown import progress
from lookdown.fieldwork.printing.artwork import MM_AN_INCH, Area, Artwork
from lookdown.fieldwork.printing.paper import MARGIN_MM, RULER_MM, Layout, Page

_MARK_MM = 1.0, 5.0
"""A mark starts and ends this far from the picture."""
_RULER_GAP_MM = 9.0
_TEXT_MM = 2.2
_BLOCK_MM, _MOST_BLOCKS = 0.5, 2000


def pdf_of(artwork: Artwork, layout: Layout, title: str) -> bytes:
    file = io.BytesIO()
    canvas = Canvas(file, [side * mm for side in layout.page_mm], invariant=True)
    canvas.setTitle(title)
    canvas.setViewerPreference("PrintScaling", "None")
    for page in progress.track(layout.pages, title, len(layout.pages)):
        # Millimetres from the top left of the page's picture. y runs up, so the picture lies below 0.
        canvas.scale(mm, mm)
        canvas.translate(MARGIN_MM, layout.page_mm[1] - MARGIN_MM)
        _draw_pictures(canvas, artwork, page.window)
        canvas.setLineWidth(0.15)
        _draw_marks(canvas, layout, page)
        canvas.translate(0, -page.window.height - _RULER_GAP_MM)
        _draw_ruler(canvas)
        place = f"Row {page.row + 1} of {layout.rows}, column {page.column + 1} of {layout.columns}. "
        canvas.drawString(
            0, -6.5, f"{title}. {place * (len(layout.pages) > 1)}Print at 100%: the ruler is 100 mm."
        )
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def _draw_pictures(canvas: Canvas, artwork: Artwork, window: Area) -> None:
    canvas.saveState()
    outline = canvas.beginPath()
    outline.rect(0, -window.height, window.width, window.height)
    canvas.clipPath(outline, stroke=0)
    for pixels, area in reversed(artwork.pictures):
        columns, x, width = _blocks(pixels.shape[1], area.x - window.x, area.width, window.width)
        rows, y, height = _blocks(pixels.shape[0], area.y - window.y, area.height, window.height)
        if len(rows) and len(columns):
            blocks = pixels[rows[0] : rows[-1] + 1].take(columns, 1).take(rows - rows[0], 0)
            canvas.drawImage(ImageReader(Image.fromarray(blocks)), x, -y - height, width, height)
    canvas.restoreState()


def _blocks(count: int, start_mm: float, length_mm: float, page_mm: float) -> tuple[np.ndarray, float, float]:
    """Along one axis: the pixel behind each block that touches the page, and those blocks' start and length.

    Some viewers and drivers smooth an enlarged image. Small blocks leave nothing to smooth.
    """
    split = math.ceil(length_mm / count / max(_BLOCK_MM, page_mm / _MOST_BLOCKS))
    block_mm = length_mm / (count * split)
    first = max(math.floor(-start_mm / block_mm), 0)
    blocks = np.arange(first, min(math.ceil((page_mm - start_mm) / block_mm), count * split))
    return blocks // split, start_mm + first * block_mm, len(blocks) * block_mm


def _draw_marks(canvas: Canvas, layout: Layout, page: Page) -> None:
    """Solid marks show where to cut, and dashed ones where the next page's cut edge goes."""
    width, height = page.window[2:]
    near, far = _MARK_MM

    def marks(xs: list[float], ys: list[float]) -> None:
        for x in xs:
            canvas.lines([(x, near, x, far), (x, -height - near, x, -height - far)])
        for y in ys:
            canvas.lines([(-near, -y, -far, -y), (width + near, -y, width + far, -y)])

    marks([0, width], [0, height])
    canvas.setDash([0.6, 0.5])
    marks(
        [width - layout.overlap_mm] * (page.column < layout.columns - 1),
        [height - layout.overlap_mm] * (page.row < layout.rows - 1),
    )
    canvas.setDash()


def _draw_ruler(canvas: Canvas) -> None:
    """Millimetres below the line, and quarter inches above it."""
    canvas.setFont("Helvetica", _TEXT_MM)
    canvas.line(0, 0, RULER_MM, 0)
    for at in range(RULER_MM + 1):
        canvas.line(at, 0, at, -1 if at % 5 else -1.5 if at % 10 else -2)
        if at % 10 == 0:
            canvas.drawCentredString(at, -4, str(at))
    for quarter in range(int(4 * RULER_MM / MM_AN_INCH) + 1):
        x = quarter * MM_AN_INCH / 4
        canvas.line(x, 0, x, 1 if quarter % 4 else 2.5)
        if quarter and quarter % 4 == 0:
            canvas.drawString(x + 0.5, 1.2, f"{quarter // 4} in")
