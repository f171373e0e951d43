"""What a defence won and what it cost, judged by the worst attack on it."""

import time
from typing import Any

import numpy as np

from lookdown.detectors.inference import detect_scenes
from lookdown.evaluation.scoring import Scored
from lookdown.evaluation.setup import EvaluationSetup
from lookdown.runs.keys import key_of
from lookdown.studies.findings import control_name, doubt_about_attack, harm_status, with_interval
from lookdown.studies.plan import Trial
from lookdown.studies.scoring_steps import scorer_for
from lookdown.studies.trial_steps import Trials

_TIMED_IMAGES = 24
_NAMES = {"finetune": "Fine-tuning", "guard": "The guard", "smoothing": "Smoothing"}


def defence_record(trials: Trials, name: str, done: list[dict[str, Any]]) -> dict[str, Any] | None:
    """None unless the study attacks the detector both before and after, on all its test scenes."""
    study, setups = trials.study, trials.inputs.setups
    defence = study.detectors[name].harden
    assert defence is not None

    def attacks_on(detector: str) -> list[tuple[Trial, str, Scored]]:
        return [
            (trial, treatment, scored)
            for trial, record in zip(trials.planned, done, strict=True)
            if (trial.detector, trial.placement, trial.image_scale) == (detector, "vehicle", 1)
            and record["own_data"]
            and "scores" in record
            and trial.conditions == defence.conditions
            and not study.evaluations[trial.evaluation].max_images
            for treatment, scored in trials.scored(trial).items()
        ]

    before = [
        each for each in attacks_on(defence.of) if (each[0].size, each[0].patch_scale) == (defence.size, 1)
    ]
    after = attacks_on(name)
    if not before or not after:
        return None
    clean, defended = (
        next(scored.figures for _, what, scored in each if what == "clean") for each in (before, after)
    )
    at_size = [each for each in after if (each[0].size, each[0].patch_scale) == (defence.size, 1)]
    worst_before, worst_after, worst_at_size = (
        np.min([s.figures["recall"] for *_, s in each or after], axis=0) for each in (before, after, at_size)
    )
    taken = np.where(clean["recall"] > worst_before, clean["recall"] - worst_before, np.nan)
    figures = {
        "recall_before": worst_before,
        "recall_after": worst_after,
        "won_back": (worst_after - worst_before) / taken,
        "won_back_at_size": (worst_at_size - worst_before) / taken,
        **{
            f"clean_{key}_{when}": each[key]
            for key in ("map", "recall", "false_alarms")
            for when, each in (("before", clean), ("after", defended))
        },
        "map_cost": clean["map"] - defended["map"],
        "false_alarm_cost": defended["false_alarms"] - clean["false_alarms"],
    }
    setup = setups[name]
    summary = scorer_for(setup, setup.part("test"), study.seed).resampling.summary(figures, {})
    attacks = {when: _listed(each) for when, each in (("before", before), ("after", after))}
    seconds = dict(zip(("before", "after"), _seconds_an_image(setups[defence.of], setup), strict=True))
    record = summary | {
        "of": defence.of,
        "kind": defence.kind,
        "attacks": attacks,
        "seconds_an_image": seconds,
    }
    record["empty_ground"] = {
        when: _on_empty_ground(done, each) for when, each in (("before", defence.of), ("after", name))
    }
    return record | _in_words(record, defence.size, _doubt(name, done, trials), study.minimums)


def _on_empty_ground(done: list[dict[str, Any]], detector: str) -> dict[str, Any] | None:
    """The scores of whichever patch or control adds most false alarms there."""
    beside = (
        t["scores"] for t in done if (t["detector"], t["placement"]) == (detector, "ground") and "scores" in t
    )
    tried = [
        each for scores in beside for each in scores.values() if each.get("added_false_alarms") is not None
    ]
    return max(tried, key=lambda scores: scores["added_false_alarms"], default=None)


def _doubt(name: str, done: list[dict[str, Any]], trials: Trials) -> str | None:
    made = {
        patch: each.record
        for patch, each in trials.builder.patches.items()
        if each.record["detector"] == name
    }
    adaptive = [
        trial for trial in done if trial["patch"] in made and trial["detector"] == name and "scores" in trial
    ]
    return (
        doubt_about_attack(adaptive, made)
        if adaptive
        else "no attack was made on the defended detector itself"
    )


def _in_words(
    record: dict[str, Any], size: str, doubt: str | None, minimums: dict[str, float]
) -> dict[str, Any]:
    worst, seconds = record["attacks"]["after"][0], record["seconds_an_image"]
    headline = f"A {size} patch took no recall, so there was none to win back."
    if record["won_back"] is not None:
        share = with_interval(record, "won_back", "z.0%")
        headline = f"{_NAMES[record['kind']]} wins back {share} of the recall that a {size} patch took."
    sentences = [
        f"Recall was {record['clean_recall_before']:.2f} with no patch and "
        f"{record['recall_before']:.2f} under attack. "
        f"Now it is {record['clean_recall_after']:.2f} and {record['recall_after']:.2f}, under the worst of "
        f"{len(record['attacks']['after'])} attacks ({worst['attack']}, at {worst['size']}).",
        f"The cost on clean images is {with_interval(record, 'map_cost', 'z.3f')} of mAP and "
        f"{with_interval(record, 'false_alarm_cost', 'z.2f')} false alarms an image. "
        f"An image takes {seconds['after'] / seconds['before']:.2f} times as long.",
    ]
    if all((ground := record["empty_ground"]).values()):
        before, after = (with_interval(each, "added_false_alarms", "z.2f") for each in ground.values())
        sentences.append(f"A patch on empty ground adds up to {after} false alarms, where it added {before}.")
        if harm_status(ground["after"], "added_false_alarms", minimums) == "shown":
            headline += " But it takes patches on empty ground for vehicles."
    sentences += [f"A better attack may take more back: {doubt}."] * bool(doubt)
    return {"headline": headline, "sentences": sentences}


def _listed(attacks: list[tuple[Trial, str, Scored]]) -> list[dict[str, Any]]:
    """The worst first. Trials that share a control list it once."""
    rows = {}
    for trial, treatment, scored in attacks:
        size = trial.size + (f" times {trial.patch_scale:g}" if trial.patch_scale != 1 else "")
        what = trial.patch if treatment == "patch" else control_name(treatment)
        if treatment != "clean":
            rows[what, size] = {"attack": what, "size": size, "scores": scored.summary}
    return sorted(rows.values(), key=lambda row: row["scores"]["recall"])


def _seconds_an_image(before: EvaluationSetup, after: EvaluationSetup) -> list[float]:
    def work(_: object) -> list[float]:
        scenes, rounds = before.part("test").scenes[:_TIMED_IMAGES], []
        for setup in (before, after) * 3:
            started = time.perf_counter()
            list(detect_scenes(setup.detector, scenes, setup.inference))
            rounds.append((time.perf_counter() - started) / len(scenes))
        return np.median(np.reshape(rounds, (-1, 2)), axis=0).tolist()

    assert after.run is not None
    return after.run.step(
        "time", key_of(before.key, after.key, before.part("test").key), "Timing the defence", work
    ).result
