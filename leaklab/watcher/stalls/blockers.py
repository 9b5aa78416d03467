"""Finds the thread that keeps another waiting, by holding a lock or by not ending."""

from __future__ import annotations

import threading
from typing import NamedTuple

from leaklab.model.site import Site
from leaklab.watcher.cpython import frame_locals, frames, user_code
from leaklab.watcher.cpython.frames import Frame
from leaklab.watcher.stalls import locks
from leaklab.watcher.stalls.locks import LockUse


class LockWait(NamedTuple):
    """A thread's wait for a lock."""

    name: str
    holder: int | None  # The ident of the thread that has the lock.
    held_since: Site | None  # Where that took it.


def lock_waits(stacks: dict[int, Frame], unexplained: set[int]) -> dict[int, LockWait]:
    """Return the waits for locks among these threads, by ident.

    Only the `unexplained` threads, whose stacks show no other wait, can be waiting for one.
    """
    held: dict[int, tuple[int, Site]] = {}  # By the lock's id: the thread that took it, and where.
    taking: dict[int, list[LockUse]] = {}  # By thread: the locks on the line at which it stands.
    for thread, top in stacks.items():
        for frame in user_code.user_frames(top):
            for use in locks.locks_used_by(frame):
                if thread in unexplained and _is_taking(top, frame, use) and locks.owner_of(use.lock) != thread:
                    taking.setdefault(thread, []).append(use)
                else:
                    held[id(use.lock)] = (thread, use.site)

    # Of `with a, b:`, a thread waits for the first that another is known to hold, and has those before it.
    wanted = {thread: _first_held(uses, held) for thread, uses in taking.items()}
    for thread, uses in taking.items():
        for use in uses[: uses.index(wanted[thread])]:
            held[id(use.lock)] = (thread, use.site)

    waits = {}
    for thread, use in wanted.items():
        holder, since = held.get(id(use.lock), (locks.owner_of(use.lock), None))
        waits[thread] = LockWait(use.name, holder, since)
    return waits


def joined_thread(top: Frame) -> int | None:
    """Return the ident of the thread whose end this stack waits for."""
    for frame in frames.outward(top):
        if frame.f_code.co_name == "join":
            return getattr(frame_locals.look_up(frame, "self"), "ident", None)
    # The program has ended, and Python waits for every thread that is no daemon.
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.main_thread():
            return thread.ident
    return None


def _is_taking(top: Frame, frame: Frame, use: LockUse) -> bool:
    """Whether the thread with this innermost frame stands at the line that takes the lock."""
    if use.site.line != frame.f_lineno:
        return False
    if top.f_code.co_name == "__enter__":  # That of a Condition is written in Python.
        return frame is top.f_back
    return frame is top


def _first_held(uses: list[LockUse], held: dict[int, tuple[int, Site]]) -> LockUse:
    """Return the first lock that is known to be held, or else the last."""
    for use in uses:
        if id(use.lock) in held:
            return use
    return uses[-1]
