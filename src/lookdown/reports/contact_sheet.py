"""A page of sample images with their boxes drawn, to see at a glance that labels and pixels agree."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from lookdown.reports.fonts import one_line
from lookdown.scenes.chipping import window_around
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.footprints import footprints_of
from lookdown.scenes.rasters import to_8_bit
from lookdown.scenes.scene import Scene, Window

_COLUMNS = 4
_MAX_TILES = 16
_TILE_PX = 320
_GAP_PX = 8
_LINE_PX = 20
_VIEW_IN_OBJECTS = 14
_MAX_VIEW_PX = 2048
# Few bright colours stay apart for colour-blind readers, so boxes carry their class's number too.
COLOURS = ("#ffe119", "#35c2ff", "#ff5a00", "#7a6cff")
_PAPER = "#1c1e22"
_INK = "#e8e8e8"
_IGNORED = "#ffffff"
_ESTIMATED = "#4dff9d"
_UNSURE = "#ff7ad9"


class _Mark(NamedTuple):
    """Some text in a colour: a class's number above its boxes, or an entry of the legend."""

    text: str
    colour: str


class _Tile(NamedTuple):
    """The part of a scene that is shown, with the targets that reach into it."""

    scene: Scene
    view: Window


def contact_sheet(dataset: Dataset) -> Image.Image:
    """Up to sixteen of the data's images, with each target's box and footprint, under a legend."""
    tiles = [_tile_of(scene) for scene in _sample(dataset.scenes)]
    shown = sorted({label for tile in tiles for label in tile.scene.truth.labels.tolist()})
    marks = {
        label: _Mark(str(place + 1) if len(shown) > 1 else "", COLOURS[place % len(COLOURS)])
        for place, label in enumerate(shown)
    }
    legend = _legend(dataset, tiles, marks)
    columns = min(len(tiles), _COLUMNS)
    step_x = _TILE_PX + _GAP_PX
    step_y = _TILE_PX + _LINE_PX + _GAP_PX
    top = _GAP_PX + math.ceil(len(legend) / (2 * columns)) * _LINE_PX
    size = _GAP_PX + columns * step_x, top + math.ceil(len(tiles) / columns) * step_y
    sheet = Image.new("RGB", size, _PAPER)
    for number, entry in enumerate(legend):
        row, column = divmod(number, 2 * columns)
        x, y = _GAP_PX + column * step_x // 2, _GAP_PX + row * _LINE_PX
        _write(sheet, entry.text, x, y, step_x // 2 - _GAP_PX, entry.colour)
    for number, tile in enumerate(tiles):
        row, column = divmod(number, columns)
        x, y = _GAP_PX + column * step_x, top + row * step_y
        picture = _drawn(tile, marks)
        sheet.paste(picture, (x, y))
        caption = tile.scene.name if tile.view == tile.scene.window else f"{tile.scene.name} (part)"
        _write(sheet, caption, x, y + picture.height + 3, _TILE_PX, _INK)
    return sheet


def _legend(dataset: Dataset, tiles: Sequence[_Tile], marks: dict[int, _Mark]) -> list[_Mark]:
    legend = [
        _Mark(f"{mark.text} {dataset.classes[label]}".strip(), mark.colour) for label, mark in marks.items()
    ]
    footprints = [footprints_of(tile.scene) for tile in tiles]
    if any((each.estimated & each.sure).any() for each in footprints):
        legend.append(_Mark("estimated footprint", _ESTIMATED))
    if not all(each.sure.all() for each in footprints):
        legend.append(_Mark("? heading unsure", _UNSURE))
    if any(len(tile.scene.ignored) for tile in tiles):
        legend.append(_Mark("ignored", _IGNORED))
    if dataset.synthetic:
        legend.append(_Mark("synthetic imagery", _INK))
    return legend


def _sample(scenes: Sequence[Scene]) -> list[Scene]:
    """Spread evenly through the data. Images with boxes come first."""
    chosen: list[Scene] = []
    with_boxes = [scene for scene in scenes if len(scene.truth)]
    without_boxes = [scene for scene in scenes if not len(scene.truth)]
    for part in (with_boxes, without_boxes):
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


def _tile_of(scene: Scene) -> _Tile:
    """Targets that are out of view are left out, so that their footprints are not estimated."""
    view = _view(scene)
    in_view = scene.truth.shifted(-view.x, -view.y).clipped(view.width, view.height)
    return _Tile(replace(scene, truth=scene.truth[(in_view.sizes > 0).all(1)]), view)


def _drawn(tile: _Tile, marks: dict[int, _Mark]) -> Image.Image:
    """A label is drawn in its class's colour, upright or oriented. An estimate is drawn within it."""
    scene, view = tile
    scale = _TILE_PX / max(view.width, view.height)
    size = max(round(view.width * scale), 1), max(round(view.height * scale), 1)
    picture = Image.fromarray(to_8_bit(scene.read(view))).resize(size, Image.Resampling.LANCZOS)
    draw = ImageDraw.Draw(picture)

    def outline(corners: np.ndarray, colour: str) -> None:
        draw.polygon(corners.ravel().tolist(), outline=colour)

    def caption(text: str, x: float, y: float, colour: str, anchor: str) -> None:
        draw.text((x, y), text, colour, _font(10), anchor, stroke_width=1, stroke_fill=_PAPER)

    for corners in scene.ignored.shifted(-view.x, -view.y).scaled(scale, scale).corners:
        outline(corners, _IGNORED)
        draw.line(corners[::2].ravel().tolist(), fill=_IGNORED)
    footprints = footprints_of(scene).shifted(-view.x, -view.y).scaled(scale, scale)
    estimates = footprints[footprints.estimated]
    for corners, sure in zip(estimates.corners, estimates.sure, strict=True):
        outline(corners, _ESTIMATED if sure else _UNSURE)
    truth = scene.truth.shifted(-view.x, -view.y).scaled(scale, scale)
    for corners, label, sure in zip(truth.corners, truth.labels.tolist(), footprints.sure, strict=True):
        outline(corners, marks[label].colour)
        left, top = corners.min(0).tolist()
        right, bottom = corners.max(0).tolist()
        # Above the box, or inside it at the top of the tile.
        baseline = max(top - 1, min(bottom, 10))
        caption(marks[label].text, left, baseline, "white", "ls")
        if not sure:
            caption("?", right, baseline, _UNSURE, "rs")
    return picture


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
