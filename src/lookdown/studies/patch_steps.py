"""Making a study's patches: an attack from each start, and the strongest kept on validation scenes."""

from pathlib import Path
from typing import Any, NamedTuple

from lookdown import progress
from lookdown.attacks.job import attack_key, make_patch
from lookdown.attacks.victim import Victim
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.patch import Patch
from lookdown.runs.folder import RunFolder
from lookdown.studies.materials import Materials
from lookdown.studies.scoring_steps import colour_trials, harm, score

_FILE = "patch.png"


class MadePatch(NamedTuple):
    patch: Patch
    file: Path
    record: dict[str, Any]


class PatchMaker:
    def __init__(self, materials: Materials, run: RunFolder) -> None:
        self.materials, self.run = materials, run
        self._victim: tuple[str, Victim] | None = None

    def make(self, name: str) -> MadePatch:
        study = self.materials.study
        entry = study.patches[name]
        bench, starts = self.materials.benches[entry.detector], entry.starts or [entry.start]
        colours = colour_trials(bench, entry.placed, study.seed) if "colour" in starts else {}
        tries = []
        for number, start in enumerate(starts):
            start = next(iter(colours)) if start == "colour" else start
            file = self._attack(name, start, entry.seed + number)
            # From here on, the patch is what its 8-bit file holds.
            patch = Patch.load(file)
            record = {
                "start": start,
                "seed": entry.seed + number,
                "file": file.relative_to(self.run.path).as_posix(),
            }
            record |= {key: patch.recipe[key] for key in ("before", "after", "curve")}
            if len(starts) > 1:
                title = f"Validating {name} from {start}"
                record["validation"] = score(
                    bench, bench.part("validation"), Treatment(patch), study.seed, title
                ).summary
            tries.append(MadePatch(patch, file, record))
        best = (
            max(tries, key=lambda each: harm(each.record["validation"], entry.placed))
            if tries[1:]
            else tries[0]
        )
        return best._replace(
            record={
                "group": entry.group,
                "detector": entry.detector,
                "made_on": self.materials.maker_of(entry.detector),
                "attack": entry.attack.model_dump(mode="json"),
                "drawn_px": entry.placed.typical_px(bench.part("test").scenes),
                "starts": [each.record for each in tries],
                "chosen": tries.index(best),
                "colours": colours,
            }
        )

    def _attack(self, name: str, start: str, seed: int) -> Path:
        study = self.materials.study
        entry = study.patches[name]
        maker = self.materials.maker_of(entry.detector)
        bench, attack = (
            self.materials.benches[maker],
            entry.attack.model_copy(update={"start": start, "seed": seed}),
        )
        title = f"Making {name} from {start}"

        def work(folder: Path) -> None:
            progress.say(f"{title}: {attack.steps} steps.")
            # One at a time, as each holds a copy of its model.
            if self._victim is None or self._victim[0] != maker:
                self._victim = maker, Victim(bench, study.tuned)
            make_patch(self._victim[1], attack, folder / _FILE, key, title)

        key = attack_key(bench, attack, study.tuned)
        return self.run.step("attack", key, title, work).folder / _FILE
