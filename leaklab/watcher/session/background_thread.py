"""The background thread: it sees what happens inside a step, and keeps the recording current when steps are slow."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from time import perf_counter

from leaklab.system.budget import Budget
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import forks
from leaklab.watcher.cpython.collector import Room
from leaklab.watcher.cpython.hidden_thread import Background

# Waking costs the program its caches and a hand-over of the GIL, so it is rarer once the run is under way.
_EARLY_POLL_SECONDS, _POLL_SECONDS, _EARLY_SECONDS = 0.025, 0.05, 15.0
_POLL_AMONG_STEPS_SECONDS = 0.125  # Its work lies inside long steps, and between the phases of a job.
_POLL_IN_A_WORKER_SECONDS = 0.2
_STARTING_SECONDS = 60.0
_LONGEST_DELAY = 10.0
_EARLY_TIMES = 30


@dataclass
class Duty:
    probe: str
    call: Callable[[], object]
    every: float = 0.0
    share: float = 1.0  # Of the time, in the long run: a duty that turns out slow is done less often.
    due: float = 0.0
    budget: Budget = field(init=False)

    def __post_init__(self) -> None:
        self.budget = Budget(_EARLY_TIMES * self.share, self.share)


class Watcher:
    def __init__(self, recorder: Recorder, duties: list[Duty], last_step: Callable[[], float] | None) -> None:
        """A worker process has no steps to tell."""
        self._recorder, self._duties, self._last_step = recorder, duties, last_step
        self._stopping = threading.Lock()  # Waiting on a bare lock costs a tenth of what an Event does.
        self._thread: Background | None = None
        self._eager_until = perf_counter() + _STARTING_SECONDS
        self._poll_at = 0.0
        self._is_away = False
        self._room = Room()

    def start(self) -> None:
        self._poll_at = perf_counter() + _EARLY_POLL_SECONDS
        self._start_thread()

    def _start_thread(self) -> None:
        self._stopping = stopping = threading.Lock()
        stopping.acquire()
        self._thread = Background(lambda: self._run(stopping))
        forks.watchers.add(self)

    def start_over(self) -> None:
        """Steps have begun."""
        self._eager_until = perf_counter() + _EARLY_SECONDS
        for duty in self._duties:
            duty.budget.start_over()

    def stop(self) -> None:
        thread, self._thread, self._is_away = self._thread, None, False
        if thread is not None:
            self._stopping.release()
            thread.join(2)

    def leave_for_a_fork(self) -> None:
        if (thread := self._thread) is not None:
            self.stop()
            self._is_away = True
            thread.wait_until_gone()

    def come_back(self) -> None:
        if self._is_away:
            self._is_away = False
            self._recorder.guard("watcher", self._start_thread)

    def _seconds_to_sleep(self, now: float) -> float:
        if self._last_step is None:
            return _POLL_IN_A_WORKER_SECONDS
        if now < self._eager_until:
            return _EARLY_POLL_SECONDS
        return _POLL_AMONG_STEPS_SECONDS if now - self._last_step() < _POLL_SECONDS / 2 else _POLL_SECONDS

    def _run(self, stopping: threading.Lock) -> None:
        # From the last poll, so that a program that forks all the time is still looked at.
        while not stopping.acquire(timeout=max(self._poll_at - perf_counter(), 0)):
            self._room.make()
            self._do_what_is_due(perf_counter())
            self._poll_at = perf_counter() + self._seconds_to_sleep(perf_counter())
            self._room.give_back()

    def _do_what_is_due(self, now: float) -> None:
        for duty in self._duties:
            if now < duty.due:
                continue
            if duty.share == 1:
                self._recorder.guard(duty.probe, duty.call)
            elif duty.budget.allows() or now > duty.due + _LONGEST_DELAY:
                with duty.budget:
                    self._recorder.guard(duty.probe, duty.call)
            else:
                continue
            duty.due = now + duty.every
            self._room.make()  # The program may have used it up while the duty had let go of the GIL.
