"""One attack, from its key to its file."""

from collections.abc import Sequence
from pathlib import Path

from lookdown.attacks.loop import optimise
from lookdown.attacks.settings import Attack
from lookdown.attacks.victim import Victim
from lookdown.detectors.opening import OpenDetector
from lookdown.evaluation.bench import Bench
from lookdown.patches.controls import SOLIDS
from lookdown.patches.patch import Patch, read_picture
from lookdown.runs.checkpoints import Checkpoint
from lookdown.runs.keys import key_of


def attack_key(
    bench: Bench, attack: Attack, tuned: bool, patch_detectors: Sequence[OpenDetector] = ()
) -> str:
    named = attack.start == "noise" or attack.start in SOLIDS
    start = attack.start if named else Patch(read_picture(Path(attack.start))[0], attack.placed).key
    # The threshold only picks the clean predictions that the detector's losses are taken against.
    threshold = bench.threshold if attack.detector_loss_weight else None
    settings = attack.model_dump(exclude={"start", "conditions"}), attack.conditions and attack.conditions.key
    watchers = [each.key for each in patch_detectors]
    return key_of(settings, start, bench.key, bench.part("train").key, threshold, tuned, watchers)


def make_patch(victim: Victim, attack: Attack, path: Path, key: str, title: str = "Attacking") -> None:
    checkpoint = Checkpoint(path.with_name(f".{path.name}.{key}.checkpoint"))
    patch = optimise(victim, attack, checkpoint, title)
    patch.recipe.update(key=key, seen=victim.seen, synthetic=victim.synthetic)
    patch.save(path)
    checkpoint.discard()
