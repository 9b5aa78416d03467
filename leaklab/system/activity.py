"""How much work processes have done: what tells slow work from a hang."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Iterable
from typing import Any, NamedTuple

_BUSY_CPU, _BUSY_TRAFFIC = 0.05, 50_000


class Effort(NamedTuple):
    cpu: float = 0.0  # Seconds.
    traffic: float = 0.0  # Bytes read and written: a download or a slow disk takes next to no processor time.

    def rate_since(self, earlier: Effort, seconds: float) -> Effort:
        """A sum also falls, when a child process ends, and that is a sign of life too."""
        return Effort(*(abs(now - then) / max(seconds, 1e-3) for now, then in zip(self, earlier, strict=True)))

    @property
    def is_busy(self) -> bool:
        """Of a rate."""
        return self.cpu > _BUSY_CPU or self.moves_data

    @property
    def moves_data(self) -> bool:
        return self.traffic > _BUSY_TRAFFIC


def total(efforts: Iterable[Effort]) -> Effort:
    return Effort(*map(sum, zip(*efforts, strict=True)))


def effort_of(process: Any) -> Effort:
    """`process` is psutil's."""
    return Effort(sum(process.cpu_times()[:2]), _traffic(str(process.pid)))


def effort_of_other_threads() -> Effort:
    """The watcher's own polling is no sign of life."""
    return Effort(time.process_time() - time.thread_time(), _traffic("self") - _traffic("thread-self"))


def _traffic(entry: str) -> int:
    with contextlib.suppress(OSError), open(f"/proc/{entry}/io", "rb", 0) as file:
        return sum(map(int, re.findall(rb"[rw]char: (\d+)", file.read(256))))
    return 0
