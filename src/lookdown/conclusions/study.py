"""From all that a study measured to all that it concludes."""

from collections.abc import Collection, Mapping

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.defence import defence_result
from lookdown.conclusions.findings import finding
from lookdown.conclusions.stealth import unfit_patch_detectors
from lookdown.conclusions.verdict import verdict
from lookdown.conclusions.waterfall import waterfalls
from lookdown.results.answers import DefenceFigures, DefenceResult, Verdict
from lookdown.results.study import Results, StudyFigures
from lookdown.results.trials import ScoredTrial, Trial, scored


def conclude(figures: StudyFigures, defences: Mapping[str, DefenceFigures]) -> Results:
    """Add each trial's finding, the verdict, the waterfalls and what each defence won."""
    unfit = unfit_patch_detectors(scored(figures.trials))
    figures = figures.model_copy(
        update={"trials": [_judged(each, figures, unfit) for each in figures.trials]}
    )
    return Results(
        **dict(figures),
        verdict=verdict_of(figures),
        waterfalls=waterfalls(figures),
        defences={name: _defence(name, each, figures) for name, each in defences.items()},
    )


def _judged(trial: Trial, figures: StudyFigures, unfit: Collection[str]) -> Trial:
    if not isinstance(trial, ScoredTrial) or trial.placement == "wall":
        return trial
    patch_finding = {
        name: each.model_copy(update={"competent": name not in unfit})
        for name, each in trial.patch_finding.items()
    }
    found = finding(trial, Basis.of(figures, trial.data))
    return trial.model_copy(update={"finding": found, "patch_finding": patch_finding})


def verdict_of(figures: StudyFigures) -> Verdict | None:
    """The verdict on the study's first detector, if the study asks for one."""
    name, detector = next(iter(figures.detectors.items()))
    own = [trial for trial in scored(figures.trials) if trial.detector == name and trial.own_data]
    primary = [trial for trial in own if trial.primary]
    if "verdict" not in figures.study.sections or not primary:
        return None
    others = [trial for trial in own if trial.placement != "wall" and not trial.primary]
    return verdict(primary, others, Basis.of(figures, detector.data), figures.study.print_size)


def _defence(name: str, defence: DefenceFigures, figures: StudyFigures) -> DefenceResult:
    trials = scored(figures.trials)
    before = [trial for trial in trials if trial.detector == defence.of and trial.own_data]
    clean_before = max((trial.clean for trial in before), key=lambda clean: clean.images)
    adaptive = [trial for trial in trials if trial.detector == name == figures.patches[trial.patch].detector]
    # A sound attack with strips must not vouch for the attacks on the targets.
    adaptive = [trial for trial in adaptive if trial.placement != "strips"]
    return defence_result(defence, clean_before, adaptive, Basis.of(figures, figures.detectors[name].data))
