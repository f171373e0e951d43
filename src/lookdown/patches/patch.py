"""A patch and its file: an 8-bit PNG with its placement and recipe in a text chunk."""

import hashlib
import io
import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from lookdown.errors import LookdownError
from lookdown.patches.pictures import TEXT_CHUNK, read_picture
from lookdown.patches.placement import Placement, implied_kind
from lookdown.records import Json
from lookdown.runs.atomic import check_version, write_bytes
from lookdown.runs.keys import key_of
from lookdown.scenes.rasters import to_8_bit
from lookdown.validation import checked

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Patch:
    """A picture to paste or print, with where it goes and how it was made."""

    pixels: np.ndarray
    """uint8 [height, width, 3]. A patch is never held more finely than its file can store it."""
    placement: Placement
    recipe: Json = field(default_factory=dict)
    """How it was made."""

    @classmethod
    def from_texture(cls, texture: torch.Tensor, placement: Placement, recipe: Json) -> Patch:
        """From a texture [3, h, w] of sRGB from 0 to 1, rounded to 8 bits."""
        return cls(to_8_bit(texture.detach().cpu()), placement, recipe)

    @property
    def texture(self) -> torch.Tensor:
        """float32 [3, height, width], from 0 to 1."""
        return texture_of(self.pixels)

    def laid(self, **placed: Any) -> Self:
        """The same picture with these fields of its placement changed. None changes nothing."""
        return replace(self, placement=_placed(self.placement.model_dump(), placed))

    @property
    def key(self) -> str:
        """Changes with the pixels and the placement, and not with the recipe."""
        corner = self.pixels[:1, :1]
        # A search that ends on plain paint then shares that control's scores.
        pixels = corner if (self.pixels == corner).all() else self.pixels
        return key_of(hashlib.sha256(pixels.tobytes()).hexdigest(), pixels.shape, self.placement)

    def save(self, path: Path) -> None:
        """Write a PNG that any viewer opens, and that `load` reads back whole."""
        check_patch_path(path)
        stored = {
            "format_version": FORMAT_VERSION,
            "placement": self.placement.model_dump(exclude_none=True),
            "recipe": self.recipe,
        }
        text = PngInfo()
        text.add_itxt(TEXT_CHUNK, json.dumps(stored))
        buffer = io.BytesIO()
        Image.fromarray(self.pixels).save(buffer, "PNG", pnginfo=text)
        write_bytes(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path, **placed: Any) -> Patch:
        """`placed` overrides fields of the stored placement. A picture made elsewhere needs a `size`."""
        pixels, text = read_picture(path)
        if text is None and not placed.get("size"):
            raise LookdownError(
                f"{path} was not made by lookdown, so it has no size. "
                "Give one with --size, or to train with --patch-size."
            )
        if text is None:
            return cls(pixels, _placed({"kind": "scene"}, placed))
        try:
            stored = json.loads(text)
            check_version(stored, FORMAT_VERSION, path)
            placement = Placement.model_validate(stored["placement"])
            recipe = dict(stored["recipe"])
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise LookdownError(
                f"The size and recipe stored in {path} are damaged. Copy the patch again, or make it again."
            ) from error
        return cls(pixels, placement, recipe).laid(**placed)


def _placed(fields: Json, changes: Json) -> Placement:
    changes = {name: value for name, value in changes.items() if value is not None}
    changes.setdefault("kind", implied_kind(fields["kind"], changes.get("size")))
    return checked(Placement, **fields | changes)


def check_patch_path(path: Path) -> None:
    """Raise unless a patch can be saved under this name."""
    if path.suffix.lower() != ".png":
        raise LookdownError(f"{path} must end in .png: lossy formats such as JPEG destroy a patch.")


def stored_recipe(path: Path) -> Json:
    """A patch's recipe. It is empty for any file that is not one of our patches."""
    try:
        return Patch.load(path).recipe
    except LookdownError:
        return {}


def texture_of(pixels: np.ndarray) -> torch.Tensor:
    """8-bit pixels [h, w, 3] as a texture [3, h, w] from 0 to 1."""
    return torch.tensor(pixels).permute(2, 0, 1).contiguous() / 255
