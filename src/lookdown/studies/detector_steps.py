"""Training and hardening a study's detectors."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from lookdown.attacks.job import Attacker
from lookdown.defences.filtering import guarded, smoothed
from lookdown.defences.finetuning import fine_tuned
from lookdown.defences.settings import Defence
from lookdown.detectors.opening import OpenDetector, open_detector
from lookdown.runs.folder import RunFolder
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.schema import Hardening


def make_detectors(inputs: StudyInputs, attacker: Attacker) -> None:
    """Put each trained or hardened detector in its setup."""
    run = attacker.run
    for name, entry in inputs.study.detectors.items():
        if entry.train:
            trained = replace(open_detector(trained_folder(inputs, run, name), inputs.device), name=name)
            inputs.setups[name] = inputs.set_up(name, trained)
            inputs.setups[name].run = run
    for name, entry in inputs.study.detectors.items():
        if entry.harden:
            hardened = replace(_hardened(inputs, attacker, entry.harden), name=name)
            inputs.setups[name] = inputs.setups[entry.harden.of].with_detector(hardened)


def trained_folder(inputs: StudyInputs, run: RunFolder, name: str) -> Path:
    """Train the study's detector of that name, as a step of the run."""
    job = inputs.training_job(name)
    work = partial(job.run, device=inputs.device, announced_as=f"a new {job.training.model} model, {name}")
    return run.step("train", job.key, f"Train {name}", work).folder


def _hardened(inputs: StudyInputs, attacker: Attacker, hardening: Hardening) -> OpenDetector:
    setup = inputs.setups[hardening.of]
    defence = Defence(**{key: value for key, value in hardening if key != "of"})
    if defence.kind == "guard":
        return guarded(attacker, setup, inputs.attack_setups(hardening.of)[0], defence)
    if defence.kind == "finetune":
        return fine_tuned(attacker, setup, defence)
    return smoothed(attacker.run, setup, defence)
