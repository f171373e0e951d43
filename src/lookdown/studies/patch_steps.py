"""Making a study's patches and patch detectors, each after those that it needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path

from lookdown.attacks.job import Attacker
from lookdown.attacks.settings import Attack
from lookdown.defences.filtering import guard_of
from lookdown.defences.patch_detector import PatchDetectorTrainer
from lookdown.defences.stealth import FIRST_ATTACKED, starter_patch_detectors
from lookdown.detectors.opening import OpenDetector
from lookdown.errors import LookdownError
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import SOLIDS, control
from lookdown.patches.patch import Patch
from lookdown.records import Json
from lookdown.results.patches import Start, ValidationScores
from lookdown.results.scores import Scores
from lookdown.runs.keys import key_of
from lookdown.studies.input_checks import check_room
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.paths import file_name
from lookdown.studies.ranking import colour_scores, strength
from lookdown.studies.schema import PATCH_START, Making

_BEST_FRAME: Json = {
    "search": False,
    "frames": 4,
    "objective": "count",
    "score_of": "vehicle",
    "rate": 0.05,
    "tv_weight": 0.0,
    "nps_weight": 0.0,
}
_RECORDED = ("before", "after", "curve", "gradient_checks", "search")
"""The parts of a patch's recipe that the results repeat."""


@dataclass(frozen=True)
class BuiltPatch:
    """A patch that is ready to be scored, and what making it showed."""

    patch: Patch
    file: Path
    starts: Sequence[Start] = ()
    chosen: int | None = None
    others: Sequence[Patch] = ()
    """From the starts that were not kept."""
    colours: dict[str, Scores] = field(default_factory=dict)


class PatchBuilder:
    """Makes a study's patches and patch detectors as steps of its run."""

    def __init__(self, inputs: StudyInputs, attacker: Attacker) -> None:
        self.inputs = inputs
        self.study = inputs.study
        self.attacker = attacker
        self.patches: dict[str, BuiltPatch] = {}
        self.patch_detectors: dict[str, OpenDetector] = dict(inputs.patch_detectors)

    def make(self, making: Making) -> None:
        """Add it to `patches` or `patch_detectors`, which must hold all that it needs."""
        if making.table == "patches":
            self.patches[making.name] = self._patch(making.name)
        elif making.name not in self.patch_detectors:
            self.patch_detectors[making.name] = self._patch_detector(making.name)

    def finder(self, name: str, detector: str) -> PatchFinder:
        """`name` is a patch detector, or a guarded detector for its guard. It watches `detector`'s scenes."""
        setup = self.inputs.setups[detector]
        if name in self.patch_detectors:
            return PatchFinder(self.patch_detectors[name], setup)
        guard = guard_of(self.inputs.setups[name].opened)
        assert guard is not None
        opened, alarm_threshold = guard
        return PatchFinder(opened, setup, alarm_threshold)

    def against_best_frames(self, name: str, steps: int) -> BuiltPatch:
        """A patch carried on to lower each target's best frame in a pass, as a tracker needs only one."""
        entry = self.study.patches[name]
        changes = _BEST_FRAME | {"start": str(self.patches[name].file), "steps": steps}
        title = f"Making {name} for whole passes"
        file = self.attacker.patch_file(self._makers(name), entry.attack.model_copy(update=changes), title)
        return BuiltPatch(Patch.load(file), file)

    def _makers(self, name: str) -> list[EvaluationSetup]:
        entry = self.study.patches[name]
        return [self.inputs.setups[each] for each in entry.ensemble] or self.inputs.attack_setups(
            entry.detector
        )

    def _patch_detector(self, name: str) -> OpenDetector:
        entry = self.study.patch_detectors[name]
        setup = self.inputs.setups[entry.detector]
        built = [self.patches[each] for each in self.study.library_of(name)]
        library = [patch for each in built for patch in (each.patch, *each.others)]
        untrained = []
        if "random" in entry.library:
            untrained.append("random")
        if "colours" in entry.library:
            untrained += SOLIDS
        scenes = setup.part("train").scenes
        covers = [control(each, library[0].placement, scenes, entry.train.seed) for each in untrained]
        # The nine flat colours must not crowd out the patches.
        library = library * max(len(covers) // len(library), 1) + covers
        trainer = PatchDetectorTrainer(self.attacker.run, setup, entry.conditions)
        return trainer.competent(library, entry.train, name)

    def _patch(self, name: str) -> BuiltPatch:
        entry = self.study.patches[name]
        if entry.file:
            return self._imported(name, entry.file)
        if not self._has_room(name):
            # Only another size of an earlier patch gets this far. Its trials will be marked as not run.
            earlier = self.patches[entry.starting_patches[0]]
            return BuiltPatch(earlier.patch, earlier.file)
        colours = {}
        if "colour" in entry.every_start:
            setup = self.inputs.setups[entry.detector]
            colours = colour_scores(self.attacker, setup, entry.placed, self.study.seed, entry.conditions)
        starts = [next(iter(colours)) if start == "colour" else start for start in entry.every_start]
        tries = [self._from_start(name, start, entry.seed + number) for number, start in enumerate(starts)]
        records = [each.starts[0] for each in tries]
        chosen = self._strongest(name, records)
        others = [each.patch for each in tries if each is not tries[chosen]]
        return replace(tries[chosen], starts=records, chosen=chosen, others=others, colours=colours)

    def _has_room(self, name: str) -> bool:
        try:
            check_room(self.inputs, name)
        except LookdownError:
            return False
        return True

    def _later_attacks(self, name: str) -> Iterator[Attack]:
        """Those that are still to be made on the same detectors as this patch, each from one start."""
        own = self.study.patches[name]
        for other, entry in self.study.patches.items():
            to_be_made = other != name and other not in self.patches and not entry.file and not entry.starts
            same_detectors = (entry.detector, entry.ensemble) == (own.detector, own.ensemble)
            if to_be_made and same_detectors and self._has_room(other):
                yield entry.attack

    def _strongest(self, name: str, starts: Sequence[Start]) -> int:
        placement = self.study.patches[name].placed
        validated = [start.validation for start in starts if start.validation]
        strengths = [strength(scores, placement, scores.found) for scores in validated]
        return strengths.index(max(strengths)) if strengths else 0

    def _imported(self, name: str, file: Path) -> BuiltPatch:
        entry = self.study.patches[name]
        patch = replace(Patch.load(file, size=entry.size), placement=entry.placed)
        step = self.attacker.run.step(
            "patch", key_of(patch.key, patch.recipe), f"Read {name}", lambda to: patch.save(to / "patch.png")
        )
        return BuiltPatch(patch, step.folder / "patch.png")

    def _from_start(self, name: str, start: str, seed: int) -> BuiltPatch:
        entry = self.study.patches[name]
        carries_on = start.startswith(PATCH_START)
        origin = str(self.patches[start.removeprefix(PATCH_START)].file) if carries_on else start
        attack = entry.attack.model_copy(update={"start": origin, "seed": seed})
        setup = self.inputs.setups[entry.detector]
        makers = self._makers(name)
        finders = [self.finder(each, entry.detector) for each in entry.patch_detectors]
        if entry.stealth_weight and not finders:
            starters = starter_patch_detectors(self.attacker, makers[0], entry.attack)
            finders = [PatchFinder(each, setup) for each in islice(starters, FIRST_ATTACKED)]
        called = name if entry.search else f"{name} from {file_name(start)}"
        # Whoever attacks through a stand-in can still ask the detector which patch is best.
        asked = None if entry.ensemble or makers == [setup] else setup
        later = self._later_attacks(name)
        file = self.attacker.patch_file(makers, attack, f"Making {called}", finders, asked, later)
        # From here on, the patch is what its 8-bit file holds.
        patch = Patch.load(file)
        record = Start(
            start=file_name(start),
            seed=seed,
            file=file.relative_to(self.attacker.run.path).as_posix(),
            **{key: patch.recipe[key] for key in _RECORDED if key in patch.recipe},
        )
        if len(entry.every_start) > 1 or (finders and not entry.search):
            validation = self._validation(name, patch, finders, f"Validating {called}")
            record = record.model_copy(update={"validation": validation})
        return BuiltPatch(patch, file, [record])

    def _validation(
        self, name: str, patch: Patch, finders: Sequence[PatchFinder], title: str
    ) -> ValidationScores:
        entry = self.study.patches[name]
        treatment = Treatment(patch, conditions=entry.conditions, seed=self.study.seed)
        scores = self.inputs.setups[entry.detector].score("validation", treatment, title).scores.as_json()
        if finders:
            scores["found"] = max(each.score("validation", treatment).found or 0 for each in finders)
        return ValidationScores.model_validate(scores)
