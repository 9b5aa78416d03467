"""Measures a process and its children from outside, without touching them."""

from __future__ import annotations

import contextlib
import os
import re
from collections import deque

import psutil

from leaklab.model.units import MB
from leaklab.system.activity import Effort, effort_of, total
from leaklab.system.budget import Budget
from leaklab.system.idleness import Job, waits_for_input
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.child_processes import private_bytes

# With no steps to go by, idleness must be deeper than for a job that is watched from inside.
_IDLE_CPU = 0.02


class Outside:
    def __init__(self, process: psutil.Process, recorder: Recorder, patience: float) -> None:
        self._process, self._recorder, self._patience = process, recorder, patience
        self._budget = Budget(0.1, 0.01)
        self._children, self._children_effort = 0, Effort()
        self._peak, self._highest, self._written_at = 0, self._kernel_mark(), -1.0
        self._history: deque[tuple[float, int, Effort]] = deque()
        self.resident = 0
        self.idle = False

    def poll(self) -> bool:
        """False once the process has ended."""
        try:
            if not self._process.is_running() or (status := self._process.status()) == psutil.STATUS_ZOMBIE:
                return False
            memory, now = self._process.memory_info(), self._recorder.now()
            self._peak = max(self._peak, memory.rss)
            if memory.rss and now - self._written_at > min(max(now / 50, 0.1), 0.5):  # One that is dying reads 0.
                self._written_at = now
                self._sample(memory.rss, memory.rss - getattr(memory, "shared", 0), memory.vms)
                self._look_for_idleness(now, paused=status in (psutil.STATUS_STOPPED, "tracing-stop"))
        except psutil.NoSuchProcess:
            return False
        return True

    def _sample(self, rss: int, anon: int, mapped: int) -> None:
        if self._budget.allows():
            with self._budget:
                self._measure_children()
        highest = self._kernel_mark()
        peak = max(self._peak, highest if highest > self._highest else 0)
        self._peak, self._highest, self.resident = 0, highest, rss + self._children
        self._recorder.write("sample", rss=rss, anon=anon, mapped=mapped, peak=peak, children=self._children)

    def _kernel_mark(self) -> int:
        """The highest resident size so far, which catches a peak between two readings."""
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{self._process.pid}/status", "rb") as file:
            return 1024 * int(re.findall(rb"VmHWM:\s*(\d+)", file.read())[0])
        return 0

    def _measure_children(self) -> None:
        size, efforts = 0, []
        for child in self._process.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if child.pid != os.getpid():
                    size += private_bytes(child)
                    efforts.append(effort_of(child))
        self._children, self._children_effort = size, total(efforts)

    def _look_for_idleness(self, now: float, paused: bool) -> None:
        history = self._history
        if paused:
            self._recorder.note("paused", "The process was stopped for a while, by Ctrl-Z, SIGSTOP or a debugger.")
        if paused or (history and now - history[-1][0] > 5):
            history.clear()
        history.append((now, self.resident, effort := total([effort_of(self._process), self._children_effort])))
        while len(history) > 1 and now - history[1][0] >= self._patience:
            history.popleft()
        then, resident, before = history[0]
        if now - then < self._patience:
            return
        rate = effort.rate_since(before, now - then)
        idle = rate.cpu < _IDLE_CPU and not rate.moves_data and abs(self.resident - resident) < MB
        if idle and not self.idle and self._waits_for_input():
            self._recorder.note("idle", "For a while the process was idle: it waited for input or for requests.")
            history.clear()  # The next look comes when the patience has run out again.
            return
        if idle and not self.idle:
            self._recorder.write("stall", idle=round(now - then, 1), cpu=round(rate.cpu, 3), threads=[])
        elif self.idle and not idle:
            self._recorder.write("resumed")
        self.idle = idle

    def _waits_for_input(self) -> bool:
        """The process may be a shell that has started the real program."""
        pid = self._process.pid
        return any(map(waits_for_input, [pid, *Job(pid).descendants]))
