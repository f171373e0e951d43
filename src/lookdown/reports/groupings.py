"""Trials gathered as the report's sections show them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from lookdown.physics.conditions import Conditions
from lookdown.studies.findings import controls_of
from lookdown.units import Size

Trial = dict[str, Any]
_VARIED_WITH_GAMMA = ("method", "stealth_weight", "seed", "start")


def grouped(trials: Iterable[Trial], key: Callable[[Trial], Hashable]) -> dict[Any, list[Trial]]:
    groups: dict[Any, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups


def worst_control(scores: dict[str, Any], harm: str) -> tuple[str, float] | None:
    harms = [(name, scores[name][harm] or 0) for name in controls_of({"scores": scores})]
    return max(harms, key=lambda each: each[1], default=None)


def resizing_sweeps(trials: list[Trial]) -> list[dict[str, Any]]:
    """Trials that differ only in one scale, smallest first."""
    same = "evaluation", "patch", "detector", "data", "size", "placement", "conditions"
    return [
        {"scale": scale, "trials": sorted(group, key=lambda trial: trial[scale])}
        for scale, other in (("patch_scale", "image_scale"), ("image_scale", "patch_scale"))
        for group in grouped(
            (t for t in trials if t[other] == 1 and "scores" in t), lambda t: str([t[name] for name in same])
        ).values()
        if len(group) > 1
    ]


def envelopes(trials: list[Trial], evaluations: dict[str, Any]) -> list[dict[str, Any]]:
    """A table for each sweep of prints: a column for each range, or with only one, for each detector."""

    def table_of(trial: Trial) -> tuple[str, str, str, bool, str | None]:
        seen, by_range = trial["conditions"], len(evaluations[trial["evaluation"]]["ranges"]) > 1
        on_wall, distance = trial["placement"] == "wall", None if by_range else seen["range"]
        return trial["evaluation"], trial["data"], seen["camera"]["name"], on_wall, distance

    swept = [name for name, e in evaluations.items() if (e["ranges"] or e["prints"]) and not e["waterfall"]]
    cells = (t for t in trials if t["evaluation"] in swept and t["patch_scale"] == t["image_scale"] == 1)
    return [
        dict(zip(("name", "data", "camera", "wall", "range"), key, strict=True))
        | _table(group, key[-1] is None)
        for key, group in grouped(cells, table_of).items()
    ]


def _table(trials: list[Trial], by_range: bool) -> dict[str, Any]:
    def row(trial: Trial) -> tuple[str, ...]:
        laid = trial["size"], trial["conditions"]["medium"], trial["placement"], trial["patch"]
        return (*laid, trial["detector"]) if by_range else laid

    def column(trial: Trial) -> str:
        return trial["conditions"]["range"] if by_range else trial["detector"]

    own_gsd_m = next((t["view"]["own_gsd_m"] for t in trials if "view" in t), None)
    rows = sorted(grouped(trials, row).values(), key=lambda cells: _area(cells[0]["size"]))
    return {
        "columns": [{"name": n, **_sight(each[0], own_gsd_m)} for n, each in grouped(trials, column).items()],
        "rows": [{column(trial): trial for trial in cells} for cells in rows],
        "images": max((t["scores"]["clean"]["images"] for t in trials if "scores" in t), default=0),
        "reasons": list(
            dict.fromkeys(t["not_run"] for t in trials if "not_run" in t and not t["too_coarse"])
        ),
    }


def _sight(trial: Trial, own_gsd_m: float | None) -> dict[str, float | None]:
    conditions = Conditions(**trial["conditions"])
    gsd_m = conditions.gsd_m(own_gsd_m)
    return {"gsd_m": gsd_m, "altitude_m": gsd_m and conditions.camera.altitude_m(gsd_m)}


def _area(size: str) -> tuple[str, float]:
    parsed = Size(size)
    return parsed.unit, parsed.width * parsed.height


def gamma_sweeps(trials: list[Trial], patches: dict[str, Any]) -> list[list[Trial]]:
    """Patches that differ only in the weight on stealth, least first."""

    def gamma(trial: Trial) -> float:
        return patches[trial["patch"]]["attack"]["stealth_weight"]

    def others(trial: Trial) -> str:
        attack = patches[trial["patch"]]["attack"]
        return str(
            [trial["detector"], *(value for name, value in attack.items() if name not in _VARIED_WITH_GAMMA)]
        )

    groups = grouped((trial for trial in trials if trial["patch_finding"]), others).values()
    return [sorted(group, key=gamma) for group in groups if len(set(map(gamma, group))) > 1]


def finding_means(trials: list[Trial], patches: dict[str, Any]) -> list[dict[str, Any]]:
    """For the ordinary patches and for the stealthy ones, on the first patch detector."""
    rows = []
    for stealthy, group in grouped(
        trials, lambda t: patches[t["patch"]]["attack"]["stealth_weight"] > 0
    ).items():
        values = [
            {"f1": t["scores"]["patch"]["f1"], **next(iter(t["patch_finding"].values()))} for t in group
        ]
        means = {
            key: sum(each[key] or 0 for each in values) / len(values)
            for key in ("f1", "f1_50", "f1_25", "combined")
        }
        rows.append({"kind": "Stealthy" if stealthy else "Ordinary", "count": len(group), **means})
    return rows
