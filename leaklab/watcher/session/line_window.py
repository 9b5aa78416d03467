"""A few steps looked at line by line."""

from __future__ import annotations

import sys
import threading
from collections import Counter, defaultdict
from time import perf_counter
from types import FrameType
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.settrace import Tracer
from leaklab.watcher.cpython.user_code import Site
from leaklab.watcher.heap import object_types
from leaklab.watcher.probes.live_bytes import Gauge

_READINGS_PER_LINE_AND_STEP = 8
_MOST_LINES = 40


class _Swing:
    """How far a total has moved both up and down. It is zero for one that only rises or only falls."""

    def __init__(self) -> None:
        self._least = self._most = self._rise = self._fall = 0

    def see(self, total: int) -> None:
        self._least, self._most = min(self._least, total), max(self._most, total)
        self._rise, self._fall = max(self._rise, total - self._least), max(self._fall, self._most - total)

    @property
    def size(self) -> int:
        return min(self._rise, self._fall)


class LineWindow:
    """Charges each change in native bytes, kernels and the suspects' lengths to the line of the user's that ran."""

    def __init__(self, recorder: Recorder, gauge: Gauge, suspects: dict[str, Any], seconds: float) -> None:
        self._recorder, self._gauge, self._suspects = recorder, gauge, suspects
        self._lengths = {path: _length(container) for path, container in suspects.items()}
        self._adds: dict[str, Counter[Site]] = {path: Counter() for path in suspects}
        self._bytes: Counter[Site] = Counter()
        self._swings: defaultdict[Site, _Swing] = defaultdict(_Swing)
        self._kernels: Counter[Site] = Counter()
        self._primitives: Counter[Site] = Counter()
        self._mapped: Counter[Site] = Counter()
        self._mapped_level = gauge.resident.read().mapped
        self._hits: Counter[Site] = Counter()
        self._hits_in_step: Counter[Site] = Counter()
        self._tracer = Tracer(self._on_event)
        self._line = next(iter(user_code.user_stack(sys._getframe())), None)
        self._level = self._first_level = self._step_level = gauge.native()
        self._cached = self._read_caches()
        self._steps = self._rises = 0
        self._began, self._seconds = perf_counter(), seconds
        self._reading_seconds = 0.0
        self._paused_at: float | None = None
        self._finished = False

    def start(self) -> bool:
        return self._tracer.start()

    def pause(self) -> None:
        """It lets go of the suspects, so that a notebook's other cells can free them."""
        if self._paused_at is None:
            self.cancel()
            self._paused_at = perf_counter()

    def resume(self, suspects: dict[str, Any]) -> bool:
        """Whatever changed during the pause is charged to no line."""
        self._began += perf_counter() - (self._paused_at or perf_counter())
        self._paused_at = self._line = None
        self._suspects = {path: container for path, container in suspects.items() if path in self._adds}
        self._lengths = {path: _length(container) for path, container in self._suspects.items()}
        self._tracer = Tracer(self._on_event)
        shift = self._gauge.native() - self._level
        self._level += shift
        self._first_level += shift
        self._step_level += shift
        self._cached = self._read_caches()
        return self.start()

    @property
    def cost(self) -> float:
        """Tracing slows even the code that it leaves alone."""
        return self._reading_seconds + 0.25 * ((self._paused_at or perf_counter()) - self._began)

    def stepped(self, steps: int) -> bool:
        """True when it has seen enough."""
        self._steps += steps
        self._hits_in_step.clear()
        if threading.get_ident() == self._tracer.thread:
            self._charge()
        for line, total in self._bytes.copy().items():
            self._swings[line].see(total)
        self._rises += self._level - self._step_level > 2000
        self._step_level = max(self._level, self._step_level)
        enough = self._steps >= 10 and self._rises >= 4 and self._level - self._first_level > 2_000_000
        return enough or not self._tracer.active or (self.cost > self._seconds and self._steps >= 2)

    def cancel(self) -> None:
        self._tracer.cancel()
        self._suspects.clear()

    def finish(self) -> Record:
        self.cancel()
        site = self._recorder.site
        counters = {"bytes": self._bytes, "mapped": self._mapped, "hits": self._hits}
        counters |= {"kernels": self._kernels, "primitives": self._primitives}
        counters["swing"] = Counter({at: swing.size for at, swing in self._swings.copy().items()})
        lines = sorted(list(self._hits), key=lambda at: -abs(self._bytes[at]) - abs(self._mapped[at]))[:_MOST_LINES]  # noqa: C414
        return {
            "steps": self._steps,
            "growth": self._level - self._first_level,
            "lines": [{"site": site(at), **{name: counter[at] for name, counter in counters.items()}} for at in lines],
            "adds": {path: site(seen.most_common(1)[0][0]) for path, seen in self._adds.items() if seen},
        }

    def _on_event(self, frame: FrameType, event: str) -> None:
        self._let_go_of_the_dropped()
        line = user_code.site_of(frame) if event == "line" else next(iter(user_code.user_stack(frame.f_back, 1)), None)
        if self._line is not None:
            self._hits_in_step[self._line] += 1
            if self._hits_in_step[self._line] <= _READINGS_PER_LINE_AND_STEP:
                self._recorder.guard("line windows", self._charge)
                if self.cost > 4 * self._seconds and (self._steps or self._reading_seconds > self._seconds):
                    self.cancel()
        self._line = line

    def _let_go_of_the_dropped(self) -> None:
        """Before the program's next line, which may count on their being gone."""
        for path in list(self._suspects):
            if sys.getrefcount(self._suspects.get(path)) <= 2:
                self._suspects.pop(path, None)

    def _charge(self) -> None:
        began, line = perf_counter(), self._line
        level, cached = self._gauge.native(), self._read_caches()
        mapped = self._gauge.resident.read().mapped
        if line is not None:
            self._hits[line] += 1
            self._mapped[line] += mapped - self._mapped_level
            self._bytes[line] += level - self._level
            self._kernels[line] += cached[0] - self._cached[0]
            self._primitives[line] += cached[1] - self._cached[1]
            for path, container in list(self._suspects.items()):
                if (length := _length(container)) != self._lengths[path]:
                    self._adds[path][line] += length > self._lengths[path]
                    self._lengths[path] = length
        self._level, self._cached, self._mapped_level = level, cached, mapped
        self._reading_seconds += perf_counter() - began

    def _read_caches(self) -> tuple[int, int]:
        return self._gauge.allocators.kernels() or 0, self._gauge.allocators.primitives() or 0


def _length(container: Any) -> int:
    if issubclass(type(container), object_types.CONTAINERS):
        return object_types.length_of(container)
    return int(container.cache_info().currsize)
