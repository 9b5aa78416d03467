"""Who waits for whom in a stall."""

from leaklab.recording.records import ThreadState
from leaklab.recording.wait_graph import deadlocked, follow_waits


def threads(*blocked_by):
    return [ThreadState(f"t{index}", [], "", blocked_by=other) for index, other in enumerate(blocked_by)]


def test_a_chain_ends_at_a_thread_that_waits_for_nobody():
    assert follow_waits(threads(2, None, 1), 0) == ([0, 2, 1], None)
    assert deadlocked(threads(2, None, 1)) == []


def test_a_deadlock_leaves_out_the_threads_that_only_wait_for_it():
    stalled = threads(None, 2, 3, 2)
    assert follow_waits(stalled, 1) == ([1, 2, 3], 2)
    assert [thread.name for thread in deadlocked(stalled)] == ["t2", "t3"]
