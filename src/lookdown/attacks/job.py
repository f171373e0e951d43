"""One attack, from its key to its file; and attacks as steps of a run."""

from collections.abc import Sequence
from pathlib import Path

from lookdown import progress
from lookdown.attacks.loop import optimise
from lookdown.attacks.settings import PLAIN, Attack
from lookdown.attacks.victim import Victim, Watcher
from lookdown.evaluation.patch_finding import PatchFinder
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.patches.controls import SOLIDS
from lookdown.patches.patch import Patch, read_picture
from lookdown.runs.atomic import remove
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.folder import RunFolder
from lookdown.runs.keys import key_of

_FILE = "patch.png"


def attack_key(
    setup: EvaluationSetup, attack: Attack, tuned: bool, patch_detectors: Sequence[Watcher] = ()
) -> str:
    named = attack.start in ("noise", PLAIN, *SOLIDS)
    start = attack.start if named else Patch(read_picture(Path(attack.start))[0], attack.placed).key
    # The threshold only picks the clean predictions that the detector's losses are taken against.
    threshold = setup.threshold if attack.detector_loss_weight else None
    settings = attack.model_dump(exclude={"start", "conditions"}), attack.conditions and attack.conditions.key
    watchers = [(each.key, alarm) for each, alarm in patch_detectors]
    return key_of(settings, start, setup.key, setup.part("train").key, threshold, tuned, watchers)


def make_patch(victim: Victim, attack: Attack, path: Path, key: str, title: str = "Attacking") -> None:
    checkpoint = Checkpoint(path.with_name(f".{path.name}.{key}.checkpoint"))
    twin, begun = path.with_name(f".{path.name}.{key}.plain.png"), attack
    if attack.start == PLAIN:
        if not twin.exists():
            make_patch(victim.watched_by([]), attack.plain_twin, twin, key, f"{title}, plain at first")
        begun = attack.model_copy(update={"start": str(twin)})
    patch = optimise(victim, begun, checkpoint, title)
    patch.recipe.update(key=key, seen=victim.seen, synthetic=victim.synthetic)
    # A patch gets passed around, and should not say where its maker keeps files.
    patch.recipe["attack"]["start"] = Path(attack.start).name
    patch.save(path)
    checkpoint.discard()
    remove(twin)


def watchers_of(finders: Sequence[PatchFinder], attack: Attack) -> list[Watcher]:
    if not attack.stealth_weight:
        return []
    return [Watcher(finder.opened, finder.alarm_threshold(attack.conditions)) for finder in finders]


class Attacker:
    """Makes each patch once in a run."""

    def __init__(self, run: RunFolder, tuned: bool = True) -> None:
        self.run, self.tuned = run, tuned
        self._victim: tuple[EvaluationSetup, Victim] | None = None

    def patch_file(
        self, setup: EvaluationSetup, attack: Attack, title: str, finders: Sequence[PatchFinder] = ()
    ) -> Path:
        patch_detectors = watchers_of(finders, attack)

        def work(folder: Path) -> None:
            progress.say(f"{title}: {attack.steps} steps.")
            # One at a time, as each holds a copy of its model.
            if self._victim is None or self._victim[0] is not setup:
                self._victim = setup, Victim(setup, self.tuned)
            make_patch(self._victim[1].watched_by(patch_detectors), attack, folder / _FILE, key, title)

        key = attack_key(setup, attack, self.tuned, patch_detectors)
        return self.run.step("attack", key, title, work).folder / _FILE
