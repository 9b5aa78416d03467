"""Cheap until suspicious: decides when a census or a window is worth its cost."""

from __future__ import annotations

import threading
from collections import Counter, deque
from collections.abc import Callable
from time import thread_time

from leaklab.model.units import MB
from leaklab.recording.lines import Record, live_bytes
from leaklab.system.budget import Budget
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.collector import collector_paused
from leaklab.watcher.heap import gc_scan
from leaklab.watcher.heap.census import Census
from leaklab.watcher.probes.live_bytes import Gauge
from leaklab.watcher.session.allocation_window import AllocationWindow
from leaklab.watcher.session.line_window import LineWindow
from leaklab.watcher.steps.clocks import Clock

Window = LineWindow | AllocationWindow

# Seconds for windows and deep censuses: a sum that is there from the start, and a share of the time that has passed.
_ALLOWANCE_SECONDS, _SHARE_OF_TIME = 2.0, 0.01
_FIRST_CENSUS_STEP = 3
_NOTICEABLE, _WORTH_TRACING = 1 * MB, 3 * MB
_UNKNOWN_BUT_USUAL = 32 * MB
_MOST_WINDOWS = 6


class Investigation:
    def __init__(self, recorder: Recorder, gauge: Gauge, census: Census) -> None:
        self._recorder, self._gauge, self._census = recorder, gauge, census
        self.window: Window | None = None
        self.grew = False
        self._window_clock: Clock | None = None
        self._window_count = 0
        self._spent = 0.0
        self._clock: Clock | None = None
        self._tasks: deque[Callable[[Clock], object]] = deque()  # One for each tick, which keeps every pause short.
        self._levels: deque[int] = deque(maxlen=3)
        self._highest = self._base = 0
        self._rises = 0  # Censuses at which memory stood higher than at any before.
        self._next_step = self._last_step = 0
        self._lengths: dict[str, int] = {}
        self._explained: int | None = None  # Bytes with a known holder, at the last rise.
        self._plans = self._hunts = 0
        self._first_beyond = 0
        self._census_budget = Budget(early_share=0.015, lasting_share=0.001)
        self._suspects: list[str] = []
        self._types: dict[str, int] | None = None
        self._first_types: Counter[str] = Counter()
        self._windows_opened = 0
        self.wants_allocations = False  # In the steps after the next pause.

    def stepped(self, clock: Clock, sample: Record | None) -> None:
        """`sample` is given if one was taken at this step."""
        began = thread_time()
        if sample is not None:
            self._levels.append(live_bytes(sample) + self._beyond_the_allocators(sample) + _on_gpus(sample))
        if self.window is not None:
            self._step_window(clock)
        elif self._tasks:
            self._tasks.popleft()(clock)
            self._spent += thread_time() - began
        elif sample is not None and clock.count >= _FIRST_CENSUS_STEP:
            self._consider(clock, min(self._levels), sample)
        if self.window is not None or self._tasks:
            clock.due_count = 0

    def snapshot(self, thread: int, deep: bool) -> Record | None:
        record = self._recorder.guard("census", self._census.take, thread, deep)
        if record is not None:
            if self._types is not None:
                counts, self._types = Counter(self._types), None
                self._first_types = self._first_types or counts
                grown = record["types_grown"] = dict((counts - self._first_types).most_common(30))
                record["types"] = {**dict(counts.most_common(30)), **{name: counts[name] for name in grown}}
            self._recorder.write("census", **record)
        return record

    def count_types(self, _clock: Clock | None = None) -> None:
        """For the next census."""
        if self._recorder.is_on("object types") and self._census.heap_is_small():
            self._types = self._recorder.guard("object types", gc_scan.type_counts)

    def close_window(self) -> None:
        window, self.window = self.window, None
        if window is not None:
            self._spent += window.cost
            record = self._recorder.guard("line windows", window.finish)
            window.cancel()
            if record and record["steps"]:
                self._recorder.write("window", **record)

    def pause(self) -> None:
        """A line window waits. tracemalloc cannot, so its window ends, or starts later if it has seen no step."""
        if isinstance(self.window, LineWindow):
            self.window.pause()
        elif self.window is not None:
            self.wants_allocations = not self.window.steps
            self.close_window()

    def carry_on(self, clock: Clock) -> None:
        if isinstance(self.window, LineWindow):
            if not self.window.resume(self._census.find(clock.thread, self._suspects)):
                self.close_window()
        elif self.wants_allocations:
            self.wants_allocations = False
            self._open_allocation_window(clock)

    def _beyond_the_allocators(self, sample: Record) -> int:
        """How far memory that the allocators do not know of has grown, such as mappings and thread stacks."""
        beyond = sample["rss"] - live_bytes(sample) - sample.get("malloc_free", 0) - sample.get("own", 0)
        # Free memory need not be resident, so the figure dips whenever malloc's free bytes grow.
        self._first_beyond = beyond if len(self._levels) < 3 else self._first_beyond
        return int(max(beyond - self._first_beyond - _UNKNOWN_BUT_USUAL, 0))

    def _consider(self, clock: Clock, level: int, sample: Record) -> None:
        if self._takes_over(clock):
            self._clock, self._next_step, self._last_step = clock, 0, 0
            self._base = self._highest = min(self._highest or level, level)
        growth, so_far = level - self._highest, self._highest - self._base
        risen = growth > max(_NOTICEABLE, 0.3 * so_far) and clock.count > 1.15 * self._last_step + 1
        if not (risen or clock.count >= self._next_step):
            return
        must = risen and growth > so_far
        if not must and not self._census_budget.allows(10 if risen or self.grew else 1):
            return
        self._last_step, self._next_step = clock.count, int(clock.count * (1.3 if self.grew else 2.5)) + 1
        lengths_before = self._lengths
        with self._census_budget:
            holders = self._look(clock, deep=False)
        explained = sum(holder["bytes"] for holder in holders if holder["parent"] is None) + _in_stages(sample)
        explained += sum(group.bytes for group in self._recorder.groups_of("traces"))
        if self._explained is None:
            self._explained = explained
        if risen:
            self._highest = level
            self._rises += 1
            self.grew = self._rises >= 2
            self._suspects = [path for path, n in self._lengths.items() if n > lengths_before.get(path, 0)][:8]
            self._plan(unexplained=explained - self._explained < 0.7 * growth)
            self._explained = explained

    def _takes_over(self, clock: Clock) -> bool:
        if self._clock is None:
            return True
        return clock is not self._clock and (clock.rank > self._clock.rank or clock.count > self._clock.count / 8)

    def _look(self, clock: Clock, deep: bool = True) -> list[Record]:
        holders: list[Record] = (self.snapshot(clock.thread, deep) or {}).get("holders", [])
        self._lengths = {h["path"]: h.get("length", 0) for h in holders if h.get("role") != "thread"}
        return holders

    def _plan(self, unexplained: bool) -> None:
        """Each part comes at rarer and rarer rises, and those that hunt for a holder only while none is known."""
        rises = self._rises
        if rises == 2:
            for file in user_code.user_files():
                self._recorder.site((file, 0))
        if self._highest - self._base < _WORTH_TRACING:
            return
        self._plans += 1
        self._hunts += unexplained
        if unexplained:  # Whatever is left of the budget: without it, the time for a scan was spent in vain.
            with collector_paused():
                self._recorder.guard("library containers", self._census.libraries.compare)
        # Half of the budget waits for growth that is large, which warm-up is not.
        allowance = _ALLOWANCE_SECONDS * (1 if self._highest - self._base > 10 * _WORTH_TRACING else 0.5)
        if self._spent > allowance + _SHARE_OF_TIME * self._recorder.now() and rises & (rises - 1):
            return
        plans, hunts = self._plans, self._hunts if unexplained else 0
        if hunts in (1, 4) or (hunts and hunts % 6 == 0):
            self._tasks.append(self._scan_libraries)
        if plans in (2, 7):
            self._tasks.append(self.count_types)
        if plans in (2, 7) or 0 < hunts < 3 or hunts % 2:
            self._tasks.append(self._look)
        if (plans == 3 or (hunts and hunts % 2 == 0)) and self._windows_opened < _MOST_WINDOWS:
            self._tasks.append(self._open_line_window)
        if plans == 5:
            self._tasks.append(self._open_allocation_window)

    def _scan_libraries(self, _clock: Clock) -> None:
        with collector_paused():
            is_unfinished = self._recorder.guard("library containers", self._census.libraries.scan)
        if is_unfinished:  # Else the machine's speed would decide which libraries are looked at.
            self._tasks.appendleft(self._scan_libraries)

    def _open_line_window(self, clock: Clock) -> None:
        self._windows_opened += 1
        seconds = max(0.25, min(0.005 * self._recorder.now(), 60))

        def window() -> LineWindow:
            return LineWindow(self._recorder, self._gauge, self._census.find(clock.thread, self._suspects), seconds)

        self._open_where_it_steps("line windows", clock, window)

    def _open_allocation_window(self, clock: Clock) -> None:
        self._open_where_it_steps("tracemalloc", clock, lambda: AllocationWindow(self._recorder, 0.15))

    def _open_where_it_steps(self, probe: str, clock: Clock, window: Callable[[], Window]) -> None:
        """A plain loop on another thread than the main one has its steps told by the watcher, and gets no window."""
        if threading.get_ident() == clock.thread:
            self._recorder.guard(probe, lambda: self._open(clock, window()))

    def _open(self, clock: Clock, window: Window) -> None:
        if self.window is None and not self._recorder.closed and window.start():
            self.window, self._window_clock, self._window_count = window, clock, clock.count

    def _step_window(self, clock: Clock) -> None:
        assert self.window is not None
        steps = clock.count - self._window_count if clock is self._window_clock else 0
        self._window_count += steps
        done = self._recorder.guard("line windows", self.window.stepped, steps) is not False
        if done and (steps or self.window.cost > 2):
            self.close_window()


def _in_stages(sample: Record) -> int:
    return sum(held[0] for held in sample.get("stages", {}).values())


def _on_gpus(sample: Record) -> int:
    return sum(current for name, (current, _) in sample.get("devices", {}).items() if name.startswith("GPU"))
