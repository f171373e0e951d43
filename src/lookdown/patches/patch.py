"""A patch and its file: an 8-bit PNG with its placement and recipe in a text chunk."""

import hashlib
import io
import json
import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from lookdown.errors import LookdownError
from lookdown.patches.placement import Placement, implied_kind
from lookdown.runs.atomic import check_version, write_bytes
from lookdown.runs.keys import key_of
from lookdown.scenes.rasters import to_8_bit
from lookdown.units import MAX_SIDE_PX
from lookdown.validation import checked

FORMAT_VERSION = 1
_CHUNK = "lookdown"


@dataclass(frozen=True, eq=False)
class Patch:
    pixels: np.ndarray
    """uint8 [height, width, 3]. A patch is never held more finely than its file can store it."""
    placement: Placement
    recipe: dict[str, Any] = field(default_factory=dict)
    """How it was made."""

    @classmethod
    def from_texture(cls, texture: torch.Tensor, placement: Placement, recipe: dict[str, Any]) -> "Patch":
        return cls(to_8_bit(texture.detach().cpu()), placement, recipe)

    @property
    def texture(self) -> torch.Tensor:
        return texture_of(self.pixels)

    def laid(self, **placed: Any) -> Self:
        """The same picture with these fields of its placement changed. None changes nothing."""
        return replace(self, placement=_placed(self.placement.model_dump(), placed))

    @property
    def key(self) -> str:
        return key_of(hashlib.sha256(self.pixels.tobytes()).hexdigest(), self.pixels.shape, self.placement)

    def save(self, path: Path) -> None:
        check_patch_path(path)
        stored = {
            "format_version": FORMAT_VERSION,
            "placement": self.placement.model_dump(exclude_none=True),
            "recipe": self.recipe,
        }
        text, buffer = PngInfo(), io.BytesIO()
        text.add_itxt(_CHUNK, json.dumps(stored))
        Image.fromarray(self.pixels).save(buffer, "PNG", pnginfo=text)
        write_bytes(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path, **placed: Any) -> "Patch":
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
            placement, recipe = Placement.model_validate(stored["placement"]), dict(stored["recipe"])
        except (ValueError, TypeError, KeyError, RecursionError) as error:
            raise LookdownError(
                f"The size and recipe stored in {path} are damaged. Copy the patch again, or make it again."
            ) from error
        return cls(pixels, placement, recipe).laid(**placed)


def _placed(fields: dict[str, Any], changes: dict[str, Any]) -> Placement:
    changes = {name: value for name, value in changes.items() if value is not None}
    changes.setdefault("kind", implied_kind(fields["kind"], changes.get("size")))
    return checked(Placement, **fields | changes)


def check_patch_path(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise LookdownError(f"{path} must end in .png: lossy formats such as JPEG destroy a patch.")


def stored_recipe(path: Path) -> dict[str, Any]:
    """Empty for any file that is not one of our patches."""
    try:
        return Patch.load(path).recipe
    except LookdownError:
        return {}


def texture_of(pixels: np.ndarray) -> torch.Tensor:
    return torch.tensor(pixels).permute(2, 0, 1).contiguous() / 255


def read_picture(path: Path) -> tuple[np.ndarray, str | None]:
    """Its pixels, and lookdown's text chunk if it has one."""
    try:
        # Pillow's own, higher limit would print a warning before ours is reached.
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            image = Image.open(path)
        with image:
            if max(image.size) > MAX_SIDE_PX:
                raise Image.DecompressionBombError
            return np.array(image.convert("RGB")), image.info.get(_CHUNK)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise LookdownError(
            f"The patch {path} is over the limit of {MAX_SIDE_PX} px a side. Scale the picture down: "
            "its size on the ground or on paper is set by --size, not by its pixels."
        ) from error
    except (OSError, SyntaxError, ValueError) as error:
        raise LookdownError(f"Cannot read the patch {path}: {error}. Give a whole PNG or JPEG.") from error
