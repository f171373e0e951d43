"""CVAT's own XML, "for images" or "for video": one `annotations.xml` for a whole task or project."""

import re
from collections import defaultdict
from pathlib import Path
from xml.etree.ElementTree import Element

from lookdown.errors import LookdownError
from lookdown.scenes.readers.documents import finite_number, read_xml
from lookdown.scenes.readers.folder import Folder, head, split_in
from lookdown.scenes.readers.image_index import ImageIndex
from lookdown.scenes.readers.joining import read_and_join
from lookdown.scenes.readers.labels import ImageEntry, Labels
from lookdown.scenes.readers.shapes import Shape, ShapeTable

_START = re.compile(r"<annotations>\s*<(version|meta|image|track)\b")
_FRAME = re.compile(r"frame_(\d+)", re.I)


def recognises(folder: Folder) -> bool:
    """Whether any XML file starts as CVAT's do."""
    return bool(_files(folder))


def read(folder: Folder) -> Labels:
    """Boxes, polygons, ellipses and masks are objects. Lines and points are skipped."""
    return read_and_join(folder, _files(folder), _read_file, "CVAT XML")


def _files(folder: Folder) -> list[Path]:
    files = folder.annotations(".xml")
    # Among the thousands of files of a VOC set, only CVAT's usual name is worth opening.
    if len(files) > 100:
        files = [path for path in files if path.stem.lower() == "annotations"]
    return [path for path in files if _START.search(head(path))]


def _read_file(path: Path, index: ImageIndex) -> Labels:
    root = read_xml(path)
    table = ShapeTable()
    if root.find("image") is None:
        _add_tracks(table, root, path, index.folder)
    for element in root.iterfind("image"):
        where = f"{path}, image {element.get('name')}"
        shapes = [
            _shape(child, child.get("label"), f"{where}, shape {number}", table)
            for number, child in enumerate(element, start=1)
            if child.tag != "tag"  # A tag describes the whole image.
        ]
        table.add(_image(element, path, index, where), [shape for shape in shapes if shape])
    return table.labels([path])


def _image(element: Element, path: Path, index: ImageIndex, where: str) -> ImageEntry:
    name = element.get("name", "")
    subset = element.get("subset", "")
    folder = index.folder
    # A project keeps each subset's images apart. The frames of a video are named without a suffix.
    names = [name] if Path(name).suffix else [f"{name}.PNG", f"{name}.png", f"{name}.jpg"]
    image = folder.first_existing(path.parent / "images" / subset / each for each in names)
    image = image or index.locate(names[0], path)
    width, height = (finite_number(element.get(side, 0), side, where) for side in ("width", "height"))
    return ImageEntry(
        path=image,
        split=split_in(subset) or split_in(path.stem) or folder.split(image),
        stated_size=(width, height) if width and height else None,
        stated_in=str(path),
    )


def _add_tracks(table: ShapeTable, root: Element, path: Path, folder: Folder) -> None:
    """A track holds one shape for each frame, and the frames lie beside the file as `frame_000000.PNG`."""
    shapes_by_frame = defaultdict(list)
    for track in root.iterfind("track"):
        for element in track:
            where = f"{path}, track {track.get('id')}, frame {element.get('frame')}"
            if element.get("outside") != "1" and (shape := _shape(element, track.get("label"), where, table)):
                shapes_by_frame[finite_number(element.get("frame"), "frame", where)].append(shape)
    clip = folder.name(path)
    for image in folder.images:
        if (frame := _FRAME.fullmatch(image.stem)) and image.is_relative_to(path.parent):
            if image.parent not in (path.parent, path.parent / "images"):
                raise LookdownError(
                    f"{path} holds the tracks of a whole project. Export it as 'CVAT for images' instead."
                )
            entry = ImageEntry(image, folder.split(image), source=clip, stated_in=str(path))
            table.add(entry, shapes_by_frame.pop(int(frame[1]), []))
    if shapes_by_frame:
        raise LookdownError(
            f"{path} labels frame {min(shapes_by_frame):g}, which is missing from {folder.root}. "
            "Restore the image, or export again with 'Save images' on."
        )


def _shape(element: Element, label: str | None, where: str, table: ShapeTable) -> Shape | None:
    """None for a shape that has no area, which is reported to the table."""
    if not (label and label.strip()):
        raise LookdownError(f"{where} has no label. Give its class.")

    def numbers(*names: str) -> list[float]:
        return [finite_number(element.get(name), name, where) for name in names]

    rotation_deg = finite_number(element.get("rotation", 0), "rotation", where)
    if element.tag == "box":
        return Shape(where, label, numbers("xtl", "ytl", "xbr", "ybr"), rotation_deg)
    if element.tag == "ellipse":
        x, y, half_width, half_height = numbers("cx", "cy", "rx", "ry")
        return Shape(
            where, label, [x - half_width, y - half_height, x + half_width, y + half_height], rotation_deg
        )
    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return Shape(where, label, [left, top, left + width, top + height])
    if element.tag == "polygon":
        points = [
            finite_number(text, "a point", where) for text in re.split("[,;]", element.get("points", ""))
        ]
        if len(points) % 2:
            raise LookdownError(f"{where}: a point lacks its x or y. Give points as x,y;x,y;x,y.")
        return Shape.around(where, label, points)
    table.skip(where, "shape is not a box or an outline")
    return None
