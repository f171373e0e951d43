"""Trials gathered as the report's sections show them."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from lookdown.patches.size import Size
from lookdown.physics.conditions import Conditions

Trial = dict[str, Any]
_VARIED_WITH_GAMMA = ("method", "stealth_weight", "seed", "start")


def grouped(trials: Iterable[Trial], key: Callable[[Trial], Hashable]) -> dict[Any, list[Trial]]:
    groups: dict[Any, list[Trial]] = {}
    for trial in trials:
        groups.setdefault(key(trial), []).append(trial)
    return groups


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
    tables = []
    for (name, data), group in grouped(trials, lambda trial: (trial["evaluation"], trial["data"])).items():
        evaluation = evaluations[name]
        if evaluation["waterfall"] or not (evaluation["ranges"] or evaluation["prints"]):
            continue
        group = [t for t in group if t["patch_scale"] == t["image_scale"] == 1]
        tables.append({"name": name, "data": data, **_table(group, by_range=len(evaluation["ranges"]) > 1)})
    return tables


def _table(trials: list[Trial], by_range: bool) -> dict[str, Any]:
    def row(trial: Trial) -> tuple[str, ...]:
        laid = trial["size"], trial["conditions"]["medium"], trial["placement"], trial["patch"]
        return (*laid, trial["detector"]) if by_range else laid

    columns = grouped(trials, lambda trial: trial["conditions"]["range"] if by_range else trial["detector"])
    own_gsd_m = next((t["view"]["own_gsd_m"] for t in trials if "view" in t), None)
    heads = [{"name": name, **_sight(group[0], own_gsd_m)} for name, group in columns.items()]
    rows = sorted(grouped(trials, row).values(), key=lambda cells: _area(cells[0]["size"]))
    return {
        "by_range": by_range,
        "columns": heads,
        "rows": rows,
        "camera": trials[0]["conditions"]["camera"]["name"],
    }


def _sight(trial: Trial, own_gsd_m: float | None) -> dict[str, float | None]:
    conditions = Conditions(**trial["conditions"])
    gsd_m = conditions.gsd_m(own_gsd_m)
    return {"gsd_m": gsd_m, "altitude_m": gsd_m and conditions.camera.altitude_m(gsd_m)}


def _area(size: str) -> tuple[str, float]:
    width, height, unit = Size.parse(size)
    return unit, width * height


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
    """For the plain patches and for the stealthy ones, on the first patch detector."""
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
        rows.append({"kind": "Stealthy" if stealthy else "Plain", "count": len(group), **means})
    return rows
