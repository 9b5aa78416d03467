"""Takes the watcher's thread away for the moment of a fork.

From Python 3.12 on, `os.fork` warns if the process has a second thread. leaklab's must not be
that thread.
"""

from __future__ import annotations

import os
import sys
import threading
import weakref
from typing import TYPE_CHECKING

from leaklab.watcher.cpython import frames, pending_calls, versions

if TYPE_CHECKING:
    from typing import Protocol

    class Pausable(Protocol):
        """The owner of a thread that can end before a fork and start again after it."""

        def leave_for_a_fork(self) -> None: ...

        def come_back(self) -> None: ...


watchers: weakref.WeakSet[Pausable] = weakref.WeakSet()

# The address and the instruction of the frame that called `os.fork`.
_forking_at: tuple[int, int] | None = None


def _before_a_fork() -> None:
    global _forking_at
    caller = sys._getframe().f_back
    if caller is None or threading.get_ident() != threading.main_thread().ident:
        return
    if threading.active_count() > 1:  # A program with threads of its own gets the warning anyway.
        return
    _forking_at = id(caller), caller.f_lasti
    for watcher in list(watchers):
        watcher.leave_for_a_fork()


def _after_a_fork() -> None:
    if _forking_at is not None:
        pending_calls.on_main_thread(_come_back)


def _come_back() -> None:
    """Start the threads again, once `os.fork` has returned.

    Some versions count the threads after the at-fork handlers. While one of those runs, the frame
    that forked is among the callers of the interrupted one.
    """
    global _forking_at
    interrupted = sys._getframe(1).f_back  # Frame 1 is the one that makes the pending calls.
    if interrupted is not None:
        callers = frames.outward(interrupted.f_back)
        if any((id(frame), frame.f_lasti) == _forking_at for frame in callers):
            pending_calls.on_main_thread(_come_back)
            return
    _forking_at = None
    for watcher in list(watchers):
        watcher.come_back()


def _forget_in_the_child() -> None:
    global _forking_at
    _forking_at = None
    watchers.clear()


if versions.FORK_WARNS_OF_THREADS and hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_a_fork, after_in_parent=_after_a_fork, after_in_child=_forget_in_the_child)
