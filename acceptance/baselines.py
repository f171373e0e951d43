"""`--baseline` on toy detectors: the order of a strong and a weak one, and false failures of the gate."""

import lookdown
from lookdown.api.subjects import open_subject
from lookdown.conclusions.basis import Basis
from lookdown.conclusions.comparison import comparison
from lookdown.conclusions.gates import regression_gate
from lookdown.physics.conditions import Conditions
from lookdown.results.gates import GateOutcome
from lookdown.runs.folder import open_run
from lookdown.studies.built_in.audit import Audit, audit_study, study_without_patches
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.comparison_steps import attacked_baseline, baseline_study, comparison_figures
from lookdown.studies.environment import environment
from lookdown.studies.inputs import StudyInputs
from lookdown.units import Size
from tests import graded_toys

_SEEDS = 20
_OTHER_DRAWS = 1000
"""Added to the seed of one side's attacks."""
_LIMITS = (0, 5)


def toys(ledger, folder):
    data = graded_toys.write_graded_car_park(folder / "car-park")
    for new, old, expected in [
        ("strong", "weak", "better"),
        ("weak", "strong", "worse"),
        ("half_weak", "half_weak", "no clear change"),
    ]:
        detector, baseline = (vars(graded_toys)[name]() for name in (new, old))
        run = lookdown.audit(detector, data, out=folder / new, baseline=baseline, **graded_toys.OPTIONS)
        ledger.check(f"{new} against {old} is {expected}", run.comparison["kind"] == expected, ">=", 1)
    against_itself(ledger, data, folder / "seeds")


def against_itself(ledger, data, folder):
    """Only the ladder is run, since nothing else of an audit enters its comparison."""
    compared = {"the same draws": [], "other draws": [], "other draws, from an earlier run": []}
    luck = []
    for seed in range(_SEEDS):
        first, again, other = (
            _side(data, folder, seed, attack_seed) for attack_seed in (seed, seed, seed + _OTHER_DRAWS)
        )
        luck.append(100 * abs(first.figures.rungs[0].recall[0] - other.figures.rungs[0].recall[0]))
        baselines = again, other, other._replace(runner=None)
        basis = Basis(first.runner.study.minimums, first.runner.inputs.setups[DETECTOR].noun, {})
        for results, baseline in zip(compared.values(), baselines, strict=True):
            results.append(comparison(comparison_figures(first, baseline), [], basis))
    ledger.note(
        "points between two attacks on one detector", ", ".join(f"{each:.0f}" for each in sorted(luck))
    )
    for case, results in compared.items():
        ledger.check(f"{case}: called better", sum(each.kind == "better" for each in results), "<=", 1)
        for limit in _LIMITS:
            failures = sum(
                regression_gate(limit, each, basis.noun).outcome is not GateOutcome.PASSED for each in results
            )
            ledger.check(f"{case}: --fail-if-worse {limit} fails, of {_SEEDS} seeds", failures, "<=", 1)


def _side(data, folder, seed, attack_seed):
    """The half-weak toy under its own prints. `seed` draws the test scenes' light and camera."""
    effort, size = graded_toys.OPTIONS["effort"], Size(graded_toys.OPTIONS["print_size"])
    subject = open_subject(graded_toys.half_weak(), data, None, effort, {"threshold": 0.5}, True)
    audit = Audit("Toy", subject.tables, effort, Conditions(), size, size, size, seed, tuned=False)
    inputs = StudyInputs(study_without_patches(audit), subject.provided)
    attacks = audit_study(audit._replace(seed=attack_seed), inputs.setups[DETECTOR])
    inputs.take_up(baseline_study(attacks, inputs.study))
    with open_run(folder, environment(inputs.device)) as run:
        return attacked_baseline(inputs, run)
