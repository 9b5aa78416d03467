"""Plain loops are counted from their own variables. Here each loop polls the watcher itself."""

import ast
import threading

import pytest

from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.steps import ranks
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.steps.loop_counters import counter_of
from leaklab.watcher.steps.plain_loops import PlainLoops
from tests.support.fake_clock import FakeClock


@pytest.mark.parametrize(
    ("source", "counter"),
    [
        ("for i in range(n): pass", ("i", 0, 1)),
        ("for i in range(5, n, 32): pass", ("i", 5, 32)),
        ("for self.step in tqdm.tqdm(track(trange(9))): pass", ("self.step", 0, 1)),
        ("for i in itertools.count(1): pass", ("i", 1, 1)),
        ("for i, x in enumerate(data): pass", ("i", 0, 1)),
        ("for i, x in enumerate(data, start=1): pass", ("i", 1, 1)),
        ("while True: done += 1", ("done", 1, 1)),
        ("for i in range(first, n): done += 1", ("done", 1, 1)),
        ("for _ in range(n): pass", ("_", 0, 1)),
        ("for _ in range(n): [0 for _ in data]", None),
        ("for i in range(0, n, size): pass", None),
        ("for x in data: total += 2", None),
    ],
)
def test_the_counter_of_a_loop(source, counter):
    assert counter_of(ast.parse(source).body[0]) == counter


class Watcher:
    def __init__(self):
        self.time = FakeClock()
        recorder = Recorder(lambda line: None, without=["line-tracing"], now=self.time)
        self.clocks = Clocks(recorder, lambda clock: None, self.time)
        self._loops = PlainLoops(recorder, self.clocks)

    def poll(self):
        self.time.advance(0.05)
        self._loops.poll([threading.get_ident()])

    def counts(self):
        return [clock.count for clock in self.clocks.all() if clock.kind == "loop"]


def test_the_turns_between_polls_are_counted_too():
    watcher = Watcher()
    for offset in range(0, 3200, 32):
        if offset in (320, 640, 3168):
            watcher.poll()

    assert watcher.counts() == [100]


def test_the_runs_of_an_inner_loop_add_up_and_it_leads():
    watcher = Watcher()
    for _epoch in range(3):
        for step in range(100):
            if step % 10 == 9:
                watcher.poll()

    assert watcher.counts() == [300, 3]
    assert watcher.clocks.leader.count == 300


def test_a_loop_that_starts_over_between_most_polls_is_no_step():
    watcher = Watcher()
    for step in range(30):
        for row in range(10):
            if row == step * 7 % 10:
                watcher.poll()

    assert watcher.counts() == [30]


def test_no_loop_is_looked_for_while_a_hooked_clock_ticks():
    watcher = Watcher()
    hooked = watcher.clocks.register("train", records.Clock(0, "function", "train", rank=ranks.TRAINING))
    for _step in range(20):
        hooked.tick()
        watcher.poll()

    assert watcher.counts() == []
