"""Phrases about the threads of a stall."""

from __future__ import annotations

from leaklab.analysis.cause import at
from leaklab.model.result import place
from leaklab.model.site import Site
from leaklab.recording import records

MOST_THREADS = 6

_WAITS: dict[records.Wait | None, str] = {
    "iterator": "the dataset's next element",
    "tf-queue": "a TensorFlow queue",
    "function": "a TensorFlow op, most likely for its input",
    "session": "Session.run, most likely for a queue or an iterator",
    "queue": "an item of an empty queue",
    "full-queue": "room in a full queue",
    "join": "another thread to end",
    "event": "an event or a condition",
    "future": "a future",
    "process": "a child process",
    "pipe": "a read to return",
    "poll": "a condition that it polls",
    "spin": "a condition that it asks about without pause",
    "sleep": "a sleep to end",
    "person": "someone to answer",
    "requests": "requests",
    "input": "its input",
    "network": "another process or machine to send something",
    "gil": "the GIL",
}


def site_of(thread: records.ThreadState) -> Site | None:
    """Return the innermost line of the user's that a thread is on."""
    return next(iter(thread.stack), None)


def awaited_by(thread: records.ThreadState) -> str:
    """Return what a thread waits for, such as `room in a full queue`."""
    if thread.lock:
        return thread.lock
    if thread.wait in _WAITS:
        return _WAITS[thread.wait]
    site = site_of(thread)
    innermost_file = thread.inside.partition(":")[0]
    if site and place(site.file, None) == innermost_file:
        return "a call that does not return"
    return f"something inside {thread.inside}"


def state_of(thread: records.ThreadState) -> str:
    """Return a clause such as `Thread-1 waits at train.py:9 for a future`."""
    site = site_of(thread)
    if thread.wait is not None:
        return f"{thread.name} waits{at(site)} for {awaited_by(thread)}"
    if site:
        return f"{thread.name} is{at(site)}"
    return f"{thread.name} is in {thread.inside}"


def who_blocks(thread: records.ThreadState, threads: list[records.ThreadState]) -> str:
    """Return a sentence on which other thread a blocked thread waits for."""
    assert thread.blocked_by is not None
    other = threads[thread.blocked_by].name
    if not thread.lock:
        return f"{thread.name} waits{at(site_of(thread))} for {other} to end."
    if thread.held_since:
        return f"{state_of(thread)}, which {other} has held since {place(*thread.held_since)}."
    return f"{state_of(thread)}, which {other} has held."
