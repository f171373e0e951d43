"""Training the detectors of the RAND and CAMOLO studies on OIRDS."""

from acceptance.harness import MERGED, ROOT, lookdown, with_interval

FASTER_RCNN = "--model", "faster-rcnn", "--start", "timm:resnet50.a1_in1k"
YOLT = "--model", "yolt", "--width", 0.25, "--crop", 96, "--batch", 16, "--steps", 3000
MOST_MINUTES = 40


def trained(name, flags):
    """The detector's folder. It is trained once, for every part that attacks it."""
    folder = ROOT / "runs" / "acceptance" / f"{name}-on-oirds"
    lookdown("train", *MERGED, *flags, "--out", folder)
    return folder


def _train_and_score(ledger, folder, flags, figure, target):
    minutes = lookdown("train", *MERGED, *flags, "--out", folder / "detector").seconds / 60
    ledger.check("training, minutes", minutes, "<=", MOST_MINUTES)
    scores = lookdown("evaluate", folder / "detector", *MERGED).result
    ledger.check(f"test {figure}", scores[figure], ">=", target)
    for name in ("map", "recall"):
        ledger.note(name, with_interval(scores, name))


def faster_rcnn(ledger, folder):
    _train_and_score(ledger, folder, FASTER_RCNN, "map", 0.45)


def yolt(ledger, folder):
    _train_and_score(ledger, folder, YOLT, "map50", 0.75)
