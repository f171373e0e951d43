"""The study runner. `audit`, `demo` and study files all come through here."""

import platform
import re
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from lookdown import progress
from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.opening import OpenDetector
from lookdown.evaluation.bench import UNLABELLED_NOTE
from lookdown.evaluation.observing import Treatment
from lookdown.runs.folder import PATCHES, TABLE, RunFolder, check_run_folder
from lookdown.runs.keys import key_of
from lookdown.studies.findings import finding
from lookdown.studies.materials import Materials
from lookdown.studies.patch_steps import PatchMaker
from lookdown.studies.plan import expected_seconds, trials
from lookdown.studies.schema import Study
from lookdown.studies.scoring_steps import score
from lookdown.studies.spreadsheet import spreadsheet
from lookdown.studies.trial_steps import run_trial


def prepare(study: Study, out: Path, device: torch.device, opened: Mapping[str, OpenDetector]) -> Materials:
    """Everything that can be checked, before anything is written."""
    check_run_folder(out)
    materials = Materials(study, device, opened)
    expected = progress.duration(expected_seconds(materials))
    reused = " Steps that are already done are reused." if (out / "steps").exists() else ""
    progress.say(f"Expect about {expected} for the whole run.{reused}")
    return materials


def run_study(materials: Materials, run: RunFolder) -> None:
    study = materials.study
    materials.train(run)
    maker = PatchMaker(materials, run)
    made = {name: maker.make(name) for name in study.patches}
    planned = trials(study)
    progress.say("Scoring on the test scenes.")
    done = [
        run_trial(materials, run, t, made[t.patch].patch)
        for t in progress.track(planned, "Trials", len(planned))
    ]
    minimums = {"lost": study.min_lost, "added_false_alarms": study.min_false_alarms}
    for trial in done:
        if "scores" in trial:
            trial["finding"] = finding(trial, made[trial["patch"]].record, minimums)

    files = {}
    for name, each in made.items():
        stem = re.sub(r"[^\w.=-]+", "-", name).strip("-.")[:100]
        file = f"{PATCHES}/{stem}.png"
        each.record["file"] = file if file not in files else f"{PATCHES}/{stem}-{key_of(name)}.png"
        files[each.record["file"]] = each.file.read_bytes()
    results = {
        "title": study.title,
        "study": study.model_dump(mode="json"),
        "data": {name: _data_record(materials, name) for name in study.data},
        "detectors": {name: _detector_record(materials, name) for name in study.detectors},
        "patches": {name: each.record for name, each in made.items()},
        "trials": done,
    }
    results |= {"key": key_of(results), "environment": _environment(materials.device), "steps": run.steps}
    run.publish(results, files | {TABLE: spreadsheet(results)})


def _data_record(materials: Materials, name: str) -> dict[str, Any]:
    data = materials.data[name]
    notes = materials.splits[name].notes + ([] if data.labelled else [UNLABELLED_NOTE])
    if data.skipped:
        notes = [*notes, f"{len(data.skipped)} files or boxes were left out; `lookdown inspect` says why."]
    facts = {"name": data.name, "format": data.format, "classes": data.classes, "images": len(data.scenes)}
    return facts | {"synthetic": data.synthetic, "labelled": data.labelled, "notes": notes}


def _detector_record(materials: Materials, name: str) -> dict[str, Any]:
    bench, study = materials.benches[name], materials.study
    parts = {
        part: {
            "images": len(s.scenes),
            "available": s.available,
            "vehicles": s.vehicles,
            "sources": len(s.sources),
        }
        for part, s in bench.parts.items()
    }
    notes = bench.leak_note()
    if parts["test"]["images"] < parts["test"]["available"]:
        notes.append(
            "{images} of {available} test images were scored, those with vehicles first.".format(
                **parts["test"]
            )
        )
    card = bench.opened.card
    stands_in = any(entry.stand_in == name for entry in study.detectors.values())
    clean = (
        None
        if stands_in
        else score(bench, bench.part("test"), Treatment(), study.seed, f"Scoring {name}").summary
    )
    return {
        "name": bench.opened.name,
        "data": study.detectors[name].data,
        "key": bench.key,
        "threshold": bench.threshold,
        "threshold_origin": bench.threshold_and_origin[1],
        "class_pairs": bench.detector.pairs(),
        "model": card and card["architecture"]["model"],
        "training": card and {key: value for key, value in card["training"].items() if key != "sources"},
        "parts": parts,
        "clean": clean,
        "notes": notes,
    }


def _environment(device: torch.device) -> dict[str, Any]:
    return {
        **{package: version(package) for package in ("lookdown", "torch", "torchvision", "numpy", "hotcoco")},
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "bfloat16": fast_at_bfloat16(device),
    }
