"""What to do next: the remedy for each verdict and each doubt, and its words."""

from lookdown.results.invocation import Invocation
from lookdown.results.kinds import Doubt, Remedy, VerdictKind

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
    Doubt.FEW_FOUND: Remedy.MORE_SOURCES,
    Doubt.NO_ROOM: Remedy.SMALLER_PRINT,
    Doubt.WIDE_INTERVALS: Remedy.MORE_SCENES,
    Doubt.ONLY_TRANSFER: Remedy.GIVE_GRADIENTS,
    Doubt.NO_GRADIENT: Remedy.USE_STAND_IN,
    Doubt.NOT_CONVERGED: Remedy.ATTACK_HARDER,
    Doubt.NOT_ATTACKED: Remedy.ATTACK_HARDER,
    Doubt.HARM_ELSEWHERE: Remedy.AUDIT_THAT_CASE,
}
_ADVICE = {
    Remedy.HARDEN: "Harden the detector: retrain it on images with such sheets and paint. Then test the "
    "result in a real flight.",
    Remedy.PROTECT_IMAGERY: "Protect the imagery from tampering on its way to the detector. A stronger "
    "attacker may yet make a print work, so try harder too.",
    Remedy.ATTACK_HARDER: "Treat this as a lower bound on the threat. Test it again with a longer "
    "attack, and whenever the detector is retrained.",
    Remedy.MORE_SOURCES: "Run it again with test imagery from more source scenes: other places or flights.",
    Remedy.MORE_SCENES: "Run it again with more test scenes, or with more effort.",
    Remedy.CHECK_DETECTOR: "Make the detector work on this imagery first. Check its classes and its "
    "--threshold, and look at the labels.",
    Remedy.SMALLER_PRINT: "Audit again with a smaller --print-size.",
    Remedy.GIVE_GRADIENTS: "Give a version of the detector that has gradients, or a closer --stand-in.",
    Remedy.USE_STAND_IN: "Give a version of the detector whose gradients work, or a close --stand-in.",
    Remedy.AUDIT_THAT_CASE: "Audit again from that height.",
}
_GUARD = (
    "Harden the detector. It cannot be retrained here, so put a guard before it that finds such sheets and "
    "masks them. Then test the result in a real flight."
)


def remedy_for(kind: VerdictKind, doubt: Doubt | None) -> Remedy:
    """An inconclusive verdict's remedy follows its doubt."""
    return _FOR_DOUBT[doubt] if doubt else _FOR_VERDICT[kind]


def advice_for_doubt(doubt: Doubt) -> str:
    """How to settle a doubt."""
    return _ADVICE[_FOR_DOUBT[doubt]]


def advice(remedy: Remedy, command: str | None, given: Invocation | None) -> str:
    """The remedy in words, and then the command that carries it out."""
    needs_a_guard = remedy is Remedy.HARDEN and given is not None and not given.can_be_tuned
    words = _GUARD if needs_a_guard else _ADVICE[remedy]
    return f"{words} To start, run `{command}`" if command else words
