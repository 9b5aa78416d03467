"""Tells from the kernel's count of OOM kills whether that is what ended a process."""

from __future__ import annotations

import time

from leaklab.model.units import duration
from leaklab.system import environment
from leaklab.watcher.core.recorder import Recorder

# Taking down a large process takes a while after the kernel has counted it.
_DYING_SECONDS = 30.0


class OomKills:
    def __init__(self, pid: int, recorder: Recorder) -> None:
        self._recorder = recorder
        self._counter = environment.oom_counter(pid)
        self._count = environment.oom_kills(self._counter)
        self._looked_at = 0.0
        self._risen_at: float | None = None

    def poll(self, alive_at: float = 0.0) -> None:
        """`alive_at` is the time of the job's last sign of life, on the recorder's clock."""
        if time.monotonic() - self._looked_at > 1:
            self._look()
        risen = self._risen_at
        if risen is not None and (alive_at > risen + 1 or self._recorder.now() > risen + _DYING_SECONDS):
            self._risen_at = None
            text = f"After {duration(risen)}, the OOM killer ended another process of the job or beside it."
            self._recorder.note("oom", text)

    def ended_it(self) -> bool | None:
        """Of a process that has just been killed. None where the system does not tell."""
        self._look()
        return None if self._count is None else self._risen_at is not None

    def _look(self) -> None:
        self._looked_at, count = time.monotonic(), environment.oom_kills(self._counter)
        if count is not None and self._count is not None and count > self._count:
            self._risen_at = self._recorder.now()
        self._count = count
