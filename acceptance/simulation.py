"""The simulated print, light and tone curve against photographs of real prints."""

from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from scipy import ndimage

from acceptance.harness import DATA
from lookdown.physics.ambient import ambient_of
from lookdown.physics.conditions import Conditions
from lookdown.physics.light import draw_lighting, typical_light
from lookdown.physics.media import printed
from lookdown.scenes.rasters import ArrayRaster
from lookdown.scenes.scene import Scene
from lookdown.scenes.srgb import LUMINANCE, to_linear, to_srgb

DEFAULT = Conditions()
BLUE_GAINS = np.arange(1.0, 1.125, 0.01)
"""The one constant that is fitted is chosen from these."""
BLACK, WHITE = printed(torch.tensor([[[0.0, 1.0]]] * 3), "matte")[:, 0].T.numpy()
TO_XYZ = np.array([[0.4124, 0.3576, 0.1805], [0.2126, 0.7152, 0.0722], [0.0193, 0.1192, 0.9505]])


class Target(NamedTuple):
    """A black-and-white ground target's levels, from 0 to 255, and the ground around it."""

    black: float
    white: float
    ground: Scene


def _lab(linear):
    xyz = linear @ TO_XYZ.T / TO_XYZ.sum(1)
    x, y, z = np.moveaxis(np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116), -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], -1)


def _scene_of(samples):
    """8-bit samples [N, 3] of a photograph as a small scene, to judge its light from."""
    side = min(int(len(samples) ** 0.5), 128)
    spread = samples[np.linspace(0, len(samples) - 1, side * side).astype(int)]
    return Scene(0, "a photograph", "", ArrayRaster(spread.reshape(side, side, 3)))


def _recorded(reflectance, gain, veil, conditions=DEFAULT):
    """In linear sRGB."""
    return to_linear(conditions.response.developed(torch.from_numpy(reflectance * gain + veil))).numpy()


def _typical(reflectance, scene, conditions=DEFAULT):
    return _recorded(
        reflectance, *typical_light(ambient_of(scene, conditions.response), conditions), conditions
    )


def _level(linear):
    return 255 * to_srgb(linear @ LUMINANCE)


def _black_is_drawn(level, scene):
    """Whether a photographed black lies in the middle 98% of those that the simulation draws."""
    lighting = draw_lighting(scene, 2000, DEFAULT, np.random.default_rng(0))
    low, high = np.quantile(_level(_recorded(BLACK, lighting.gain, lighting.veil)), [0.01, 0.99])
    return low <= level <= high


def _target(path):
    pixels = np.array(Image.open(path).convert("RGB"))
    levels = _level(to_linear(pixels / 255))
    dark = ndimage.binary_opening(levels < 50, iterations=3)
    regions, _ = ndimage.label(ndimage.binary_closing(np.pad(dark, 20), iterations=20)[20:-20, 20:-20])
    target = ndimage.binary_fill_holes(regions == np.bincount(regions[regions > 0]).argmax())
    # The edges of the cross are blurred into the black, so only its core shows the white.
    cross = ndimage.binary_erosion(target & (levels > 120), iterations=4)
    black = ndimage.binary_erosion(target & dark, iterations=3)
    ground = pixels[~ndimage.binary_dilation(target, iterations=8)]
    return Target(np.median(levels[black]), np.median(levels[cross]), _scene_of(ground))


def photographs(ledger, folder):
    measured = dict(np.load(DATA / "prints/colours.npz"))
    photographed, places = _lab(measured["photo_linear"]), measured["scene"]
    scenes = [_scene_of(samples) for samples in measured["scene_pixels"]]
    texels = torch.from_numpy(measured["file_texels"] / 255).flatten(1, 2).permute(2, 0, 1)
    cells = printed(texels, "matte").permute(1, 2, 0).reshape(measured["file_texels"].shape).mean(2).numpy()

    def simulated(conditions):
        return _lab(np.array([_typical(*pair, conditions) for pair in zip(cells, scenes, strict=True)]))

    def errors(colours):
        return np.linalg.norm(colours - photographed, axis=-1).mean(1)

    def by_place(values):
        return {str(place): round(float(values[places == place].mean()), 2) for place in np.unique(places)}

    candidates = [
        simulated(Conditions(camera={"like": "aircraft", "white_balance": (1, 1, blue)}))
        for blue in BLUE_GAINS
    ]
    held_out = np.empty_like(photographed)
    for place in np.unique(places):
        elsewhere = [
            np.mean([error for other, error in by_place(errors(each)).items() if other != place])
            for each in candidates
        ]
        best = int(np.argmin(elsewhere))
        ledger.note(f"the gain on blue, fitted without scene {place}", round(BLUE_GAINS[best], 2))
        held_out[places == place] = candidates[best][places == place]

    pasted = _lab(to_linear(measured["file_texels"] / 255).mean(2))
    for name, colours in {"pasted": pasted, "default": simulated(DEFAULT), "held out": held_out}.items():
        ledger.note(
            f"colour error, {name}", (round(float(errors(colours).mean()), 2), by_place(errors(colours)))
        )
    ledger.check("colour error on a scene left out of the fit", errors(held_out).mean(), "<=", 7)
    contrast = held_out[..., 0].std(1) / photographed[..., 0].std(1)
    ledger.note("the spread of lightness, over the photographs'", by_place(contrast))
    ledger.check("how far that is from 1", abs(contrast.mean() - 1), "<=", 0.1)

    targets = [_target(path) for path in sorted((DATA / "prints/targets").glob("*.png"))]
    seen = np.median([(target.black, target.white) for target in targets], axis=0)
    expected = np.median(
        [_level(_typical(np.array([BLACK, WHITE]), each.ground)) for each in targets], axis=0
    )
    for name, real, ours in zip(("black", "white"), seen, expected, strict=True):
        ledger.check(
            f"the targets' {name} is {real:.0f}, simulated {ours:.0f}; the gap", abs(real - ours), "<=", 15
        )

    blacks = [(target.black, target.ground) for target in targets]
    blacks += zip(_level(measured["photo_black"]), scenes, strict=True)
    drawn = [_black_is_drawn(level, scene) for level, scene in blacks if not np.isnan(level)]
    ledger.check(f"the share of {len(drawn)} blacks within the simulated range", np.mean(drawn), ">=", 0.9)
