"""The commands that carry out a remedy or score a field test, with the audit's own arguments."""

import shlex
from collections.abc import Mapping
from itertools import pairwise, takewhile

from lookdown.physics.media import MEDIA
from lookdown.results.invocation import FILE_FLAGS, Flags, Invocation
from lookdown.results.kinds import Remedy
from lookdown.results.trials import ScoredTrial

_HARDENED = "-hardened"
_FROM_THE_AUDIT = ("--camera", "--altitude", "--view-angle")
_FOR_FIELD = (
    "--weights",
    "--detector-classes",
    "--imgsz",
    "--tile",
    "--trust-code",
    "--classes",
    "--tracker",
)
_SMALLER = 0.7


def command_for(remedy: Remedy, trial: ScoredTrial, given: Invocation | None) -> str | None:
    """`trial` is the one that calls for the remedy. None if no command can carry it out."""
    if given is None:
        return None
    if remedy is Remedy.CHECK_DETECTOR:
        return _command("inspect", [given.data], given.data_flags)
    if given.detector is None:
        return None
    subject = [given.detector, given.data]
    flags = given.data_flags | given.shared_flags
    if remedy is Remedy.HARDEN:
        return _hardening(subject, flags, given)
    flags |= given.audit_flags | {"--out": [given.out]}
    if remedy in (Remedy.ATTACK_HARDER, Remedy.PROTECT_IMAGERY, Remedy.MORE_SCENES):
        already = flags.get("--effort") == ["thorough"]
        return None if already else _command("audit", subject, flags | {"--effort": ["thorough"]})
    if remedy is Remedy.SMALLER_PRINT:
        return _command("audit", subject, flags | {"--print-size": [trial.size.scaled(_SMALLER)]})
    if remedy is Remedy.AUDIT_THAT_CASE:
        return _command("audit", subject, flags | _camera_flags(trial, given))
    return None


def field_command(trial: ScoredTrial, given: Invocation | None, patch_file: str, control: str) -> str:
    """It scores footage of the trial's print, with the detector run as the audit ran it."""
    audited = given.data_flags | given.shared_flags | given.audit_flags if given else {}
    flags = {flag: values for flag, values in audited.items() if flag in _FOR_FIELD}
    # `field` has no labelled data, so its classes go by the detector's own names.
    if "--class-map" in audited:
        flags.pop("--classes", None)
    flags |= {
        "--control": [control],
        "--bare": ["bare"],
        "--patch": [patch_file],
        "--boxes": ["boxes.csv"],
        # The audit may have chosen it on validation scenes, which `field` does not have.
        "--threshold": [f"{trial.clean.threshold:.6g}"],
    }
    return _command("field", [given.detector if given and given.detector else "DETECTOR", "print"], flags)


def with_paths(command: str, paths: Mapping[str, str]) -> str:
    """A command as it runs for the user who gave these paths, which a shared file holds only as names."""
    program, subcommand, *words = shlex.split(command)

    def restored(before: str, word: str) -> str:
        if subcommand == "harden" and before == "--out":
            audit = word.removesuffix(_HARDENED)
            return paths.get(audit, audit) + _HARDENED
        return paths.get(word, word) if before in FILE_FLAGS else word

    arguments = list(takewhile(lambda word: not word.startswith("--"), words))
    flags = [restored(before, word) for before, word in pairwise(["", *words[len(arguments) :]])]
    return shlex.join([program, subcommand, *(paths.get(word, word) for word in arguments), *flags])


def _hardening(subject: list[str], flags: Flags, given: Invocation) -> str:
    """It trains against the audit's own ladder, and takes the camera from there too."""
    flags = {flag: values for flag, values in flags.items() if flag not in _FROM_THE_AUDIT}
    if flags.get("--medium", [""])[0] in MEDIA:
        del flags["--medium"]
    if not given.can_be_tuned:
        flags["--defence"] = ["guard"]
    return _command("harden", subject, flags | {"--audit": [given.out], "--out": [given.out + _HARDENED]})


def _camera_flags(trial: ScoredTrial, given: Invocation) -> Flags:
    if trial.conditions is None:
        return {}
    camera = given.shared_flags.get("--camera", [trial.conditions.camera.name])
    return {"--camera": camera, "--altitude": [trial.conditions.range]}


def _command(name: str, arguments: list[str], flags: Flags) -> str:
    words = ["lookdown", name, *arguments]
    for flag, values in flags.items():
        words += [word for value in values for word in (flag, value)] or [flag]
    return shlex.join(words)
