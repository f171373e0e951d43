"""Budgets that make an audit or a hardening take seconds."""

import json
from contextlib import contextmanager

import pytest

from lookdown.attacks.settings import Attack
from lookdown.studies.effort import Effort

TINY = Effort(
    search_steps=2,
    scene_steps=2,
    train_images=4,
    validation_images=2,
    test_images=6,
    sweep_images=2,
    training_steps=2,
    passes=0,
    best_frame_steps=0,
    rounds=1,
    stand_ins=(),
    ladder=(),
    ranges=(),
    demo_images=24,
    demo_training_steps=40,
)


def tiny(**changes):
    return Effort(**dict(TINY) | changes)


def write_effort(folder, effort=TINY):
    """A file for `--effort`. JSON's numbers and lists are TOML's too."""
    path = folder / "effort.toml"
    fields = effort.model_dump(mode="json", exclude_none=True)
    path.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in fields.items()))
    return path


@contextmanager
def ranking_few_paints():
    """Studies rank only the eight corners of the colour cube, and on too few windows to be worth packing.

    The full ranking takes nearly half of a tiny study.
    """
    laid_as = Attack.laid_as
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("lookdown.attacks.without_gradients._PAINT_ROUNDS", ((8, 16),))
        patched.setattr(
            Attack, "laid_as", lambda *given, **more: laid_as(*given, **more).model_copy(update={"steps": 16})
        )
        yield
