"""A page of sample images with their boxes drawn, to see at a glance that labels and pixels agree."""

import math
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookdown.reports.fonts import one_line
from lookdown.scenes.chipping import window_around
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.detections import Detections
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Scene, Window

_COLUMNS, _MAX_TILES = 4, 16
_TILE_PX, _GAP_PX, _LINE_PX = 320, 8, 20
_VIEW_IN_OBJECTS = 14
_MAX_VIEW_PX = 2048
# Few bright colours stay apart for colour-blind readers, so boxes carry their class's number too.
COLOURS = ("#ffe119", "#35c2ff", "#ff5a00", "#7a6cff")
_PAPER, _INK, _IGNORED = "#1c1e22", "#e8e8e8", "#ffffff"


def contact_sheet(dataset: Dataset) -> Image.Image:
    scenes = _sample(dataset.scenes)
    views = [_view(scene) for scene in scenes]
    shown = sorted({label for scene in scenes for label in scene.truth.labels.tolist()})
    marks = {
        label: (str(place + 1) * (len(shown) > 1), COLOURS[place % len(COLOURS)])
        for place, label in enumerate(shown)
    }
    legend = [
        (f"{number} " * bool(number) + dataset.classes[label], c) for label, (number, c) in marks.items()
    ]
    legend += [("ignored", _IGNORED)] * any(len(scene.ignored) for scene in scenes)
    legend += [("synthetic imagery", _INK)] * dataset.synthetic
    columns = min(len(scenes), _COLUMNS)
    step_x, step_y = _TILE_PX + _GAP_PX, _TILE_PX + _LINE_PX + _GAP_PX
    top = _GAP_PX + math.ceil(len(legend) / (2 * columns)) * _LINE_PX
    size = _GAP_PX + columns * step_x, top + math.ceil(len(scenes) / columns) * step_y
    sheet = Image.new("RGB", size, _PAPER)
    for number, (text, colour) in enumerate(legend):
        row, column = divmod(number, 2 * columns)
        x, y = _GAP_PX + column * step_x // 2, _GAP_PX + row * _LINE_PX
        _write(sheet, text, x, y, step_x // 2 - _GAP_PX, colour)
    for number, (scene, view) in enumerate(zip(scenes, views, strict=True)):
        x, y = _GAP_PX + number % columns * step_x, top + number // columns * step_y
        tile = _tile(scene, view, marks)
        sheet.paste(tile, (x, y))
        _write(sheet, scene.name + " (part)" * (view != scene.window), x, y + tile.height + 3, _TILE_PX, _INK)
    return sheet


def _sample(scenes: Sequence[Scene]) -> list[Scene]:
    """Spread evenly through the data. Images with boxes come first."""
    chosen: list[Scene] = []
    for part in ([s for s in scenes if len(s.truth)], [s for s in scenes if not len(s.truth)]):
        count = min(len(part), _MAX_TILES - len(chosen))
        chosen += [part[index] for index in np.linspace(0, len(part) - 1, count).astype(int)]
    return chosen


def _view(scene: Scene) -> Window:
    """Around a central object, and close enough that its box can be judged."""
    if not len(scene.truth):
        return window_around(scene, scene.width / 2, scene.height / 2, _MAX_VIEW_PX)
    centres = scene.truth.centres
    x, y = centres[np.hypot(*(centres - np.median(centres, axis=0)).T).argmin()].tolist()
    side_px = _VIEW_IN_OBJECTS * np.median(scene.truth.sizes.max(axis=1))
    return window_around(scene, x, y, int(np.clip(side_px, _TILE_PX, _MAX_VIEW_PX)))


def _tile(scene: Scene, view: Window, marks: dict[int, tuple[str, str]]) -> Image.Image:
    scale = _TILE_PX / max(view.width, view.height)
    pixels = to_8_bit(scene.read(view))
    size = max(round(view.width * scale), 1), max(round(view.height * scale), 1)
    tile = Image.fromarray(pixels).resize(size, Image.Resampling.LANCZOS)
    draw = ImageDraw.Draw(tile)

    def placed(boxes: Detections) -> list[list[float]]:
        return boxes.shifted(-view.x, -view.y).scaled(scale, scale).boxes.tolist()

    for box in placed(scene.ignored):
        draw.rectangle(box, outline=_IGNORED)
        draw.line(box, fill=_IGNORED)
    for box, label in zip(placed(scene.truth), scene.truth.labels.tolist(), strict=True):
        number, colour = marks[label]
        draw.rectangle(box, outline=colour)
        # Above the box, or inside it at the top of the tile.
        corner = box[0], max(box[1] - 1, min(box[3], 10))
        draw.text(corner, number, "white", _font(10), "ls", stroke_width=1, stroke_fill=_PAPER)
    return tile


def _write(sheet: Image.Image, text: str, x: int, y: int, width_px: int, colour: str) -> None:
    """Text that is too long loses its middle, since names differ at their starts and paths at their ends."""
    whole = text = one_line(text)
    kept = min(len(whole), width_px)
    while _font(12).getlength(text) > width_px:
        kept -= 1
        text = whole[: kept // 3] + "…" + whole[kept // 3 - kept :]
    ImageDraw.Draw(sheet).text((x, y), text, colour, _font(12))


@cache
def _font(size_px: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font has accents, Greek and Cyrillic, which Pillow's lacks."""
    return ImageFont.truetype(str(files("matplotlib") / "mpl-data/fonts/ttf/DejaVuSans.ttf"), size_px)
