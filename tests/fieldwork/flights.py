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
from lookdown.patches.staging import reflectance
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import draw_lighting
from lookdown.physics.sensor import exposed
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene

FOOT_M = 0.3048
SIDE_M = 4 * FOOT_M
CONDITIONS = Conditions(
    camera={"like": "drone-1080p", "exposure_stops": 0.03}, shadow=0, cover=0, off_nadir_deg=0
)


class Shot(NamedTuple):
    pixels: np.ndarray
    outline: np.ndarray
    vehicle: np.ndarray
    height_m: float


def descent(site, vehicle, prints, heights_m, size=(256, 256), seed=0):
    """For each height, a shot of each of `prints`: (pixels, whose markers), on the vehicle's roof.

    The frame is the middle of the camera's, and the drone drifts as it comes down.
    """
    rng, lighting = np.random.default_rng(seed), None
    centre_m, heading = np.array(vehicle.pose[:2]), vehicle.pose[2] + np.pi / 2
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
            artwork, image = Artwork.of(pixels, SIDE_M, SIDE_M, markers_of), ground
            for picture, (x, y, width, height) in artwork.pictures:
                offset = np.array([x + (width - artwork.width_mm) / 2, y + (height - artwork.height_mm) / 2])
                at, sides = centre + offset @ turn / gsd_m, np.array([[width, height]]) / gsd_m
                poses = Poses(at[None], sides, np.array([heading]), lighting)
                image = render(image, reflectance(texture_of(picture), CONDITIONS), [poses])
            recorded = exposed(image, CONDITIONS.camera, [np.random.default_rng([seed, number])])
            shots.append(Shot(_bytes(recorded), outline, box, height_m))
        yield shots


def _bytes(images):
    return (images[0] * 255).round().byte().permute(1, 2, 0).contiguous().numpy()


def write_video(path, frames, times_s, rotation_deg=0, **container_options):
    with av.open(str(path), "w", container_options=container_options) as container:
        stream = container.add_stream("libx264", options={"crf": "18", "preset": "veryfast", "g": "10"})
        stream.codec_context.time_base, stream.codec_context.colorspace = Fraction(1, 1000), 6
        container.metadata["title"] = stream.metadata["handler_name"] = "Flight"
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        for number, (pixels, time_s) in enumerate(zip(frames, times_s, strict=True)):
            if not number:
                stream.codec_context.height, stream.codec_context.width = pixels.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), "rgb24")
            frame.pts, frame.time_base = round(1000 * time_s), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_flight(path, shots, rate):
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


def write_boxes(path, flights, frames=(0,)):
    """`flights` are shots by file name. Boxes are upright and in whole pixels, as a person draws them."""
    lines = ["file,frame,object,x,y,width,height"]
    for name, shots in flights.items():
        for number in frames:
            boxes = {"patch": outlines.bounds(shots[number].outline), "vehicle": shots[number].vehicle}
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
