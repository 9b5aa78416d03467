"""How much work processes have done: what tells slow work from a hang."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

_BUSY_SHARE_OF_A_CORE = 0.05  # Threads that only wake to look at a flag stay below it.
_BUSY_BYTES_PER_SECOND = 50_000  # Logs and heartbeats stay below it.
_BUSY_SHARE_IN_THE_QUEUE = 0.5  # A thread that only wakes to look at a flag gets a core sooner.
_SHORTEST_SECONDS = 1e-3  # Keeps a rate finite.


class Activity(NamedTuple):
    """The work that has been done so far, or, as a rate, that which is done in a second."""

    cpu: float = 0.0  # Seconds of processor time.
    traffic: float = 0.0  # Bytes read and written: a download takes next to no processor time.
    queued: float = 0.0  # Seconds in which a main thread had work, and a crowded machine had no core for it.

    def rate_since(self, earlier: Activity, seconds: float) -> Activity:
        """Return the change in a second.

        A sum also falls, when a child process ends, and that is a sign of life too.
        """
        seconds = max(seconds, _SHORTEST_SECONDS)
        return Activity(*(abs(now - then) / seconds for now, then in zip(self, earlier)))

    @property
    def is_busy(self) -> bool:
        """Whether this rate is that of a process at work."""
        return self.cpu > _BUSY_SHARE_OF_A_CORE or self.queued > _BUSY_SHARE_IN_THE_QUEUE or self.moves_data

    @property
    def moves_data(self) -> bool:
        """Whether this rate is that of a process which reads or writes in earnest."""
        return self.traffic > _BUSY_BYTES_PER_SECOND


class WorkOfChildren:
    """Adds up what child processes do, also those that have ended, without what the watcher in each of them does."""

    def __init__(self) -> None:
        self.done = Activity()
        self._last: dict[int, Activity] = {}  # By pid.
        self._allowances: dict[int, Activity] = {}  # What each may yet do that is taken for its watcher's work.
        self._read_at = 0.0

    def add(self, readings: Mapping[int, Activity], now: float) -> None:
        """`readings` are the work of each child so far."""
        seconds = now - self._read_at
        allowances = {}
        for pid, reading in readings.items():
            last = self._last.get(pid, Activity())
            left = self._allowances.get(pid, Activity())
            by_field = [_beyond(*figures, seconds) for figures in zip(reading, last, left, _OF_A_WATCHER)]
            work, allowance = zip(*by_field)
            allowances[pid] = Activity(*allowance)
            self.done = total([self.done, Activity(*work)])
        self._last = dict(readings)
        self._allowances = allowances
        self._read_at = now


_OF_A_WATCHER = Activity(cpu=0.008, traffic=6_000, queued=0.25)  # In a second, in one of many processes.
_ALLOWANCE_SECONDS = 4.0  # The system counts processor time in lumps, so an allowance can be saved up for so long.


def _beyond(reading: float, last: float, allowance: float, rate: float, seconds: float) -> tuple[float, float]:
    """Return the part of the work since the last reading that is beyond the allowance, and what is left of that."""
    work = reading - last
    allowance = min(allowance + rate * seconds, rate * _ALLOWANCE_SECONDS)
    excused = min(max(work, 0), allowance)
    return max(work - excused, 0), allowance - excused


def total(activities: Iterable[Activity]) -> Activity:
    return Activity(*map(sum, zip(*activities)))


def activity_of(process: Any) -> Activity:
    """Return the work that a `psutil.Process` has done."""
    user, system = process.cpu_times()[:2]
    return activity_with(user + system, process.pid)


def activity_with(cpu: float, pid: int) -> Activity:
    """Return the work of a process whose processor time is known."""
    return Activity(cpu, _traffic_of(str(pid)), _seconds_queued(str(pid)))


def activity_of_other_threads() -> Activity:
    """Return this process's work without this thread's: the watcher's polling is no sign of life."""
    cpu = time.process_time() - time.thread_time()
    return Activity(cpu, _traffic_of("self") - _traffic_of("thread-self"), _seconds_queued("self"))


def _seconds_queued(entry: str) -> float:
    """Return how long the main thread of an entry of /proc has waited for a core, or 0 if that is not known."""
    with contextlib.suppress(OSError, IndexError), open(f"/proc/{entry}/schedstat", "rb", 0) as file:
        return int(file.read(128).split()[1]) / 1e9
    return 0.0


def _traffic_of(entry: str) -> int:
    """Return the bytes that an entry of /proc has read and written, or 0 if that is not known."""
    with contextlib.suppress(OSError), open(f"/proc/{entry}/io", "rb", 0) as file:
        return sum(map(int, re.findall(rb"[rw]char: (\d+)", file.read(256))))
    return 0
