"""`--baseline` on toy detectors: the order of a strong and a weak one, and false failures of the gate."""

import lookdown
from lookdown.conclusions.basis import Basis
from lookdown.conclusions.comparison import comparison
from lookdown.conclusions.gates import regression_gate
from lookdown.results.gates import GateOutcome
from lookdown.studies.built_in.subject import DETECTOR
from lookdown.studies.comparison_steps import comparison_figures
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
    as_another = []
    for seed in range(_SEEDS):
        first, again, other = (
            graded_toys.attacked_half_weak(data, folder, seed, attack_seed)
            for attack_seed in (seed, seed, seed + _OTHER_DRAWS)
        )
        luck.append(100 * abs(first.figures.rungs[0].recall[0] - other.figures.rungs[0].recall[0]))
        baselines = again, other, other._replace(runner=None)
        basis = Basis(first.runner.study.minimums, first.runner.inputs.setups[DETECTOR].noun, {})
        for results, baseline in zip(compared.values(), baselines, strict=True):
            results.append(comparison(comparison_figures(first, baseline), [], basis))
        renamed = other.figures.model_copy(update={"detector_key": "another"})
        figures = comparison_figures(first, other._replace(figures=renamed, runner=None))
        as_another.append(regression_gate(5, comparison(figures, [], basis), basis.noun).outcome)
    failed = as_another.count(GateOutcome.FAILED)
    ledger.note("failures at 5 points, if the earlier run is taken to be another detector's", failed)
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
