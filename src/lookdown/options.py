"""Every option that several commands share, declared once: its name, type, limits and help.

The command line makes its flags from the groups here, the API takes them as keywords, and study files
give their keys the same types. Nothing here imports torch, so a slip is reported at once.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypedDict, get_args

from annotated_types import Interval
from cyclopts import Group, Parameter, Token

from lookdown.errors import LookdownError
from lookdown.units import MAX_SIDE_PX, Size

COMMON = Parameter(group=Group("Common options", sort_key=0))
"""Marks an option that most people need, so that --help lists it first."""

EffortName = Literal["quick", "standard", "thorough"]
DefenceName = Literal["finetune", "guard", "smoothing"]
ModelName = Literal["dense", "faster-rcnn-lite", "faster-rcnn", "yolt"]
Method = Literal["lee-kolter", "camolo", "stealthy", "robust"]
PlacementKind = Literal["scene", "vehicle", "ground", "strips"]
ScoreKind = Literal["objectness", "class", "product"]
ScoreOf = Literal["image", "vehicle"]
Objective = Literal["score", "margin", "count", "wrong-class", "decoy"]
Schedule = Literal["constant", "cosine", "plateau"]
UpdateRule = Literal["sign", "adam"]

Seed = Annotated[int, Interval(ge=0, le=2**62)]
Count = Annotated[int, Interval(ge=1, le=10**9)]
Batch = Annotated[int, Interval(ge=1, le=4096)]
ImageSide = Annotated[int, Interval(ge=32, le=16_384)]
TextureSide = Annotated[int, Interval(ge=1, le=MAX_SIDE_PX)]
Share = Annotated[float, Interval(ge=0, le=1)]
Opacity = Annotated[float, Interval(gt=0, le=1)]
Percentage = Annotated[float, Interval(ge=0, le=100)]
Positive = Annotated[float, Interval(gt=0)]
Weight = Annotated[float, Interval(ge=0)]
Rotation = Annotated[float, Interval(ge=0, le=180)]
ViewAngle = Annotated[float, Interval(ge=0, le=70)]
_MUST_BE_A_SIZE = object()
SizeText = Annotated[str, _MUST_BE_A_SIZE]


def name_value_pairs(texts: Sequence[str], flag: str) -> dict[str, str]:
    """Read words of the form NAME=VALUE."""
    pairs = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise LookdownError(f"{flag} {text}: write it as NAME=VALUE.")
        pairs[name.strip()] = value.strip()
    return pairs


def _split_at_commas(_: object, tokens: Sequence[Token]) -> list[str]:
    return [name.strip() for token in tokens for name in token.value.split(",") if name.strip()]


def _class_pairs(kind: object, tokens: Sequence[Token]) -> dict[str, str]:
    return name_value_pairs(_split_at_commas(kind, tokens), "--class-map")


def _band_numbers(kind: object, tokens: Sequence[Token]) -> list[int]:
    numbers = _split_at_commas(kind, tokens)
    if not all(number.isdecimal() for number in numbers):
        raise LookdownError(f"--bands is {','.join(numbers)}. Give the bands' numbers, such as 3,2,1.")
    return [int(number) for number in numbers]


Names = Annotated[Sequence[str] | None, Parameter(converter=_split_at_commas)]
if TYPE_CHECKING:
    ClassMap = Mapping[str, str] | None
else:
    # cyclopts keeps every value of a repeated flag only if its type may be a list.
    ClassMap = Annotated[
        list[str] | Mapping[str, str] | None,
        Parameter(converter=_class_pairs, accepts_keys=False, metavar="PAIRS"),
    ]


class PixelOptions(TypedDict, total=False):
    """How an image file's numbers become colours."""

    bands: Annotated[Sequence[int] | None, Parameter(converter=_band_numbers)]
    """The bands that hold red, green and blue, counted from 1: 3,2,1. Give one for a grey picture."""
    white_level: Positive | None
    """The value that is white in images of more than 8 bits, such as 2047."""


class ClassOptions(TypedDict, total=False):
    """Which classes count."""

    classes: Names
    """Keep only these classes: car,van."""
    merge_classes: Annotated[bool, COMMON]
    """Score the classes as one. The detector and the data keep the kinds that they share."""


class LabelOptions(TypedDict, total=False):
    """How a data set is read."""

    format: str | None
    """The labels' format, such as coco, yolo or voc. By default it is recognised from the files."""
    gsd: Annotated[Positive | None, COMMON]
    """Ground resolution, in metres a pixel. By default, what the data states."""
    group_by: str | None
    """A regular expression that picks the source scene out of a file's name."""


class DetectorOptions(TypedDict, total=False):
    """How a detector is opened and run."""

    weights: str | Path | None
    """Your weights for torchvision:NAME."""
    detector_classes: Names
    """Names for the detector's labels, in order: car,van."""
    threshold: Annotated[Share | None, COMMON]
    """The score at which detections count. By default, the one stored with the detector, or its best."""
    imgsz: ImageSide | None
    """The size that the detector resizes its input to. By default, the one stored with it."""
    tile: ImageSide | None
    """Run larger images in tiles of this many pixels."""
    batch: Batch | None
    """Images in each pass through the detector."""
    device: str | None
    """cpu, cuda, cuda:N or mps. By default, CUDA when present."""
    trust_code: bool
    """Let the detector's files run Python code, as custom layers need. Only for files that you trust."""


class PairingOptions(TypedDict, total=False):
    """How a detector is set against a data set."""

    class_map: ClassMap
    """Pair classes whose names differ, as DETECTOR=DATA: lorry=truck,sedan=car."""
    seed: Seed
    """The same seed gives the same result on a CPU."""


class CameraOptions(TypedDict, total=False):
    """The simulated print and camera."""

    camera: Annotated[Any, Parameter(metavar="STR"), COMMON]
    """drone-1080p, drone-4k, phone, aircraft, satellite, or a TOML file such as `calibrate` writes."""
    altitude: str | float | None
    """400ft or 120m; a ground resolution, 0.3m/px; or a multiple of the imagery's, 2x. By default, 1x."""
    medium: str | Path | None
    """matte (the default), office, fabric, or a printer's ICC profile."""
    view_angle: ViewAngle | None
    """Degrees from straight down. By default, the gimbal's where the imagery records it."""


class AttackOptions(TypedDict, total=False):
    """An attack's settings. The method's preset gives the defaults."""

    size: Annotated[SizeText | None, COMMON]
    """160px, 1.22m, 4ft, 2x3ft, or 25% of the target's box diagonal."""
    steps: Annotated[Count | None, COMMON]
    """Optimisation steps. A search may stop sooner."""
    start: str | None
    """noise, a paint, a picture, auto to try noise and paints, or plain for the patch without stealth."""
    search: Annotated[bool, COMMON]
    """Try several objectives, starts and plain paints, and stop when validation stalls."""
    placement: PlacementKind | None
    """scene (at a fixed place), vehicle (on each target), ground (beside each) or strips (round each)."""
    aligned: Annotated[bool | None, Parameter(negative="--no-aligned")]
    """Line the patch up with its target. By default it is, unless it is square."""
    position_px: Annotated[tuple[int, int] | None, Parameter(name="--position")]
    """X and Y of a scene patch's top left corner."""
    opacity: Opacity | None
    """The patch's opacity: above 0, up to 1."""
    texture_px: Annotated[TextureSide | None, Parameter(name="--texture")]
    """The texture's longer side, in pixels. If none is set, the size at which the patch is drawn."""
    median_px: Annotated[Count | None, Parameter(name="--median")]
    """The median filter's side; 1 for none."""
    rotation_deg: Annotated[Rotation | None, Parameter(name="--rotation")]
    """Turn the patch by up to this many degrees in each step."""
    scale_range: tuple[float, float] | None
    """Resize the patch by a factor between these in each step."""
    translation: Share | None
    """Move the patch by up to this share of its room in each step."""
    brightness: Share | None
    """Shift its brightness by up to this much in each step."""
    contrast: Share | None
    """Scale its colours by up to this share in each step."""
    noise: Share | None
    """Add up to this much noise to each of its pixels in each step."""
    objective: Objective | None
    """What the patch is trained to do: score, margin, count, wrong-class or decoy."""
    frames: Count | None
    """See each target in this many frames of a pass, and attack the one in which it is seen best."""
    score: ScoreKind | None
    """The score to lower: objectness, class or product. A detector without objectness uses class."""
    score_of: ScoreOf | None
    """Lower the highest score of each image, or of each target."""
    nps_weight: Weight | None
    """Weight of the distance to printable colours (the non-printability score)."""
    palette: Annotated[Any, Parameter(metavar="STR")]
    """The printable colours: colour, grey, or a file with #rrggbb or three numbers on each line."""
    stealth_weight: Annotated[Weight | None, Parameter(name="--gamma")]
    """Weight of the patch detectors' highest score."""
    tv_floor: Weight | None
    """The weighted total variation below which smoothness earns nothing."""
    tv_weight: Weight | None
    """Weight of the total variation, which makes a patch smooth."""
    schedule: Schedule | None
    """How the step size falls: constant, cosine, or plateau to halve it when the loss stalls."""
    update: UpdateRule | None
    """The update rule: sign or adam."""
    rate: Positive | None
    """Step size, with colours from 0 to 1."""


class DataOptions(LabelOptions, ClassOptions, PixelOptions, total=False):
    """All that opening a data set takes."""


class Options(DataOptions, DetectorOptions, PairingOptions, CameraOptions, total=False):
    """All that `audit`, `harden`, `attack` and `evaluate` share."""


class RunOptions(TypedDict, total=False):
    """What `run` takes besides the study."""

    out: str | Path | None
    path: Mapping[str, str | Path] | None
    set: Mapping[str, Any] | None
    seed: Seed | None
    device: str | None
    trust_code: bool


def check_options(options: Mapping[str, object], group: type) -> None:
    """Raise for a keyword that is not in the group, or a value outside its limits."""
    if unknown := options.keys() - group.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    check_values(options, group.__annotations__)


def check_values(values: Mapping[str, Any], types: Mapping[str, Any]) -> None:
    """Hold each value to the limits that its type declares."""
    for name, value in values.items():
        if value is None:
            continue
        parts = list(_parts_of(types.get(name)))
        renamed = [part.name for part in parts if isinstance(part, Parameter) and part.name]
        flag = next(iter(renamed[0])) if renamed else "--" + name.replace("_", "-")
        for part in parts:
            if isinstance(part, Interval):
                _check_interval(flag, value, part)
            elif part is _MUST_BE_A_SIZE:
                _check_size(flag, value)


def _parts_of(annotation: Any) -> Iterator[Any]:
    """Everything inside a type, through unions and `Annotated`."""
    for part in get_args(annotation):
        yield part
        yield from _parts_of(part)


def _check_interval(flag: str, value: float, limits: Any) -> None:
    highest = math.inf if limits.le is None else limits.le
    high_enough = value > limits.gt if limits.ge is None else value >= limits.ge
    if high_enough and value <= highest and value != math.inf:
        return
    if limits.ge is None:
        wanted = f"above {limits.gt}" if limits.le is None else f"above {limits.gt}, up to {limits.le}"
    else:
        wanted = f"of {limits.ge} or more" if limits.le is None else f"from {limits.ge} to {limits.le}"
    raise LookdownError(f"{flag} is {value}. Give a value {wanted}.")


def _check_size(flag: str, text: str) -> None:
    try:
        Size(text)
    except LookdownError as error:
        raise LookdownError(f"{flag}: {error}") from None
