"""Red cars on a grey road, a detector that finds whatever is red, and the files that hold them."""

import av
import numpy as np
from PIL import Image
from scipy import ndimage

from lookdown import Detections

WIDTH, HEIGHT = 160, 96
RED = (200, 30, 30)


def cars_in(frame):
    """Two cars that drive past each other, as x0, y0, x1, y1."""
    return [[10 + 2 * frame, 14, 50 + 2 * frame, 34], [110 - 2 * frame, 60, 150 - 2 * frame, 80]]


def picture(boxes, colours=None, seed=0):
    pixels = np.random.default_rng(seed).integers(120, 126, (HEIGHT, WIDTH, 3), np.uint8)
    for (left, top, right, bottom), colour in zip(boxes, colours or [RED] * len(boxes), strict=True):
        pixels[top:bottom, left:right] = colour
    return pixels


def write_video(path, pictures, frames_a_second=10):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", frames_a_second, options={"crf": "10"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for pixels in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())
    return path


def write_frames(folder, count, name="{:06d}.png", first=1, seed=0):
    folder.mkdir(parents=True)
    for frame in range(count):
        pixels = picture(cars_in(frame), seed=1000 * seed + frame)
        Image.fromarray(pixels).save(folder / name.format(first + frame))


def truth_rows(count, tail):
    """Lines of `frame,id,left,top,width,height` for the two cars, whose ids are 7 and 3."""
    return [
        f"{frame + 1},{car},{left},{top},{right - left},{bottom - top}{tail}"
        for frame in range(count)
        for car, (left, top, right, bottom) in zip((7, 3), cars_in(frame), strict=True)
    ]


def write_mot(folder, count=20, tail=",1,1,1.0", labels="car\n", rate=10, seed=0):
    write_frames(folder / "img1", count, seed=seed)
    (folder / "gt").mkdir()
    (folder / "gt/gt.txt").write_text("\n".join(truth_rows(count, tail)) + "\n")
    if labels:
        (folder / "gt/labels.txt").write_text(labels)
    if rate:
        (folder / "seqinfo.ini").write_text(f"[Sequence]\nname=road\nimDir=img1\nframeRate={rate}\n")
    return folder


class RedFinder:
    """A box's score is the share of its inside that is red, so a print on a car lowers it."""

    classes = ("car",)

    def __init__(self):
        self.seen = []

    def predict(self, images):
        self.seen += list(images.numpy())
        return [self._find(image[0] - image[1] > 0.25) for image in images.numpy()]

    def _find(self, red):
        parts = [part for part in ndimage.find_objects(ndimage.label(red)[0]) if min(red[part].shape) > 6]
        boxes = [[x.start, y.start, x.stop, y.stop] for y, x in parts]
        return Detections.of(boxes, [0] * len(boxes), [red[part][2:-2, 2:-2].mean() for part in parts])
