"""A study's work as tasks: what each needs, and whether they can be done side by side."""

from collections.abc import Sequence
from typing import NamedTuple

from lookdown import progress
from lookdown.attacks.job import Attacker
from lookdown.detectors.copying import networks_in
from lookdown.detectors.defended.detector import undefended
from lookdown.detectors.opening import OpenDetector
from lookdown.detectors.protocols import Differentiable
from lookdown.results.trials import Trial
from lookdown.runs.folder import RunFolder
from lookdown.runs.processes import do_all, processes_allowed
from lookdown.studies.detector_steps import make_detectors, trained_folder
from lookdown.studies.input_checks import check_patch, check_patches
from lookdown.studies.inputs import StudyInputs
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.plan import PlannedTrial
from lookdown.studies.schema import Making
from lookdown.studies.trial_steps import TrialRunner

_MOST_WEIGHTS = 12_000_000
"""A larger network keeps PyTorch's threads busy by itself, and a copy in each process would cost memory."""


class _Training(NamedTuple):
    """Train this detector."""

    detector: str


_DETECTORS = "detectors"
"""The task that puts every trained and hardened detector in its setup."""
_ON_ALL_SCENES = "trials on all scenes"
"""A task that only waits for those."""
_Task = _Training | str | Making | int
"""A number stands for the planned trial at that place."""


class StudyTasks:
    """Makes a study's detectors, patches and patch detectors, and scores its trials."""

    def __init__(self, inputs: StudyInputs, run: RunFolder) -> None:
        self._inputs = inputs
        self._study = inputs.study
        self._run = run
        self._builder = PatchBuilder(inputs, Attacker(run, self._study.tuned))
        self.runner = TrialRunner(self._builder)
        self._made_detectors = {
            name for name, entry in self._study.detectors.items() if entry.train or entry.harden
        }
        self._needs = self._makings() | {
            number: self._needs_of_trial(trial) for number, trial in enumerate(self.runner.planned)
        }
        self._made: set[_Task] = set()

    def do_all(self) -> list[Trial]:
        """The planned trials' results. Afterwards `runner` holds all that was made."""
        for setup in self._inputs.setups.values():
            setup.run = self._run
        # Data without labels has targets only now that the detector can be run.
        for name in self._study.patches:
            if _DETECTORS not in self._needs[Making("patches", name)]:
                check_patch(self._inputs, name)
        processes = process_count(self._inputs)
        if processes > 1:
            progress.say(f"Working in {processes} processes.")
            self._settle_what_all_share()
        results = do_all(self._order(), self._do, self._run, processes, "Tasks")
        for task in self._makings():
            self._make(task)
        return [trial for trial in results.values() if trial is not None]

    def _do(self, task: _Task) -> Trial | None:
        self._make(task)
        return self.runner.run(self.runner.planned[task]) if isinstance(task, int) else None

    def _make(self, task: _Task) -> None:
        """What another process has made is only read from the run folder."""
        if task in self._made:
            return
        for needed in self._needs.get(task, ()):
            self._make(needed)
        if isinstance(task, _Training):
            trained_folder(self._inputs, self._run, task.detector)
        elif isinstance(task, Making):
            self._builder.make(task)
        elif task == _DETECTORS:
            make_detectors(self._inputs, self._builder.attacker)
            check_patches(self._inputs)
        self._made.add(task)

    def _settle_what_all_share(self) -> None:
        """Before the fork, so that every process has the same keys and none works a threshold out again."""
        for name, setup in self._inputs.setups.items():
            if name not in self._made_detectors:
                _ = setup.key, setup.threshold

    def _makings(self) -> dict[_Task, list[_Task]]:
        study = self._study
        needs: dict[_Task, list[_Task]] = {}
        if self._made_detectors:
            needs = {_Training(name): [] for name, entry in study.detectors.items() if entry.train}
            needs[_DETECTORS] = list(needs)
        earlier = study.making_needs()
        for making in study.making_order():
            if making.table == "patches":
                patch = study.patches[making.name]
                detectors = [patch.detector, *study.makers_of(making.name), *patch.patch_detectors]
            else:
                detectors = [study.patch_detectors[making.name].detector]
            needs[making] = [*self._detectors_task(detectors), *earlier[making]]
        return needs

    def _needs_of_trial(self, trial: PlannedTrial) -> list[_Task]:
        """The colour of a control may be chosen on another patch of the same evaluation."""
        evaluation = self._study.evaluations[trial.evaluation]
        patches = self._study.patches_named(evaluation.patches)
        if evaluation.compare_with:
            patches = [*patches, evaluation.compare_with]
        watching = [each for each in evaluation.patch_detectors if each in self._study.patch_detectors]
        return [
            *self._detectors_task([trial.detector, *evaluation.patch_detectors]),
            *(Making("patches", each) for each in patches),
            *(Making("patch_detectors", each) for each in watching),
        ]

    def _detectors_task(self, used: Sequence[str]) -> list[_Task]:
        return [_DETECTORS] if self._made_detectors.intersection(used) else []

    def _order(self) -> dict[_Task, list[_Task]]:
        """Trials on a sample of the test scenes come last, as they reuse detections from the whole."""
        sampled = [
            number
            for number, trial in enumerate(self.runner.planned)
            if self._study.evaluations[trial.evaluation].max_images
        ]
        order = dict(self._needs)
        last: dict[_Task, list[_Task]] = {number: [*order.pop(number), _ON_ALL_SCENES] for number in sampled}
        order[_ON_ALL_SCENES] = [task for task in order if isinstance(task, int)]
        return order | last


def process_count(inputs: StudyInputs) -> int:
    """How many processes share the study's tasks."""
    opened = [*(setup.opened for setup in inputs.setups.values()), *inputs.patch_detectors.values()]
    return processes_allowed() if inputs.device.type == "cpu" and all(map(_suits_a_fork, opened)) else 1


def _suits_a_fork(opened: OpenDetector) -> bool:
    """The user's own code and other runtimes may hold threads or connections, which a fork breaks."""
    model = undefended(opened.model)
    weights = sum(each.numel() for network in networks_in(model) for each in network.parameters())
    return isinstance(model, Differentiable) and not opened.opaque and weights <= _MOST_WEIGHTS
