"""Trials with chosen figures, to draw conclusions from."""

from lookdown.conclusions.basis import Basis
from lookdown.conclusions.status import DEFAULT_MINIMUMS
from lookdown.physics.conditions import Conditions
from lookdown.results.invocation import Invocation
from lookdown.results.patches import MadePatch, Start
from lookdown.results.scores import Estimate, Excess, Scores, View
from lookdown.results.search import Candidate, Search
from lookdown.results.settings import AttackSettings
from lookdown.results.trials import ScoredTrial
from lookdown.scenes.nouns import Noun

CARS = Noun("car", "cars")
INVOCATION = Invocation(
    detector="my model.pt",
    data="imagery",
    out="audit",
    data_flags={"--merge-classes": []},
    shared_flags={"--threshold": ["0.4"], "--camera": ["drone-4k"]},
    audit_flags={"--stand-in": ["a.pt", "b.pt"]},
    can_be_tuned=True,
    shortened=[],
)
NOTHING = Estimate(value=0, low=0, high=0)


def around(value, spread=0.02):
    return Estimate(value=value, low=value - spread, high=value + spread)


def scores(lost=None, spread=0.02, alarms=0, **changes):
    fields = {name: 0.5 for name, field in Scores.model_fields.items() if field.is_required()}
    fields |= {"recall": 0.9, "false_alarms": 0, "threshold": 0.5, "images": 40, "vehicles": 100}
    fields |= {"sources": 20, "images_at_detection_cap": 0, "intervals": {}}
    if lost is not None:
        fields |= {"lost": lost, "hidden": lost, "added_false_alarms": alarms}
        shares = dict.fromkeys(("lost", "hidden"), (lost - spread, lost + spread))
        fields["intervals"] = shares | {"added_false_alarms": (alarms, alarms)}
    return Scores(**fields | changes)


def trial(lost, controls=None, spread=0.02, clean=None, printed=True, **changes):
    """`controls` gives the share lost under each."""
    controls = {"magenta": 0.03} if controls is None else controls
    treatments = {name: scores(share, spread) for name, share in controls.items()}
    beyond = around(lost - max(controls.values(), default=0), spread)
    fields = {
        "evaluation": "main",
        "patch": "roof",
        "detector": "detector",
        "data": "data",
        "patch_scale": 1,
        "image_scale": 1,
        "size": "1.22m",
        "placement": "vehicle",
        "conditions": Conditions().model_dump(mode="json") if printed else None,
        "white_box": True,
        "own_data": True,
        "as_made": True,
        "primary": True,
        "patched_share": 1,
        "view": View(gsd_m=0.15, altitude_m=120, patch_px=[8, 8]),
        "scores": {"clean": clean or scores(), **treatments, "patch": scores(lost, spread)},
        "beyond_controls": Excess(lost=beyond, added_false_alarms=NOTHING, map_drop=NOTHING),
        "patch_finding": {},
    }
    return ScoredTrial(**fields | changes)


def search(maker="gradient", **changes):
    winner = Candidate(maker=maker, start="red", objective=None, steps=200, estimated_harm=0.5, harm=0.5)
    fields = {"candidates": [winner], "chosen": 0, "steps": 200, "converged": True}
    return Search(**fields | {"gradient_misleading": False} | changes)


def made(without_weights=False, **start_changes):
    """A patch from an attack that worked as an attack should."""
    start = {"start": "noise", "seed": 0, "file": "", "before": {"score": 0.9}, "after": {"score": 0.5}}
    start |= {"curve": [], "gradient_checks": [True] * 4}
    return MadePatch.model_construct(
        made_on="other",
        without_weights=without_weights,
        attack=AttackSettings.model_construct(steps=300, stealth_weight=0),
        starts=[Start(**start | start_changes)],
        chosen=0,
    )


def basis(**start_changes):
    return Basis(DEFAULT_MINIMUMS, CARS, {"roof": made(**start_changes)}, INVOCATION)
