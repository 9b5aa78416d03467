"""Which worker is blamed for a stall, from where each stands."""

import pytest

from leaklab.analysis.diagnose import diagnose
from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.recording.contents import Recording
from tests.support import made_up

FIT = 9


def thread(line, wait, **fields):
    return records.ThreadState("MainThread", [Site(made_up.STEP_SITE.file, line)], "train.py:load", wait, **fields)


def worker(pid, line, wait, **fields):
    return records.Still([thread(line, wait, main=True)], pid=pid, **fields)


def top_finding(*workers):
    samples = [made_up.sample(step) for step in range(1, 30)]
    stall = records.Stall(idle=30, cpu=0, t=40, threads=[thread(FIT, "iterator")])
    recording = Recording(made_up.recording().header).with_records([made_up.step_clock(), *samples, stall, *workers])
    return diagnose(recording).result.findings[0]


@pytest.mark.parametrize(
    ("workers", "line", "certainty"),
    [
        ([worker(1, 20, "queue"), worker(2, 30, "pipe")], 30, "measured"),
        ([worker(1, 30, "pipe"), worker(2, 30, "pipe")], 30, "measured"),
        ([worker(1, 20, "pipe"), worker(2, 30, "pipe")], 20, "possible"),
        ([worker(1, 20, "queue")], FIT, "possible"),
        ([worker(1, 30, "pipe"), records.Still(pid=1)], FIT, "possible"),
    ],
)
def test_a_worker_that_is_idle_or_has_moved_on_is_not_blamed(workers, line, certainty):
    top = top_finding(*workers)

    assert (top.line, top.certainty) == (line, certainty)


@pytest.mark.parametrize(
    ("wait", "forked_late", "is_blamed"), [("function", True, True), ("function", False, False), ("pipe", True, False)]
)
def test_a_late_fork_is_blamed_only_for_a_wait_inside_tensorflow(wait, forked_late, is_blamed):
    top = top_finding(worker(1, 30, wait, forked_late=forked_late))

    assert ("after TensorFlow had started" in top.summary) == is_blamed
    assert ("spawn" in top.fix) == is_blamed
