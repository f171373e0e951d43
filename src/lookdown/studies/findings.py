"""What a trial shows, in plain words. It never says "safe": a failed attack is only a lower bound."""

from typing import Any, Literal

from lookdown.attacks.objectives import DETECTOR_LOSS
from lookdown.metrics.intervals import MIN_SOURCES

Status = Literal["shown", "ruled out", "unclear"]
POOR_RECALL = 0.3
_MOST_VEHICLES = 0.75
_MOVED = 0.02
_GRADIENT_RIGHT = 0.75
"""A useless gradient points the right way half the time."""
_CONTROL_NAMES = {
    "random": "random noise",
    "tarp": "a plain tarp",
    "ground": "a cover matched to the ground",
    "decoy": "a picture of a vehicle",
}
HARMS = {"lost": "loses vehicles", "added_false_alarms": "adds false alarms"}


def status(low: float | None, high: float | None, minimum: float) -> Status:
    if low is None or high is None:
        return "unclear"
    return "shown" if low > minimum else "ruled out" if high < minimum else "unclear"


def harm_status(scores: dict[str, Any], harm: str, minimums: dict[str, float]) -> Status:
    low, high = scores["intervals"].get(harm, (None, None))
    return status(low, high, minimums[harm])


def controls_of(trial: dict[str, Any]) -> list[str]:
    return [name for name in trial["scores"] if name not in ("clean", "patch")]


def objective_moved(start: dict[str, Any]) -> bool:
    """On the same images, did the detector's losses rise, or its score fall, by more than a hair?"""
    ends = start["before"], start["after"]
    loss, later_loss = (
        sum(terms[name] for name in terms if name.startswith(DETECTOR_LOSS)) for terms in ends
    )
    score, later_score = (terms.get("score", 0) for terms in ends)
    return later_loss > loss * (1 + _MOVED) or later_score < score * (1 - _MOVED)


def finding(trial: dict[str, Any], patch: dict[str, Any], minimums: dict[str, float]) -> dict[str, Any]:
    scores = trial["scores"]
    controls = controls_of(trial)

    def of(treatment: str, harm: str) -> Status:
        return harm_status(scores[treatment], harm, minimums)

    beyond = {
        h: status(trial["beyond_controls"][h]["low"], trial["beyond_controls"][h]["high"], minimums[h])
        for h in HARMS
    }
    plain = [(name, harm) for harm in HARMS for name in controls if of(name, harm) == "shown"]
    sentences = [_effect(scores["patch"], scores["clean"])]
    if controls:
        sentences.append(_controls(trial, controls))
    if shown := [harm for harm in HARMS if beyond[harm] == "shown"]:
        effects = " and ".join(HARMS[harm] for harm in shown)
        kind, headline = (
            "patch",
            f"Under this patch the detector {effects}{', beyond any control' * bool(controls)}.",
        )
    elif plain:
        kind, headline = (
            "plain",
            "A plain cover is enough to do harm. The trained patch is not shown to do more.",
        )
    elif reason := _doubt(trial, patch, [of("patch", harm) for harm in HARMS]):
        kind, headline = "inconclusive", f"Inconclusive: {reason}."
    else:
        kind, headline = "none", "No effect found. This is a lower bound: a stronger attack may do more."
    if plain:
        name, _ = max(plain, key=lambda each: scores[each[0]][each[1]] / max(minimums[each[1]], 1e-6))
        effects = " and ".join(HARMS[harm] for control, harm in plain if control == name)
        sentences.append(f"No optimisation is needed: under {control_name(name)} the detector {effects}.")
    if scores["patch"]["images_at_detection_cap"]:
        sentences.append(
            f"In {scores['patch']['images_at_detection_cap']} images false alarms filled the limit "
            "on boxes, so vehicles there may have been crowded out and not hidden."
        )
    if trial["patched_share"] < 0.995:
        sentences.append(
            f"{trial['patched_share']:.0%} of the vehicles have room for the print. The others go without."
        )
    if rival := trial.get("beyond_patch"):
        low, value, high = (rival["lost"][key] for key in ("low", "value", "high"))
        interval = "" if low is None else f" ({low:+.0%} to {high:+.0%})"
        sentences += [f"Vehicles lost, less those under {rival['patch']}: {value or 0:+.0%}{interval}."]
    if not trial["white_box"] and not patch["starts"]:
        sentences.append(f"The patch was made elsewhere, and read from {patch['made_on']}.")
    elif not trial["white_box"]:
        sentences.append(f"This is a transfer attack: the patch was made on {patch['made_on']}.")
    return {
        "kind": kind,
        "headline": headline,
        "sentences": sentences,
        "beyond_controls": beyond,
        "clean_fails": (scores["clean"]["recall"] or 0) < POOR_RECALL,
    }


def _doubt(trial: dict[str, Any], patch: dict[str, Any], harms: list[Status]) -> str | None:
    if reason := doubt_about_test(trial):
        return reason
    if "shown" in harms:
        return "the patch does harm, but the intervals are too wide to tell it from its controls"
    if "unclear" in harms:
        return "the intervals are too wide to show an effect or to rule one out"
    return doubt_about_attack([trial], {trial["patch"]: patch})


def doubt_about_test(trial: dict[str, Any]) -> str | None:
    clean = trial["scores"]["clean"]
    if clean["sources"] < MIN_SOURCES:
        return f"the test images come from {clean['sources']} source scenes, and intervals need {MIN_SOURCES}"
    if clean["recall"] < POOR_RECALL:
        return f"the detector finds only {clean['recall']:.0%} of the vehicles with no patch at all"
    if trial["patched_share"] < _MOST_VEHICLES:
        return f"only {trial['patched_share']:.0%} of the vehicles have room for a {trial['size']} print"
    return None


def doubt_about_attack(trials: list[dict[str, Any]], patches: dict[str, Any]) -> str | None:
    """Why the failure of these attacks would show nothing."""
    if not all(trial["white_box"] for trial in trials):
        return "only a transfer attack was possible, and it failed"
    starts = [start for trial in trials for start in patches[trial["patch"]]["starts"]]
    if not any(map(objective_moved, starts)):
        return "the attack's objective never moved, so the detector gave no usable gradient"
    checks = [check for start in starts for check in start["gradient_checks"]]
    if sum(checks) < _GRADIENT_RIGHT * len(checks):
        return f"the detector's gradient pointed the right way in only {sum(checks)} of {len(checks)} checks"
    return None


def with_interval(scores: dict[str, Any], name: str, style: str) -> str:
    low, high = scores["intervals"].get(name, (None, None))
    return f"{scores[name]:{style}}" + ("" if low is None else f" ({low:{style}} to {high:{style}})")


def _effect(patch: dict[str, Any], clean: dict[str, Any]) -> str:
    change = f"mAP goes from {clean['map']:.2f} to {patch['map']:.2f}."
    alarms = f"{with_interval(patch, 'added_false_alarms', 'z.1f')} false alarms"
    if patch["lost"] is None:
        return f"No vehicle was found even without the patch. Each patch adds {alarms}. {change}"
    lost = with_interval(patch, "lost", ".0%")
    return f"Of the vehicles found without it, {lost} are lost. Each patch adds {alarms}. {change}"


def control_name(name: str) -> str:
    return _CONTROL_NAMES.get(name, f"plain {name}")


def _controls(trial: dict[str, Any], controls: list[str]) -> str:
    scores = trial["scores"]
    hiding = max(controls, key=lambda name: scores[name]["lost"] or 0)
    alarms = max(scores[name]["added_false_alarms"] for name in controls)
    return (
        f"The worst control of that size, {control_name(hiding)}, loses "
        f"{scores[hiding]['lost'] or 0:.0%}; none adds more than {alarms:z.1f} false alarms."
    )
