"""The study runner. `audit`, `demo` and study files all come through here."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from lookdown import progress
from lookdown.attacks.job import Attacker
from lookdown.runs.folder import PATCHES, TABLE, RunFolder, check_run_folder
from lookdown.runs.keys import key_of
from lookdown.studies.defence_steps import defence_record
from lookdown.studies.expected_time import expected_seconds
from lookdown.studies.findings import finding
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.records import data_record, detector_record, patch_detector_record
from lookdown.studies.schema import Study
from lookdown.studies.spreadsheet import spreadsheet
from lookdown.studies.trial_steps import Trials
from lookdown.studies.verdict import verdict
from lookdown.studies.waterfall import waterfalls


def prepare(study: Study, out: Path, device: torch.device, opened: Mapping[str, Any]) -> StudyInputs:
    """Everything that can be checked, before anything is written."""
    check_run_folder(out)
    inputs = StudyInputs(study, device, opened)
    expected = progress.duration(expected_seconds(inputs))
    reused = " Steps that are already done are reused." if (out / "steps").exists() else ""
    progress.say(f"Expect about {expected} for the whole run.{reused}")
    return inputs


def run_study(inputs: StudyInputs, run: RunFolder) -> None:
    study = inputs.study
    attacker = Attacker(run, study.tuned)
    inputs.train(attacker)
    inputs.check_patches()
    builder = PatchBuilder(inputs, attacker)
    builder.make_all()
    made, trials = {name: builder.patches[name] for name in study.patches}, Trials(builder)
    progress.say("Scoring on the test scenes.")
    done = [trials.run(trial) for trial in progress.track(trials.planned, "Trials", len(trials.planned))]
    _mark_representatives(done, study)
    for trial in done:
        if "scores" in trial and trial["placement"] != "wall":
            trial["finding"] = finding(trial, made[trial["patch"]].record, study.minimums)

    files = {}
    for name, each in made.items():
        stem = re.sub(r"[^\w.=-]+", "-", name).strip("-.")[:100]
        file = f"{PATCHES}/{stem}.png"
        each.record["file"] = file if file not in files else f"{PATCHES}/{stem}-{key_of(name)}.png"
        files[each.record["file"]] = each.file.read_bytes()
    results: dict[str, Any] = {
        "title": study.title,
        "study": study.model_dump(mode="json"),
        "data": {name: data_record(inputs, name) for name in study.data},
        "detectors": {name: detector_record(inputs, name) for name in study.detectors},
        "patches": {name: each.record for name, each in made.items()},
        "patch_detectors": {
            n: patch_detector_record(study, n, each) for n, each in builder.patch_detectors.items()
        },
        "trials": done,
    }
    results |= _conclusions(results, trials)
    described = [*results["data"].values(), *results["detectors"].values()]
    results["notes"] = list(dict.fromkeys(note for each in described for note in each["notes"]))
    results |= {"key": key_of(results), "environment": run.environment, "steps": run.steps}
    run.publish(results, files | {TABLE: spreadsheet(results)})


def _conclusions(results: dict[str, Any], trials: Trials) -> dict[str, Any]:
    study, done = trials.study, results["trials"]
    primary = [
        t for t in done if t["primary"] and "scores" in t and t["detector"] == next(iter(study.detectors))
    ]
    others = [
        t
        for t in done
        if not t["primary"]
        and t["own_data"]
        and "finding" in t
        and t["detector"] == next(iter(study.detectors))
    ]
    judged = "verdict" in study.sections and primary
    hardened = [name for name, entry in study.detectors.items() if entry.harden]
    return {
        "verdict": verdict(primary, results["patches"], study.minimums, others) if judged else None,
        "waterfalls": waterfalls(
            done, [n for n, each in study.evaluations.items() if each.waterfall], study.minimums
        ),
        "defences": {name: record for name in hardened if (record := defence_record(trials, name, done))},
    }


def _mark_representatives(done: list[dict[str, Any]], study: Study) -> None:
    """Where evaluations repeat a full-size trial, the one with most images, then most controls, speaks."""

    def weight(trial: dict[str, Any]) -> tuple[int, int]:
        return (trial["scores"]["clean"]["images"], len(trial["scores"])) if "scores" in trial else (0, 0)

    spoken = set()
    for trial in sorted(done, key=weight, reverse=True):
        pairing = trial["patch"], trial["detector"], trial["data"]
        swept = study.evaluations[trial["evaluation"]].of_prints
        trial["representative"] = trial["as_made"] and not swept and pairing not in spoken
        own = trial["own_data"] and trial["detector"] == study.patches[trial["patch"]].detector
        trial["primary"] = trial["representative"] and own
        spoken |= {pairing} if trial["representative"] else set()
