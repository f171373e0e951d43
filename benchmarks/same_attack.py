"""Patches from the fast copy do as much damage as those from the plain model, over several seeds."""

import numpy as np

import lookdown
from acceptance.harness import OIRDS, trained_on_oirds

SEEDS, STEPS = range(4), 300
CASES = (("faster-rcnn-lite", "lee-kolter", "map"), ("dense", "camolo", "recall"))


def measure(ledger, folder):
    for model, method, figure in CASES:
        detector, left = lookdown.load_detector(trained_on_oirds(model)), {True: [], False: []}
        for tuned, figures in left.items():
            for seed in SEEDS:
                how = {"out": folder / f"{method}-{tuned}-{seed}.png", "seed": seed, "tuned": tuned}
                lookdown.attack(detector, OIRDS, method=method, steps=STEPS, merge_classes=True, **how)
                figures.append(
                    lookdown.evaluate(detector, OIRDS, patch=how["out"], merge_classes=True)[figure]
                )
            ledger.note(f"{model}, {'fast' if tuned else 'plain'}: {figure}", np.round(figures, 3).tolist())
        fast, plain = np.array(list(left.values()))
        error = np.sqrt((fast.var(ddof=1) + plain.var(ddof=1)) / len(SEEDS))
        ledger.check("fast less plain, in standard errors", (fast.mean() - plain.mean()) / error, "<=", 2)
