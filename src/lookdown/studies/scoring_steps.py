"""Scoring a treatment as a step of a run, so that it is done once."""

from pathlib import Path

import safetensors.numpy

from lookdown.evaluation.scoring import Scored, Scorer
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.patches.controls import COLOURS, solid
from lookdown.patches.placement import Placement
from lookdown.physics.conditions import Conditions
from lookdown.runs.atomic import write_bytes
from lookdown.runs.keys import key_of
from lookdown.scenes.selection import Selection

_FIGURES = "figures.safetensors"


def scorer_for(setup: EvaluationSetup, selection: Selection, seed: int) -> Scorer:
    return Scorer(selection.scenes, len(setup.data.classes), setup.threshold, seed)


def score(setup: EvaluationSetup, selection: Selection, treatment: Treatment, title: str) -> Scored:
    def work(folder: Path) -> dict:
        clean = setup.observe(selection, treatment.unpatched, f"Clean scenes for {setup.opened.name}")
        found = setup.observe(selection, treatment, title)
        scored = scorer_for(setup, selection, treatment.seed).score(found, treatment, clean)
        write_bytes(folder / _FIGURES, safetensors.numpy.save(scored.figures))
        return scored.summary

    assert setup.run is not None
    step = setup.run.step(
        "score", key_of(setup.key, selection.key, treatment.key, setup.threshold, treatment.seed), title, work
    )
    return Scored(step.result, safetensors.numpy.load_file(step.folder / _FIGURES))


def harm(summary: dict, placement: Placement) -> tuple[float, float]:
    """For ranking: patches on vehicles are there to hide them, and one in the scene to wreck mAP."""
    # A stealthy patch gains nothing where the alarm goes off.
    lost, map_drop = (summary["lost"] or 0.0) - summary.get("found", 0), -summary["map"]
    return (lost, map_drop) if placement.kind == "vehicle" else (map_drop, lost)


def colour_trials(
    setup: EvaluationSetup, placement: Placement, seed: int, conditions: Conditions | None = None
) -> dict[str, dict]:
    """Each solid colour's scores on validation scenes, the most harmful first."""
    validation = setup.filmed(setup.part("validation"), conditions)
    tried = {
        colour: score(
            setup, validation, Treatment(solid(colour, placement), 1, conditions, seed), f"Trying {colour}"
        ).summary
        for colour in COLOURS
    }
    return dict(sorted(tried.items(), key=lambda item: harm(item[1], placement), reverse=True))


def worst_colours(tried: dict[str, dict], minimums: dict[str, float]) -> list[str]:
    """The most harmful colour, and any other that is worse for one of the two harms and might matter."""
    chosen = [next(iter(tried))]
    for name, minimum in minimums.items():
        worst = max(tried, key=lambda colour: tried[colour][name] or 0)
        if worst not in chosen and (tried[worst][name] or 0) > minimum / 2:
            chosen.append(worst)
    return chosen
