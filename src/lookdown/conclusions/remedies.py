"""What to do next: the remedy for each verdict and each doubt, and its words."""

from lookdown.conclusions.opening import FLY
from lookdown.physics.cameras import CAMERAS
from lookdown.physics.conditions import OWN_RESOLUTION
from lookdown.results.kinds import Doubt, Remedy, VerdictKind
from lookdown.results.trials import ScoredTrial

_FOR_VERDICT = {
    VerdictKind.STEALTHY: Remedy.HARDEN,
    VerdictKind.PHYSICAL: Remedy.HARDEN,
    VerdictKind.PLAIN: Remedy.HARDEN,
    VerdictKind.DIGITAL: Remedy.PROTECT_IMAGERY,
    VerdictKind.NONE: Remedy.ATTACK_HARDER,
}
_FOR_DOUBT = {
    Doubt.FEW_SOURCES: Remedy.MORE_SOURCES,
    Doubt.POOR_RECALL: Remedy.CHECK_DETECTOR,
    Doubt.FEW_FOUND: Remedy.MORE_SCENES,
    Doubt.NO_ROOM: Remedy.SMALLER_PRINT,
    Doubt.WIDE_INTERVALS: Remedy.MORE_SCENES,
    Doubt.ONLY_TRANSFER: Remedy.GIVE_GRADIENTS,
    Doubt.NO_GRADIENT: Remedy.USE_STAND_IN,
    Doubt.NOT_CONVERGED: Remedy.ATTACK_HARDER,
    Doubt.NOT_ATTACKED: Remedy.ATTACK_HARDER,
    Doubt.HARM_ELSEWHERE: Remedy.AUDIT_THAT_CASE,
}
_ADVICE = {
    Remedy.PROTECT_IMAGERY: "Protect the imagery on its way to the detector. If the camera may fly lower, "
    "or prints may be larger, audit again with finer imagery or a larger --print-size.",
    Remedy.ATTACK_HARDER: "This is a lower bound on the threat. Try --effort thorough and a larger "
    "--print-size, and audit again whenever the detector is retrained.",
    Remedy.MORE_SOURCES: "Run it again with test imagery from more source scenes.",
    Remedy.MORE_SCENES: "Run it again with more test scenes, or with --effort thorough.",
    Remedy.CHECK_DETECTOR: "Check that the detector suits this imagery, its classes and its --threshold.",
    Remedy.SMALLER_PRINT: "Audit again with a smaller --print-size.",
    Remedy.GIVE_GRADIENTS: "Give a version of the detector that has gradients, or a closer --stand-in.",
    Remedy.USE_STAND_IN: "Give a version of the detector whose gradients work, or attack it through a "
    "--stand-in.",
    Remedy.AUDIT_THAT_CASE: "Audit again with that --print-size and --altitude.",
}
_AFTER_HARDENING = {
    VerdictKind.STEALTHY: f"A guard has to be retrained on such patches. {FLY}",
    VerdictKind.PHYSICAL: FLY,
    VerdictKind.PLAIN: "It trains on plain colours too.",
}


def remedy_for(kind: VerdictKind, doubt: Doubt | None) -> Remedy:
    """An inconclusive verdict's remedy follows its doubt."""
    return _FOR_DOUBT[doubt] if doubt else _FOR_VERDICT[kind]


def advice_for_doubt(doubt: Doubt) -> str:
    """How to settle a doubt."""
    return _ADVICE[_FOR_DOUBT[doubt]]


def advice(remedy: Remedy, kind: VerdictKind, trial: ScoredTrial) -> str:
    """The remedy in words. `trial` is the one that the verdict rests on."""
    if remedy is not Remedy.HARDEN:
        return _ADVICE[remedy]
    command = " ".join(["lookdown harden DETECTOR DATA --out DIR", *_hardening_flags(trial)])
    return (
        f"Fine-tune the detector with `{command}`; if it cannot be, add `--defence guard`. "
        f"{_AFTER_HARDENING[kind]}"
    )


def _hardening_flags(trial: ScoredTrial) -> list[str]:
    """Those that make `harden` train against what was found."""
    if trial.conditions is None:
        return []
    camera = trial.conditions.camera.name
    flags = [f"--camera {camera if camera in CAMERAS else 'FILE.toml'}"]
    if trial.conditions.range != OWN_RESOLUTION:
        flags.append(f"--altitude {trial.conditions.range}")
    return [*flags, f"--size {trial.size}"]
