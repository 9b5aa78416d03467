"""Spreads a probe's cost over the run."""

from __future__ import annotations

import threading
from collections.abc import Callable
from time import perf_counter, thread_time
from typing import ClassVar

_GENEROUS_SECONDS = 3.0  # For so long the early share is given in full. Then it fades as 1 / time.


class Budget:
    """Allows work again once the last piece has become a small enough share of the time since.

    The share is generous at first, so that a short run is seen well, and then ever less so. Work
    is charged by `with budget:`, in processor time, so that a busy machine does not make a probe
    look slow.
    """

    sharers: ClassVar[int] = 1  # The processes that split every share, so that together they cost what one does.

    def __init__(
        self,
        early_share: float,
        lasting_share: float,
        now: Callable[[], float] = perf_counter,
        cpu_time: Callable[[], float] = thread_time,
    ) -> None:
        self._early_share = early_share
        self._lasting_share = lasting_share
        self._now = now
        self._cpu_time = cpu_time
        self._began_at = 0.0
        self._last_work_ended_at = 0.0
        self._last_cost = 0.0
        self._this_thread = threading.local()  # Each has its own count of processor time.

    def start_over(self) -> None:
        """Be as generous as at the start again."""
        self._began_at = self._now()

    def allows(self, generosity: float = 1.0) -> bool:
        """Whether the last piece of work has been paid for. `generosity` multiplies the share."""
        now = self._now()
        age = max(now - self._began_at, _GENEROUS_SECONDS)
        share = self._lasting_share + self._early_share * _GENEROUS_SECONDS / age
        return (now - self._last_work_ended_at) * share * generosity >= self._last_cost * self.sharers

    # Not a generator: one that a signal's error has abandoned runs on as a finalizer, and would
    # swallow the next error.
    def __enter__(self) -> None:
        if not self._began_at:
            self._began_at = self._now()
        self._this_thread.entered_at = self._cpu_time()

    def __exit__(self, *_: object) -> None:
        cost = self._cpu_time() - self._this_thread.entered_at
        self._last_work_ended_at = self._now()
        self._last_cost = cost
