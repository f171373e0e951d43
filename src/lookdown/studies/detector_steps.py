"""Training and hardening a study's detectors."""

from dataclasses import replace
from functools import partial

from lookdown.attacks.job import Attacker
from lookdown.defences.filtering import guarded, smoothed
from lookdown.defences.finetuning import fine_tuned
from lookdown.defences.settings import Defence
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.schema import Hardening


def make_detectors(inputs: StudyInputs, attacker: Attacker) -> None:
    """Put each trained or hardened detector in its setup. From here on, setups keep their work in the run."""
    run = attacker.run
    for setup in inputs.setups.values():
        setup.run = run
    for name, entry in inputs.study.detectors.items():
        if entry.train:
            job = inputs.training_job(name)
            step = run.step("train", job.key, f"Train {name}", partial(job.run, device=inputs.device))
            trained = replace(open_detector(step.folder, inputs.device), name=name)
            inputs.setups[name] = inputs.set_up(name, trained)
            inputs.setups[name].run = run
    for name, entry in inputs.study.detectors.items():
        if entry.harden:
            hardened = replace(_hardened(inputs, attacker, entry.harden), name=name)
            inputs.setups[name] = inputs.setups[entry.harden.of].with_detector(hardened)


def _hardened(inputs: StudyInputs, attacker: Attacker, hardening: Hardening) -> OpenDetector:
    setup = inputs.setups[hardening.of]
    defence = Defence(**{key: value for key, value in hardening if key != "of"})
    if defence.kind == "guard":
        return guarded(attacker, setup, inputs.attack_setups(hardening.of)[0], defence)
    if defence.kind == "finetune":
        return fine_tuned(attacker, setup, defence)
    return smoothed(attacker.run, setup, defence)
