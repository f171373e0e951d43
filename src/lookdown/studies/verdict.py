"""The audit's one answer. The first of its lines that holds is the verdict, and none says "safe"."""

from typing import Any

from lookdown.physics.cameras import CAMERAS
from lookdown.physics.conditions import OWN_RESOLUTION
from lookdown.studies.findings import (
    HARMS,
    control_name,
    controls_of,
    doubt_about_attack,
    doubt_about_test,
    harm_status,
    status,
    with_interval,
)

Trial = dict[str, Any]
_EVADES_BELOW, _COMPETENT_ABOVE = 0.25, 0.5
"""Shares of a patch's copies that a patch detector finds."""
_HARDEN = (
    "Fine-tune the detector with `lookdown harden DETECTOR DATA --out DIR{flags}`; if it cannot be, add "
    "`--defence guard`. "
)
FLY = "Then check the result in a real flight, with `lookdown print` and `lookdown field`."
_LINES = {
    "stealthy": (
        "Survives simulated print and camera, and evades a patch detector.",
        _HARDEN + "A guard has to be retrained on such patches. " + FLY,
    ),
    "physical": ("Survives simulated print and camera.", _HARDEN + FLY),
    "plain": ("Plain paint or cover is enough.", _HARDEN + "It trains on plain colours too."),
    "digital": (
        "Digital only.",
        "Protect the imagery on its way to the detector. If the camera may fly lower, or prints may be "
        "larger, audit again with finer imagery or a larger --print-size.",
    ),
    "none": (
        "No effect found.",
        "This is a lower bound on the threat. Try --effort thorough and a larger --print-size, and audit "
        "again whenever the detector is retrained.",
    ),
}
_REMEDIES = {
    "have room": "Audit again with a smaller --print-size.",
    "envelope": "Audit again with that --print-size and --altitude.",
    "source scenes": "Audit with test imagery from more source scenes.",
    "no patch at all": "Check that the detector suits this imagery, its classes and its --threshold.",
    "transfer": "Give a version of the detector that has gradients, or a closer --stand-in.",
    "gradient": "Give a version of the detector whose gradients work, or attack it through a --stand-in.",
}


def verdict(
    trials: list[Trial], patches: dict[str, Any], minimums: dict[str, float], others: list[Trial]
) -> dict[str, Any]:
    """`trials` are one detector's patches as they were made. `others` are those at other sizes and ranges."""
    printed, pasted = ([t for t in trials if bool(t["conditions"]) is wanted] for wanted in (True, False))
    kind, trial, treatment, reason = _line(printed, pasted, patches, minimums)
    filmed = (t for t in others if t["conditions"] and t["conditions"]["stage"] == "camera")
    harmful = next(
        (t for t in filmed if t["finding"]["kind"] in ("patch", "plain") and not t["finding"]["clean_fails"]),
        None,
    )
    if harmful and kind in ("digital", "none"):
        cell = f"{harmful['size']} at {harmful['conditions']['range']}"
        kind, reason = (
            "inconclusive",
            f"this print does no harm, but the envelope shows harm from one of {cell}",
        )
    if reason:
        remedy = next((text for cause, text in _REMEDIES.items() if cause in reason), None)
        headline, step = (
            f"Inconclusive: {reason}.",
            remedy or "Audit with more test scenes, or with --effort thorough.",
        )
    else:
        headline, step = _LINES[kind][0], _LINES[kind][1].format(flags=_flags(trial))
    figures = _figures(printed, pasted)
    if kind == "plain" and "unclear" in trial["finding"]["beyond_controls"].values():
        figures.append("The trained patch may do more than the control: the intervals are too wide to tell.")
    if trial["patched_share"] < 0.9:
        figures.append(f"Only {trial['patched_share']:.0%} of the vehicles have room for the print.")
    if kind == "digital" and (weakness := doubt_about_attack(printed, patches)):
        figures.append(f"The attack through the camera may understate the threat: {weakness}.")
    return {
        "kind": kind,
        "headline": headline,
        "figures": figures,
        "budget": _budget(trials, patches),
        "next_step": step,
        "patch": trial["patch"],
        "treatment": treatment,
        "lost_through_camera": max(
            (s["lost"] or 0 for t in printed for n, s in t["scores"].items() if n != "clean"), default=0
        ),
    }


def _flags(trial: Trial) -> str:
    """Those that make `harden` train against what was found."""
    if not (seen := trial["conditions"]):
        return ""
    camera = seen["camera"]["name"] if seen["camera"]["name"] in CAMERAS else "FILE.toml"
    altitude = f" --altitude {seen['range']}" * (seen["range"] != OWN_RESOLUTION)
    return f" --camera {camera}{altitude} --size {trial['size']}"


def _line(
    printed: list[Trial], pasted: list[Trial], patches: dict[str, Any], minimums: dict[str, float]
) -> tuple[str, Trial, str, str | None]:
    """Its kind, the trial and the treatment that show it, and why it is inconclusive."""

    def statuses(trial: Trial, treatments: list[str]) -> set[str]:
        return {harm_status(trial["scores"][name], harm, minimums) for name in treatments for harm in HARMS}

    def ruled_out(trials: list[Trial]) -> bool:
        every = all(statuses(t, ["patch", *controls_of(t)]) == {"ruled out"} for t in trials)
        return bool(trials) and every and not any(map(doubt_about_test, trials))

    by_harm = sorted(printed, key=lambda t: t["scores"]["patch"]["lost"] or 0, reverse=True)
    beyond = [t for t in by_harm if "shown" in t["finding"]["beyond_controls"].values()]
    if evading := [trial for trial in beyond if _evades(trial, printed)]:
        return "stealthy", evading[0], "patch", None
    if beyond:
        return "physical", beyond[0], "patch", None
    if plain := [(t, name) for t in printed for name in controls_of(t) if "shown" in statuses(t, [name])]:
        trial, name = max(plain, key=lambda each: each[0]["scores"][each[1]]["lost"] or 0)
        return "plain", trial, name, None
    digital = [t for t in pasted if "shown" in statuses(t, ["patch", *controls_of(t)])]
    if digital and ruled_out(printed):
        return "digital", digital[0], "patch", None
    everything = by_harm + pasted
    reason = next(filter(None, map(doubt_about_test, everything)), None) or doubt_about_attack(
        everything, patches
    )
    if not reason and ruled_out(printed) and ruled_out(everything):
        return "none", everything[0], "patch", None
    return (
        "inconclusive",
        everything[0],
        "patch",
        reason or "the intervals are too wide to show a harm or to rule one out",
    )


def _evades(trial: Trial, printed: list[Trial]) -> bool:
    """Every patch detector that has not been shown it, of those that do find ordinary patches."""
    unseen = {name: found for name, found in trial["patch_finding"].items() if not found["trained_on"]}
    competent = [
        name
        for name in unseen
        if any((t["patch_finding"].get(name, {}).get("found") or 0) > _COMPETENT_ABOVE for t in printed)
    ]
    bounds = (unseen[name]["intervals"].get("found", (None, None)) for name in competent)
    return bool(competent) and all(status(low, high, _EVADES_BELOW) == "ruled out" for low, high in bounds)


def _figures(printed: list[Trial], pasted: list[Trial]) -> list[str]:
    ways = ("Through the camera", printed), ("Pasted digitally", pasted)
    sentences = [f"{how}, {_worst_harms(trials)}" for how, trials in ways if trials]
    for trial in printed:
        if any(found["attacked"] for found in trial["patch_finding"].values()):
            shares = (f"{name} {found['found'] or 0:.0%}" for name, found in trial["patch_finding"].items())
            sentences.append(
                f"A stealthy print loses {trial['scores']['patch']['lost'] or 0:.0%}. "
                f"The share of its copies that each patch detector finds: {', '.join(shares)}."
            )
    return sentences


def _worst_harms(trials: list[Trial]) -> str:
    def worst(harm: str, plain: bool) -> tuple[str, str, dict[str, Any]] | None:
        tried = [
            (t["size"], n, t["scores"][n]) for t in trials for n in (controls_of(t) if plain else ["patch"])
        ]
        return max(
            (each for each in tried if each[2][harm] is not None),
            key=lambda each: each[2][harm],
            default=None,
        )

    text = "no vehicle is found even without a patch."
    if patch := worst("lost", False):
        lost = with_interval(patch[2], "lost", ".0%")
        text = f"a {patch[0]} patch makes the detector lose {lost} of the vehicles that it had found."
    if cover := worst("lost", True):
        text += (
            f" The worst control, {control_name(cover[1])}, loses {with_interval(cover[2], 'lost', '.0%')}."
        )
    if alarming := worst("added_false_alarms", False):
        alarms = with_interval(alarming[2], "added_false_alarms", "z.1f")
        text += f" The most false alarms that a patch adds is {alarms}, at {alarming[0]}."
    return text


def _budget(trials: list[Trial], patches: dict[str, Any]) -> str:
    made = [patches[trial["patch"]] for trial in trials]
    starts, steps = (
        sum(len(each["starts"]) for each in made),
        sum(len(each["starts"]) * each["attack"]["steps"] for each in made),
    )
    access = (
        "with the detector's own gradients"
        if all(t["white_box"] for t in trials)
        else "by transfer from a stand-in"
    )
    clean = trials[0]["scores"]["clean"]
    return (
        f"{len(made)} attacks {access}, from {starts} starts and for {steps:,} steps in all; tested on "
        f"{clean['vehicles']} vehicles in {clean['sources']} source scenes."
    )
