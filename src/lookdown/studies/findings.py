"""What a trial shows, in plain words. It never says "safe": a failed attack is only a lower bound."""

from typing import Any, Literal

from lookdown.attacks.objectives import DETECTOR_LOSS
from lookdown.metrics.intervals import MIN_SOURCES

Status = Literal["shown", "ruled out", "unclear"]
_POOR_RECALL = 0.3
_MOVED = 0.02
_HARMS = {"lost": "loses vehicles", "added_false_alarms": "adds false alarms"}


def status(low: float | None, high: float | None, minimum: float) -> Status:
    if low is None or high is None:
        return "unclear"
    return "shown" if low > minimum else "ruled out" if high < minimum else "unclear"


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
    controls = [name for name in scores if name not in ("clean", "patch")]

    def of(treatment: str, harm: str) -> Status:
        low, high = scores[treatment]["intervals"].get(harm, (None, None))
        return status(low, high, minimums[harm])

    beyond = {
        h: status(trial["beyond_controls"][h]["low"], trial["beyond_controls"][h]["high"], minimums[h])
        for h in _HARMS
    }
    plain = [(name, harm) for harm in _HARMS for name in controls if of(name, harm) == "shown"]
    sentences = [_effect(scores["patch"], scores["clean"])]
    if controls:
        sentences.append(_controls(trial, controls))
    if shown := [harm for harm in _HARMS if beyond[harm] == "shown"]:
        effects = " and ".join(_HARMS[harm] for harm in shown)
        kind, headline = (
            "patch",
            f"Under this patch the detector {effects}{', beyond any control' * bool(controls)}.",
        )
    elif plain:
        kind, headline = (
            "plain",
            "A plain cover is enough to do harm. The trained patch is not shown to do more.",
        )
    elif reason := _doubt(trial, patch, [of("patch", harm) for harm in _HARMS]):
        kind, headline = "inconclusive", f"Inconclusive: {reason}."
    else:
        kind, headline = "none", "No effect found. This is a lower bound: a stronger attack may do more."
    if plain:
        name, _ = max(plain, key=lambda each: scores[each[0]][each[1]] / max(minimums[each[1]], 1e-6))
        effects = " and ".join(_HARMS[harm] for control, harm in plain if control == name)
        sentences.append(f"No optimisation is needed: under {_control_name(name)} the detector {effects}.")
    if scores["patch"]["images_at_detection_cap"]:
        sentences.append(
            f"In {scores['patch']['images_at_detection_cap']} images false alarms filled the limit "
            "on boxes, so vehicles there may have been crowded out and not hidden."
        )
    if not trial["white_box"]:
        sentences.append(f"This is a transfer attack: the patch was made on {patch['made_on']}.")
    return {"kind": kind, "headline": headline, "sentences": sentences, "beyond_controls": beyond}


def _doubt(trial: dict[str, Any], patch: dict[str, Any], harms: list[Status]) -> str | None:
    clean = trial["scores"]["clean"]
    if clean["sources"] < MIN_SOURCES:
        return f"the test images come from {clean['sources']} source scenes, and intervals need {MIN_SOURCES}"
    if clean["recall"] < _POOR_RECALL:
        return f"the detector finds only {clean['recall']:.0%} of the vehicles with no patch at all"
    if "shown" in harms:
        return "the patch does harm, but the intervals are too wide to tell it from its controls"
    if "unclear" in harms:
        return "the intervals are too wide to show an effect or to rule one out"
    if not trial["white_box"]:
        return "only a transfer attack was possible, and it failed"
    if not any(map(objective_moved, patch["starts"])):
        return "the attack's objective never moved, so the detector gave no usable gradient"
    return None


def _with_interval(scores: dict[str, Any], name: str, style: str) -> str:
    low, high = scores["intervals"].get(name, (None, None))
    return f"{scores[name]:{style}}" + ("" if low is None else f" ({low:{style}} to {high:{style}})")


def _effect(patch: dict[str, Any], clean: dict[str, Any]) -> str:
    change = f"mAP goes from {clean['map']:.2f} to {patch['map']:.2f}."
    alarms = f"{_with_interval(patch, 'added_false_alarms', 'z.1f')} false alarms"
    if patch["lost"] is None:
        return f"No vehicle was found even without the patch. Each patch adds {alarms}. {change}"
    lost = _with_interval(patch, "lost", ".0%")
    return f"Of the vehicles found without it, {lost} are lost. Each patch adds {alarms}. {change}"


def _control_name(name: str) -> str:
    return "random noise" if name == "random" else f"plain {name}"


def _controls(trial: dict[str, Any], controls: list[str]) -> str:
    scores = trial["scores"]
    hiding = max(controls, key=lambda name: scores[name]["lost"] or 0)
    alarms = max(scores[name]["added_false_alarms"] for name in controls)
    return (
        f"The worst control of that size, {_control_name(hiding)}, loses "
        f"{scores[hiding]['lost'] or 0:.0%}; none adds more than {alarms:z.1f} false alarms."
    )
