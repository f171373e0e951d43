"""Fit the weights of `lookdown.scenes.footprint_estimates`, and print them.

The examples are the vehicles of OIRDS's training scenes. Most are turned to a random heading, and many are
stretched into buses and ships or squeezed, parked in rows, blurred or boxed loosely, so that the weights do
not come to expect a car. Aircraft are drawn onto the same ground. No test scene is read.
"""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import optimize, special

from lookdown.scenes.footprint_evidence import CloseUp, airframe_evidence, body_evidence
from lookdown.scenes.oriented import corners_of, minimum_rectangles
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene

_SIDE_PX = 160
_MIDDLE = _SIDE_PX / 2
_WEIGHT_DECAY = 1e-4


class Example(NamedTuple):
    """One target in a picture, with the box that a labeller would draw and its true footprint."""

    picture: Image.Image
    box: np.ndarray
    rectangle: np.ndarray
    is_airframe: bool = False

    @property
    def scene(self) -> Scene:
        """The picture as a scene."""
        return Scene(0, "example", "example", ArrayRaster(np.asarray(self.picture)))


def outlined_vehicles(path: Path) -> Iterator[tuple[Image.Image, np.ndarray]]:
    """The image and the outline of each vehicle in a COCO file."""
    document = json.loads(path.read_text())
    files = {image["id"]: path.parent / image["file_name"] for image in document["images"]}
    for annotation in document["annotations"]:
        outline = np.concatenate(annotation["segmentation"]).reshape(-1, 2).astype(float)
        yield Image.open(files[annotation["image_id"]]).convert("RGB"), outline


def _turn(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def _box_around(points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half the boxes are exact, and half are a little off, as those drawn by hand are."""
    box = np.concatenate([points.min(0), points.max(0)])
    if rng.random() < 0.5:
        return box
    return box + np.ptp(points, axis=0).min() * rng.normal([-0.015, -0.015, 0.015, 0.015], 0.025)


def as_labelled(picture: Image.Image, outline: np.ndarray) -> Example:
    """The vehicle as it is."""
    return Example(
        picture, np.concatenate([outline.min(0), outline.max(0)]), minimum_rectangles([outline])[0]
    )


def reshaped(picture: Image.Image, outline: np.ndarray, rng: np.random.Generator) -> Example:
    """The vehicle at a random heading, and in half the cases with other proportions."""
    x, y, length, width, heading = minimum_rectangles([outline])[0].astype(float)
    aspect = length / width if rng.random() < 0.45 else np.exp(rng.uniform(np.log(1.4), np.log(7.5)))
    new_width = rng.uniform(9, 15)
    new_heading = rng.uniform(0, np.pi)
    forward = _turn(new_heading) @ np.diag([aspect * new_width / length, new_width / width]) @ _turn(-heading)
    back = np.linalg.inv(forward)
    affine = np.column_stack([back, (x, y) - back @ (_MIDDLE, _MIDDLE)]).ravel().tolist()
    ground = tuple(np.median(np.asarray(picture)[::8, ::8], axis=(0, 1)).astype(int).tolist())
    picture = picture.transform(
        (_SIDE_PX,) * 2, Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC, 1, ground
    )
    outline = (outline - (x, y)) @ forward.T + _MIDDLE
    rectangle = np.array([_MIDDLE, _MIDDLE, aspect * new_width, new_width, new_heading])
    if rng.random() < 0.3:
        picture = _parked_in_a_row(picture, rectangle, rng)
    if rng.random() < 0.3:
        picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.4, 1.2)))
    boxed = corners_of(rectangle[None])[0] if rng.random() < 0.5 else outline
    return Example(picture, _box_around(boxed, rng), rectangle)


def _parked_in_a_row(picture: Image.Image, rectangle: np.ndarray, rng: np.random.Generator) -> Image.Image:
    pitch = rng.uniform(1.15, 1.6)
    mask = Image.new("L", picture.size)
    bay = corners_of(rectangle[None] * [1, 1, 1.1, pitch, 1])[0]
    ImageDraw.Draw(mask).polygon(bay.ravel().tolist(), 255)
    row = picture.copy()
    for place in range(-rng.integers(0, 4), 4):
        shift = _turn(rectangle[4]) @ (rng.normal(0, 0.06) * rectangle[2], place * pitch * rectangle[3])
        if place:
            row.paste(picture, tuple(shift.round().astype(int).tolist()), mask)
    return row


def aircraft(ground: Image.Image, rng: np.random.Generator) -> Example:
    """An airliner or a light aircraft of random proportions, with its shadow, on a piece of ground."""
    sweep = rng.uniform(0, 0.3)
    root, chord, body = rng.uniform(0.12, 0.28), rng.uniform(0.14, 0.26), rng.uniform(0.04, 0.075)
    half = [
        *[(0.5, 0), (0.42, body), (root, body)],
        *[(root - sweep, 0.5), (root - sweep - chord * rng.uniform(0.25, 0.7), 0.5), (root - chord, body)],
        *[(-0.36, body * 0.6), (-0.44, 0.18), (-0.5, 0.18), (-0.48, 0)],
    ]
    span = rng.uniform(60, 100)
    rectangle = np.array([_MIDDLE, _MIDDLE, span * (0.75 + sweep * 1.4), span, rng.uniform(0, 2 * np.pi)])
    whole = np.vstack([half, np.flipud(half) * (1, -1)])
    outline = (whole * rectangle[2:4]) @ _turn(rectangle[4]).T + _MIDDLE
    fuselage = (whole.clip((-1, -body), (1, body)) * rectangle[2:4]) @ _turn(rectangle[4]).T + _MIDDLE

    left, top = rng.integers(0, min(ground.size) // 2, 2).tolist()
    picture = ground.crop((left, top, left + 80, top + 80)).resize((_SIDE_PX,) * 2, Image.Resampling.BILINEAR)
    picture = Image.blend(picture, Image.new("RGB", picture.size, (150, 148, 142)), rng.uniform(0, 0.7))
    draw = ImageDraw.Draw(picture, "RGBA")
    draw.polygon((outline + rng.normal(0, 0.07 * span, 2)).ravel().tolist(), (0, 0, 10, rng.integers(0, 200)))
    shade = rng.integers(200, 256) if rng.random() < 0.85 else rng.integers(50, 130)
    draw.polygon(outline.ravel().tolist(), (int(shade * rng.uniform(0.7, 1)),) * 3)
    draw.polygon(fuselage.ravel().tolist(), (int(shade),) * 3)
    picture = picture.filter(ImageFilter.GaussianBlur(rng.uniform(0.5, 2.5)))
    return Example(picture, _box_around(outline, rng), rectangle, is_airframe=True)


def examples(path: Path, rng: np.random.Generator) -> Iterator[Example]:
    """About five for each vehicle in a COCO file."""
    for picture, outline in outlined_vehicles(path):
        if rng.random() < 0.5:
            yield as_labelled(picture, outline)
        for _ in range(3):
            yield reshaped(picture, outline, rng)
        if rng.random() < 0.7:
            yield aircraft(picture, rng)


def _log_closeness(candidates: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Near zero for the candidates that are the true footprint, and far below for the others."""
    turns = np.degrees((candidates[:, 4] - truth[4] + np.pi / 2) % np.pi - np.pi / 2)
    return -((turns / 3) ** 2 + ((np.log(candidates[:, 2:4] / truth[2:4]) / 0.07) ** 2).sum(1)) / 2


def fit(given: Iterator[Example]) -> tuple[dict[str, float], dict[str, float]]:
    """The weights for bodies and for airframes under which the true footprints are likeliest."""
    body_rows, airframe_rows, closeness = [], [], []
    for example in given:
        close_up = CloseUp(example.scene, example.box)
        truth = example.rectangle * [1, 1, close_up.scale, close_up.scale, 1]
        bodies, for_bodies = body_evidence(close_up)
        airframes, for_airframes = airframe_evidence(close_up)
        body_rows.append(np.array(list(for_bodies.values()), np.float32).T)
        airframe_rows.append(np.array(list(for_airframes.values()), np.float32).T)
        logs = [_log_closeness(shapes.rectangles, truth) for shapes in (bodies, airframes)]
        logs[0 if example.is_airframe else 1][:] = -np.inf
        closeness.append(special.softmax(np.concatenate(logs)))
    of_bodies, of_airframes, targets = np.array(body_rows), np.array(airframe_rows), np.array(closeness)
    body_count, body_measures = of_bodies.shape[1:]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        single = weights.astype(np.float32)
        scores = np.hstack([of_bodies @ single[:body_measures], of_airframes @ single[body_measures:]])
        logs = special.log_softmax(scores.astype(float), axis=1)
        errors = ((np.exp(logs) - targets) / len(targets)).astype(np.float32)
        gradient = [
            np.tensordot(errors[:, :body_count], of_bodies),
            np.tensordot(errors[:, body_count:], of_airframes),
        ]
        loss = -(targets * logs).sum() / len(targets) + _WEIGHT_DECAY * weights @ weights
        return loss, np.concatenate(gradient) + 2 * _WEIGHT_DECAY * weights

    start = np.zeros(body_measures + len(for_airframes))
    weights = (
        optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6).x.round(1).tolist()
    )
    return (
        dict(zip(for_bodies, weights[:body_measures], strict=True)),
        dict(zip(for_airframes, weights[body_measures:], strict=True)),
    )


if __name__ == "__main__":
    train = Path(os.environ.get("LOOKDOWN_DATA", "../shared/data")) / "oirds/train.json"
    for table in fit(examples(train, np.random.default_rng(0))):
        print(json.dumps(table, indent=4))
