"""Help and usage errors, beside a Python that does nothing and one that imports torch."""

import subprocess
import sys
from functools import partial

from acceptance.harness import medians_in_turn

TARGET_S = 0.3
HELP = ["--help", "audit --help", "attack --help"]
# With what the message must say.
MISTAKES = {
    "audit model": "DATA",
    "audit model data --bogus": "--bogus",
    "audit model data --batch many": "--batch",
    "audit model data --threshold 7": "0 to 1",
    "audit model data --print-size 40": "--print-size",
    "audit model data --effort huge": "thorough",
    "attack model data --out p.png --method other": "camolo",
    "train data --out model --model other": "yolt",
    "audti": "audit",
}


def measure(ledger, folder):
    def run(code, *arguments):
        finished = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
        assert finished.returncode == code, finished.stderr

    beside = {code: partial(run, 0, "-c", code) for code in ("pass", "import lookdown", "import torch")}
    ours = {
        line: partial(run, 0 if line in HELP else 2, "-m", "lookdown", *line.split())
        for line in [*HELP, *MISTAKES]
    }
    seconds = medians_in_turn(beside | ours)
    for code in beside:
        ledger.note(f"python -c '{code}', s", round(seconds[code], 3))
    for line in ours:
        ledger.check(f"lookdown {line}, s", seconds[line], "<=", TARGET_S)
