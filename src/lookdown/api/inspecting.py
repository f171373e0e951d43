"""`inspect` and `load_data`."""

import io
from pathlib import Path
from typing import Unpack

from lookdown import progress
from lookdown.api.options import reader_settings
from lookdown.errors import LookdownError
from lookdown.options import DataOptions, check_options
from lookdown.records import Json
from lookdown.reports.contact_sheet import contact_sheet
from lookdown.runs.atomic import refuse_to_overwrite, write_bytes, write_json
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.footprints import footprint_rows
from lookdown.scenes.opening import check_images, open_data
from lookdown.scenes.own_output import JPEG_MARK, png_mark
from lookdown.scenes.summary import summarise

_SHEET_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}


def load_data(data: str | Path, *, split: str | None = None, **options: Unpack[DataOptions]) -> Dataset:
    """Open DATA, or only its `train`, `validation` or `test` split. The result is also a MAITE data set."""
    check_options(options, DataOptions)
    return open_data(data, split=split, **reader_settings(options))


def inspect(
    data: str | Path,
    *,
    sheet: str | Path | None = None,
    footprints: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[DataOptions],
) -> Json:
    """What the reader saw.

    `sheet` is a PNG or JPEG file for a contact sheet with the boxes drawn. `footprints` is a JSON file for
    each target's centre, length, width and heading.
    """
    if sheet and Path(sheet).suffix.lower() not in _SHEET_FORMATS:
        raise LookdownError(f"--sheet {sheet} must end in .png or .jpg.")
    for file in (sheet, footprints):
        if file and not overwrite:
            refuse_to_overwrite(Path(file))
    dataset = load_data(data, **options)
    check_images(dataset.scenes)
    if sheet:
        _save_sheet(dataset, Path(sheet))
    if footprints:
        scenes = progress.track(dataset.scenes, "Finding footprints", len(dataset.scenes))
        write_json(Path(footprints), [row for scene in scenes for row in footprint_rows(scene)])
    return summarise(dataset).as_json() | {"sheet": sheet and str(sheet)}


def _save_sheet(dataset: Dataset, path: Path) -> None:
    picture = io.BytesIO()
    # The marks keep a sheet that lies among the data from being read as part of it.
    marks = {"pnginfo": png_mark(), "comment": JPEG_MARK}
    contact_sheet(dataset).save(picture, _SHEET_FORMATS[path.suffix.lower()], quality=90, **marks)
    write_bytes(path, picture.getvalue())
