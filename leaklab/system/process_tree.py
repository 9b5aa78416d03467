"""Follows the descendants of a process, and measures them. On Linux it needs only /proc, and elsewhere psutil."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from leaklab.system.budget import Budget
from leaklab.system.unsupported import Unsupported

# Telling a forked process's pages from its parent's makes the kernel walk them all, so it gets a share of the time.
_WALKS_EARLY_SHARE = 0.02
_WALKS_LASTING_SHARE = 0.002

_FORKED_WITHOUT_EXEC = 0x40  # Among the flags in /proc/PID/stat.
_PRIVATE_DIRTY = re.compile(rb"Private_Dirty:\s+(\d+)")
_KIB = 1024


class Reading(NamedTuple):
    """One process at one moment. Sizes are bytes."""

    pid: int
    parent: int
    rss: int
    anon: int  # The resident bytes that no file backs.
    own: int  # The same, without the pages that a fork has left it to share with its parent.
    cpu: float  # Seconds.
    is_forked: bool  # It has not become another program since.


class Descendants:
    """The processes that come from `root`. One that has been seen stays among them when its parent ends."""

    def __init__(self, root: int) -> None:
        self._root = root
        self._family: set[int] = {root}
        self._strangers: set[int] = set()  # Each is asked for its parent only once.
        self._shared: dict[int, int] = {}  # For a forked process, the anonymous bytes that were not its own.
        self._budget = Budget(_WALKS_EARLY_SHARE, _WALKS_LASTING_SHARE)

    @property
    def pids(self) -> list[int]:
        """Those of the last search, with the ones that have ended and wait to be asked about."""
        return sorted(self._family - {self._root})

    def add(self, pids: Iterable[int]) -> None:
        """Count these among them without a search."""
        self._family = self._family.union(pids)

    def search(self) -> None:
        present = _all_pids()
        family = (self._family & present) | {self._root}
        parents = {pid: _parent_of(pid) for pid in present - family - self._strangers}
        while True:
            children = {pid for pid, parent in parents.items() if parent in family} - family
            if not children:
                break
            family |= children
        self._family = family
        self._strangers = present - family

    def measure(self, with_the_root: bool = False) -> list[Reading]:
        """Read each that runs."""
        pids = self.pids
        if with_the_root:
            pids = [self._root, *pids]
        readings = [reading for reading in map(_read, pids) if reading is not None]
        running = {self._root, *(reading.pid for reading in readings)}
        sharing = [reading for reading in readings if reading.is_forked and reading.parent in running]
        self._update_the_shared(sharing)
        return [reading._replace(own=max(reading.anon - self._shared.get(reading.pid, 0), 0)) for reading in readings]

    def _update_the_shared(self, sharing: list[Reading]) -> None:
        """Between two walks, all that a process gains is its own.

        A new one is not walked: on its way to an exec it may have all of its parent's pages for a moment.
        """
        known = [reading for reading in sharing if reading.pid in self._shared]
        shared = {reading.pid: self._shared.get(reading.pid, reading.anon) for reading in sharing}
        if known and self._budget.allows():
            with self._budget:
                for reading in known:
                    private = _private_bytes(reading.pid)
                    if private is not None:
                        shared[reading.pid] = max(reading.anon - private, 0)
        self._shared = shared


def total_of(readings: list[Reading]) -> int:
    """Return the resident bytes of these processes together. They are taken to map the same files."""
    files = max((reading.rss - reading.anon for reading in readings), default=0)
    return files + sum(reading.own for reading in readings)


def is_running(pid: int) -> bool:
    return _read(pid) is not None


def _all_pids() -> set[int]:
    if sys.platform != "linux":
        return set(_psutil().pids())
    try:
        return {int(name) for name in os.listdir("/proc") if name.isdigit()}
    except OSError:
        raise Unsupported("it needs /proc") from None


def _parent_of(pid: int) -> int | None:
    if sys.platform != "linux":
        with contextlib.suppress(_psutil().Error):
            return int(_psutil().Process(pid).ppid())
        return None
    with contextlib.suppress(OSError, IndexError, ValueError):
        return int(_stat_fields(pid)[1])
    return None


def _read(pid: int) -> Reading | None:
    """Return None for a process that has ended."""
    if sys.platform != "linux":
        return _read_with_psutil(pid)
    try:
        fields = _stat_fields(pid)
        rss, files = (int(pages) * mmap.PAGESIZE for pages in _contents(pid, "statm").split()[1:3])
        cpu = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        is_forked = bool(int(fields[6]) & _FORKED_WITHOUT_EXEC)
    except (OSError, IndexError, ValueError):
        return None
    if not rss:
        return None
    return Reading(pid, int(fields[1]), rss, rss - files, rss - files, cpu, is_forked)


def _read_with_psutil(pid: int) -> Reading | None:
    """These systems start Python's workers anew, so no pages are taken to be shared."""
    psutil = _psutil()
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        rss = process.memory_info().rss
        if rss:
            return Reading(pid, process.ppid(), rss, rss, rss, sum(process.cpu_times()[:2]), is_forked=False)
    return None


def _private_bytes(pid: int) -> int | None:
    for name in ("smaps_rollup", "smaps"):  # The first came with Linux 4.14.
        with contextlib.suppress(OSError):
            return _KIB * sum(map(int, _PRIVATE_DIRTY.findall(_contents(pid, name))))
    return None


def _stat_fields(pid: int) -> list[bytes]:
    """Return the fields from the state on. The name before them may have spaces."""
    return _contents(pid, "stat").rpartition(b")")[2].split()


def _contents(pid: int, name: str) -> bytes:
    with open(f"/proc/{pid}/{name}", "rb", 0) as file:
        if name.startswith("smaps"):
            return file.readall()
        return file.read(4096)  # One call in place of four, each of which lets go of the GIL.


def _psutil() -> Any:
    try:
        import psutil
    except ImportError:
        raise Unsupported("it needs psutil") from None
    return psutil
