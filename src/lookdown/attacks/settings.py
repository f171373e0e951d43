"""An attack is data: a placement, conditions, weighted loss terms and an update rule. Methods are presets.

`lee-kolter`: Lee and Kolter 2019, as the RAND study ran it. `camolo`: the loss of Thys et al. 2019, as
IQT Labs' CAMOLO used it. `stealthy`: CAMOLO's second loss, which also evades patch detectors. `robust`: the
expectation over simulated print, light and camera (after Athalye et al. 2018).
"""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, NonNegativeInt, model_validator

from lookdown.attacks.palettes import Palette
from lookdown.errors import LookdownError
from lookdown.formation.sampling import Formation, Variation
from lookdown.options import (
    Batch,
    Count,
    Method,
    Objective,
    Opacity,
    PlacementKind,
    Positive,
    Rotation,
    Schedule,
    ScoreKind,
    ScoreOf,
    Seed,
    Share,
    TextureSide,
    UpdateRule,
    Weight,
)
from lookdown.patches.paints import PAINTS
from lookdown.patches.placement import STRIP_SIZE, Placement, implied_kind
from lookdown.patches.staging import check_prints
from lookdown.physics.conditions import Conditions
from lookdown.records import Json
from lookdown.scenes.scene import Scene
from lookdown.units import MAX_SIDE_PX, Size

NOISE = "noise"
AUTO = "auto"
"""The start that is noise or a plain paint, whichever does better in a short trial."""

PRESETS: dict[str, Json] = {
    "lee-kolter": {
        "placement": "scene",
        "size": "80px",
        "steps": 1000,
        "batch": 1,
        "update": "sign",
        "rate": 10 / 255,
        "detector_loss_weight": 1.0,
    },
    # CAMOLO's 256 px texture, median filter, low rate and lighting noise leave a patch that is only about
    # 10 px across nearly flat, and the threat understated. See docs/papers/camolo.md.
    "camolo": {
        "placement": "vehicle",
        "size": "25%",
        "steps": 800,
        "batch": 4,
        "update": "adam",
        "rate": 2.0,
        "schedule": "cosine",
        "score_weight": 1.0,
        "score_of": "vehicle",
        "nps_weight": 0.01,
        "tv_weight": 0.25,
        "tv_floor": 0.1,
        "texture_px": 32,
    },
}
# From noise, a stealthy patch either goes unseen and does nothing, or works and is found. Small steps away
# from a patch that already works get far more of both.
PLAIN = "plain"
NAMED_STARTS = (AUTO, NOISE, PLAIN, *PAINTS)
"""Any other start is the path of a picture."""
STEALTH = {"stealth_weight": 1.0, "stealth_margin": 0.8, "tv_weight": 0.0, "nps_weight": 0.0, "rate": 0.07}
PRESETS["stealthy"] = PRESETS["camolo"] | STEALTH | {"start": PLAIN, "steps": 600}
# The printer's gamut is simulated, so no palette is needed. Gradients through a camera are noisy, and a
# lower rate keeps what a good start had.
PRESETS["robust"] = PRESETS["camolo"] | {
    "start": AUTO,
    "size": "1.22m",
    "conditions": {},
    "nps_weight": 0.0,
    "rate": 0.5,
    "texture_px": None,
}


class Attack(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """All that decides how a patch is made. Whatever is left out comes from the method's preset."""

    method: Method
    search: bool = False
    """Try several objectives and starts, and stop when validation stalls. `steps` is then only a limit."""
    steps: Count
    batch: Batch
    """Images in each step, or windows where the detector is shown those."""
    seed: Seed = 0
    start: str = NOISE
    """`noise`, a colour's name, a picture, `auto` to try noise and paint, or `plain` for the plain twin."""
    start_contrast: Annotated[float, Field(ge=0, le=1)] = 1.0
    """Below 1, the start is faded towards grey. With a `stealth_margin`, a faint start is tried too."""

    placement: PlacementKind
    size: Size
    position_px: tuple[NonNegativeInt, NonNegativeInt] = (0, 0)
    opacity: Opacity = 1.0
    aligned: bool | None = None
    """Whether each copy is lined up with its target. By default it is, unless it is square."""
    texture_px: TextureSide | None = None
    """The texture's longer side. By default, the size at which the patch is drawn."""
    median_px: Count = 1

    conditions: Conditions | None = None
    """Print, light and camera to optimise through. They also turn and shift the print."""
    rotation_deg: Rotation = 0.0
    scale_range: tuple[Positive, Positive] = (1.0, 1.0)
    translation: Share = 0.0
    brightness: Share = 0.0
    contrast: Share = 0.0
    noise: Share = 0.0

    detector_loss_weight: Weight = 0.0
    """On the detector's training losses against its own clean predictions, which the attack raises."""
    score_weight: Weight = 0.0
    """On the highest score before suppression, which the attack lowers."""
    objective: Objective = "score"
    """What is made of that score. docs/reference/attacks.md describes each."""
    score: ScoreKind = "objectness"
    score_of: ScoreOf = "image"
    frames: Annotated[int, Field(ge=1, le=16)] = 1
    """Above 1, each target is seen in this many frames of a pass, and its worst frame counts."""
    stealth_weight: Weight = 0.0
    """CAMOLO's gamma: on the patch detectors' highest score, which the attack lowers."""
    stealth_margin: Annotated[float, Field(ge=0, lt=1)] = 0.0
    """If above 0, scores up to this share of the alarm's threshold are free, and others cost by logit."""
    nps_weight: Weight = 0.0
    palette: Palette = "colour"
    tv_weight: Weight = 0.0
    tv_floor: Weight = 0.0

    update: UpdateRule
    rate: Positive
    schedule: Schedule = "constant"
    """How the rate falls. `plateau` halves it when the loss stops falling."""

    @model_validator(mode="before")
    @classmethod
    def _on_top_of_preset(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = {name: value for name, value in given.items() if value is not None}
        preset = PRESETS.get(str(given.get("method")), PRESETS["lee-kolter"])
        implied: Json = {"placement": implied_kind(preset["placement"], given.get("size"))}
        if given.get("placement") == "strips":
            implied["size"] = STRIP_SIZE
        if given.get("search") or given.get("objective", "score") != "score":
            implied["score_of"] = "vehicle"
        return preset | implied | given

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if not self.detector_loss_weight and not self.score_weight:
            raise ValueError("detector_loss_weight and score_weight are both 0, so nothing is attacked")
        if self.scale_range[0] > self.scale_range[1]:
            raise ValueError("scale_range must go from the smaller scale to the larger")
        if self.score_of == "image" and (self.search or self.objective != "score"):
            raise ValueError("score_of = image goes only with the objective score, and with no search")
        if self.median_px % 2 == 0:
            raise ValueError("median_px must be odd")
        if self.conditions and (
            self.rotation_deg or self.translation or self.brightness or self.contrast or self.noise
        ):
            raise ValueError(
                "conditions take the place of rotation_deg, translation, brightness, contrast and noise"
            )
        return self

    @classmethod
    def laid_as(cls, placement: Placement, conditions: Conditions | None, seed: int) -> Attack:
        """An attack that forms its pictures as a patch of this placement is seen."""
        placed = placement.model_dump()
        placed["placement"] = placed.pop("kind")
        return cls.model_validate({"method": "camolo", "conditions": conditions, "seed": seed, **placed})

    def shareable(self) -> Json:
        """The settings as JSON, with the names of files in place of their paths."""
        settings = self.model_dump(mode="json")
        settings["start"] = Path(self.start).name
        if self.conditions:
            settings["conditions"]["medium"] = Path(self.conditions.medium).name
        return settings

    @property
    def starts_from_a_picture(self) -> bool:
        """Whether `start` is a file, and not one of the named starts."""
        return self.start not in NAMED_STARTS

    @property
    def plain_twin(self) -> Attack:
        """The same patch, made with no regard for stealth."""
        method = "robust" if self.conditions else "camolo"
        optimiser = {name: PRESETS[method][name] for name in ("rate", "tv_weight")}
        start = {"start": NOISE, "start_contrast": 1.0}
        return self.model_copy(update={"method": method, "stealth_weight": 0.0, **start, **optimiser})

    @property
    def placed(self) -> Placement:
        """Where the patch lies."""
        return Placement(
            kind=self.placement,
            size=self.size,
            position_px=self.position_px,
            opacity=self.opacity,
            aligned=self.aligned,
        )

    @property
    def formation(self) -> Formation:
        """How the attack's pictures are formed."""
        variation = Variation(
            rotation_deg=self.rotation_deg,
            translation=self.translation,
            brightness=self.brightness,
            contrast=self.contrast,
            noise=self.noise,
        )
        return Formation(self.placed, self.conditions, self.scale_range, variation)


def check_placement(attack: Attack, scenes: list[Scene]) -> None:
    """Raise if the patch cannot be laid in these scenes, which are at the attack's range."""
    attack.placed.check(scenes, attack.scale_range[1])
    if (side_px := max(attack.placed.typical_px(scenes))) > MAX_SIDE_PX:
        raise LookdownError(
            f"A {attack.size} patch is {side_px} px in these scenes, over the limit of {MAX_SIDE_PX} px. "
            "Give a smaller size, or coarser imagery."
        )
    if attack.conditions:
        check_prints(attack.placed, scenes, attack.conditions, attack.scale_range[1])
