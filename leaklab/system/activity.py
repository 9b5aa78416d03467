"""How much work processes have done: what tells slow work from a hang."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

_BUSY_SHARE_OF_A_CORE = 0.05  # Threads that only wake to look at a flag stay below it.
_BUSY_BYTES_PER_SECOND = 50_000  # Logs and heartbeats stay below it.
_SHORTEST_SECONDS = 1e-3  # Keeps a rate finite.


class Activity(NamedTuple):
    """The work that has been done so far, or, as a rate, that which is done in a second."""

    cpu: float = 0.0  # Seconds of processor time.
    traffic: float = 0.0  # Bytes read and written: a download takes next to no processor time.

    def rate_since(self, earlier: Activity, seconds: float) -> Activity:
        """Return the change in a second.

        A sum also falls, when a child process ends, and that is a sign of life too.
        """
        seconds = max(seconds, _SHORTEST_SECONDS)
        return Activity(abs(self.cpu - earlier.cpu) / seconds, abs(self.traffic - earlier.traffic) / seconds)

    @property
    def is_busy(self) -> bool:
        """Whether this rate is that of a process at work."""
        return self.cpu > _BUSY_SHARE_OF_A_CORE or self.moves_data

    @property
    def moves_data(self) -> bool:
        """Whether this rate is that of a process which reads or writes in earnest."""
        return self.traffic > _BUSY_BYTES_PER_SECOND


def total(activities: Iterable[Activity]) -> Activity:
    parts = list(activities)
    return Activity(sum(part.cpu for part in parts), sum(part.traffic for part in parts))


def activity_of(process: Any) -> Activity:
    """Return the work that a `psutil.Process` has done."""
    user, system = process.cpu_times()[:2]
    return Activity(user + system, traffic_of(str(process.pid)))


def activity_of_other_threads() -> Activity:
    """Return this process's work without this thread's: the watcher's polling is no sign of life."""
    return Activity(time.process_time() - time.thread_time(), traffic_of("self") - traffic_of("thread-self"))


def traffic_of(entry: str) -> int:
    """Return the bytes that an entry of /proc has read and written, or 0 if that is not known."""
    with contextlib.suppress(OSError), open(f"/proc/{entry}/io", "rb", 0) as file:
        return sum(map(int, re.findall(rb"[rw]char: (\d+)", file.read(256))))
    return 0
