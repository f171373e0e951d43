"""Measuring a PDF as another program draws it, and putting its pages together as a person would."""

import numpy as np
import pypdfium2

from lookdown.fieldwork.printing.paper import MARGIN_MM

PT_A_MM = 72 / 25.4
_FINE = 50
"""Pixels a millimetre, for measuring."""
_STRIP_MM = 320
"""How far PDFium can draw at once at that resolution."""


def rendered(page, px_a_mm, x_mm=0.0, y_mm=0.0, width_mm=None, height_mm=None):
    """A part of a page, measured from its top left corner."""
    page_width, page_height = (side / PT_A_MM for side in page.get_size())
    width, height = (round(px_a_mm * mm) for mm in (width_mm or page_width, height_mm or page_height))
    bitmap = pypdfium2.PdfBitmap.new_native(width, height, pypdfium2.raw.FPDFBitmap_BGRx)
    bitmap.fill_rect((255, 255, 255, 255), 0, 0, width, height)
    # Not page.render, which stretches the page to a whole number of pixels.
    scale = px_a_mm / PT_A_MM
    matrix = pypdfium2.raw.FS_MATRIX(scale, 0, 0, scale, -x_mm * px_a_mm, -y_mm * px_a_mm)
    clip = pypdfium2.raw.FS_RECTF(0, 0, width, height)
    pypdfium2.raw.FPDF_RenderPageBitmapWithMatrix(bitmap, page, matrix, clip, 0)
    return bitmap.to_numpy()[..., 2::-1].copy()


def _inked(strip):
    """Where each run of ink starts and ends along a strip, in millimetres."""
    ink = (strip.reshape(-1, 3).astype(int).sum(1) < 700).astype(int)
    return np.flatnonzero(np.diff(ink, prepend=0, append=0)).reshape(-1, 2) / _FINE


def runs_across(page, y_mm):
    starts = np.arange(0, page.get_width() / PT_A_MM, _STRIP_MM)
    return _inked(np.hstack([rendered(page, _FINE, x, y_mm, _STRIP_MM, 1 / _FINE) for x in starts]))


def runs_down(page, x_mm):
    starts = np.arange(0, page.get_height() / PT_A_MM, _STRIP_MM)
    return _inked(np.vstack([rendered(page, _FINE, x_mm, y, 1 / _FINE, _STRIP_MM) for y in starts]))


def marks(page):
    """The crop and overlap marks along the top and down the left, from the first of each."""
    # This far from the picture, a dashed mark has ink too.
    across = runs_across(page, MARGIN_MM - 1.3).mean(1)
    down = runs_down(page, MARGIN_MM - 1.3).mean(1)
    across = across[across > MARGIN_MM - 0.5]
    down = down[down > MARGIN_MM - 0.5]
    return across - across[0], down - down[0]


def reassembled(path, columns, shape):
    """The colour at the centre of each of the patch's pixels, and the whole's size in millimetres.

    Pages are laid by their marks alone. Where they overlap, they must agree.
    """
    pages = list(pypdfium2.PdfDocument(path))
    across = [marks(page)[0] for page in pages[:columns]]
    down = [marks(page)[1] for page in pages[::columns]]
    lefts, tops = (np.cumsum([0, *(each[1] for each in side[:-1])]) for side in (across, down))
    size_mm = lefts[-1] + across[-1][1], tops[-1] + down[-1][1]
    y_mm, x_mm = ((np.arange(n) + 0.5) / n * mm for n, mm in zip(shape, size_mm[::-1], strict=True))
    whole = np.full((*shape, 3), -1)
    for number, page in enumerate(pages):
        row, column = divmod(number, columns)
        x, y = x_mm - lefts[column], y_mm - tops[row]
        xs = np.flatnonzero((x > 0.5) & (x < across[column][-1] - 0.5))
        ys = np.flatnonzero((y > 0.5) & (y < down[row][-1] - 0.5))
        seen = rendered(page, 2, MARGIN_MM, MARGIN_MM)[
            np.ix_((2 * y[ys]).astype(int), (2 * x[xs]).astype(int))
        ]
        before = whole[np.ix_(ys, xs)]
        assert ((before == -1) | (before == seen)).all()
        whole[np.ix_(ys, xs)] = seen
    return whole, size_mm
