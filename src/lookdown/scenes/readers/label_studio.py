"""Label Studio's own JSON and JSON-MIN exports: a list of tasks, each an image with its regions."""

import math
import re
from pathlib import Path
from urllib.parse import unquote

from lookdown.errors import LookdownError
from lookdown.records import Json
from lookdown.scenes.rasters import IMAGE_SUFFIXES
from lookdown.scenes.readers.documents import finite_number, read_json
from lookdown.scenes.readers.folder import Folder, head, split_in
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.joining import read_and_join
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.shapes import Shape, ShapeTable

_START = re.compile(r'\s*\[\s*\{.*?"(original_width|rectanglelabels|polygonlabels|completed_by)"\s*:', re.S)
_LABEL_KEYS = ("rectanglelabels", "polygonlabels", "labels")


def recognises(folder: Folder) -> bool:
    """Whether any JSON file is a list of Label Studio's tasks."""
    return bool(_files(folder))


def read(folder: Folder) -> Labels:
    """Rectangles and polygons are objects. A task that nobody has annotated is left out."""
    return read_and_join(folder, _files(folder), _read_file, "Label Studio JSON")


def _files(folder: Folder) -> list[Path]:
    return [path for path in folder.annotations(".json") if _START.match(head(path))]


def _read_file(path: Path, index: ImageIndex) -> Labels:
    table = ShapeTable()
    unannotated = []
    for number, task in enumerate(read_json(path)):
        where = f"{path}, task {number + 1}"
        try:
            name = _image_name(task.get("data", task), where)
            regions = _regions(task)
            if regions is None:
                unannotated.append(index.find(name, path))
                table.skip(where, "task has not been annotated")
            else:
                _add_task(table, index.locate(name, path), regions, path, index.folder, where)
        except (KeyError, TypeError, ValueError, AttributeError, IndexError) as error:
            cause = f"{error} is not there" if isinstance(error, KeyError) else error
            raise LookdownError(f"{where}: {cause}. Export the project again as JSON.") from error
    return table.labels([path, *filter(None, unannotated)])


def _image_name(data: Json, where: str) -> str:
    """The project chooses the key. Its value is an upload's path, a URL or `/data/local-files/?d=PATH`."""
    for value in data.values():
        if isinstance(value, str):
            before, local, after = value.partition("?d=")
            name = "/" + unquote(after) if local else before.partition("?")[0]
            if name.lower().endswith(IMAGE_SUFFIXES):
                return name.replace("\\", "/")
    raise LookdownError(f"{where} names no image. Remove the task, or export the project again.")


def _regions(task: Json) -> list[Json] | None:
    """The regions of the task's latest annotation, in JSON-MIN's flat form. None if it has no annotation."""
    if "annotations" not in task:
        if "annotation_id" in task and task["annotation_id"] is None:
            return None
        lists = [value for value in task.values() if isinstance(value, list)]
        return [
            each for value in lists for each in value if isinstance(each, dict) and "original_width" in each
        ]
    annotations = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    if not annotations:
        return None
    latest = max(reversed(annotations), key=lambda annotation: annotation.get("updated_at") or "")
    # A region's shape and its label can be two results that share an id.
    regions: dict[object, Json] = {}
    for number, result in enumerate(latest["result"]):
        if "original_width" in result:
            regions.setdefault(result.get("id", number), {}).update(result | result["value"])
    return list(regions.values())


def _add_task(
    table: ShapeTable, image: Path, regions: list[Json], path: Path, folder: Folder, where: str
) -> None:
    entry = ImageEntry(image, split_in(path.stem) or folder.split(image), stated_in=str(path))
    shapes = []
    for number, region in enumerate(regions, start=1):
        place = f"{where}, region {number}"
        width, height = (
            finite_number(region[key], key, place) for key in ("original_width", "original_height")
        )
        entry.stated_size = width, height
        names = next((region[key] for key in _LABEL_KEYS if region.get(key)), None)
        if not ("points" in region or "height" in region):
            table.skip(place, "shape is not a box or an outline")
        elif not names:
            table.skip(place, "shape has no label")
        else:
            shapes.append(_shape(region, str(names[0]), width, height, place))
    table.add(entry, shapes)


def _shape(region: Json, name: str, image_width: float, image_height: float, where: str) -> Shape:
    """Positions and sizes are percentages of the image's width and height."""

    def pixels(x: object, y: object) -> list[float]:
        return [
            finite_number(x, "x", where) * image_width / 100,
            finite_number(y, "y", where) * image_height / 100,
        ]

    if "points" in region:
        return Shape.around(where, name, [value for x, y in region["points"] for value in pixels(x, y)])
    left, top = pixels(region["x"], region["y"])
    width, height = pixels(region["width"], region["height"])
    rotation_deg = finite_number(region.get("rotation") or 0, "rotation", where)
    # Label Studio turns a rectangle about its top left corner, which moves its centre.
    cos, sin = math.cos(math.radians(rotation_deg)), math.sin(math.radians(rotation_deg))
    x = left + (width * cos - height * sin) / 2
    y = top + (width * sin + height * cos) / 2
    return Shape(where, name, [x - width / 2, y - height / 2, x + width / 2, y + height / 2], rotation_deg)
