"""The background thread: it sees what happens inside a step, and keeps the recording current when steps are slow."""

from __future__ import annotations

import threading
from time import perf_counter
from typing import Callable

from leaklab.system.budget import Budget
from leaklab.system.probe_names import ProbeName
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import forks
from leaklab.watcher.cpython.collector import Headroom
from leaklab.watcher.cpython.hidden_thread import HiddenThread

# Seconds of sleep. Waking costs the program its caches and a hand-over of the GIL, so it gets rarer as the run goes on.
_EARLY_SLEEP = 0.025
_USUAL_SLEEP = 0.05
_LONGEST_SLEEP_AMONG_QUICK_STEPS = 0.25  # The thread's work lies inside long steps, and between the phases of a job.
_SLEEPS_AMONG_QUICK_STEPS = 100  # Up to that, a sleep is this part of the time since the steps began.
_SLEEP_IN_A_CHILD_PROCESS = 0.2
_LONGEST_SLEEP = 0.5

_EARLY_SECONDS_WITHOUT_STEPS = 60.0  # From the start of the program, which may take that long to load its data.
_EARLY_SECONDS_OF_STEPS = 15.0  # From the first steps.
_EARLY_SHARE_FACTOR = 30  # How much more of the time a task may take at first.
_LONGEST_DELAY_SECONDS = 10.0  # After this a task is done, whatever its budget says.
_LONGEST_JOIN_SECONDS = 2.0  # A thread that is stuck in a task must not hold up the program.


class PeriodicTask:
    """A call that the background thread repeats under a probe's guard, at most once in `every` seconds.

    With a `share`, it takes no more than that part of the time in the long run: if it is slow, it is done less often.
    """

    def __init__(
        self, probe: ProbeName, call: Callable[[], object], every: float = 0.0, share: float | None = None
    ) -> None:
        self.probe = probe
        self.call = call
        self.every = every
        self.due = 0.0
        self.budget: Budget | None = None
        if share is not None:
            self.budget = Budget(_EARLY_SHARE_FACTOR * share, share)


class BackgroundThread:
    """Wakes many times a second, and does the tasks that are due.

    `last_step` gives the time of the latest step. It is None in a child process, where steps are not counted.
    """

    def __init__(self, recorder: Recorder, tasks: list[PeriodicTask], last_step: Callable[[], float] | None) -> None:
        self._recorder = recorder
        self._tasks = tasks
        self._last_step = last_step
        self._stopping = threading.Lock()  # Waiting on a bare lock costs a tenth of what an Event does.
        self._thread: HiddenThread | None = None
        self._early_until = perf_counter() + _EARLY_SECONDS_WITHOUT_STEPS
        self._steps_began_at = perf_counter()
        self._wake_at = 0.0
        self._has_left_for_a_fork = False
        self._headroom = Headroom()
        self.slowness = 1  # Times the sleep, up to the longest.

    def start(self) -> None:
        self._wake_at = perf_counter() + _EARLY_SLEEP
        self._start_thread()

    def start_over(self) -> None:
        """Wake often again and renew the budgets, since steps have begun."""
        self._steps_began_at = perf_counter()
        self._early_until = self._steps_began_at + _EARLY_SECONDS_OF_STEPS
        for task in self._tasks:
            if task.budget is not None:
                task.budget.start_over()

    def stop(self) -> None:
        thread, self._thread = self._thread, None
        self._has_left_for_a_fork = False
        if thread is not None:
            self._stopping.release()
            thread.join(_LONGEST_JOIN_SECONDS)

    def leave_for_a_fork(self) -> None:
        """End the thread, so that `os.fork` does not warn of it."""
        thread = self._thread
        if thread is not None:
            self.stop()
            self._has_left_for_a_fork = True
            thread.wait_until_gone()

    def come_back(self) -> None:
        """Start the thread again after a fork."""
        if self._has_left_for_a_fork:
            self._has_left_for_a_fork = False
            self._recorder.guard("watcher", self._start_thread)

    def _start_thread(self) -> None:
        stopping = threading.Lock()  # One for each thread, since the last thread may not have ended yet.
        self._stopping = stopping
        stopping.acquire()
        self._thread = HiddenThread(lambda: self._run(stopping))
        forks.watchers.add(self)

    def _run(self, stopping: threading.Lock) -> None:
        # The time to wake outlives the thread, so that a program that forks all the time is still looked at.
        while not stopping.acquire(timeout=max(self._wake_at - perf_counter(), 0)):
            self._headroom.make()
            self._do_what_is_due(perf_counter())
            self._wake_at = perf_counter() + min(self.slowness * self._seconds_to_sleep(perf_counter()), _LONGEST_SLEEP)
            self._headroom.give_back()

    def _do_what_is_due(self, now: float) -> None:
        for task in self._tasks:
            if now < task.due:
                continue
            if task.budget is None:
                self._recorder.guard(task.probe, task.call)
            elif task.budget.allows() or now > task.due + _LONGEST_DELAY_SECONDS:
                with task.budget:
                    self._recorder.guard(task.probe, task.call)
            else:
                continue
            task.due = now + task.every
            self._headroom.make()  # The program may have used it up while the task had let go of the GIL.

    def _seconds_to_sleep(self, now: float) -> float:
        if self._last_step is None:
            return _SLEEP_IN_A_CHILD_PROCESS
        sleep = _USUAL_SLEEP
        if now < self._early_until:
            sleep = _EARLY_SLEEP
        if now - self._last_step() < _USUAL_SLEEP:
            share_of_the_run = (now - self._steps_began_at) / _SLEEPS_AMONG_QUICK_STEPS
            sleep = min(max(sleep, share_of_the_run), _LONGEST_SLEEP_AMONG_QUICK_STEPS)
        return sleep
