"""Tells from the kernel's count of OOM kills whether that is what ended a process."""

from __future__ import annotations

import time

from leaklab.model.units import duration
from leaklab.system import cgroups
from leaklab.watcher.core.timed_writer import TimedWriter

_LOOK_SECONDS = 1.0  # Between two readings of the count.
_SURVIVED_SECONDS = 1.0  # A job that shows life this long after a kill was not its victim.
_DYING_SECONDS = 30.0  # Taking down a large process takes a while after the kernel has counted it.


class OomKills:
    """Follows the count of the process's cgroup, and notes the kills that the process survives."""

    def __init__(self, pid: int, writer: TimedWriter) -> None:
        self._writer = writer
        self._counter = cgroups.oom_counter(pid)
        self._count = cgroups.oom_kills(self._counter)
        self._looked_at = 0.0
        self._killed_at: float | None = None  # Of a kill whose victim is not known yet.

    def poll(self, alive_at: float = 0.0) -> None:
        """Look for a new kill. `alive_at` is the job's last sign of life, on the writer's clock."""
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._look()
        killed_at = self._killed_at
        if killed_at is None:
            return
        has_shown_life = alive_at > killed_at + _SURVIVED_SECONDS
        if has_shown_life or self._writer.now() > killed_at + _DYING_SECONDS:
            self._killed_at = None
            victim = "another process of the job or beside it"
            self._writer.note("oom", f"After {duration(killed_at)}, the OOM killer ended {victim}.")

    def struck_just_now(self) -> bool | None:
        """Whether there is a kill that the process has not outlived. None where the system does not tell."""
        self._look()
        if self._count is None:
            return None
        return self._killed_at is not None

    def _look(self) -> None:
        self._looked_at = time.monotonic()
        count = cgroups.oom_kills(self._counter)
        if count is not None and self._count is not None and count > self._count:
            self._killed_at = self._writer.now()
        self._count = count
