"""Notices that steps have stopped, and tells a hang from slow work."""

from __future__ import annotations

import contextlib
import threading
from collections import deque
from time import perf_counter

from leaklab.recording.lines import Record
from leaklab.recording.records.writing import _plain
from leaklab.recording.wait_graph import chain_from
from leaklab.system.activity import Effort, effort_of_other_threads, total
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import frames
from leaklab.watcher.probes.child_processes import ChildProcesses
from leaklab.watcher.probes.datasets import Datasets
from leaklab.watcher.probes.threads import Threads
from leaklab.watcher.stalls import outside_waits, waits
from leaklab.watcher.stalls.outside_waits import Waiting
from leaklab.watcher.steps.clocks import Clocks

LEAST_PATIENCE = 60.0

_LONGEST_TEARDOWN = 180.0
# In multiples of the patience.
_LONGEST_CHECKPOINT, _LONGEST_UNKNOWN_SLEEP = 10, 4
_MAY_ACT = (None, "function", "session", "iterator", "pipe", "network", *outside_waits.MEANT)


class Stalls:
    def __init__(
        self, recorder: Recorder, clocks: Clocks, sources: tuple[Threads, Datasets, ChildProcesses], after: float | None
    ) -> None:
        self._recorder, self._clocks, self._after = recorder, clocks, after
        self._threads, self._datasets, self._children = sources
        self._stalled: list[Record] | None = None  # The threads, as the stall that goes on found them.
        self.is_outside = False  # Whether that stall may only be a wait for the job's input.
        self._last_tick = self._longest_gap = self._look_at = 0.0
        self._stepping = threading.main_thread().ident or 0
        self._filters: dict[int, tuple[int, int]] | None = None
        self._efforts: deque[tuple[float, Effort]] = deque()
        self.start_over()

    @property
    def patience(self) -> float:
        return self._after or max(LEAST_PATIENCE, 5 * self._longest_gap)

    def start_over(self) -> None:
        self._quiet_since = self._polled_at = perf_counter()
        self._look_at = self._quiet_since + self.patience / 5  # A look opens files, which a busy program is spared.
        self._filters = None
        self._endless_before: list[object] = []
        self._place: object = None
        self._still_from = 0.0
        self._efforts.clear()

    def poll(self) -> bool:
        """True at the moment when a stall is established."""
        now, tick = perf_counter(), self._latest_tick()
        if now - self._polled_at > 5:  # The whole process was stopped, by Ctrl-Z or a sleeping laptop.
            self.start_over()
        self._polled_at = now
        if tick != self._last_tick:
            self._longest_gap = max(self._longest_gap, now - self._quiet_since if self._last_tick else 0)
            self._last_tick = tick
            self._resumed()
            return False
        if now < self._look_at:
            return False
        self._look_at = now + self.patience / 16
        self._efforts.append((now, total([effort_of_other_threads(), self._children.activity])))
        while len(self._efforts) > 2 and now - self._efforts[0][0] > 0.8 * self.patience:
            self._efforts.popleft()
        quiet = now - self._quiet_since
        if self._filters is None and quiet > self.patience / 2:
            self._filters = self._recorder.guard("pipelines", self._datasets.filters) or {}
        return quiet >= self.patience and len(self._efforts) > 1 and self._examine(quiet)

    def _latest_tick(self) -> float:
        """Of the main thread and the one with the surest steps: one that merely logs or feeds shows no progress."""
        clocks = list(self._clocks.by_key.values())
        main = threading.main_thread().ident or 0
        surest = max(clocks, key=lambda clock: (clock.count >= 3, clock.rank, clock.thread == main), default=None)
        self._stepping = surest.thread if surest else main
        if surest and surest.record["kind"] != "loop":  # Beside steps that are counted, a guess proves nothing.
            clocks = [clock for clock in clocks if not clock.record.get("estimated")]
        return max((clock.last for clock in clocks if clock.thread in (main, self._stepping)), default=0.0)

    def _resumed(self) -> None:
        self.start_over()
        if self._stalled is not None:
            self._stalled = None
            self._recorder.write("resumed")

    def _examine(self, quiet: float) -> bool:
        (then, before), (now, after) = self._efforts[0], self._efforts[-1]
        effort = after.rate_since(before, now - then)
        if self._stalled is not None and not effort.is_busy:
            return False
        states = waits.thread_states(self._recorder, self._stepping)
        threads = list(states.values())
        if not threads:
            return False
        if self._stalled is not None:
            if threads[0]["wait"] is None and threads[0]["stack"] != self._stalled[0]["stack"]:
                self._resumed()  # It works again, at something that has no steps.
            return False
        starved = self._starved_filter() if threads[0]["wait"] in ("iterator", "function") else None
        endless = self._endless(threads)
        proven, self._endless_before = bool(endless) and endless == self._endless_before, endless
        idle = self._stands_still(threads[0], now) and not effort.is_busy and self._idle(threads, quiet)
        if not (starved or proven or idle):
            return False
        self._recorder.guard("threads", self._threads.notice_ended)
        ended = [*map(_plain, self._threads.recently_ended), *waits.failed_tasks(self._recorder)]
        children = _plain(self._recorder.guard("child processes", self._children.failures) or [])
        waiting = Waiting.STUCK
        if not starved and chain_from(threads, 0)[1] is None:
            failed = bool(children) or any(thread.get("error") and thread.get("feeds") for thread in ended)
            waiting = outside_waits.judge(states, list(self._threads.group_ids), failed)
        if waiting is Waiting.IDLE:
            self._recorder.note("idle", "For a while the program was idle: it waited for input or for requests.")
            self._look_at = now + self.patience / 2
            return False
        self._stalled, self.is_outside = threads, waiting is Waiting.OUTSIDE
        self._recorder.write(
            "stall",
            idle=round(quiet, 1),
            cpu=round(effort.cpu, 3),
            threads=threads,
            ended=ended,
            children=children,
            files=_open_files(),
            starved=starved,
            outside=self.is_outside,
        )
        return True

    def _stands_still(self, stepping: Record, now: float) -> bool:
        """Work that has just begun after a wait, or that a crowded machine starves, hardly shows in the average."""
        place, earlier = (stepping["stack"], stepping["inside"]), self._place
        self._place = place
        if earlier not in (None, place):
            self._still_from = now + self.patience / 2
        then, before = self._efforts[-2]
        lately = self._efforts[-1][1].rate_since(before, now - then)
        return earlier == place and now >= self._still_from and not lately.is_busy

    def _endless(self, threads: list[Record]) -> list[object]:
        """Waits that never end, however busy the process is, if a second look finds the same."""
        path, again = chain_from(threads, 0)
        if again is not None:
            return [threads[index]["stack"] for index in path]
        others_may_act = any(thread["wait"] in _MAY_ACT or self._asleep_for(thread) for thread in threads[1:])
        return ["spin"] if threads[0]["wait"] == "spin" and not (others_may_act or self._children.bytes) else []

    def _idle(self, threads: list[Record], quiet: float) -> bool:
        """Whether a process that does no work has waited for longer than there is reason to."""
        stepping = threads[0]
        if stepping["wait"] == "sleep":
            return False
        # With no step yet, only a wait that is known for one counts: workers wait for each other to start.
        if stepping["wait"] is None and not self._last_tick:
            return False
        calling = self._clocks.calling(self._stepping)
        excuses = [
            _LONGEST_TEARDOWN if self._tearing_down() else 0,
            _LONGEST_CHECKPOINT * self.patience if calling and calling.record["kind"] == "checkpoint" else 0,
            *(map(self._asleep_for, threads) if stepping["wait"] is not None else ()),
        ]
        return quiet > max(excuses)

    def _asleep_for(self, thread: Record) -> float:
        """How long to wait for a thread that sleeps, and may feed the steps once it wakes."""
        if thread["wait"] not in ("sleep", "poll") or not (thread["feeds"] or thread["holds_up"]):
            return 0.0
        seconds: float | None = thread.get("seconds")
        return _LONGEST_UNKNOWN_SLEEP * self.patience if seconds is None else self.patience + 2 * seconds

    def _starved_filter(self) -> dict[str, int] | None:
        """A filter that lets nothing through keeps the processor busy for ever."""
        for stage, (taken, passed) in (self._recorder.guard("pipelines", self._datasets.filters) or {}).items():
            taken_before, passed_before = (self._filters or {}).get(stage, (taken, passed))
            if passed == passed_before and taken - taken_before > max(1000, 20 * taken_before / max(passed, 100)):
                return {"stage": stage, "taken": taken, "passed": passed}
        return None

    def _tearing_down(self) -> bool:
        stacks = frames.stacks()
        places = self._datasets.teardowns.items()
        return any(t in stacks and (id(stacks[t].f_code), stacks[t].f_lasti) == place for t, place in places)


def _open_files() -> list[str]:
    import psutil

    with contextlib.suppress(psutil.Error, OSError):
        files = [file.path for file in psutil.Process().open_files() if getattr(file, "mode", "r") == "r"]
        system = ("/proc/", "/sys/", "/dev/", "/usr/", "/etc/")
        return [path for path in files if not path.startswith(system) and "site-packages" not in path][-6:]
    return []
