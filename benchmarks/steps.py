"""The seconds from each step of a real attack to the next, in a process of its own, through either door."""

import json
import statistics
import sys
import time
from contextlib import redirect_stdout

import numpy as np

from acceptance.harness import python

WAYS = {"api": "API", "cli": "command line"}


def timed_attack(way, detector, data, out, float32=False, **settings):
    """The median seconds of a step, and the finished process."""
    request = [way, str(detector), str(data), float32, settings | {"out": str(out), "overwrite": True}]
    finished = python("-m", "benchmarks.steps", json.dumps(request))
    return statistics.median(finished.result), finished


def _attack(way, detector, data, float32, settings):
    import lookdown
    from lookdown.attacks import loop, victim
    from lookdown.cli import main

    starts, take_step = [], loop.take_step

    def noted(*arguments):
        starts.append(time.perf_counter())
        return take_step(*arguments)

    loop.take_step = noted
    if float32:
        victim.fast_at_bfloat16 = lambda device: False
    if way == "api":
        lookdown.attack(detector, data, **settings)
    else:
        flags = [f"--{k.replace('_', '-')}" + ("" if v is True else f"={v}") for k, v in settings.items()]
        main(["attack", detector, data, *flags])
    return np.diff(starts).tolist()


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        seconds = _attack(*json.loads(sys.argv[1]))
    print(json.dumps(seconds))
