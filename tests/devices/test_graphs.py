"""A graph is used only where it gives the plain result."""

import gc
import itertools
import re
import weakref

import pytest
import torch

from lookdown.acceleration.graphs import Replayer
from lookdown.runs.devices import to_device


def run(replayer, work, gpu, calls=8, length=3):
    """What the work gives for a tensor of zeros, then one of ones, and so on."""
    results = [replayer.run(work, torch.full((length,), float(n), device=gpu)) for n in range(calls)]
    return [result.sum().item() / length for result in results]


def doubled(values):
    return 2 * values


def test_each_shape_has_its_own_graph_and_no_replay_spoils_an_earlier_result(gpu, said):
    replayer = Replayer(torch.device(gpu))
    with replayer.replaying():
        for length in (3, 5, 3):
            assert run(replayer, doubled, gpu, length=length) == [2 * n for n in range(8)]
    assert replayer.replays == 3 + 3 + 8 and said == []


UNFIT = {
    "reads a value": lambda values: values + values[0].item(),
    "indexes by a mask": lambda values: 2 * values[values >= 0],
    "makes a constant": lambda values: values * values.new_tensor([2, 2, 2]),
    "sends without waiting": lambda values: values * to_device([2, 2, 2], values),
}


@pytest.mark.parametrize("fault", UNFIT)
def test_work_that_cannot_be_recorded_is_never_captured(fault, gpu, said, monkeypatch):
    monkeypatch.setattr(torch.cuda, "graph", lambda *_, **__: pytest.fail("A capture was begun."))
    replayer = Replayer(torch.device(gpu))
    with replayer.replaying():
        assert run(replayer, UNFIT[fault], gpu, calls=3) == [0, 2, 4]
        assert not replayer.active and said == []
    assert re.search("synchroniz|reads from the CPU", replayer.refusal)
    assert torch.cuda.get_sync_debug_mode() == 0


def test_a_number_that_is_frozen_into_the_graph_fails_the_check(gpu, said):
    counter = itertools.count(1)
    replayer = Replayer(torch.device(gpu))
    with replayer.replaying():
        results = run(replayer, lambda values: values + next(counter), gpu, calls=4)
        assert not replayer.active and "DisagreementError" in said[0]
    # The rehearsal and the recording each took a number too.
    assert results == [0 + 1, 1 + 2, 2 + 3, 3 + 6]


def test_a_graph_keeps_what_a_cache_drops_until_its_block_ends(gpu):
    cache = {"gain": torch.full((3,), 2.0, device=gpu)}
    gain = weakref.ref(cache["gain"])
    replayer = Replayer(torch.device(gpu))
    with replayer.replaying():
        run(replayer, lambda values: values * cache["gain"], gpu)
        cache.clear()
        gc.collect()
        assert gain() is not None
    gc.collect()
    assert gain() is None
