"""When a long validation is warned of. The time is made up, and the loops are this file's."""

import itertools

import pytest

from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.stalls.endless_validation import EndlessValidation
from leaklab.watcher.steps.clocks import Clocks
from tests.support.fake_clock import FakeClock


class Job:
    """It has trained for 100 steps of a second each."""

    def __init__(self):
        self.time = FakeClock()
        self.written = []
        recorder = Recorder(self.written.append, now=self.time)
        clocks = Clocks(recorder, lambda clock: None, self.time)
        self.watch = EndlessValidation(recorder, clocks)
        training = clocks.register(1, records.Clock(0, "function", "train", phase="train"))
        self.validation = clocks.register(2, records.Clock(0, "function", "validate"))
        for _ in range(100):
            self.time.advance(1)
            training.tick()

    def validate(self, batches):
        for _ in batches:
            self.time.advance(1)
            self.validation.tick()
            self.watch.poll(patience=60)
        return [line["text"] for line in self.written if line["r"] == "note"]


def generated(count):
    yield from itertools.repeat(0, count)


@pytest.mark.parametrize(("batches", "warnings"), [(generated(1000), 1), (generated(250), 0), ([0] * 1000, 0)])
def test_only_a_long_one_with_no_end_in_sight_is_warned_of_and_once(batches, warnings):
    notes = Job().validate(batches)

    assert len(notes) == warnings
    assert all("after 100 steps of training. Its input is a generator" in note for note in notes)
