"""A few steps looked at line by line."""

from __future__ import annotations

import dataclasses
import sys
import threading
from collections import Counter, defaultdict
from time import perf_counter, process_time, thread_time
from types import FrameType
from typing import Any

from leaklab.model.site import Site
from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.settrace import LineHook
from leaklab.watcher.heap import object_types
from leaklab.watcher.probes.live_bytes import LiveBytes

_READINGS_PER_LINE_AND_STEP = 8  # An inner loop's lines run too often to be read each time.
_MOST_LINES = 40  # Those that changed most are recorded.
_SLOWDOWN = 0.25  # The share of its time that settrace costs even in the code that it leaves alone.
_HARD_LIMIT = 4  # Times its seconds, at which a window gives up in the middle of a step.
_FEWEST_STEPS = 2  # Before it ends for its cost.

# A window has seen enough after this many steps, of which some reached a new height, with this much growth in all.
_ENOUGH_STEPS = 10
_ENOUGH_RISES = 4
_ENOUGH_GROWTH = 2 * MB
_LEAST_RISE = 2000  # Bytes. Less is bookkeeping.

_OWN_REFERENCES = 2  # To a suspect that the program has dropped: the window's, and the argument of `getrefcount`.


class Swing:
    """How far a total has moved both up and down. It is zero for one that only rises or only falls."""

    def __init__(self) -> None:
        self._least = 0
        self._most = 0
        self._rise = 0
        self._fall = 0

    def see(self, total: int) -> None:
        self._least = min(self._least, total)
        self._most = max(self._most, total)
        self._rise = max(self._rise, total - self._least)
        self._fall = max(self._fall, self._most - total)

    @property
    def size(self) -> int:
        return min(self._rise, self._fall)


class LineWindow:
    """Charges each change in native bytes, kernels and the suspects' lengths to the line of the user's that ran.

    `suspects` are containers by their paths. `seconds` is what the window may cost.
    """

    def __init__(self, recorder: Recorder, live_bytes: LiveBytes, suspects: dict[str, Any], seconds: float) -> None:
        self._recorder = recorder
        self._live_bytes = live_bytes
        self._seconds = seconds
        self._suspects = suspects
        self._lengths = _lengths_of(suspects)
        self._adds: dict[str, Counter[Site]] = {path: Counter() for path in suspects}  # How often each line added.
        self._totals: dict[Site, records.WindowLine] = {}
        self._swings: defaultdict[Site, Swing] = defaultdict(Swing)
        self._hits_in_step: Counter[Site] = Counter()
        self._hook = LineHook(self._on_event)
        self._line = _innermost_line(sys._getframe())  # The one that is running.
        self._is_serving = False
        # In a server, the head of the last handler. What happens outside the user's lines is charged to it, or else a
        # line would seem to keep what is freed as the handler returns.
        self._handler: Site | None = None
        self.waits_for_a_request = False

        # The last readings.
        self._mapped = live_bytes.resident.read().mapped
        self._level = live_bytes.native()
        self._kernels, self._primitives = self._read_caches()
        self._other_threads = _seconds_of_other_threads()

        self._first_level = self._level
        self._highest_level = self._level  # At the end of a step.
        self.steps = 0
        self._rises = 0
        self._began = perf_counter()
        self._paused_at: float | None = None
        self._reading_seconds = 0.0

    @property
    def cost(self) -> float:
        """The seconds that the window has cost the program so far."""
        open_seconds = (self._paused_at or perf_counter()) - self._began
        return self._reading_seconds + _SLOWDOWN * open_seconds

    def start(self) -> bool:
        """Begin on this thread. Return False if it cannot be followed, as under a debugger."""
        return self._hook.start()

    def pause(self) -> None:
        """Stop for now, and let go of the suspects, so that a notebook's other cells can free them."""
        if self._paused_at is None:
            self.cancel()
            self._paused_at = perf_counter()

    def resume(self, suspects: dict[str, Any]) -> bool:
        """Begin again, as `start` does. Whatever changed during the pause is charged to no line."""
        self._line = None
        shift = self._live_bytes.native() - self._level
        self._level += shift
        self._first_level += shift
        self._highest_level += shift
        self._kernels, self._primitives = self._read_caches()
        return self._go_on(suspects)

    def leave(self) -> None:
        """Stop until a request's next part begins, or the next request."""
        self.pause()
        self._is_serving = True
        self.waits_for_a_request = True
        self._line = self._handler

    def move_here(self, suspects: dict[str, Any]) -> bool:
        """Go on with a request on this thread, as `start` does."""
        self.leave()
        self.waits_for_a_request = False
        return self._go_on(suspects)

    def _go_on(self, suspects: dict[str, Any]) -> bool:
        if self._paused_at is not None:
            self._began += perf_counter() - self._paused_at
        self._paused_at = None
        self._suspects = {path: container for path, container in suspects.items() if path in self._adds}
        self._lengths = _lengths_of(self._suspects)
        self._hook = LineHook(self._on_event)
        self._other_threads = _seconds_of_other_threads()
        return self.start()

    def stepped(self, steps: int) -> bool:
        """Count steps that have ended. Return True if the window should close."""
        self.steps += steps
        self._hits_in_step.clear()
        if threading.get_ident() == self._hook.thread or self.waits_for_a_request:
            self._charge()
        for line, totals in self._totals.copy().items():
            self._swings[line].see(totals.bytes)
        if self._level - self._highest_level > _LEAST_RISE:
            self._rises += 1
        self._highest_level = max(self._level, self._highest_level)
        if self.steps >= _ENOUGH_STEPS and self._rises >= _ENOUGH_RISES and self._growth > _ENOUGH_GROWTH:
            return True
        has_lost_the_hook = not (self._hook.active or self.waits_for_a_request)
        return has_lost_the_hook or (self.cost > self._seconds and self.steps >= _FEWEST_STEPS)

    def cancel(self) -> None:
        self._hook.cancel()
        self._suspects.clear()

    def finish(self) -> records.Window:
        """Stop, and return what was seen."""
        self.cancel()
        site = self._recorder.site
        record = records.Window(self.steps, self._growth)
        most_changed = sorted(self._totals.copy().values(), key=lambda line: -abs(line.bytes) - abs(line.mapped))
        for line in most_changed[:_MOST_LINES]:
            record.lines.append(dataclasses.replace(line, site=site(line.site), swing=self._swings[line.site].size))
        for path, adds in self._adds.items():
            for commonest, _ in adds.most_common(1):
                record.adds[path] = site(commonest)
        return record

    @property
    def _growth(self) -> int:
        return self._level - self._first_level

    def _on_event(self, frame: FrameType, event: str) -> None:
        """Charge the line that has just ended, as a new one begins or a function returns to its caller's."""
        self._let_go_of_the_dropped()
        if event == "line":
            next_line: Site | None = user_code.site_of(frame)
        else:
            next_line = _innermost_line(frame.f_back)
        if self._line is not None:
            self._hits_in_step[self._line] += 1
            if self._hits_in_step[self._line] <= _READINGS_PER_LINE_AND_STEP:
                self._recorder.guard("line windows", self._charge)
                self._give_up_if_far_too_costly()
        self._line = next_line
        if next_line is None:  # The user's outermost function returns, so no later line may tell of a drop.
            self._suspects.clear()
            if self._is_serving:
                self._handler = Site(frame.f_code.co_filename, frame.f_code.co_firstlineno)
                self._line = self._handler

    def _give_up_if_far_too_costly(self) -> None:
        """Stop in mid-step. A first step that is merely long is let finish, unless the readings are what costs."""
        if self.cost > _HARD_LIMIT * self._seconds and (self.steps or self._reading_seconds > self._seconds):
            self.cancel()

    def _let_go_of_the_dropped(self) -> None:
        """Drop the suspects that the program has dropped, before its next line, which may count on their being gone."""
        for path in list(self._suspects):
            if sys.getrefcount(self._suspects.get(path)) <= _OWN_REFERENCES:
                self._suspects.pop(path, None)

    def _charge(self) -> None:
        """Charge all that has changed since the last reading to the line that is running."""
        began = perf_counter()
        line = self._line
        level = self._live_bytes.native()
        kernels, primitives = self._read_caches()
        mapped = self._live_bytes.resident.read().mapped
        other_threads = _seconds_of_other_threads()
        if line is not None:
            if line not in self._totals:
                self._totals[line] = records.WindowLine(line, bytes=0)
            totals = self._totals[line]
            totals.hits += 1
            totals.bytes += level - self._level
            totals.mapped += mapped - self._mapped
            totals.kernels += kernels - self._kernels
            totals.primitives += primitives - self._primitives
            totals.other_threads = round((totals.other_threads or 0) + other_threads - self._other_threads, 6)
            self._notice_additions(line)
        self._level = level
        self._mapped = mapped
        self._kernels = kernels
        self._primitives = primitives
        self._other_threads = other_threads
        self._reading_seconds += perf_counter() - began

    def _notice_additions(self, line: Site) -> None:
        for path, container in list(self._suspects.items()):
            length = _length_of(container)
            if length != self._lengths[path]:
                self._adds[path][line] += int(length > self._lengths[path])
                self._lengths[path] = length

    def _read_caches(self) -> tuple[int, int]:
        """Return the entries in the kernel cache, and in oneDNN's."""
        allocators = self._live_bytes.allocators
        return allocators.kernels() or 0, allocators.primitives() or 0


def _seconds_of_other_threads() -> float:
    return process_time() - thread_time()


def _innermost_line(frame: FrameType | None) -> Site | None:
    return next(iter(user_code.user_stack(frame, 1)), None)


def _lengths_of(containers: dict[str, Any]) -> dict[str, int]:
    return {path: _length_of(container) for path, container in containers.items()}


def _length_of(container: Any) -> int:
    """Return the length of a container, or of an `lru_cache`."""
    if issubclass(type(container), object_types.CONTAINERS):
        return object_types.length_of(container)
    return int(container.cache_info().currsize)
