"""From Python 3.12 on, `os.fork` warns if the process has a second thread. leaklab's must not be that thread."""

from __future__ import annotations

import os
import sys
import threading
import weakref
from typing import Protocol

from leaklab.watcher.cpython import frames, pending_calls


class Pausable(Protocol):
    def leave_for_a_fork(self) -> None: ...

    def come_back(self) -> None: ...


watchers: weakref.WeakSet[Pausable] = weakref.WeakSet()

_forking_at: tuple[int, int] | None = None  # The address and the instruction of the frame that called `os.fork`.


def _before() -> None:
    """A program with threads of its own gets the warning anyway."""
    global _forking_at
    caller = sys._getframe().f_back
    if caller is None or threading.active_count() > 1 or threading.get_ident() != threading.main_thread().ident:
        return
    _forking_at = id(caller), caller.f_lasti
    for watcher in list(watchers):
        watcher.leave_for_a_fork()


def _after() -> None:
    if _forking_at is not None:
        pending_calls.on_main_thread(_come_back)


def _come_back() -> None:
    """Some versions count the threads after the at-fork handlers, so this waits until `os.fork` has returned."""
    global _forking_at
    interrupted = sys._getframe(1).f_back
    callers = frames.outward(interrupted and interrupted.f_back)
    if any((id(frame), frame.f_lasti) == _forking_at for frame in callers):
        pending_calls.on_main_thread(_come_back)
        return
    _forking_at = None
    for watcher in list(watchers):
        watcher.come_back()


def _in_the_child() -> None:
    global _forking_at
    _forking_at = None
    watchers.clear()


if sys.version_info >= (3, 12) and hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_in_the_child)
