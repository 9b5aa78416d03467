"""Threads that `threading` does not list.

A program that joins all its threads must not wait for leaklab's.
"""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from _thread import start_new_thread
from collections.abc import Callable, Iterator

from leaklab.watcher.cpython import versions

_FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT")  # A thread causes these itself.
_LONGEST_EXIT_SECONDS = 0.2  # The program's fork waits meanwhile.
_EXIT_POLL_SECONDS = 0.0002

running: set[int] = set()  # The idents of leaklab's threads.


def _signals_from_outside() -> list[int]:
    if os.name != "posix":
        return []
    faults = {getattr(signal, name) for name in _FAULTS}
    return sorted(versions.valid_signals() - faults)


_BLOCKED = _signals_from_outside()


@contextlib.contextmanager
def signals_blocked() -> Iterator[None]:
    """Block signals, so that a thread which is started inside takes none.

    One that did could die of a signal that the program blocks.
    """
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    # The mask is read apart from setting it, since the call can run a handler that raises.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _BLOCKED)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class HiddenThread:
    """A thread that starts at once, takes no signal, and is unknown to `threading`.

    Its work must not call `threading.current_thread`, which would enter it in the list.
    """

    def __init__(self, work: Callable[[], object]) -> None:
        self.ident = 0
        self.native_id = 0
        self._running = threading.Lock()
        self._running.acquire()
        with signals_blocked():
            start_new_thread(self._run, (work,))

    def join(self, seconds: float) -> None:
        """Wait at most so long for the work to end. On the thread itself, return at once."""
        if threading.get_ident() != self.ident and self._running.acquire(timeout=seconds):
            self._running.release()

    def wait_until_gone(self) -> None:
        """After `join`, wait for the moment longer that the system still lists the thread."""
        deadline = time.monotonic() + _LONGEST_EXIT_SECONDS
        time.sleep(_EXIT_POLL_SECONDS)
        while os.path.exists(f"/proc/self/task/{self.native_id}") and time.monotonic() < deadline:
            time.sleep(_EXIT_POLL_SECONDS)

    def _run(self, work: Callable[[], object]) -> None:
        self.ident = threading.get_ident()
        running.add(self.ident)
        try:
            self.native_id = versions.own_native_id()
            work()
        finally:
            running.discard(self.ident)
            self._running.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=running.clear)
