"""What the background thread does beside polling the probes, and how often."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from time import perf_counter, thread_time
from typing import Callable

from leaklab.recording.writer import Writer
from leaklab.system import mailbox
from leaklab.system.mailbox import Letter
from leaklab.watcher.core.background_thread import PeriodicTask
from leaklab.watcher.cpython import frames
from leaklab.watcher.cpython.hidden_thread import HiddenThread
from leaklab.watcher.probes.memory_limits import MemoryLimits
from leaklab.watcher.probes.threads import Threads
from leaklab.watcher.session.options import Options
from leaklab.watcher.session.sampler import Sampler
from leaklab.watcher.session.stepless_census import SteplessCensuses
from leaklab.watcher.session.windows import Windows
from leaklab.watcher.stalls.detection import StallDetector
from leaklab.watcher.stalls.endless_validation import EndlessValidation
from leaklab.watcher.stalls.still_worker import StillWorker
from leaklab.watcher.steps.clocks import Clocks
from leaklab.watcher.steps.plain_loops import PlainLoops

_HEARTBEAT_SECONDS = 0.5  # The longest gap between samples, and so the most that a kill can hide.
_HEARTBEAT_SECONDS_WITHOUT_STEPS = 0.2  # Samples by time are then the only ones.
_GENEROSITY_WITHOUT_STEPS = 5  # Times the sampler's budget, while no step is being slowed.
_MOST_THREADS_SEARCHED = 4  # For plain loops, beside the main thread.


@dataclass
class PeriodicTasks:
    """The tasks, with the parts of the session that they work on."""

    options: Options
    writer: Writer
    clocks: Clocks
    sampler: Sampler
    loops: PlainLoops
    stalls: StallDetector
    validation: EndlessValidation
    still_worker: StillWorker
    windows: Windows
    stepless: SteplessCensuses
    threads: Threads
    is_active: Callable[[], bool]  # False while another session has taken over.
    poll_limits: Callable[[], None]
    has_grown: Callable[[], bool]
    has_told_of_growth: bool = False

    def schedule(self) -> list[PeriodicTask]:
        return [
            PeriodicTask("hot loops", self._look_for_loops),
            PeriodicTask("heartbeat", self._sample_if_overdue, every=_HEARTBEAT_SECONDS / 2),
            PeriodicTask("stepless census", self._count_without_steps, every=0.25, share=0.005),
            PeriodicTask("sign of life", self._give_a_sign_of_life, every=_HEARTBEAT_SECONDS),
            PeriodicTask("watcher", self.windows.native.poll),  # Also if that probe fails, it must close its window.
            PeriodicTask("stalls", self._look_for_a_stall, every=0.25),
            PeriodicTask(MemoryLimits.name, self.poll_limits, every=2.0),
            PeriodicTask("thinning", lambda: self.writer.thin_if_large(HiddenThread), every=2.0),
        ]

    def _runs_freely(self) -> bool:
        """Tell whether the program sets its own pace, and is this session's to watch."""
        return self.options.mode != "lab" and self.is_active()

    def _look_for_loops(self) -> None:
        leader = self.clocks.leader
        if self.loops.is_needless(leader):
            self.loops.cancel()
        elif self._runs_freely() and not self.windows.is_open:
            self.loops.poll(self._threads_to_search())
        elif leader is not None and leader.kind == "loop":  # It must still be counted.
            self.loops.poll([leader.thread])

    def _threads_to_search(self) -> list[int]:
        started: list[threading.Thread] = list(self.threads.group_ids)[:_MOST_THREADS_SEARCHED]
        return [frames.main_thread_id(), *(thread.ident for thread in started if thread.ident)]

    def _sample_if_overdue(self) -> None:
        """Write a sample if none has come for a while. Amid steps it measures nothing: it would see one half done."""
        self.sampler.watching_seconds = thread_time()
        now = perf_counter()
        longest_gap = _HEARTBEAT_SECONDS
        if self.clocks.leader is None:
            longest_gap = _HEARTBEAT_SECONDS_WITHOUT_STEPS
        if now - self.sampler.written_at > longest_gap:
            is_stepping = now - self.clocks.last_tick() < _HEARTBEAT_SECONDS
            self.sampler.take(measure=not is_stepping and self.sampler.budget.allows(_GENEROSITY_WITHOUT_STEPS))

    def _count_without_steps(self) -> None:
        if self.clocks.leader is None and self._runs_freely():
            self.stepless.poll()

    def _give_a_sign_of_life(self) -> None:
        if self.options.on_heartbeat is not None:
            self.options.on_heartbeat()
        if self.options.mailbox is not None and not self.has_told_of_growth and self.has_grown():
            self.has_told_of_growth = True
            mailbox.post(self.options.mailbox, Letter(os.getpid(), mailbox.GROWS))

    def _look_for_a_stall(self) -> None:
        has_stalled = self._runs_freely() and self.stalls.poll()
        if has_stalled and self.options.on_stall is not None:
            self.options.on_stall(self.stalls.is_outside)
        if self.options.serves_another:
            self.still_worker.poll(self.stalls.patience)
        has_no_end = self._runs_freely() and self.validation.poll(self.stalls.patience)
        if has_no_end and self.options.mailbox is not None:
            mailbox.post(self.options.mailbox, Letter(os.getpid(), mailbox.LONG_VALIDATION))
