"""Threads that `threading` does not list: a program that joins all its threads must not wait for leaklab's."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from _thread import start_new_thread
from collections.abc import Callable, Iterator

_FAULTS = ("SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGABRT")  # A thread causes these itself.
_BLOCKED = sorted(signal.valid_signals() - {getattr(signal, name) for name in _FAULTS}) if os.name == "posix" else []
_LONGEST_EXIT_SECONDS = 0.2

running: set[int] = set()  # The idents of leaklab's threads.


@contextlib.contextmanager
def signals_blocked() -> Iterator[None]:
    """A thread that is started inside takes no signal. One that did could die of a signal that the program blocks."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [])  # Apart, since the call can run a handler that raises.
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, _BLOCKED)
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


class Background:
    """Its work must not call `threading.current_thread`, which would enter it in the list."""

    def __init__(self, work: Callable[[], object]) -> None:
        self.ident = self.native_id = 0
        self._running = threading.Lock()
        self._running.acquire()
        with signals_blocked():
            start_new_thread(self._run, (work,))

    def join(self, seconds: float) -> None:
        if threading.get_ident() != self.ident and self._running.acquire(timeout=seconds):
            self._running.release()

    def wait_until_gone(self) -> None:
        """After `join`. The system lists a thread for a moment longer than its work takes."""
        deadline = time.monotonic() + _LONGEST_EXIT_SECONDS
        time.sleep(0.0002)
        while os.path.exists(f"/proc/self/task/{self.native_id}") and time.monotonic() < deadline:
            time.sleep(0.0002)

    def _run(self, work: Callable[[], object]) -> None:
        self.ident, self.native_id = threading.get_ident(), threading.get_native_id()
        running.add(self.ident)
        try:
            work()
        finally:
            running.discard(self.ident)
            self._running.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=running.clear)
