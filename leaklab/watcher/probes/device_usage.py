"""What each step needs on each device that can run out, beside the shapes of its input."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FrameType

from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes import peak_resets
from leaklab.watcher.steps.clocks import Clock
from leaklab.watcher.tensorflow import devices, objects
from leaklab.watcher.tensorflow.shapes import Shapes

PROBE = "device memory"

_MOST_LEVELS = 60
_LEVELS_PER_E = 25  # Peaks that differ by less than 4% are one level.
_KERAS_PHASES = {"evaluate": "eval", "test_on_batch": "eval", "predict": "predict", "predict_on_batch": "predict"}


def phase_of(clock: Clock | None) -> str | None:
    """Keras trains and validates through one call, so its methods on the stack have the last word."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name in _KERAS_PHASES and "keras" in frame.f_code.co_filename:
            return _KERAS_PHASES[frame.f_code.co_name]
        frame = frame.f_back
    return clock.record["phase"] if clock else None


@dataclass
class Step:
    """`base` is what was in use as the step began."""

    base: int
    peak: int


@dataclass
class _Seen:
    levels: set[int] = field(default_factory=set)
    highest: int = 0


class Usage:
    def __init__(self, recorder: Recorder, cpu_reserved: Callable[[], int | None]) -> None:
        self._recorder, self._cpu_reserved = recorder, cpu_reserved
        self.wanted = recorder.is_on(PROBE)  # Until the runtime has started and turns out to have no such device.
        self.limits: dict[str, int] | None = None
        self.open: dict[int, dict[str, Step]] = {}  # By clock and device.
        self._since_sample: dict[str, int] = {}
        self._seen: dict[tuple[int, str], _Seen] = {}

    def begin(self, clock: Clock) -> None:
        """A tape's step began where the last one ended, since the forward pass comes before the call."""
        if clock.record["kind"] == "function" or clock.id not in self.open:
            self.open[clock.id] = self._fresh(self.take())

    def end(self, clock: Clock, shapes: Callable[[], Shapes]) -> None:
        now = self.take()
        for name, step in self.open.pop(clock.id, {}).items():
            if self._is_news(self._seen.setdefault((clock.id, name), _Seen()), step.peak):
                fields = {"base": step.base, "peak": step.peak, "shapes": shapes(), "first": clock.count == 0}
                fields.update(phase=phase_of(clock), reserved=self._reserved(name))
                self._recorder.write("usage", clock=clock.id, device=name, **fields)
        if clock.record["kind"] == "gradient":
            self.open[clock.id] = self._fresh(now)

    def take(self) -> dict[str, int]:
        """Give the peak since the last call to all steps that are under way, and return the bytes in use."""
        context, now = objects.context(), {}
        for name in self._names():
            now[name], peak = peak_resets.take(context, name)
            peak_resets.before_program_resets = self._before_reset
            self._since_sample[name] = max(self._since_sample.get(name, 0), peak)
            for steps in list(self.open.values()):
                if name in steps:
                    steps[name].peak = max(steps[name].peak, peak)
        return now

    def sample(self) -> dict[str, list[int]]:
        """Current and peak since the last sample. It may be asked from any thread, so it resets nothing."""
        readings = {name: devices.read(objects.context(), name) for name in self._names()}
        return {name: [now, max(peak, self._since_sample.pop(name, 0))] for name, (now, peak) in readings.items()}

    def _reserved(self, name: str) -> int | None:
        return self._cpu_reserved() if name == devices.CPU else None

    def _before_reset(self) -> None:
        self._recorder.guard(PROBE, self.take)

    def _fresh(self, now: dict[str, int]) -> dict[str, Step]:
        return {name: Step(current, current) for name, current in now.items()}

    def _names(self) -> list[str]:
        context = objects.context()
        if context is None:
            return []
        if self.limits is None:
            self.limits = devices.limits(context)
            self.wanted = bool(self.limits)
            for name, limit in self.limits.items():
                self._recorder.write("device", id=name, limit=limit, at_once=devices.takes_all_at_once(context, name))
        return list(self.limits)

    def _is_news(self, seen: _Seen, peak: int) -> bool:
        """Most steps are like an earlier one, and cost neither a record nor a look at their shapes."""
        level = round(_LEVELS_PER_E * math.log(peak + 1))
        if level in seen.levels or (len(seen.levels) >= _MOST_LEVELS and peak <= seen.highest):
            return False
        seen.levels.add(level)
        seen.highest = max(seen.highest, peak)
        return True
