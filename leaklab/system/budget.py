"""Spreads a probe's cost over the run: generous at first, so that a short run is seen well, and then ever less."""

from __future__ import annotations

import threading
from time import perf_counter, thread_time

_GENEROUS_SECONDS = 3.0


class Budget:
    """Work is charged by `with budget:`, in processor time, so that a busy machine does not make a probe look slow."""

    def __init__(self, early_share: float, lasting_share: float) -> None:
        self._early, self._lasting = early_share, lasting_share
        self._began = self._done_at = self._cost = 0.0
        self._this_thread = threading.local()  # Each has its own clock of processor time.

    def start_over(self) -> None:
        self._began = perf_counter()

    def allows(self, generosity: float = 1.0) -> bool:
        now = perf_counter()
        share = self._lasting + self._early * _GENEROUS_SECONDS / max(now - self._began, _GENEROUS_SECONDS)
        return (now - self._done_at) * share * generosity >= self._cost

    # Not a generator: one that a signal's error has abandoned runs on as a finalizer, and would swallow the next error.
    def __enter__(self) -> None:
        self._began = self._began or perf_counter()
        self._this_thread.entered_at = thread_time()

    def __exit__(self, *_: object) -> None:
        self._cost, self._done_at = thread_time() - self._this_thread.entered_at, perf_counter()
