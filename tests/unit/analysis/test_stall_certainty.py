"""A stall's culprit is stated as fact only where nothing else could be it."""

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording
from tests.support import made_up


def line(number):
    return Site(made_up.STEP_SITE.file, number)


def thread(number, wait, **fields):
    return records.ThreadState(f"thread-{number}", [line(number)], "train.py:work", wait, **fields)


def ended(number, **fields):
    return records.EndedThread(f"thread-{number}", group=1, runs=line(number), feeds=True, **fields)


STEPS = thread(9, "queue")
RING = [thread(20, "lock", lock="a", blocked_by=2), thread(30, "lock", lock="b", blocked_by=1)]


@pytest.mark.parametrize(
    ("stall", "certainty"),
    [
        ({"threads": [STEPS]}, "possible"),
        ({"threads": [STEPS], "ended": [ended(20, error="ValueError")]}, "measured"),
        ({"threads": [STEPS], "ended": [ended(20), ended(20)]}, "measured"),
        ({"threads": [STEPS], "ended": [ended(20), ended(30)]}, "possible"),
        ({"threads": [STEPS], "ended": [ended(20)], "outside": True}, "possible"),
        ({"threads": [STEPS, thread(30, "sleep", feeds=True)], "ended": [ended(20)]}, "possible"),
        ({"threads": [STEPS, thread(20, "pipe", feeds=True)]}, "measured"),
        ({"threads": [STEPS, thread(20, "pipe", feeds=True), thread(30, "pipe", feeds=True)]}, "possible"),
        ({"threads": [thread(9, "join", blocked_by=1), *RING]}, "measured"),
        ({"threads": [STEPS, *RING]}, "possible"),
    ],
)
def test_the_certainty_of_a_stall(stall, certainty):
    samples = [made_up.sample(step) for step in range(1, 30)]
    stalled = [made_up.step_clock(), *samples, records.Stall(idle=30, cpu=0, t=40, **stall)]
    recording = Recording(made_up.recording().header).with_records(stalled)

    top = diagnose(recording).result.findings[0]

    assert top.certainty == certainty
    assert ("may be" in top.summary or "not found" in top.summary) == (certainty == "possible")
