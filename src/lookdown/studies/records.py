"""What a run records of its settings, data, detectors and patches. Files appear by name alone."""

from lookdown.detectors.opening import OpenDetector
from lookdown.evaluation.notes import data_notes, detector_notes, shapes_of
from lookdown.evaluation.treatment import Treatment
from lookdown.results.inputs import DataSummary, DetectorSummary, PartSize, TrainingSummary
from lookdown.results.patches import MadePatch, MadePatchDetector
from lookdown.results.settings import AttackSettings, StudySettings
from lookdown.scenes.nouns import noun_of
from lookdown.scenes.scene import usual_gsd_m
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.patch_steps import BuiltPatch
from lookdown.studies.paths import file_name, folder_remover, with_names_for_paths
from lookdown.studies.schema import PLAIN_LIBRARY, Study


def study_settings(study: Study) -> StudySettings:
    """Every setting of the study."""
    return StudySettings.model_validate(with_names_for_paths(study.model_dump(mode="json")))


def data_summary(inputs: StudyInputs, name: str) -> DataSummary:
    """The study's data set of that name, in the classes that its first detector is scored on."""
    data = inputs.data[name]
    scored_as = [
        inputs.setups[each].data for each, entry in inputs.study.detectors.items() if entry.data == name
    ]
    matched = scored_as[0] if scored_as else data
    return DataSummary(
        name=data.name,
        format=data.format,
        classes=matched.classes,
        noun=noun_of(matched),
        images=len(data.scenes),
        gsd_m=usual_gsd_m(data.scenes),
        synthetic=data.synthetic,
        labelled=data.labelled,
        notes=_shareable(inputs.splits[name].notes + data_notes(data), inputs.study),
    )


def detector_summary(inputs: StudyInputs, name: str) -> DetectorSummary:
    """The study's detector of that name. Unless it is a stand-in, it is scored on the clean test scenes."""
    setup, study = inputs.setups[name], inputs.study
    opened = setup.opened
    tested = not study.stood_in_for(name)
    parts = {
        part: PartSize(
            images=len(chosen.scenes),
            available=chosen.available,
            sources=len(chosen.sources),
            vehicles=chosen.vehicles if setup.data.labelled else None,
        )
        for part, chosen in setup.parts.items()
    }
    training = _training(opened)
    return DetectorSummary(
        name=file_name(opened.name) if study.detectors[name].load else opened.name,
        data=study.detectors[name].data,
        key=opened.fingerprint,
        threshold=setup.threshold,
        threshold_origin=setup.chosen_threshold.origin,
        class_pairs=setup.detector.pairs(),
        pairing=setup.detector.pairing,
        box_shapes=shapes_of(setup),
        input_px=opened.traits.input_px,
        tile_px=setup.tile_px,
        parts=parts,
        model=opened.architecture.model if training and opened.architecture else None,
        training=training,
        clean=setup.score("test", Treatment(seed=study.seed), f"Scoring {name}").scores if tested else None,
        notes=_shareable(detector_notes(setup), study) if tested else [],
    )


def made_patch(inputs: StudyInputs, name: str, built: BuiltPatch, file: str) -> MadePatch:
    """The study's patch of that name. `file` is where the run folder holds it."""
    entry = inputs.study.patches[name]
    test = inputs.setups[entry.detector].part("test", entry.conditions)
    return MadePatch(
        file=file,
        group=entry.group,
        detector=entry.detector,
        made_on=entry.file.name if entry.file else ", ".join(inputs.study.makers_of(name)),
        without_weights=bool(entry.ensemble),
        attack=AttackSettings.model_validate(with_names_for_paths(entry.attack.model_dump(mode="json"))),
        drawn_px=entry.placed.typical_px(test.scenes),
        evades=entry.patch_detectors,
        colours=built.colours,
        starts=list(built.starts),
        chosen=built.chosen,
    )


def made_patch_detector(study: Study, name: str, opened: OpenDetector) -> MadePatchDetector:
    """The study's patch detector of that name."""
    untrained = [each for each in PLAIN_LIBRARY if each in study.patch_detectors[name].library]
    return MadePatchDetector(
        key=opened.fingerprint,
        library=study.library_of(name) + untrained,
        model=opened.architecture.model if opened.architecture else None,
    )


def _training(opened: OpenDetector) -> TrainingSummary | None:
    if not opened.card or not opened.card.training.curve:
        return None
    training = opened.card.training.as_json()
    training.pop("seen", None)
    # A detector of an earlier release may name its data and its start by their paths.
    training["data"] = file_name(training["data"])
    return TrainingSummary.model_validate(with_names_for_paths(training))


def _shareable(notes: list[str], study: Study) -> list[str]:
    return list(map(folder_remover(study), notes))
