"""The conditions under which a print is seen: its medium, the light, the camera and the range."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BaseModel, BeforeValidator, Field, model_validator

from lookdown.errors import LookdownError
from lookdown.options import Rotation, Share, ViewAngle
from lookdown.physics.cameras import CAMERAS, Camera
from lookdown.physics.media import MEDIA, Inks, Medium, table_of
from lookdown.physics.response import UNPROCESSED, Response
from lookdown.runs.keys import file_key, key_of
from lookdown.scenes.scene import Scene
from lookdown.units import Range

Stops = Annotated[float, Field(ge=0, le=3)]
Stage = Literal["scale", "print", "light", "camera"]
"""How far the simulation goes. Each stage includes those before it."""
STAGES: tuple[Stage, ...] = get_args(Stage)
OWN_RESOLUTION = Range("1x")
CALIBRATED = "calibrated"
"""The medium that a camera file carries."""
ALIGNMENT_ERROR_DEG = 10.0
"""How well someone lines a print up by hand."""
_STEEPEST_VIEW_DEG = 70.0


class Conditions(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """Where a value is a limit, each print or picture draws its own between none and that."""

    medium: Annotated[
        str, BeforeValidator(lambda given: str(given) if isinstance(given, Path) else given)
    ] = "matte"
    """As `--medium`. A camera file's own medium is called `calibrated`, and is then the default."""
    camera: Camera = CAMERAS["aircraft"]
    """As `--camera`, or a table of a camera's keys."""
    range: Range = OWN_RESOLUTION
    """As `--altitude`."""
    stage: Stage = "camera"
    """The last step to simulate: `scale`, `print`, `light` or `camera`."""

    placement_error: Share = 0.1
    """How far a print lies off centre, as a share of the target's width."""
    heading_deg: Rotation = 180.0
    """The most that a print is turned from upright, either way, if it is not lined up with its target."""
    alignment_error_deg: Rotation = ALIGNMENT_ERROR_DEG
    """The most that a print is turned from its target's long axis, if it is lined up with it."""
    view_angle_deg: ViewAngle | None = None
    """How far the camera points from straight down. By default, what each picture records, or else 0."""
    off_nadir_deg: Annotated[float, Field(ge=0, le=60)] = 20.0
    """How far from the camera's axis a print is seen, as it is towards the edge of the frame."""
    shadow: Share = 0.1
    """The share of prints that a shadow's edge crosses."""
    cover: Share = 0.1
    """The share of prints that are partly covered, by up to a quarter of their width."""
    burn_out: Share = 0.02
    """The share of prints that throw the sun towards the camera, which whitens their black."""
    light_stops: Stops = 1.0
    """How much lighter or darker a print is than the scene's light would make it."""
    tint_stops: Stops = 0.12
    """The same for red and for blue, as the light on a print is not quite the white of the scene."""
    glare: Share = 0.015
    """The reflectance that the print's sheen adds."""
    dust: Share = 0.03
    """How far dust draws the print towards the ground's colour."""
    haze: Share = 0.02
    """The same for haze, beyond what the scene itself shows."""

    @model_validator(mode="after")
    def _with_the_cameras_medium(self) -> Self:
        if self.camera.medium_colours and "medium" not in self.model_fields_set:
            object.__setattr__(self, "medium", CALIBRATED)  # The model is frozen from here on.
        if self.medium == CALIBRATED and not self.camera.medium_colours:
            raise ValueError(
                f"The {self.camera.name} camera has no calibrated medium. Make one with calibrate"
            )
        return self

    @property
    def inks(self) -> Medium:
        """The medium, as `printed` takes it."""
        camera = self.camera
        if self.medium == CALIBRATED and camera.medium_colours:
            return Inks(
                camera.medium_colours, camera.medium_gamma, camera.medium_mixing, camera.medium_corrections
            )
        return self.medium

    def check_medium(self) -> None:
        """Raise if the medium is neither known nor a printer's profile that can be read."""
        table_of(self.inks)

    @property
    def response(self) -> Response:
        """The part of the camera's processing that the simulation reaches."""
        if not self.reaches("light"):
            return UNPROCESSED
        response = Response.of(self.camera)
        return response if self.reaches("camera") else response._replace(sharpening=0.0)

    def reaches(self, stage: Stage) -> bool:
        """Whether the simulation includes this stage."""
        return STAGES.index(self.stage) >= STAGES.index(stage)

    def view_angle_in(self, scene: Scene) -> float:
        """The angle in degrees between straight down and the axis of the camera that took a scene."""
        if self.view_angle_deg is not None:
            return self.view_angle_deg
        return min(scene.view_angle_deg or 0.0, _STEEPEST_VIEW_DEG)

    def but(self, **changes: Any) -> Conditions:
        """The same conditions with these changes. A change to None is no change."""
        given = {name: value for name, value in self if name in self.model_fields_set}
        return Conditions(**given | {name: value for name, value in changes.items() if value is not None})

    @property
    def key(self) -> str:
        """Changes when anything does that changes the pictures."""
        medium = self.medium if self.medium in (*MEDIA, CALIBRATED) else file_key(Path(self.medium))
        return key_of(medium, self.model_dump(exclude={"medium": True, "camera": {"name"}}))

    def gsd_m(self, own_gsd_m: float | None) -> float | None:
        """What the camera resolves, where imagery has that resolution of its own."""
        if self.range.unit == "x":
            return None if own_gsd_m is None else self.range.value * own_gsd_m
        return self.range.value if self.range.unit == "m/px" else self.camera.gsd_m(self.range.value)

    def coarsening(self, own_gsd_m: float | None, name: str) -> float:
        """How many of the imagery's pixels lie across one of the camera's."""
        if self.range.unit == "x":
            return self.range.value
        if own_gsd_m is None:
            raise LookdownError(
                f"A range of {self.range} cannot be compared with {name}, which has no ground resolution. "
                "Give it with --gsd (metres a pixel), or leave out --altitude to use the imagery's own."
            )
        return (self.gsd_m(own_gsd_m) or 0) / own_gsd_m
