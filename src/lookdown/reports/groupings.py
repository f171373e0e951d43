"""Trials gathered as the report's sections show them."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal, NamedTuple

from lookdown.results.patches import MadePatch
from lookdown.results.study import Results
from lookdown.results.trials import ScoredTrial, TrialPatchFinding, scored

_SAME_IN_A_SWEEP = {"evaluation", "patch", "detector", "data", "size", "placement", "conditions"}
_VARIED_WITH_GAMMA = {"method", "stealth_weight", "seed", "start"}


class ResizingSweep(NamedTuple):
    """Trials that differ only in one scale, smallest first."""

    scale: Literal["patch_scale", "image_scale"]
    trials: list[ScoredTrial]

    def scale_of(self, trial: ScoredTrial) -> float:
        """The trial's value of the scale that varies."""
        return trial.patch_scale if self.scale == "patch_scale" else trial.image_scale


class FindingMeans(NamedTuple):
    """Mean F1 scores over the ordinary patches or the stealthy ones, on the first patch detector."""

    kind: str
    patches: int
    f1: float
    f1_50: float
    f1_25: float
    combined: float


def grouped[Item, Key: Hashable](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    """The items by their keys, in the order in which each key first comes."""
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def first_finding(trial: ScoredTrial) -> TrialPatchFinding:
    """The scores of the first patch detector that its evaluation names."""
    return next(iter(trial.patch_finding.values()))


def resizing_sweeps(trials: Sequence[ScoredTrial]) -> list[ResizingSweep]:
    """Those of the patch's scale, and then those of the image's."""

    def alike(candidates: Iterable[ScoredTrial]) -> list[list[ScoredTrial]]:
        groups = grouped(candidates, lambda trial: repr(trial.model_dump(include=_SAME_IN_A_SWEEP))).values()
        by_scale = [
            sorted(group, key=lambda trial: trial.patch_scale * trial.image_scale) for group in groups
        ]
        return [group for group in by_scale if len(group) > 1]

    of_patch = alike(trial for trial in trials if trial.image_scale == 1)
    of_image = alike(trial for trial in trials if trial.patch_scale == 1)
    return [
        *(ResizingSweep("patch_scale", group) for group in of_patch),
        *(ResizingSweep("image_scale", group) for group in of_image),
    ]


def height_sweeps(results: Results) -> list[list[ScoredTrial]]:
    """Prints on the targets that an evaluation scored from several ranges, on one detector and data set."""
    swept = [name for name, evaluation in results.study.evaluations.items() if len(evaluation.ranges) > 1]
    trials = [
        each for each in scored(results.trials) if each.evaluation in swept and each.placement == "vehicle"
    ]
    return list(grouped(trials, lambda trial: (trial.evaluation, trial.detector, trial.data)).values())


def gamma_sweeps(trials: Sequence[ScoredTrial], patches: Mapping[str, MadePatch]) -> list[list[ScoredTrial]]:
    """Patches that differ only in the weight on stealth, least first."""

    def gamma(trial: ScoredTrial) -> float:
        return patches[trial.patch].attack.stealth_weight

    def other_settings(trial: ScoredTrial) -> tuple[str, str]:
        return trial.detector, repr(patches[trial.patch].attack.model_dump(exclude=_VARIED_WITH_GAMMA))

    groups = grouped(trials, other_settings).values()
    return [sorted(group, key=gamma) for group in groups if len(set(map(gamma, group))) > 1]


def finding_means(trials: Sequence[ScoredTrial], patches: Mapping[str, MadePatch]) -> list[FindingMeans]:
    """One for the ordinary patches, and one for the stealthy ones."""

    def kind(trial: ScoredTrial) -> str:
        return "Stealthy" if patches[trial.patch].attack.stealth_weight else "Ordinary"

    return [
        FindingMeans(
            kind=name,
            patches=len(group),
            f1=fmean(trial.patched.f1 or 0 for trial in group),
            f1_50=fmean(first_finding(trial).f1_50 or 0 for trial in group),
            f1_25=fmean(first_finding(trial).f1_25 or 0 for trial in group),
            combined=fmean(first_finding(trial).combined for trial in group),
        )
        for name, group in grouped(trials, kind).items()
    ]
