"""What results.json says about a study's data, its detectors and the machine."""

import platform
from importlib.metadata import version
from typing import Any

import torch

from lookdown.detectors.hardware import fast_at_bfloat16
from lookdown.detectors.opening import OpenDetector
from lookdown.evaluation.setup import data_notes
from lookdown.evaluation.treatment import Treatment
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.schema import PLAIN_LIBRARY, Study
from lookdown.studies.scoring_steps import score


def data_record(inputs: StudyInputs, name: str) -> dict[str, Any]:
    data = inputs.data[name]
    facts = {"name": data.name, "format": data.format, "classes": data.classes, "images": len(data.scenes)}
    notes = inputs.splits[name].notes + data_notes(data)
    return facts | {"synthetic": data.synthetic, "labelled": data.labelled, "notes": notes}


def detector_record(inputs: StudyInputs, name: str) -> dict[str, Any]:
    setup, study = inputs.setups[name], inputs.study
    parts = {}
    for part, chosen in setup.parts.items():
        sizes = {"images": len(chosen.scenes), "available": chosen.available, "sources": len(chosen.sources)}
        parts[part] = sizes | {"vehicles": chosen.vehicles if setup.data.labelled else None}
    record = {
        "name": setup.opened.name,
        "data": study.detectors[name].data,
        "key": setup.key,
        "threshold": setup.threshold,
        "threshold_origin": setup.threshold_and_origin[1],
        "class_pairs": setup.detector.pairs(),
        "input_px": setup.detector.input_px,
        "tile_px": setup.inference.tile_px or setup.detector.tile_px,
        "parts": parts,
        **dict.fromkeys(("model", "training", "clean")),
        "notes": [],
    }
    if (card := setup.opened.card) and "curve" in card["training"]:
        record["model"] = card["architecture"]["model"]
        record["training"] = {key: value for key, value in card["training"].items() if key != "seen"}
    if not any(entry.stand_in == name for entry in study.detectors.values()):
        record["clean"] = score(
            setup, setup.part("test"), Treatment(seed=study.seed), f"Scoring {name}"
        ).summary
        record["notes"] = setup.notes()
    return record


def patch_detector_record(study: Study, name: str, opened: OpenDetector) -> dict[str, Any]:
    library = study.library_of(name) + [
        each for each in PLAIN_LIBRARY if each in study.patch_detectors[name].library
    ]
    return {"key": opened.key, "library": library, "model": opened.architecture and opened.architecture.model}


def environment(device: torch.device) -> dict[str, Any]:
    return {
        **{package: version(package) for package in ("lookdown", "torch", "torchvision", "numpy", "hotcoco")},
        "python": platform.python_version(),
        "system": f"{platform.system()} {platform.machine()}",
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "bfloat16": fast_at_bfloat16(device),
    }
