"""Tests a suspicion by measuring what would come back without the suspect.

Those that free something run only when that can no longer change what the program does.
"""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable
from typing import Any

from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython import collector, frames, user_code
from leaklab.watcher.heap import gc_scan, weighing
from leaklab.watcher.heap.census import Census
from leaklab.watcher.probes.live_bytes import Gauge
from leaklab.watcher.tensorflow import functions, objects

_PROBE = "experiments"
_SHORTEST_WEIGHED, _MOST_WEIGHED = 13, 3
_MANY_KERNELS = 150


class Experiments:
    def __init__(self, recorder: Recorder, gauge: Gauge, census: Census) -> None:
        self._recorder, self._gauge, self._census = recorder, gauge, census

    def weigh_holders(self, thread: int) -> None:
        """It frees nothing, and can be done at any time."""
        if self._recorder.is_on("census"):
            self._recorder.guard(_PROBE, self._weigh_holders, thread)

    def trim(self) -> None:
        """It gives the system back memory that is free already."""
        self._recorder.guard(_PROBE, self._trim)

    def collect(self) -> None:
        """A program that has switched the collector off counts on its garbage to stay, so that is only weighed."""
        if gc_scan.too_many():
            return
        if collector.is_on():
            self._recorder.guard(_PROBE, self._measure, "collect", None, gc.collect)
        elif collector.program_stands_still():
            self._recorder.guard(_PROBE, self._weigh_garbage)

    def empty_caches(self) -> None:
        """Only after the program's last line: it would trace again, and its seeded random streams would rewind."""
        others = (top for thread, top in frames.stacks().items() if thread != threading.get_ident())
        if any(user_code.user_stack(top, 1) for top in others):
            return
        if collector.is_on() and not gc_scan.too_many():
            self._recorder.guard(_PROBE, self._drop_traces)
        self._recorder.guard(_PROBE, self._clear_kernels)

    def _record(self, name: str, target: Any, freed: int) -> None:
        self._recorder.write("experiment", name=name, target=target, freed=freed)

    def _measure(self, name: str, target: Any, action: Callable[[], object]) -> None:
        before = self._gauge.live()
        action()
        self._record(name, target, before - self._gauge.live())

    def _weigh_holders(self, thread: int) -> None:
        holders = self._census.take(thread, False)["holders"]
        long = [holder for holder in holders if holder.get("length", 0) >= _SHORTEST_WEIGHED]
        paths = [holder["path"] for holder in sorted(long, key=lambda holder: -holder["bytes"])[:_MOST_WEIGHED]]
        with collector.collector_paused():
            for path, container in self._census.find(thread, paths).items() if paths else ():
                if (freed := weighing.freed_by_emptying(container)) is not None:
                    self._record("weigh", path, freed)

    def _weigh_garbage(self) -> None:
        self._record("weigh-garbage", None, weighing.freed_by_collecting())

    def _trim(self) -> None:
        if self._gauge.malloc is not None:
            before = self._gauge.resident.read().anon
            self._gauge.malloc.trim()
            self._record("trim", None, before - self._gauge.resident.read().anon)

    def _drop_traces(self) -> None:
        groups = [group for group in self._recorder.groups_of("traces") if group.alive >= 4]
        if groups:
            gc.collect()  # What the program's last functions left is no part of the traces.
        for group in sorted(groups, key=lambda group: -group.bytes)[:2]:
            graphs = set(map(id, group.members()))
            caches = gc_scan.objects_where({functions.cache_type()}.__contains__)

            def drop(graphs: set[int] = graphs, caches: list[Any] = caches) -> None:
                functions.drop_traces(graphs, caches)
                gc.collect()

            if graphs:
                self._measure("drop-traces", group.id, drop)

    def _clear_kernels(self) -> None:
        if (self._gauge.allocators.kernels() or 0) > _MANY_KERNELS:
            self._measure("clear-kernels", None, objects.context().clear_kernel_cache)
