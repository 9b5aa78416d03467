"""Child processes: the line that started each, and the memory that is theirs alone."""

from __future__ import annotations

import contextlib
import os
import signal
from collections import Counter, deque
from collections.abc import Iterable
from time import perf_counter
from typing import Any

from leaklab.recording.lines import Record
from leaklab.system.activity import Effort, effort_of, total
from leaklab.watcher.core.patching import Patches, Target
from leaklab.watcher.core.recorder import Group, Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.probes.made_objects import afterwards

_LISTING_SECONDS = 2.0
_STARTS = [Target("subprocess", "Popen.__init__"), Target("multiprocessing.process", "BaseProcess.start")]
_REAPS = [Target(f"multiprocessing.popen_{method}", "Popen.poll") for method in ("fork", "forkserver")]

OWN: set[int] = set()  # Processes of leaklab's, such as the one that draws a notebook's live chart.


def private_bytes(process: Any) -> int:
    """Pages that a forked child shares with its parent are counted once, in the parent."""
    import psutil

    try:
        return int(process.memory_full_info().uss)
    except psutil.AccessDenied:
        info = process.memory_info()
        return int(info.rss - getattr(info, "shared", 0))


def zombie_status(pid: int) -> int | None:
    """As `Popen.returncode`, for a process that has ended and that its parent has not asked about yet."""
    with contextlib.suppress(OSError, IndexError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
        # To those who may not know the status, it reads 0. They may not open this either.
        if fields[0] == b"Z" and (int(fields[49]) or os.access(f"/proc/{pid}/io", os.R_OK)):
            return os.waitstatus_to_exitcode(int(fields[49]))
    return None


def _may_have_children() -> bool:
    if hasattr(os, "waitid"):
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # It neither waits nor takes a status away.
        except ChildProcessError:
            return False
    return True


def _import_before_forking() -> None:
    """The watcher may be half way through this import, and a child would inherit its lock, held for ever."""
    with contextlib.suppress(ImportError):
        import psutil  # noqa: F401


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_import_before_forking)


class Children:
    def __init__(self, recorder: Recorder, patches: Patches) -> None:
        self._recorder = recorder
        self._started: dict[int, Group] = {}
        self.bytes = self._skipped = 0
        self._found: dict[int, Any] = {}
        self._listed_at = 0.0
        self._recent: deque[tuple[int, Group]] = deque(maxlen=256)
        self._failures: dict[int, Record] = {}
        self.effort = Effort()
        if recorder.is_on("child processes"):
            patches.wrap(_REAPS, afterwards(recorder, "child processes", self._polled))
            patches.wrap(_STARTS, afterwards(recorder, "child processes", self._started_one))

    def worth_measuring(self) -> bool:
        """Listing processes opens a file for each, so with none known it is rare: C code or a bare fork hides one."""
        self._skipped += 1
        return bool(self._started or self.bytes) or (self._skipped % 200 == 10 and _may_have_children())

    def _started_one(self, process: Any) -> None:
        site = user_code.caller_site()
        if site is not None and (group := self._recorder.group("processes", "", site)):
            group.made += 1
            self._started[process.pid] = group
            self._recent.append((process.pid, group))

    def failures(self) -> list[Record]:
        """The last children that failed: whoever waits for their results waits for ever."""
        for pid in self._found:
            self._ended(pid, zombie_status(pid))
        return list(self._failures.values())

    def _polled(self, child: Any) -> None:
        self._ended(child.pid, child.returncode)

    def _ended(self, pid: int, code: int | None) -> None:
        if code and code != -signal.SIGTERM and pid not in self._failures:  # SIGTERM is how pools are shut down.
            site = next((group.record["site"] for known, group in list(self._recent) if known == pid), None)
            failure = {"pid": pid, "site": site, "code": code, "t": round(self._recorder.now(), 2)}
            self._failures = dict([*self._failures.items(), (pid, failure)][-4:])

    def _descendants(self, known: Iterable[int]) -> list[Any]:
        """Listing reads a file for every process of the machine, so between listings only known ones are added."""
        import psutil

        if perf_counter() - self._listed_at > _LISTING_SECONDS:
            self._found = {child.pid: child for child in psutil.Process().children(recursive=True)}
            self._listed_at = perf_counter()
        for pid in set(known) - self._found.keys():
            with contextlib.suppress(psutil.Error):
                self._found[pid] = psutil.Process(pid)
        return list(self._found.values())

    def measure(self) -> None:
        import psutil

        known = dict(self._started)
        alive: Counter[Group | None] = Counter()
        sizes: Counter[Group | None] = Counter()
        efforts, running = [], set()
        for child in self._descendants(known):
            with contextlib.suppress(psutil.Error), child.oneshot():
                if child.pid not in OWN and child.status() != psutil.STATUS_ZOMBIE:
                    group = known.get(child.pid) or known.get(child.ppid())
                    sizes[group] += private_bytes(child)
                    alive[group] += child.pid in known
                    running.add(child.pid)
                    efforts.append(effort_of(child))
        for pid in known.keys() - running:
            del self._started[pid]
        for group in self._recorder.groups_of("processes"):
            group.untracked, group.bytes = alive[group], sizes[group]
        self.bytes, self.effort = sum(sizes.values()), total(efforts)
