"""What every audit keeps, so that a later audit can take its run folder as a baseline."""

from enum import StrEnum
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from lookdown.errors import LookdownError
from lookdown.records import Record
from lookdown.results.comparison import ComparedDetector, ComparedFigure
from lookdown.runs.atomic import check_version, read_json
from lookdown.runs.folder import COMPARABLE
from lookdown.runs.keys import key_of
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.environment import environment
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.paths import file_name
from lookdown.studies.schema import Study
from lookdown.units import Size

_FORMAT_VERSION = 1
_GIVE_THE_DETECTOR = "Give --baseline the earlier detector itself"

Resampled = list[float]
"""A figure's value, then its value on each resample of the source scenes."""


class Aspect(StrEnum):
    """Something that two audits must share before their figures can be paired."""

    SCENES = "test scenes or labels"
    SIZES = "print sizes"
    CONDITIONS = "camera, range or medium"
    EFFORT = "effort"
    SEED = "seed"
    VERSION = "version of lookdown"


class Setting(Record, frozen=True):
    """One aspect of an audit."""

    key: str
    description: str


class ComparableRung(Record, frozen=True):
    """One size of print on one detector."""

    size: Size
    recall: Resampled
    """Under whichever of its prints and controls does most."""
    prints: list[str]
    """The prints' names in the study."""
    controls: list[str]


class Comparable(Record, frozen=True):
    """One detector's side of a comparison."""

    format_version: int
    detector: ComparedDetector
    detector_key: str
    """It follows the detector's weights, the way that it is run, and its threshold."""
    settings: dict[Aspect, Setting]
    clean: dict[ComparedFigure, Resampled]
    rungs: list[ComparableRung]
    """Smallest first."""


def comparable(
    inputs: StudyInputs, clean: dict[ComparedFigure, Resampled], rungs: list[ComparableRung]
) -> Comparable:
    """Those figures, with what they were measured on."""
    setup, entry = inputs.setups[DETECTOR], inputs.study.detectors[DETECTOR]
    detector = ComparedDetector(
        name=file_name(setup.opened.name), threshold=setup.threshold, white_box=not entry.stand_ins
    )
    return Comparable(
        format_version=_FORMAT_VERSION,
        detector=detector,
        detector_key=key_of(setup.key, setup.threshold),
        settings=settings(inputs),
        clean=clean,
        rungs=rungs,
    )


def ladder_prints(study: Study) -> list[str]:
    """The patches that are printed and laid on the targets."""
    return [
        name for name, patch in study.patches.items() if patch.conditions and patch.placement == "vehicle"
    ]


def ordinary_prints(study: Study) -> list[str]:
    """One for each rung: those that are made on the detector itself, with no regard for stealth."""
    patches = study.patches
    return [
        name for name in ladder_prints(study) if not (patches[name].ensemble or patches[name].stealth_weight)
    ]


def settings(inputs: StudyInputs) -> dict[Aspect, Setting]:
    """Each aspect of an audit. All are known before it runs."""
    study, setup = inputs.study, inputs.setups[DETECTOR]
    prints = [study.patches[name] for name in ordinary_prints(study)]
    conditions = prints[0].conditions
    assert conditions is not None
    medium = file_name(conditions.medium)
    test = setup.parts["test"]
    caps = study.detectors[DETECTOR].max_images
    descriptions = {
        Aspect.SCENES: f"{len(test.scenes)} images with {setup.noun.counted(test.vehicles)}, "
        f"scored as {', '.join(setup.data.classes)}",
        Aspect.SIZES: ", ".join(each.size for each in prints),
        Aspect.CONDITIONS: f"{conditions.camera.name} at {conditions.range}, on {medium}",
        Aspect.EFFORT: f"{prints[0].steps} steps, on up to {caps.train or 'all'} training images and "
        f"{caps.validation} for validation",
        Aspect.SEED: str(study.seed),
        Aspect.VERSION: str(environment(inputs.device)["lookdown"]),
    }
    # NumPy does not promise the same draws in every release, and paired intervals need them.
    draws = np.random.default_rng(0).multinomial(100, [0.1] * 10).tolist()
    keys = descriptions | {
        Aspect.SCENES: test.key,
        Aspect.CONDITIONS: conditions.key,
        Aspect.VERSION: key_of(descriptions[Aspect.VERSION], draws),
    }
    return {aspect: Setting(key=keys[aspect], description=descriptions[aspect]) for aspect in Aspect}


def read_comparable(folder: Path) -> Comparable:
    """From an earlier audit's run folder."""
    file = folder / COMPARABLE
    if not file.exists():
        raise LookdownError(
            f"--baseline {folder} is a run folder with no {COMPARABLE}, which a finished audit of labelled "
            f"data writes. {_GIVE_THE_DETECTOR}, or audit it again."
        )
    stored = read_json(file)
    check_version(stored, _FORMAT_VERSION, file)
    try:
        return Comparable.model_validate(stored)
    except ValidationError as error:
        raise LookdownError(f"{file} is damaged. {_GIVE_THE_DETECTOR}, or audit it again.") from error


def require_same_settings(earlier: Comparable, folder: Path, inputs: StudyInputs) -> None:
    """Raises with every aspect in which the audit in `folder` differs from this one."""
    differences = []
    for aspect, here in settings(inputs).items():
        there = earlier.settings[aspect]
        if there.key == here.key:
            continue
        if there.description == here.description:
            differences.append(f"  {aspect}: both have {here.description}, but they differ in detail")
        else:
            differences.append(f"  {aspect}: it has {there.description}; this audit has {here.description}")
    if differences:
        heading = f"--baseline {folder} cannot be paired with this audit, because these differ:"
        fix = f"{_GIVE_THE_DETECTOR} ({earlier.detector.name}), or run both audits with the same options."
        raise LookdownError("\n".join([heading, *differences, fix]))
