"""What a census says of the room that holders have left, and of the numbers beside them."""

import argparse
import math
import mmap
import os
import threading

import numpy as np
import pytest

from leaklab.model.units import MB
from leaklab.system import pages
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.heap import census, roots, weighing
from leaklab.watcher.heap.holders import Root

needs_pagemap = pytest.mark.skipif(not os.access("/proc/self/pagemap", os.R_OK), reason="the system has no pagemap")
HUGE_PAGES = 5 * MB  # One at each end of what is written may be only partly used.


@pytest.fixture
def take(monkeypatch):
    """Takes one census after another, from the given names alone."""
    monkeypatch.setattr(census, "_WALK_SECONDS", 60)
    taker = census.CensusTaker(Recorder(lambda _: None), {}, {})

    def take(**named):
        monkeypatch.setattr(roots, "tiers", lambda *_: [[Root(name, value) for name, value in named.items()]])
        return taker.take(threading.get_ident(), deep=False)

    return take


class Memory:
    warm_up = 50

    def __init__(self):
        self.capacity = 1e5
        self.most_bytes = math.inf
        self.options = argparse.Namespace(size=700, rate=0.5)
        self.items = [np.ones(2000) for _ in range(20)]

    @property
    def trap(self):
        raise AssertionError("The program's code was run.")


def test_numbers_are_read_beside_a_container_that_has_grown_longer(take):
    named = {"memory": Memory(), "LIMIT": 9, "config": {"size": 80}, "is_on": True}
    assert take(**named).numbers == take(**named).numbers == {}

    named["memory"].items.append(np.ones(2000))

    assert take(**named).numbers == {
        "memory.capacity": 100_000,
        "memory.most_bytes": 0,
        "memory.warm_up": 50,
        "memory.options.size": 700,
        "LIMIT": 9,
        'config["size"]': 80,
    }


@pytest.mark.parametrize(
    "make",
    [lambda: [None] * 1000, lambda: [0] * 100_000, lambda: np.empty(100_000, object)],
    ids=["short", "long", "array"],
)
def test_a_store_of_fixed_length_is_sized_by_its_filled_slots(take, make):
    store = make()
    for slot in range(100):
        store[slot] = {"frame": np.ones(10_000, np.float32), "action": np.ones(2, np.int64)}

    (record,) = take(store=store).holders

    assert (record.slots, record.filled, record.dtype) == (len(store), 100, "float32")
    assert record.bytes - 8 * len(store) == pytest.approx(4 * MB, rel=0.1)


def test_empty_slots_weigh_nothing():
    store = [None] * 100_000
    store[:100] = [bytes(10_000) for _ in range(100)]

    assert weighing.freed_by_emptying(store) == pytest.approx(MB, rel=0.05)


@needs_pagemap
@pytest.mark.parametrize("allocated", [50 * MB, 600 * MB], ids=["read whole", "probed"])
def test_pages_that_were_only_read_are_unwritten(take, allocated):
    frames = np.zeros(allocated, np.uint8).reshape(-1, 1000)
    frames[:10_000] = 1
    assert not frames[20_000:40_000].any()

    (record,) = take(frames=frames).holders

    assert record.unwritten == pytest.approx(allocated - 10 * MB, abs=HUGE_PAGES)


@needs_pagemap
def test_scattered_pages_are_estimated():
    size = 32_768 * mmap.PAGESIZE
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as block:
        block.madvise(mmap.MADV_NOHUGEPAGE)
        block[:: 8 * mmap.PAGESIZE] = bytes([1]) * 4096
        address = np.frombuffer(block, np.uint8).ctypes.data

        assert pages.unwritten_bytes(address, size) == pytest.approx(size * 7 / 8, rel=0.06)


def test_a_mapped_file_is_no_array_that_waits_to_be_written(take, tmp_path):
    mapped = np.memmap(tmp_path / "frames", np.uint8, "w+", shape=20 * MB)

    assert [record.unwritten for record in take(mapped=mapped).holders if record.unwritten] == []
