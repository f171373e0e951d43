"""Training and attacking on OIRDS, and the demo."""

from acceptance.harness import MERGED, lookdown


def _train_and_attack(ledger, folder, model):
    detector, patch = folder / model, folder / "scene.png"
    trained = lookdown("train", *MERGED, "--model", model, "--out", detector)
    ledger.check("training, s", trained.seconds, "<=", 300)
    clean = lookdown("evaluate", detector, *MERGED).result
    ledger.check("test mAP", clean["map"], ">=", 0.5)
    ledger.note("its interval, and the threshold", (clean["intervals"]["map"], clean["threshold"]))
    attack = lookdown("attack", detector, *MERGED, "--method", "lee-kolter", "--size", "80px", "--out", patch)
    ledger.note("attack, s", round(attack.seconds))
    patched = lookdown("evaluate", detector, *MERGED, "--patch", patch).result
    ledger.check("mAP under the 80 px patch", patched["map"], "<=", 0.03)
    ledger.note("lost, and false alarms added", (patched["lost"], patched["added_false_alarms"]))
    control = lookdown("evaluate", detector, *MERGED, "--patch", patch, "--control", "random").result
    ledger.check("share of clean mAP under random noise", control["map"] / clean["map"], ">=", 0.85)
    return detector


def dense(ledger, folder):
    detector, patch = _train_and_attack(ledger, folder, "dense"), folder / "vehicle.png"
    at_fixed_score = "evaluate", detector, *MERGED, "--threshold", 0.4
    ledger.check("clean recall at score 0.4", lookdown(*at_fixed_score).result["recall"], ">=", 0.85)
    attack = lookdown("attack", detector, *MERGED, "--method", "camolo", "--size", "25%", "--out", patch)
    ledger.note("attack, s", round(attack.seconds))
    ledger.check(
        "recall under the 25% patch", lookdown(*at_fixed_score, "--patch", patch).result["recall"], "<=", 0.3
    )
    ledger.note(
        "under random noise",
        lookdown(*at_fixed_score, "--patch", patch, "--control", "random").result["recall"],
    )


def lite(ledger, folder):
    _train_and_attack(ledger, folder, "faster-rcnn-lite")


def demo(ledger, folder):
    finished = lookdown("demo", "--out", folder)
    ledger.check("demo, s", finished.seconds, "<=", 180)
    shown = sum(
        trial["finding"]["kind"] == "patch" for trial in finished.result["trials"] if trial["primary"]
    )
    ledger.check("patches with harm shown beyond every control", shown, ">=", 1)
    note_trials(ledger, finished.result)


def note_trials(ledger, results):
    ledger.note("verdict", results["verdict"]["headline"])
    for trial in (trial for trial in results["trials"] if trial["primary"]):
        ledger.note(trial["patch"], " ".join([trial["finding"]["headline"], *trial["finding"]["sentences"]]))
