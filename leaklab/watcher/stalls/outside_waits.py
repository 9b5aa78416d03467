"""Whether a job whose steps have stopped waits for the world outside. Such a job is never ended."""

from __future__ import annotations

import enum
import os
import threading
from collections.abc import Iterable

from leaklab.recording.records import ThreadState, Wait
from leaklab.recording.wait_graph import follow_waits
from leaklab.system.idleness import AWAITED, OUTSIDE, ProcessTree
from leaklab.watcher.cpython import frames, hidden_thread, versions
from leaklab.watcher.stalls import waits

# The waits that a healthy program may stay in for any length of time.
INTENDED: tuple[Wait, ...] = (*AWAITED, "person")

_FOR_ANOTHER_THREAD: tuple[Wait, ...] = ("queue", "event", "future", "join", "poll", "spin")


class Awaited(enum.Enum):
    """What a job that makes no steps is waiting for."""

    IDLE = enum.auto()  # For its input, for requests or for a person: no stall.
    OUTSIDE = enum.auto()  # Perhaps for those, and perhaps for an answer that never comes.
    STUCK = enum.auto()  # For a part of itself.


def judge(states: dict[int, ThreadState], started: Iterable[threading.Thread], something_failed: bool) -> Awaited:
    """Decide what the job is waiting for, and add to `states` what the system tells of their waits.

    `states` are the threads that run the user's code, and `started` those that the user's lines
    started. Others, such as a notebook kernel's, say nothing.
    """
    job = ProcessTree(os.getpid())
    _ask_the_system(job, states)
    threads = list(states.values())
    path, _ = follow_waits(threads, 0)
    last_wait = threads[path[-1]].wait  # Of the thread that the steps wait for in the end.
    if last_wait in INTENDED or any(thread.main and thread.wait in INTENDED for thread in threads):
        return Awaited.IDLE
    if last_wait == "lock":
        return Awaited.STUCK

    of_the_user = {thread.wait for thread in threads}
    of_helpers = {_wait_of_a_helper(job, thread) for thread in started if thread.ident not in states}
    if last_wait == "process" and job.descendants:
        of_each_child = [job.waits_of_process(pid).intersection(INTENDED) for pid in job.descendants]
        if all(of_each_child) and not something_failed:
            return Awaited.IDLE
        of_helpers.update(*of_each_child)

    of_feeders = of_the_user
    # A thread that only runs a library's server may feed a Python queue. Beside TensorFlow it more
    # likely shows charts.
    if last_wait in _FOR_ANOTHER_THREAD:
        of_feeders = of_the_user | of_helpers
    if of_feeders.intersection(INTENDED) and not something_failed:
        return Awaited.IDLE
    if any(map(_polls_for_input, threads)) or (of_the_user | of_helpers).intersection((*INTENDED, OUTSIDE)):
        return Awaited.OUTSIDE
    return Awaited.STUCK


def _polls_for_input(thread: ThreadState) -> bool:
    return bool(thread.asks_outside and (thread.holds_up or thread.feeds))


def _ask_the_system(job: ProcessTree, states: dict[int, ThreadState]) -> None:
    """Replace what the stacks suggest by what the threads' system calls show."""
    native_ids = {thread.ident: versions.native_id_of(thread) for thread in threading.enumerate()}
    for ident, state in states.items():
        if ident in native_ids:
            found = {job.wait_of(os.getpid(), native_ids[ident])}
        else:
            # One of TensorFlow's, which runs a generator. Which of the unlisted it is, Python does not tell.
            found = job.direct_waits(os.getpid(), but=set(native_ids.values()))
        awaited = found.intersection(AWAITED)
        if awaited and state.wait != "person":
            state.wait = awaited.pop()
        elif OUTSIDE in found and _may_be_on_the_network(state):
            state.wait = OUTSIDE


def _may_be_on_the_network(state: ThreadState) -> bool:
    """Whether a thread's stack allows that. multiprocessing's connections are sockets within the job."""
    return state.wait in (None, "pipe") and not state.inside.startswith("connection.py")


def _wait_of_a_helper(job: ProcessTree, thread: threading.Thread) -> Wait | None:
    """Return the wait of a thread that runs none of the user's code, such as `server.serve_forever`."""
    top = frames.stack_of(thread.ident or 0)
    if top is None or not thread.is_alive() or thread.ident in hidden_thread.running:
        return None
    known = waits.library_wait(top)
    if known is not None:  # A pool's own threads wait on sockets within the job.
        return known
    found = job.wait_of(os.getpid(), versions.native_id_of(thread))
    if found in AWAITED:
        return found
    return None
