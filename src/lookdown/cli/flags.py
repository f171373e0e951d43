"""Groups of flags that several commands share, and their translation to the API's keywords."""

import tomllib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from lookdown.errors import LookdownError

Json = Annotated[bool, Parameter(help="Print one JSON value on standard output.")]
Overwrite = Annotated[bool, Parameter(help="Replace a different result that is already there.")]
Tuned = Annotated[bool, Parameter(negative="--no-tuned", help="Attack a folded, faster copy of the model.")]
DetectorArgument = Annotated[
    str,
    Parameter(
        help="A folder made by train; a .pt, .pth, .onnx or .cfg; torchvision:NAME, hf:ID or file.py:function"
    ),
]
DataArgument = Annotated[Path, Parameter(help="A folder of imagery, or an annotation file.")]
Device = Annotated[str | None, Parameter(help="cpu, cuda or cuda:N. By default, CUDA when present.")]
Seed = Annotated[int, Parameter(help="The same seed gives the same result on a CPU.")]
Classes = Annotated[list[str] | None, Parameter(help="Keep only these classes: car,van.")]
MergeClasses = Annotated[bool, Parameter(help="Treat all classes as one.")]


@Parameter(name="*", group="Data")
@dataclass(kw_only=True)
class DataFlags:
    format: str | None = None
    """Settle an ambiguity: coco, yolo, voc, xview, cowc, cowc-m, visdrone, dota or images."""
    gsd: float | None = None
    """Ground resolution, in metres a pixel."""
    classes: Classes = None
    merge_classes: MergeClasses = False
    group_by: str | None = None
    """A regular expression that picks the source scene out of a file's name."""


@Parameter(name="*", group="Detector")
@dataclass(kw_only=True)
class DetectorFlags:
    weights: Path | None = None
    """Your weights for torchvision:NAME."""
    detector_classes: list[str] | None = None
    """Names for the detector's labels, in order: car,van."""
    threshold: float | None = None
    """The score at which detections count. By default, the best clean F1 on validation scenes."""
    tile: int | None = None
    """Run larger images in tiles of this many pixels."""
    batch: int | None = None
    """Images in each pass through the detector."""
    device: Device = None


@Parameter(name="*", group="Detector")
@dataclass(kw_only=True)
class PairingFlags:
    class_map: list[str] | None = None
    """Pair classes whose names differ, as DETECTOR=DATA: lorry=truck,sedan=car."""
    seed: Seed = 0


@Parameter(name="*", group="Print and camera")
@dataclass(kw_only=True)
class CameraFlags:
    camera: str | None = None
    """drone-1080p, drone-4k, phone, aircraft, satellite, or a TOML file."""
    altitude: str | None = None
    """400ft or 120m; or a ground resolution, 0.3m/px. By default, the imagery's own resolution."""
    medium: str | None = None
    """matte (the default), office, fabric, or a printer's ICC profile."""


@Parameter(name="*", group="Attack (the method's preset gives the defaults)")
@dataclass(kw_only=True)
class AttackFlags:
    size: str | None = None
    """160px, 1.22m, 4ft, 2x3ft, or 25% of the vehicle's box diagonal."""
    steps: int | None = None
    """Optimisation steps."""
    start: str | None = None
    """noise, a colour's name, or a picture."""
    placement: Literal["scene", "vehicle", "ground"] | None = None
    """scene (one patch at a fixed place), vehicle (one on each) or ground (one beside each)."""
    position_px: Annotated[tuple[int, int] | None, Parameter(name="--position")] = None
    """X and Y of a scene patch's top left corner."""
    opacity: float | None = None
    """Above 0, up to 1."""
    texture_px: Annotated[int | None, Parameter(name="--texture")] = None
    """The texture's side in pixels."""
    median_px: Annotated[int | None, Parameter(name="--median")] = None
    """The median filter's side; 1 for none."""
    rotation_deg: Annotated[float | None, Parameter(name="--rotation")] = None
    """Turn the patch by up to this many degrees in each step."""
    scale_range: tuple[float, float] | None = None
    """Resize the patch by a factor between these in each step."""
    translation: float | None = None
    """Move the patch by up to this share of its room in each step."""
    brightness: float | None = None
    """Shift its brightness by up to this much in each step."""
    contrast: float | None = None
    """Scale its colours by up to this share in each step."""
    noise: float | None = None
    """Add up to this much noise to each of its pixels in each step."""
    score: Literal["objectness", "class", "product"] | None = None
    """What camolo lowers."""
    score_of: Literal["image", "vehicle"] | None = None
    """Lower the highest score of each image, or of each vehicle."""
    nps_weight: float | None = None
    """Weight of the distance to printable colours."""
    palette: str | None = None
    """The printable colours: colour, grey, or a file with one colour on each line."""
    stealth_weight: Annotated[float | None, Parameter(name="--gamma")] = None
    """Weight of the patch detectors' highest score."""
    tv_floor: float | None = None
    """The weighted total variation below which smoothness earns nothing."""
    tv_weight: float | None = None
    """Weight of the total variation."""
    schedule: Literal["constant", "cosine", "plateau"] | None = None
    """How the step size falls."""
    update: Literal["sign", "adam"] | None = None
    """The update rule."""
    rate: float | None = None
    """Step size, with colours from 0 to 1."""


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    if malformed := [text for text in texts or () if "=" not in text]:
        raise LookdownError(f"{flag} {malformed[0]}: write it as NAME=VALUE.")
    return {name.strip(): value.strip() for name, _, value in (text.partition("=") for text in texts or ())}


def toml_value(text: str) -> Any:
    """A bare word is text, so that `size=80px` needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text


def names(texts: list[str] | None) -> list[str] | None:
    return texts and [name.strip() for text in texts for name in text.split(",") if name.strip()]


def keywords(*groups: Any) -> dict[str, Any]:
    given = {name: value for group in groups if group for name, value in asdict(group).items()}
    for name in given.keys() & {"classes", "detector_classes", "class_map"}:
        given[name] = names(given[name])
    if "class_map" in given:
        given["class_map"] = pairs(given["class_map"], "--class-map")
    return given
