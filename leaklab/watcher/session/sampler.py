"""Gathers the cheap counters of all probes into one sample."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from time import perf_counter

from leaklab.recording.lines import Record, live_bytes
from leaklab.system import process_memory
from leaklab.system.budget import Budget
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.live_bytes import Gauge
from leaklab.watcher.steps.clocks import Clock, Clocks

_MOST_GROUPS = 40


class Sampler:
    def __init__(self, recorder: Recorder, gauge: Gauge, clocks: Clocks) -> None:
        self._recorder, self._gauge, self._clocks = recorder, gauge, clocks
        self.probes: dict[str, Callable[[Record], None]] = {}
        self.own = 0  # Live bytes that leaklab's drawing added.
        self.children = 0
        self.peak = self.busy = 0  # The highest resident and live bytes seen since the last sample.
        self.written_at = self.measured_at = 0.0
        self._lock = threading.RLock()
        self._measured: Record = {}
        self._collected = (0, 0)  # Full collections and live bytes, at the last measurement.
        self._highest_rss = process_memory.highest_rss()
        self.budget = Budget(early_share=0.025, lasting_share=0.002)
        self._written_groups: dict[int, tuple[list[int], float]] = {}

    def forget_peaks(self) -> None:
        self.peak, self.busy, self._highest_rss = 0, 0, process_memory.highest_rss()

    def take(self, at: Clock | None = None, measure: bool = True) -> Record:
        """Without `measure`, only resident memory and the clocks are new; the rest is as last measured."""
        with self._lock:
            now = perf_counter()
            if measure:
                with self.budget:
                    self._measure(now)
            record = {**self._resident(), "clocks": self._clocks.counts(), **self._measured}
            optional = {"at": at and at.id, "stale": not measure, "children": self.children, "busy": self.busy}
            record.update({name: value for name, value in optional.items() if value})
            self.busy = 0
            self._recorder.write("sample", **record)
            self.written_at = now
            return record

    def _measure(self, now: float) -> None:
        measured: Record = {}
        self._recorder.guard("process memory", self._gauge.sample, measured)
        for name, probe in self.probes.items():
            self._recorder.guard(name, probe, measured)
        extras = {"own": self.own + self._gauge.tracemalloc_overhead(), "groups": self._groups(now)}
        self._measured = {**measured, **{name: value for name, value in extras.items() if value}}
        self.measured_at = now
        self._notice_collection()

    def _notice_collection(self) -> None:
        """Not by `gc.callbacks`: Python code in every collection would let threads switch where they could not."""
        if "malloc_used" not in self._measured or "stale" in self._measured:
            return
        before, self._collected = self._collected, (gc.get_stats()[-1]["collections"], live_bytes(self._measured))
        if self._collected[0] > before[0] and before[1] - self._collected[1] > 1_000_000 and self._clocks.leader:
            self._recorder.write("collection", freed=before[1] - self._collected[1])

    def _resident(self) -> Record:
        resident, highest = self._gauge.resident.read(), process_memory.highest_rss()
        peak = max(self.peak, resident.rss, highest if highest > self._highest_rss else 0)
        self.peak, self._highest_rss = 0, highest
        return {**resident._asdict(), "peak": peak}

    def _groups(self, now: float) -> dict[int, list[int]]:
        """Those that changed most lately. A reader carries the others forward."""
        for group in list(self._recorder.groups.values()):
            counts = [group.made, group.alive, group.bytes]
            if self._written_groups.get(group.id, (None, 0))[0] != counts:
                self._written_groups[group.id] = (counts, now)
        latest = sorted(self._written_groups.items(), key=lambda item: -item[1][1])[:_MOST_GROUPS]
        return {number: counts for number, (counts, _) in latest}
