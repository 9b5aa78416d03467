"""Records about a program that has stopped making steps."""

# ruff: noqa: RUF009

from __future__ import annotations

from dataclasses import dataclass, field

from leaklab.model.site import Site
from leaklab.recording.records.base import Record, optional
from leaklab.recording.records.words import Wait


@dataclass
class ThreadState:
    """What one thread is doing in a stall. What cannot be seen from outside a frozen job is None."""

    name: str
    stack: list[Site]  # The user's frames, innermost first.
    inside: str  # The innermost frame of all, such as `queue.py:get`.
    wait: Wait | None = None
    # The length of its sleep, if that is known.
    seconds: float | None = optional(None, written_if=lambda thread: thread.wait in ("sleep", "poll"))
    asks_outside: bool | None = optional(None)  # For a poll: it may be looking for the job's next input.
    feeds: bool | None = optional(None)  # Its code hands over something that another thread could wait for.
    # The files that its variables name. They are looked for whenever `feeds` is.
    files: list[str] = optional([], written_if=lambda thread: thread.feeds is not None)
    lock: str | None = optional(None)  # The name of the lock that it waits for.
    # Where another thread took that lock.
    held_since: Site | None = optional(None, written_if=lambda thread: thread.wait == "lock")
    blocked_by: int | None = optional(None)  # An index into the stall's threads.
    stepping: bool | None = optional(None)  # It makes the steps.
    main: bool | None = optional(None)
    holds_up: bool | None = optional(None)  # It makes the steps, or they wait for it.
    task: bool = optional(False)  # A pool runs it.


def _has_a_group(thread: EndedThread) -> bool:
    return thread.group is not None


@dataclass
class EndedThread:
    """A thread that ended before a stall, or a pool's task that failed. A task has no group."""

    name: str
    group: int | None = optional(None)
    site: Site | None = optional(None, written_if=_has_a_group)  # Where it was started.
    runs: Site | None = optional(None, written_if=_has_a_group)  # Where its function is defined.
    feeds: bool = False  # Its code hands over something that another thread could wait for.
    error: str | None = optional(None)
    # The files that its variables named when it failed.
    files: list[str] = optional([], written_if=lambda thread: thread.error is not None)
    raised: Site | None = optional(None)
    unread: bool = optional(False)  # Its error lies in a future, and nobody has asked for it.
    t: float = 0.0  # When it was found to have ended.


@dataclass
class FailedChild:
    """A child process that failed."""

    pid: int
    site: Site | None  # Where it was started.
    code: int  # Its exit status, or minus the signal that ended it.
    t: float = 0.0  # When it was found to have failed.


@dataclass
class StarvedFilter:
    """A filter, or another stage, that keeps taking elements and lets none through."""

    stage: int
    taken: int
    passed: int
    op: str = optional("filter")
    may_end: bool = optional(False)  # It has not been through all of its input, so an element may yet pass.


def _was_seen_from_inside(stall: Stall) -> bool:
    """Whether the job recorded the stall itself. `attach` sees no threads, and the supervisor only a held GIL."""
    return bool(stall.threads) and not stall.holds_gil


@dataclass
class Stall(Record):
    """The program has made no step for a while."""

    TAG = "stall"

    idle: float  # Seconds since the last sign of progress.
    cpu: float  # The share of a core that it uses meanwhile.
    # With `holds_gil`: the thread that has the GIL is at work, not waiting.
    computes: bool = optional(False, written_if=lambda stall: stall.holds_gil)
    threads: list[ThreadState] = field(default_factory=list)  # First the one that steps, or that has the GIL.
    ended: list[EndedThread] = optional([], written_if=_was_seen_from_inside)
    children: list[FailedChild] = optional([], written_if=_was_seen_from_inside)
    files: list[str] = optional([], written_if=_was_seen_from_inside)  # Those that are open for reading.
    starved: StarvedFilter | None = optional(None, written_if=_was_seen_from_inside)
    holds_gil: bool = optional(False)  # One thread keeps all others from running.
    # It may end by itself, as a wait for the job's input does.
    outside: bool = optional(False, written_if=lambda stall: stall.holds_gil or _was_seen_from_inside(stall))
    t: float = 0.0


@dataclass
class Still(Record):
    """A worker process has stood at the same lines for a while. One without threads says that it has moved on."""

    TAG = "still"

    threads: list[ThreadState] = field(default_factory=list)  # First the main one.
    forked_late: bool = optional(False)  # It was forked after TensorFlow had started.
    forked_at: Site | None = optional(None)
    pid: int | None = optional(None)  # Not given by a worker itself.
    t: float = 0.0


@dataclass
class Resumed(Record):
    """Steps came again after a stall."""

    TAG = "resumed"

    t: float = 0.0
