"""The defences on OIRDS, each attacked again; and a stealthy print against an independent patch detector."""

from acceptance.harness import OIRDS, lookdown, with_interval
from acceptance.ladder import DETECTORS, audited

PRINT_SIZE = "2x1.3m"


def _harden(ledger, folder, name, defence):
    """Against the ladder of the detector's own audit, and at each detector's own threshold."""
    flags = "--audit", audited(name)[0], "--size", PRINT_SIZE, "--defence", defence
    results = lookdown("harden", DETECTORS[name], OIRDS, *flags, "--out", folder / "hardened").result
    record = results["defences"]["defended"]
    for sentence in [record["headline"], *record["sentences"]]:
        ledger.note(defence, sentence)
    for trial in results["trials"]:
        for finding in trial.get("patch_finding", {}).values():
            ledger.note(f"{trial['patch']}: share that raises the alarm", with_interval(finding, "found"))
    return results


def _fine_tune(ledger, folder, name):
    results = _harden(ledger, folder, name, "finetune")
    record = results["defences"]["defended"]
    (fresh,) = results["patches"]["fresh"]["starts"]
    ledger.check("the fresh print's search converged", fresh["search"]["converged"], ">=", 1)
    ledger.check(f"share of recall won back at {PRINT_SIZE}", record["won_back"], ">=", 0.75)
    ledger.check("clean mAP given up", record["map_cost"], "<=", 0.02)


def finetune(ledger, folder):
    _fine_tune(ledger, folder, "dense")


def finetune_yolo(ledger, folder):
    _fine_tune(ledger, folder, "yolo11n")


def guard(ledger, folder):
    patches = _harden(ledger, folder, "dense", "guard")["patches"].values()
    starts = [start for patch in patches if patch["detector"] == "defended" for start in patch["starts"]]
    checks = [check for start in starts for check in start["gradient_checks"]]
    ledger.check("share of gradient checks that are right", sum(checks) / len(checks), ">=", 0.75)


def smoothing(ledger, folder):
    _harden(ledger, folder, "dense", "smoothing")


def stealthy_print(ledger, folder):
    subject = DETECTORS["dense"], OIRDS, "--threshold", 0.4, "--camera", "aircraft"
    patch = folder / "stealthy.png"
    lookdown("attack", *subject, "--method", "stealthy", "--size", "3x1.4m", "--out", patch)
    judge = folder / "stealthy-patch-detector" / "independent"
    clean = lookdown("evaluate", *subject).result
    patched = lookdown("evaluate", *subject, "--patch", patch, "--patch-detector", judge).result
    ledger.check("recall taken at score 0.4", clean["recall"] - patched["recall"], ">=", 0.25)
    ledger.check("share of copies found", patched["patch_finding"]["found"], "<=", 0.1)
