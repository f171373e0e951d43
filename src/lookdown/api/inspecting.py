"""`inspect` and `load_data`."""

import io
from pathlib import Path
from typing import Any, Unpack

from lookdown.api.options import reader_settings
from lookdown.errors import LookdownError
from lookdown.options import DataOptions, check_options
from lookdown.reports.contact_sheet import contact_sheet
from lookdown.runs.atomic import refuse_to_overwrite, write_bytes
from lookdown.scenes.dataset import Dataset
from lookdown.scenes.opening import check_images, open_data
from lookdown.scenes.own_output import JPEG_MARK, png_mark
from lookdown.scenes.summary import summarise


def load_data(data: str | Path, **options: Unpack[DataOptions]) -> Dataset:
    """Open DATA. The result is also a MAITE object-detection data set."""
    check_options(options, DataOptions)
    return open_data(data, **reader_settings(options))


def inspect(
    data: str | Path,
    *,
    sheet: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[DataOptions],
) -> dict[str, Any]:
    """What the reader saw. `sheet` is a PNG or JPEG file for a contact sheet with the boxes drawn."""
    kinds = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG"}
    if sheet and Path(sheet).suffix.lower() not in kinds:
        raise LookdownError(f"--sheet {sheet} must end in .png or .jpg.")
    if sheet and not overwrite:
        refuse_to_overwrite(Path(sheet))
    dataset = load_data(data, **options)
    check_images(dataset.scenes)
    if sheet:
        picture = io.BytesIO()
        contact_sheet(dataset).save(
            picture, kinds[Path(sheet).suffix.lower()], quality=90, pnginfo=png_mark(), comment=JPEG_MARK
        )
        write_bytes(Path(sheet), picture.getvalue())
    return summarise(dataset).as_json() | {"sheet": sheet and str(sheet)}
