"""Whether a job whose steps have stopped waits for the world outside. Such a job is never ended."""

from __future__ import annotations

import enum
import os
import threading
from collections.abc import Iterable

from leaklab.recording.lines import Record
from leaklab.recording.wait_graph import chain_from
from leaklab.system.idleness import AWAITED, OUTSIDE, Job
from leaklab.watcher.cpython import frames, hidden_thread
from leaklab.watcher.stalls import waits

MEANT = (*AWAITED, "person")

_FOR_ANOTHER_THREAD = ("queue", "event", "future", "join", "poll", "spin")


class Waiting(enum.Enum):
    IDLE = enum.auto()  # For its input, for requests or for a person: no stall.
    OUTSIDE = enum.auto()  # Perhaps for those, and perhaps for an answer that never comes.
    STUCK = enum.auto()  # For a part of itself.


def judge(states: dict[int, Record], started: Iterable[threading.Thread], something_failed: bool) -> Waiting:
    """`states` are the threads that run the user's code, and get what the system tells of their waits.

    `started` are the threads that the user's lines started. Others, such as a notebook kernel's, say nothing.
    """
    job = Job(os.getpid())
    _ask_the_system(job, states)
    threads = list(states.values())
    path, _ = chain_from(threads, 0)
    last = threads[path[-1]]  # The one that the steps wait for in the end.
    if last["wait"] in MEANT or any(thread["wait"] in MEANT for thread in threads if thread["main"]):
        return Waiting.IDLE
    if last["wait"] == "lock":
        return Waiting.STUCK
    of_the_user = {thread["wait"] for thread in threads}
    of_helpers = {_wait_of_a_helper(job, thread) for thread in started if thread.ident not in states}
    if last["wait"] == "process" and job.descendants:
        of_children = [job.waits_of_process(pid) for pid in job.descendants]
        if not something_failed and all(found.intersection(MEANT) for found in of_children):
            return Waiting.IDLE
        of_helpers.update(wait for found in of_children for wait in found if wait in MEANT)
    # A thread that only runs a library's server may feed a Python queue. Beside TensorFlow it more likely shows charts.
    feeders = of_the_user | (of_helpers if last["wait"] in _FOR_ANOTHER_THREAD else set())
    if feeders.intersection(MEANT) and not something_failed:
        return Waiting.IDLE
    polls_outside = any(thread.get("asks_outside") and (thread["holds_up"] or thread["feeds"]) for thread in threads)
    if polls_outside or (of_the_user | of_helpers).intersection((*MEANT, OUTSIDE)):
        return Waiting.OUTSIDE
    return Waiting.STUCK


def _ask_the_system(job: Job, states: dict[int, Record]) -> None:
    listed = {thread.ident: thread.native_id or 0 for thread in threading.enumerate()}
    for ident, state in states.items():
        if ident in listed:
            found = {job.wait_of(os.getpid(), listed[ident])}
        else:  # One of TensorFlow's, which runs a generator. Which of the unlisted it is, Python does not tell.
            found = job.direct_waits(os.getpid(), but=set(listed.values()))
        if awaited := found.intersection(AWAITED):
            state["wait"] = state["wait"] if state["wait"] == "person" else awaited.pop()
        elif OUTSIDE in found and state["wait"] in (None, "pipe") and not state["inside"].startswith("connection.py"):
            state["wait"] = OUTSIDE


def _wait_of_a_helper(job: Job, thread: threading.Thread) -> str | None:
    """Of a thread that runs none of the user's code, such as one that was given `server.serve_forever`."""
    top = frames.stack_of(thread.ident or 0)
    if top is None or not thread.is_alive() or thread.ident in hidden_thread.running:
        return None
    known = waits.library_wait(top)
    if known is not None:  # A pool's own threads wait on sockets within the job.
        return known
    found = job.wait_of(os.getpid(), thread.native_id or 0)
    return found if found in AWAITED else None
