"""Child processes: the line that started each, and the memory that is theirs alone."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections import Counter, deque
from time import perf_counter
from typing import Any

from leaklab.model.site import Site
from leaklab.recording import records
from leaklab.system.activity import Activity, WorkOfChildren, activity_with
from leaklab.system.process_tree import Descendants
from leaklab.watcher.core.groups import ObjectGroup
from leaklab.watcher.core.patching import Patches, Target
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code

_STARTS = [Target("subprocess", "Popen.__init__"), Target("multiprocessing.process", "BaseProcess.start")]
_REAPS = [Target(f"multiprocessing.popen_{method}", "Popen.poll") for method in ("fork", "forkserver")]

_SEARCH_SECONDS = 1.0  # Between two searches, each of which lists the processes of the machine.
# While no child is known, the system is asked for one that C code or a bare fork has started. That is one cheap call.
_POLLS_BETWEEN_QUESTIONS = 5
_POLLS_AFTER_A_VAIN_SEARCH = 100  # The answer was yes for a zombie, or for a process of leaklab's.
_MOST_SITES_KEPT = 256  # Of the latest children, to say where one that fails was started.
_MOST_FAILURES = 4  # The latest, which a stall lists.
_STATUS_FIELD = 49  # In /proc/PID/stat, counted from the state: the status that `waitpid` would give.

OWN_PIDS: set[int] = set()  # Processes of leaklab's, such as the one that draws a notebook's live chart.


class ChildProcesses(Probe):
    """Counts children by the line that started them, and measures the memory and the activity of all descendants."""

    name = "child processes"
    poll_seconds = 0.1
    poll_share = 0.002

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self.bytes = 0
        self.activity = Activity()
        self._groups: dict[int, ObjectGroup] = {}  # By pid, for the children that the user's lines have started.
        self._recent_sites: deque[tuple[int, Site | None]] = deque(maxlen=_MOST_SITES_KEPT)
        self._descendants = Descendants(os.getpid())
        self._has_children = False
        self._work = WorkOfChildren()
        self._failures: dict[int, records.FailedChild] = {}  # By pid.
        self._searched_at = 0.0
        self._unplaced: set[int] = set()  # The pids of those that a library has started, on a thread of its own.
        self._polls_to_wait = _POLLS_BETWEEN_QUESTIONS

    def install(self, patches: Patches) -> None:
        self.hook(patches, _REAPS, after=self._reaped)
        self.hook(patches, _STARTS, after=self._started)

    def poll(self) -> None:
        self._polls_to_wait -= 1
        if self._groups or self._unplaced or self._has_children:
            self._measure()
        elif self._polls_to_wait <= 0:
            self._search()

    def failures(self) -> list[records.FailedChild]:
        """Return the last children that failed: whoever waits for their results waits for ever."""
        for pid in self._descendants.pids:
            self._note_if_failed(pid, zombie_status(pid))
        return list(self._failures.values())

    def _search(self) -> None:
        self._polls_to_wait = _POLLS_BETWEEN_QUESTIONS
        if _may_have_children():
            self._measure()
            if not self._has_children:
                self._polls_to_wait = _POLLS_AFTER_A_VAIN_SEARCH

    def _started(self, process: Any) -> None:
        site = user_code.caller_site()
        if site is None:
            self._unplaced.add(process.pid)
            return
        group = self._recorder.groups.at(site, "processes")
        if group is not None:
            group.made += 1
            self._groups[process.pid] = group
            self._recent_sites.append((process.pid, group.record.site))

    def _reaped(self, child: Any) -> None:
        self._note_if_failed(child.pid, child.returncode)

    def _note_if_failed(self, pid: int, code: int | None) -> None:
        if not code or code == -signal.SIGTERM or pid in self._failures:  # SIGTERM is how pools are shut down.
            return
        site = next((site for started, site in list(self._recent_sites) if started == pid), None)
        failure = records.FailedChild(pid, site, code, t=round(self._recorder.now(), 2))
        # A new dict, since another thread may be reading the old one.
        self._failures = dict([*self._failures.items(), (pid, failure)][-_MOST_FAILURES:])

    def _measure(self) -> None:
        """Measure every running descendant. A grandchild's memory counts for the line that started its parent."""
        groups = dict(self._groups)
        unplaced = set(self._unplaced)
        if perf_counter() - self._searched_at > _SEARCH_SECONDS:
            self._descendants.search()
            self._searched_at = perf_counter()
        self._descendants.add([*groups, *unplaced])
        children = [child for child in self._descendants.measure() if child.pid not in OWN_PIDS]
        alive: Counter[ObjectGroup | None] = Counter()
        sizes: Counter[ObjectGroup | None] = Counter()
        for child in children:
            group = groups.get(child.pid) or groups.get(child.parent)
            sizes[group] += child.own
            if child.pid in groups:
                alive[group] += 1
        running = {child.pid for child in children}
        for pid in groups.keys() - running:
            del self._groups[pid]
        self._unplaced -= unplaced - running
        for group in self._recorder.groups_of("processes"):
            group.untracked = alive[group]
            group.bytes = sizes[group]
        self._has_children = bool(children)
        self.bytes = sum(sizes.values())
        readings = {child.pid: activity_with(child.cpu, child.pid) for child in children}
        self._work.add(readings, perf_counter())
        self.activity = self._work.done


def private_bytes(process: Any) -> int:
    """Return the memory that is a `psutil.Process`'s alone. Pages that a forked child shares count in the parent."""
    import psutil

    try:
        return int(process.memory_full_info().uss)
    except psutil.AccessDenied:
        info = process.memory_info()
        return int(info.rss - getattr(info, "shared", 0))


def zombie_status(pid: int) -> int | None:
    """Return the `Popen.returncode` of a process that has ended and that its parent has not asked about yet."""
    with contextlib.suppress(OSError, IndexError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
        fields = file.read().rpartition(b")")[2].split()
        if fields[0] != b"Z":
            return None
        status = int(fields[_STATUS_FIELD])
        if os.WIFSIGNALED(status):
            return -os.WTERMSIG(status)
        # To those who may not know the status, it reads 0. They may not open this either.
        if status or os.access(f"/proc/{pid}/io", os.R_OK):
            return os.WEXITSTATUS(status)
    return None


def _may_have_children() -> bool:
    if hasattr(os, "waitid"):
        try:
            os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)  # It neither waits nor takes a status away.
        except ChildProcessError:
            return False
    return True


def _import_before_forking() -> None:
    """Finish importing psutil. The watcher may be half way through, and a child would inherit that lock for ever."""
    if "psutil" in sys.modules:
        with contextlib.suppress(ImportError):
            import psutil  # noqa: F401


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_import_before_forking)
