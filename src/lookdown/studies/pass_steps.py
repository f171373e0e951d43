"""Flying whole passes over a print and its control, after a try at making the print better for passes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from lookdown.evaluation.setup import EvaluationSetup
from lookdown.evaluation.treatment import Treatment
from lookdown.passes.scoring import score_passes
from lookdown.results.passes import Passes
from lookdown.results.trials import PATCH
from lookdown.runs.processes import do_all
from lookdown.studies.patch_steps import PatchBuilder
from lookdown.studies.tasks import process_count

_RIVAL_IN_VALIDATION = "the rival print in validation"
_PRINT_IN_VALIDATION = "the print in validation"


class Flown(NamedTuple):
    """What whole test passes showed."""

    passes: dict[str, Passes]
    """By treatment."""
    other_print: str | None
    """The file in the run folder, if a print that was made for passes was flown in place of the study's."""


def fly(
    builder: PatchBuilder,
    name: str,
    setup: EvaluationSetup,
    printed: Treatment,
    covers: dict[str, Treatment],
) -> Flown:
    """A rival print is carried on against each target's best frame. It is flown if validation prefers it."""
    study, run = builder.study, builder.attacker.run
    assert study.passes is not None
    score = partial(score_passes, setup, settings=study.passes)
    make_rival = partial(builder.against_best_frames, name, study.best_frame_steps)

    tasks: dict[str, Callable[[], Passes]] = {}
    if study.best_frame_steps and not study.patches[name].file:
        tasks[_RIVAL_IN_VALIDATION] = lambda: score("validation", replace(printed, patch=make_rival().patch))
        tasks[_PRINT_IN_VALIDATION] = partial(score, "validation", printed)
    else:
        tasks[PATCH] = partial(score, "test", printed)
    tasks |= {cover_name: partial(score, "test", cover) for cover_name, cover in covers.items()}
    processes = process_count(builder.inputs)
    flown = do_all(dict.fromkeys(tasks, ()), lambda task: tasks[task](), run, processes, "Whole passes")
    if PATCH in flown:
        return Flown(flown, None)

    other_print = None
    lost_to_rival = flown.pop(_RIVAL_IN_VALIDATION).lost_in_a_pass or 0
    if lost_to_rival > (flown.pop(_PRINT_IN_VALIDATION).lost_in_a_pass or 0):
        better = make_rival()
        printed = replace(printed, patch=better.patch)
        other_print = better.file.relative_to(run.path).as_posix()
    return Flown({PATCH: score("test", printed), **flown}, other_print)
