"""The three defences of `dense` on OIRDS, each attacked again."""

from acceptance.harness import MERGED, lookdown, trained_on_oirds, with_interval


def _harden(ledger, folder, defence):
    """At the detector's own threshold, and then at score 0.4, which reuses the training."""
    command = "harden", trained_on_oirds(), *MERGED, "--defence", defence, "--out", folder
    runs = {"its own threshold": lookdown(*command), "score 0.4": lookdown(*command, "--threshold", 0.4)}
    for at, finished in runs.items():
        record = finished.result["defences"]["defended"]
        ledger.note(f"at {at}", " ".join([record["headline"], *record["sentences"]]))
        ledger.note("won back at 25% alone", with_interval(record, "won_back_at_size"))
        for trial in finished.result["trials"]:
            if trial["placement"] == "ground":
                ledger.note(
                    f"{trial['patch']} on empty ground, {trial['detector']}",
                    with_interval(trial["scores"]["patch"], "added_false_alarms"),
                )
            for found in trial["patch_finding"].values():
                ledger.note(f"{trial['patch']}: share that raises the alarm", with_interval(found, "found"))
    return runs["its own threshold"].seconds, record


def finetune(ledger, folder):
    seconds, record = _harden(ledger, folder, "finetune")
    ledger.check("minutes", seconds / 60, "<=", 15)
    ledger.check("share of recall won back at score 0.4", record["won_back"], ">=", 0.8)
    ledger.check("clean mAP given up", record["map_cost"], "<=", 0.02)


def guard(ledger, folder):
    _harden(ledger, folder, "guard")


def smoothing(ledger, folder):
    _harden(ledger, folder, "smoothing")
