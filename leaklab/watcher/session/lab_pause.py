"""The time between a Lab's steps: which of the changes in memory are the program's, and which are not."""

from __future__ import annotations

import gc

from leaklab.recording.lines import Record
from leaklab.watcher.cpython import collector
from leaklab.watcher.probes.live_bytes import Gauge


class Pause:
    def __init__(self, gauge: Gauge) -> None:
        self._gauge = gauge
        before = gauge.live()
        found = _collect_young_garbage()  # It would go in the pause anyway, and what the steps made would look kept.
        self._python, self._native = gauge.python(), gauge.native()
        self.garbage = before - self._python - self._native if found else 0
        gc.callbacks.append(self._collecting)

    def count_native_changes(self) -> None:
        """Those so far are the program's: its pipelines and threads go on working."""
        self._native = self._gauge.native()

    def added_by_others(self, native_is_the_programs: bool) -> int:
        """The live bytes that are not the program's. Each is told once, should an interrupt lead to a second call.

        While a pipeline works, any two readings of native memory differ by some elements. Summed over the pauses, such
        differences would wander off like a leak, so none is taken then.
        """
        _collect_young_garbage()
        python, native = self._python, self._native
        self._python, self._native = self._gauge.python(), self._gauge.native()
        return self._python - python + (0 if native_is_the_programs else self._native - native)

    def close(self) -> None:
        gc.callbacks.remove(self._collecting)

    def _collecting(self, phase: str, info: Record) -> None:
        """What a full collection frees is taken to be the steps' garbage."""
        if info["generation"] == 2:
            sign = 1 if phase == "stop" else -1
            self._python += sign * self._gauge.python()
            self._native += sign * self._gauge.native()


def _collect_young_garbage() -> int:
    return gc.collect(1) if collector.is_on() else 0
