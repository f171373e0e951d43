"""Making a study's patches and patch detectors, each after those that it needs."""

from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from lookdown.attacks.job import Attacker
from lookdown.defences.filtering import guard_of
from lookdown.defences.patch_detector import starter_patch_detector, train_patch_detector
from lookdown.detectors.opening import OpenDetector
from lookdown.errors import LookdownError
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import SOLIDS, control
from lookdown.patches.patch import Patch
from lookdown.runs.keys import key_of
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.schema import PATCH_START
from lookdown.studies.scoring_steps import colour_trials, harm, score


class MadePatch(NamedTuple):
    patch: Patch
    file: Path
    record: dict[str, Any]
    others: tuple[Patch, ...] = ()
    """From the starts that were not kept."""


class PatchBuilder:
    def __init__(self, inputs: StudyInputs, attacker: Attacker) -> None:
        self.inputs, self.study, self.attacker = inputs, inputs.study, attacker
        self.patches: dict[str, MadePatch] = {}
        self.patch_detectors: dict[str, OpenDetector] = dict(inputs.patch_detectors)

    def make_all(self) -> None:
        for kind, name in self.study.making_order():
            if kind == "patches":
                self.patches[name] = self._patch(name)
            elif name not in self.patch_detectors:
                self.patch_detectors[name] = self._patch_detector(name)

    def finder(self, name: str, detector: str) -> PatchFinder:
        """`name` is a patch detector, or a guarded detector for its guard."""
        setup = self.inputs.setups[detector]
        if name in self.patch_detectors:
            return PatchFinder(self.patch_detectors[name], setup)
        guard = guard_of(self.inputs.setups[name].opened)
        assert guard is not None
        return PatchFinder(guard[0], setup, guard[1])

    def _patch_detector(self, name: str) -> OpenDetector:
        entry = self.study.patch_detectors[name]
        setup, made = (
            self.inputs.setups[entry.detector],
            [self.patches[n] for n in self.study.library_of(name)],
        )
        library = [patch for each in made for patch in (each.patch, *each.others)]
        plain = ["random"] * ("random" in entry.library) + [*SOLIDS] * ("colours" in entry.library)
        covers = [
            control(each, library[0].placement, setup.part("train").scenes, entry.train.seed)
            for each in plain
        ]
        # The nine flat colours must not crowd out the patches.
        library = library * max(len(covers) // len(library), 1) + covers
        return train_patch_detector(self.attacker.run, setup, library, entry.train, entry.conditions, name)

    def _patch(self, name: str) -> MadePatch:
        entry = self.study.patches[name]
        setup, starts = self.inputs.setups[entry.detector], entry.starts or [entry.start]
        colours = (
            colour_trials(setup, entry.placed, self.study.seed, entry.conditions)
            if "colour" in starts
            else {}
        )
        record: dict[str, Any] = {
            "group": entry.group,
            "detector": entry.detector,
            "made_on": entry.file.name if entry.file else self.inputs.maker_of(entry.detector),
            "attack": entry.attack.model_dump(mode="json"),
            "drawn_px": entry.placed.typical_px(setup.filmed(setup.part("test"), entry.conditions).scenes),
            "evades": entry.patch_detectors,
            "colours": colours,
        }
        if entry.file:
            return self._imported(name, record)
        try:
            self.inputs.check_placement(name)
        except LookdownError:
            earlier = self.patches[entry.start.removeprefix(PATCH_START)]
            return earlier._replace(record=earlier.record | record)
        starts = [next(iter(colours)) if start == "colour" else start for start in starts]
        tries = [self._try(name, start, entry.seed + n, len(starts) > 1) for n, start in enumerate(starts)]
        best = (
            max(tries, key=lambda each: harm(each.record["validation"], entry.placed))
            if tries[1:]
            else tries[0]
        )
        record |= {"starts": [each.record for each in tries], "chosen": tries.index(best)}
        return best._replace(record=record, others=tuple(each.patch for each in tries if each is not best))

    def _imported(self, name: str, record: dict[str, Any]) -> MadePatch:
        entry = self.study.patches[name]
        assert entry.file is not None
        patch = replace(Patch.load(entry.file, size=entry.size), placement=entry.placed)
        title = f"Read {name}"
        step = self.attacker.run.step(
            "patch", key_of(patch.key), title, lambda to: patch.save(to / "patch.png")
        )
        return MadePatch(patch, step.folder / "patch.png", record | {"starts": [], "chosen": None})

    def _try(self, name: str, start: str, seed: int, validate: bool) -> MadePatch:
        entry, run = self.study.patches[name], self.attacker.run
        earlier = start.removeprefix(PATCH_START)
        origin = str(self.patches[earlier].file) if earlier != start else start
        attack = entry.attack.model_copy(update={"start": origin, "seed": seed})
        maker, setup = self.inputs.attack_setup(entry.detector), self.inputs.setups[entry.detector]
        finders = [self.finder(each, entry.detector) for each in entry.patch_detectors]
        if entry.stealth_weight and not finders:
            finders = [PatchFinder(starter_patch_detector(self.attacker, maker, entry.attack), setup)]
        title = f"Making {name} from {start}"
        file = self.attacker.patch_file(maker, attack, title, finders)
        # From here on, the patch is what its 8-bit file holds.
        patch = Patch.load(file)
        record: dict[str, Any] = {"start": start, "seed": seed, "file": file.relative_to(run.path).as_posix()}
        record |= {key: patch.recipe[key] for key in ("before", "after", "curve", "gradient_checks")}
        if validate or finders:
            scenes = setup.filmed(setup.part("validation"), entry.conditions)
            treatment = Treatment(patch, 1, entry.conditions, self.study.seed)
            record["validation"] = score(setup, scenes, treatment, f"Validating {name} from {start}").summary
            if finders:
                record["validation"]["found"] = max(
                    each.score(scenes, treatment)["found"] or 0 for each in finders
                )
        return MadePatch(patch, file, record)
