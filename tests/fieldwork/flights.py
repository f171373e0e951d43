"""Simulated flights over the desert site, saved as a drone saves them: H.264 with an SRT file beside it."""

from fractions import Fraction
from typing import NamedTuple

import av
import numpy as np
import torch

from lookdown.fieldwork import outlines
from lookdown.fieldwork.printing.artwork import Artwork
from lookdown.patches.patch import texture_of
from lookdown.patches.placement import Poses
from lookdown.patches.rendering import render
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import draw_lighting
from lookdown.physics.media import printed
from lookdown.physics.sensor import draw_exposures, recorded
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from lookdown.units import METRES_PER

BT709 = 1
BT601 = 6
FOOT_M = METRES_PER["ft"]
SIDE_M = 4 * FOOT_M
CONDITIONS = Conditions(
    camera={"like": "drone-1080p", "exposure_stops": 0.03},
    shadow=0,
    cover=0,
    burn_out=0,
    light_stops=0.1,
    off_nadir_deg=0,
)


class Shot(NamedTuple):
    pixels: np.ndarray
    outline: np.ndarray
    vehicle: np.ndarray
    height_m: float


def descent(site, vehicle, prints, heights_m, size=(256, 256), seed=0):
    """For each height, a shot of each of `prints`: (pixels, whose markers), on the vehicle's roof.

    A print whose pixels are None leaves the vehicle bare.
    The frame is the middle of the camera's, and the drone drifts as it comes down.
    """
    rng = np.random.default_rng(seed)
    lighting = None
    centre_m = np.array(vehicle.pose[:2])
    heading = vehicle.pose[2] + np.pi / 2
    turn = np.array([[np.cos(heading), np.sin(heading)], [-np.sin(heading), np.cos(heading)]])
    for number, height_m in enumerate(heights_m):
        gsd_m = CONDITIONS.camera.gsd_m(height_m)
        centre = np.array(size) / 2 + 9 * np.sin(number / np.array([5, 7]) + seed) + rng.normal(0, 0.7, 2)
        corner_m = centre_m - centre * gsd_m
        ground = torch.from_numpy(site.render(*corner_m, *size, gsd_m))[None]
        lighting = lighting or draw_lighting(
            Scene(0, "", "", ArrayRaster(_bytes(ground))), 1, CONDITIONS, rng
        )
        outline = centre + outlines.UNIT_SQUARE @ turn * SIDE_M / gsd_m
        box = (np.array(vehicle.box_m) - np.tile(corner_m, 2)) / gsd_m
        shots = []
        for pixels, markers_of in prints:
            artwork = Artwork.of(pixels, SIDE_M, SIDE_M, markers_of)
            image = ground
            for picture, (x, y, width, height) in [] if pixels is None else artwork.pictures:
                offset = np.array([x + (width - artwork.width_mm) / 2, y + (height - artwork.height_mm) / 2])
                at = centre + offset @ turn / gsd_m
                sides = np.array([[width, height]]) / gsd_m
                poses = Poses(at[None], sides, np.array([heading]), lighting)
                image = render(
                    image,
                    printed(texture_of(picture), CONDITIONS.inks),
                    [poses],
                    response=CONDITIONS.response,
                )
            exposures = draw_exposures(CONDITIONS.camera, [np.random.default_rng([seed, number])], [False])
            shots.append(Shot(_bytes(recorded(image, CONDITIONS.camera, exposures)), outline, box, height_m))
        yield shots


def _bytes(images):
    return (images[0] * 255).round().byte().permute(1, 2, 0).contiguous().numpy()


def write_video(path, frames, times_s, rotation_deg=0, mirrored=False, crf=18, **container_options):
    """H.264 that is tagged BT.601, with a keyframe every ten frames."""
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream("libx264", options={"crf": str(crf), "preset": "veryfast", "g": "10"})
        stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.colorspace = BT601
        container.metadata["title"] = stream.metadata["handler_name"] = "Flight"
        if rotation_deg or mirrored:
            stream.set_display_rotation(rotation_deg, hflip=mirrored)
        for number, (pixels, time_s) in enumerate(zip(frames, times_s, strict=True)):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts = round(1000 * time_s)
            frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_flight(path, shots, rate):
    """A video of `rate` frames a second, and its SRT file."""

    def stamp(number):
        return "00:{:02.0f}:{:06.3f}".format(*divmod(number / rate, 60)).replace(".", ",")

    path.with_suffix(".SRT").write_text(
        "".join(
            f"{number + 1}\n{stamp(number)} --> {stamp(number + 1)}\n"
            f'<font size="28">FrameCnt: {number + 1}\n[latitude: 35.12345] [longitude: -116.54321] '
            f"[rel_alt: {shot.height_m:.3f} abs_alt: {shot.height_m + 700:.3f}] </font>\n\n"
            for number, shot in enumerate(shots)
        )
    )
    return write_video(path, [shot.pixels for shot in shots], np.arange(len(shots)) / rate)


def write_boxes(path, flights, frames=(0,), bare=()):
    """`flights` are shots by file name. Boxes are upright and in whole pixels, as a person draws them.

    The files named in `bare` get only the vehicle's box.
    """
    lines = ["file,frame,object,x,y,width,height"]
    for name, shots in flights.items():
        for number in frames:
            boxes = {"patch": outlines.bounds(shots[number].outline), "vehicle": shots[number].vehicle}
            if name in bare:
                del boxes["patch"]
            for what, box in boxes.items():
                x0, y0, x1, y1 = box.round().astype(int)
                lines.append(f"{name},{number},{what},{x0},{y0},{x1 - x0},{y1 - y0}")
    path.write_text("\n".join(lines) + "\n")
    return path


def corner_errors_px(rows, shots, any_way_up=False):
    """The worst corner's distance from the truth, for each row of frames.csv that has an outline."""

    def error(row):
        corners = np.array([[float(row[f"{axis}{corner}"]) for axis in "xy"] for corner in range(1, 5)])
        ways = [np.roll(corners, turns, 0) for turns in range(4 if any_way_up else 1)]
        return np.linalg.norm(ways - shots[int(row["frame"])].outline, axis=2).max(1).min()

    return [error(row) for row in rows if row["x1"]]
