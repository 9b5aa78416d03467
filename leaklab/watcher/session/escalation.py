"""Cheap until suspicious: decides when a census or a closer look is worth its cost."""

from __future__ import annotations

from collections import deque
from time import perf_counter, thread_time
from typing import Callable

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.system.budget import Budget
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.session.censuses import Censuses
from leaklab.watcher.session.escalation_schedule import Look, looks_after, may_exceed_the_allowance
from leaklab.watcher.session.slow_growth import SlowGrowth
from leaklab.watcher.session.windows import Windows
from leaklab.watcher.steps.clocks import LiveClock

# The level of memory.
_SAMPLES_IN_A_LEVEL = 3  # Their lowest counts, so that one step's leftovers are no rise.
_UNKNOWN_BUT_USUAL = 32 * MB  # Growth that the allocators do not know of counts only beyond this.

# A rise: the level is higher than at any census before, by both of these, and some steps have passed.
_LEAST_RISE = 1 * MB
_LEAST_SHARE_OF_THE_GROWTH = 0.3  # So the rises of a steady leak come ever more seldom.
_LEAST_GAP_BETWEEN_RISES = 1.15  # Times the step of the last census.
_RISES_THAT_SHOW_GROWTH = 2  # One alone may be warm-up.
_LARGE_GROWTH = 3 * MB  # From here on, rises are worth costly looks.
_EXPLAINED_SHARE = 0.7  # Of a rise, which known holders must account for.
_FEW_THREADS = 4  # From one line.

# Shallow censuses.
_FIRST_CENSUS_STEP = 3
_GAP_WHILE_STEADY = 2.5  # Times the step of the last census.
_GAP_BESIDE_A_SUSPECT = 1.5
_GAP_ONCE_GROWN = 1.3
_EARLY_SHARE = 0.015  # Of the time, in the first seconds.
_LASTING_SHARE = 0.001  # Of the time, in the long run.
_GENEROSITY_WITH_GROWTH = 10  # Times that budget.
_COUNT_TO_TAKE_OVER = 1 / 8  # A clock that ranks no higher is followed once it has this share of the other's count.

# Costly looks.
_ALLOWANCE_SECONDS = 2.0  # They may take this much from the start, and on top of it a share of the run.
_ALLOWANCE_SHARE = 0.01
_GROWTH_FOR_THE_WHOLE_ALLOWANCE = 30 * MB  # Half of it waits for this much, which warm-up does not reach.
# Walks of the whole heap have time of their own. One begins only while the earlier ones took less than this.
_WALKS_SECONDS = 0.5
_WALKS_SHARE = 0.02  # Of the run, on top of that.
_MOST_LINE_WINDOWS = 6
_MOST_SUSPECTS = 8  # A line window reads each one's length at every line.


class Escalation:
    """Takes shallow censuses at ever wider gaps, and one at each rise. Large rises are followed by costly looks."""

    def __init__(
        self,
        recorder: Recorder,
        censuses: Censuses,
        windows: Windows,
        now: Callable[[], float] = perf_counter,
        cpu_time: Callable[[], float] = thread_time,
    ) -> None:
        self._recorder = recorder
        self._censuses = censuses
        self.windows = windows
        self._cpu_time = cpu_time
        self._census_budget = Budget(_EARLY_SHARE, _LASTING_SHARE, now=now, cpu_time=cpu_time)
        self._slow_growth = SlowGrowth()

        self._recent_levels: deque[int] = deque(maxlen=_SAMPLES_IN_A_LEVEL)
        self._first_unknown_bytes = 0
        self._base = 0  # The level when the clock was first followed.
        self._highest = 0  # The level at the last rise.

        self._clock: LiveClock | None = None  # The one whose steps the next two count.
        self._last_census_step = 0
        self._next_census_step = 0
        self._lengths: dict[str, int] = {}  # Of the holders in the last census, by path.
        self._explained: int | None = None  # Bytes with a known holder, at the last rise.

        self._rises = 0
        self._large_rises = 0
        self._unexplained_rises = 0
        self._is_unexplained = False  # The last rise.
        self._planned: deque[Look] = deque()  # One is taken at each step, which keeps every pause short.
        self._seconds_spent = 0.0  # On taking those.
        self._wants_a_walk = False
        self._is_walking = False
        self._seconds_walked = 0.0

    @property
    def grew(self) -> bool:
        return self._rises >= _RISES_THAT_SHOW_GROWTH

    def stepped(self, clock: LiveClock, sample: records.Sample | None) -> None:
        """Do the one thing that is due at this step, if any. `sample` is given if one was taken at it."""
        if sample is not None:
            self._recent_levels.append(sample.live_bytes + self._unknown_growth(sample) + _bytes_on_gpus(sample))
        if self.windows.is_open:
            self.windows.stepped(clock)
        elif sample is not None and self._opens_a_native_window(clock):
            pass
        elif self._planned:
            began = self._cpu_time()
            self._take(self._planned.popleft(), clock)
            self._seconds_spent += self._cpu_time() - began
        elif self._is_walking:
            self._walk(clock)
        elif sample is not None and clock.count >= _FIRST_CENSUS_STEP:
            self._consider_a_census(clock, sample)
        if self.windows.is_open or self._planned or self._is_walking:
            clock.due_count = 0  # Its very next step is wanted.

    def _opens_a_native_window(self, clock: LiveClock) -> bool:
        """It goes before the planned looks: among slow steps, those could take all that the run has."""
        if clock is not self._clock:
            return False
        return self.windows.native.consider(clock, min(self._recent_levels) - self._base, self._is_unexplained)

    def _unknown_growth(self, sample: records.Sample) -> int:
        """Return how far memory that the allocators do not know of has grown, such as mappings and thread stacks."""
        unknown = sample.rss - sample.live_bytes - (sample.malloc_free or 0) - sample.own
        # Free memory need not be resident, so the figure dips whenever malloc's free bytes grow.
        if len(self._recent_levels) < _SAMPLES_IN_A_LEVEL:
            self._first_unknown_bytes = unknown
        return max(unknown - self._first_unknown_bytes - _UNKNOWN_BUT_USUAL, 0)

    def _consider_a_census(self, clock: LiveClock, sample: records.Sample) -> None:
        level = min(self._recent_levels)
        if self._takes_over(clock):
            self._follow(clock, level)
        rise = level - self._highest
        has_risen = self._is_a_rise(rise, clock.count)
        if not has_risen and clock.count < self._next_census_step:
            return
        has_doubled = has_risen and rise > self._growth
        if not (has_doubled or self._can_afford_a_census(has_risen)):
            return
        lengths_before = self._lengths
        began = self._cpu_time()
        with self._census_budget:
            holders = self._take_census(clock, deep=False)
        self._slow_growth.notice(holders, clock.count, self._cpu_time() - began)
        self._schedule_the_next_census(clock.count)
        explained = self._explained_bytes(holders, sample)
        if self._explained is None:
            self._explained = explained
        if has_risen:
            self._highest = level
            self.windows.suspects = _grown_longer(lengths_before, self._lengths)
            self._rose(is_explained=explained - self._explained >= _EXPLAINED_SHARE * rise)
            self._explained = explained

    @property
    def _growth(self) -> int:
        """The bytes that all the rises so far have added."""
        return self._highest - self._base

    def _takes_over(self, clock: LiveClock) -> bool:
        """Tell whether to follow this clock from now on. A few steps of validation do not displace training's."""
        if self._clock is None:
            return True
        if clock is self._clock:
            return False
        return clock.rank > self._clock.rank or clock.count > _COUNT_TO_TAKE_OVER * self._clock.count

    def _follow(self, clock: LiveClock, level: int) -> None:
        self._clock = clock
        self._last_census_step = 0
        self._next_census_step = 0
        self._highest = min(self._highest or level, level)
        self._base = self._highest

    def _is_a_rise(self, rise: int, step: int) -> bool:
        is_high_enough = rise > max(_LEAST_RISE, _LEAST_SHARE_OF_THE_GROWTH * self._growth)
        return is_high_enough and step > _LEAST_GAP_BETWEEN_RISES * self._last_census_step + 1

    def _can_afford_a_census(self, has_risen: bool) -> bool:
        if has_risen or self.grew:
            return self._census_budget.allows(_GENEROSITY_WITH_GROWTH)
        return self._slow_growth.affords_a_census or self._census_budget.allows()

    def _schedule_the_next_census(self, step: int) -> None:
        gap = _GAP_WHILE_STEADY
        if self.grew:
            gap = _GAP_ONCE_GROWN
        elif self._slow_growth.is_suspected:
            gap = _GAP_BESIDE_A_SUSPECT
        self._last_census_step = step
        self._next_census_step = int(step * gap) + 1

    def _take_census(self, clock: LiveClock, deep: bool) -> list[records.Holder]:
        """Take a census, remember the lengths of its holders, and return them."""
        census = self._censuses.take(clock.thread, deep) or records.Census()
        self._lengths = {holder.path: holder.length or 0 for holder in census.holders if holder.role != "thread"}
        return census.holders

    def _explained_bytes(self, holders: list[records.Holder], sample: records.Sample) -> int:
        in_holders = sum(holder.bytes for holder in holders if holder.parent is None and self._is_named(holder))
        in_pipelines = sum(contents.bytes for contents in sample.stages.values()) + sum(sample.tmpfs.values())
        in_traces = sum(group.bytes for group in self._recorder.groups_of("traces"))
        return in_holders + in_pipelines + in_traces

    def _is_named(self, holder: records.Holder) -> bool:
        """Whether its bytes have an explanation. The locals of threads have one only where the threads multiply."""
        if holder.role != "thread":
            return True
        return any(group.alive > _FEW_THREADS for group in self._recorder.groups_of("threads"))

    def _rose(self, is_explained: bool) -> None:
        """Count a rise, and plan the looks that the schedule has for it."""
        self._rises += 1
        self._is_unexplained = not is_explained
        if self._rises == _RISES_THAT_SHOW_GROWTH:
            self._recorder.sources.record_all()
        if self._growth < _LARGE_GROWTH:
            return
        self._large_rises += 1
        unexplained = None
        if not is_explained:
            self._unexplained_rises += 1
            unexplained = self._unexplained_rises
        looks = looks_after(self._large_rises, unexplained)
        if Look.WALK_THE_HEAP in looks:
            looks.remove(Look.WALK_THE_HEAP)
            self._wants_a_walk = True
        if self._allowance_is_used_up() and not may_exceed_the_allowance(self._rises):
            # Only tracemalloc tells unexplained Python objects from C's memory, and it is used just once.
            looks = [look for look in looks if look is Look.ALLOCATION_WINDOW and self._unexplained_rises]
        for look in looks:
            if look is not Look.LINE_WINDOW or self._wants_a_line_window():
                self._planned.append(look)
        can_afford_a_walk = self._seconds_walked <= _WALKS_SECONDS + _WALKS_SHARE * self._recorder.now()
        if self._wants_a_walk and can_afford_a_walk and not is_explained:
            self._wants_a_walk = False
            self._is_walking = True

    def _walk(self, clock: LiveClock) -> None:
        """Walk the whole heap for one pause. It goes on at the next steps, however slow the machine is."""
        began = self._cpu_time()
        self._is_walking = self._censuses.walk_the_whole_heap(clock.thread)
        self._seconds_walked += self._cpu_time() - began
        if not self._is_walking:
            self._next_census_step = 0  # The sooner what it found is sized, the sooner its growth shows.

    def _wants_a_line_window(self) -> bool:
        """Once native stacks have given the line, one is enough: it finds what adds to containers and caches."""
        if self.windows.native.has_found_a_line:
            return not self.windows.line_windows_tried
        return self.windows.line_windows_tried < _MOST_LINE_WINDOWS

    def _allowance_is_used_up(self) -> bool:
        allowance = _ALLOWANCE_SECONDS
        if self._growth <= _GROWTH_FOR_THE_WHOLE_ALLOWANCE:
            allowance /= 2
        allowance += _ALLOWANCE_SHARE * self._recorder.now()
        return self._seconds_spent + self.windows.seconds_spent > allowance

    def _take(self, look: Look, clock: LiveClock) -> None:
        if look is Look.COUNT_TYPES:
            self._censuses.count_types()
        elif look is Look.DEEP_CENSUS:
            self._take_census(clock, deep=True)
        elif look is Look.LINE_WINDOW:
            self.windows.open_line_window(clock)
        else:
            self.windows.open_allocation_window(clock)


def _grown_longer(before: dict[str, int], now: dict[str, int]) -> list[str]:
    """Return the paths of the first few holders whose length has grown."""
    paths = [path for path, length in now.items() if length > before.get(path, 0)]
    return paths[:_MOST_SUSPECTS]


def _bytes_on_gpus(sample: records.Sample) -> int:
    return sum(memory.current for name, memory in sample.devices.items() if name.startswith("GPU"))
