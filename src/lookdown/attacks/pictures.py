"""Drawing the pictures of an attack at random, and forming them with any textures."""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from torch import Tensor

from lookdown.attacks.framing import Framing, FramingKind, Grid
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.errors import LookdownError
from lookdown.formation.applying import apply
from lookdown.formation.parameters import Parameters
from lookdown.patches.atlas import Textures
from lookdown.patches.placement import Poses
from lookdown.runs.keys import key_of
from lookdown.scenes.chipping import targets_in, window_around
from lookdown.scenes.detections import Detections, shares_inside
from lookdown.scenes.scene import Scene, Window

_JITTER = 0.08
"""How far off centre a patch may lie in its window, as a share of the window's side."""
_IN_VIEW = 0.7
"""The share of a target's box, or of a patch's, that must lie in a window for it to count."""


class Cell(NamedTuple):
    """One window of one scene. Its boxes are in the scene's pixels."""

    scene: Scene
    window: Window
    targets: Detections
    """Those that the attack is to hide."""
    copies: np.ndarray
    """[K, 4]: the box of each copy of the patch."""


class Picture(NamedTuple):
    """One image for the detector: a whole scene, a window, or many windows packed together."""

    grid: Grid
    cells: list[Cell]
    drawn: Parameters
    """What was drawn at random for each cell, in its scene's pixels."""

    @property
    def shifts(self) -> np.ndarray:
        """[cells, 2]: what takes a point in each cell's scene to its place in the image."""
        return self.grid.corners - [(cell.window.x, cell.window.y) for cell in self.cells]

    @property
    def targets(self) -> Detections:
        """The cells' targets, in the image's pixels."""
        placed = zip(self.cells, self.shifts, strict=True)
        return Detections.join([cell.targets.shifted(*shift) for cell, shift in placed])

    @property
    def copies(self) -> np.ndarray:
        """[K, 4]: the boxes of the patch's copies, in the image's pixels."""
        placed = zip(self.cells, self.shifts, strict=True)
        return np.vstack([cell.copies + np.tile(shift, 2) for cell, shift in placed]).astype(np.float32)

    def placed(self, boxes: Sequence[Detections]) -> Detections:
        """Boxes of each cell's scene, cut to its window and moved into the image."""
        parts = []
        for cell, each, corner in zip(self.cells, boxes, self.grid.corners, strict=True):
            parts.append(targets_in(replace(cell.scene, truth=each), cell.window).shifted(*corner))
        return Detections.join(parts)


Clip = list[Picture]
"""The frames of one pass over the same targets and prints. Most attacks look at only one."""


class PictureSource:
    """Draws clips from the training or validation scenes of a victim, for one attack."""

    def __init__(self, victim: Victim, attack: Attack, framing: Framing, part: str = "train") -> None:
        self.victim = victim
        self.attack = attack
        self.framing = framing
        self._part = part
        self._formation = attack.formation
        self._scenes = victim.scenes(part, attack.conditions)
        laying = key_of(attack.placed, attack.conditions and attack.conditions.key, attack.scale_range)
        self._has_room = victim.scenes_with_room[laying]
        self._of_size: dict[tuple[int, int], list[Scene]] = defaultdict(list)
        for scene in self._scenes:
            self._of_size[scene.width, scene.height].append(scene)
        self._counts = {size: _running_counts(scenes) for size, scenes in self._of_size.items()}
        self._all_counts = _running_counts(self._scenes)

    @property
    def usual_cells(self) -> int:
        """How many windows an image of the commonest size holds."""
        commonest = max(self._of_size.values(), key=len)
        return self.framing.grid(commonest[0]).cells

    def clips_for(self, windows: int) -> int:
        """How many clips hold this many windows."""
        return math.ceil(windows / self.usual_cells)

    def draw(self, rng: np.random.Generator, detected: bool = False) -> Clip:
        """With `detected`, only from scenes in which the detector finds something."""
        first = self._pick(self._scenes, self._all_counts, rng, detected)
        grid = self.framing.grid(first)
        size = first.width, first.height
        scenes = [first]
        scenes += [
            self._pick(self._of_size[size], self._counts[size], rng, detected) for _ in range(grid.cells - 1)
        ]
        drawn = self._formation.sample(scenes, rng)
        cells = [self._cell(scene, drawn.poses(number), grid, rng) for number, scene in enumerate(scenes)]
        if grid.cells == 1:
            grid = grid._replace(width=cells[0].window.width, height=cells[0].window.height)
        clip = [Picture(grid, cells, drawn)]
        for _ in range(self.attack.frames - 1):
            drifted = [cell._replace(window=_drifted(cell, rng)) for cell in cells]
            clip.append(Picture(grid, drifted, self._formation.next_frame(drawn, rng)))
        return clip

    def _pick(
        self, scenes: list[Scene], counts: np.ndarray, rng: np.random.Generator, detected: bool
    ) -> Scene:
        # A window holds about one target, so a scene with more targets gives more windows.
        if self.framing.kind is FramingKind.WHOLE:
            first = int(rng.integers(len(scenes)))
        else:
            first = int(np.searchsorted(counts, rng.integers(counts[-1]), side="right"))
        for number in itertools.chain(range(first, len(scenes)), range(first)):
            scene = scenes[number]
            if self._takes_a_patch(scene) and (not detected or len(self.victim.clean_predictions(scene))):
                return scene
        if not any(map(self._takes_a_patch, scenes)):
            raise LookdownError(
                f"A {self.attack.size} patch has room in none of the {self._part} scenes. Give a smaller one."
            )
        raise LookdownError(
            f"{self.victim.name} finds nothing in the training scenes at a score of "
            f"{self.victim.setup.threshold:g}, so it has no clean predictions to attack. Check that it suits "
            "the imagery, or lower --threshold."
        )

    def _takes_a_patch(self, scene: Scene) -> bool:
        if scene not in self._has_room:
            smallest = replace(self._formation, scale_range=(self.attack.scale_range[0],) * 2)
            self._has_room[scene] = bool(smallest.sample([scene], np.random.default_rng(0)).trimmed().groups)
        return self._has_room[scene]

    def _cell(self, scene: Scene, poses: Poses, grid: Grid, rng: np.random.Generator) -> Cell:
        targets, copies = scene.truth, poses.boxes
        if self.attack.placement != "scene" and poses.targets is not None:
            targets = targets[np.unique(poses.targets)]
        if self.framing.kind is FramingKind.WHOLE:
            return Cell(scene, scene.window, targets, copies)
        if self.attack.placement == "scene":
            grid_px = self.victim.setup.opened.traits.grid_px
            window = _around_scene_patch(scene, copies[0], self.framing.side_px, grid_px)
        else:
            centres = poses.centres if self.attack.placement == "ground" else targets.centres
            centres = centres if len(centres) else scene.truth.centres
            centre = centres[rng.integers(len(centres))] + _JITTER * rng.uniform(-1, 1, 2) * grid.cell_size
            window = _window_at(scene, centre, *grid.cell_size)
        return Cell(scene, window, targets[_in_view(targets.boxes, window)], copies[_in_view(copies, window)])


class Staged(NamedTuple):
    """Pictures that lack only their textures: all that is left to do is work on tensors."""

    grid: Grid
    pixels: Tensor
    """[cells, 3, h, w]: the bare windows, on the device."""
    drawn: Parameters
    """For all the windows with the first texture, then for all with the second, and so on."""

    def formed(self, textures: Textures) -> Tensor:
        """The images [T * pictures, 3, H, W], with each of T textures in turn."""
        pixels = self.pixels.repeat(len(textures), 1, 1, 1) if len(textures) > 1 else self.pixels
        return self.grid.pack(apply(pixels, textures, self.drawn))


def staged(victim: Victim, pictures: Sequence[Picture], texture_count: int) -> Staged:
    """Pictures that share a grid, made ready for this many textures. With 0, they stay bare."""
    cells = [cell for picture in pictures for cell in picture.cells]
    windows = [cell.window for cell in cells]
    pixels = victim.pixels([cell.scene for cell in cells], windows)
    drawn = Parameters.join([picture.drawn for picture in pictures]).within(windows).trimmed().coarser()
    if texture_count == 0:
        drawn = replace(drawn, groups=(), exact_window=None)
    if texture_count > 1:
        drawn = Parameters.join([drawn.showing(number) for number in range(texture_count)])
    return Staged(pictures[0].grid, pixels, drawn)


def form(victim: Victim, pictures: Sequence[Picture], textures: Tensor | None) -> Tensor:
    """The images [T * pictures, 3, H, W], with each of T textures in turn. They must share a grid.

    With no textures, they are the same images without the patch.
    """
    shown: Textures = [] if textures is None else textures
    return staged(victim, pictures, len(shown)).formed(shown)


def _running_counts(scenes: Sequence[Scene]) -> np.ndarray:
    return np.cumsum([len(scene.truth) for scene in scenes])


def _in_view(boxes: np.ndarray, window: Window) -> np.ndarray:
    frame = np.array([[window.x, window.y, window.x + window.width, window.y + window.height]])
    return shares_inside(boxes, frame)[:, 0] >= _IN_VIEW


def _window_at(scene: Scene, centre: np.ndarray, width: int, height: int) -> Window:
    x, y = centre
    across = window_around(scene, x, y, width)
    down = window_around(scene, x, y, height)
    return Window(across.x, down.y, across.width, down.height)


def _drifted(cell: Cell, rng: np.random.Generator) -> Window:
    """From one frame of a pass to the next, a target meets the detector's grid at another place."""
    x, y, width, height = cell.window
    centre = np.array([x + width / 2, y + height / 2]) + _JITTER * rng.uniform(-1, 1, 2) * (width, height)
    return _window_at(cell.scene, centre, width, height)


def _around_scene_patch(scene: Scene, box: np.ndarray, context_px: int, grid_px: int) -> Window:
    """It starts at a multiple of the model's stride, so that the patch meets its grid as in the whole."""
    strides = (box[:2] - context_px).clip(min=0) // grid_px
    left, top = (strides * grid_px).astype(int).tolist()
    right, bottom = np.minimum(box[2:] + context_px, (scene.width, scene.height)).astype(int).tolist()
    return Window(left, top, right - left, bottom - top)
