"""One reading of the bytes in use, from all the allocators together, at a bounded cost."""

from __future__ import annotations

import _tracemalloc
from time import perf_counter, thread_time

from leaklab.recording.lines import Record
from leaklab.system import malloc, process_memory
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.allocators import Allocators

# malloc walks every free chunk to answer, with the GIL held: a tenth of a second, in a heap with a million of them.
_SLOW_SECONDS = 0.010
_SHARE_WHEN_SLOW = 0.01
_ESTIMATES_WORTH_A_NOTE = 10


class Gauge:
    """Where a reading is slow, only samples take one, and seldom. In between, resident memory gives the change."""

    def __init__(self, recorder: Recorder, is_paced: bool = True) -> None:
        self.resident = process_memory.ResidentMemory()
        self.allocators = Allocators(recorder)
        self.is_paced = is_paced  # False where no loop is being slowed: in a Lab, and after the last step.
        self._recorder = recorder
        self.malloc = recorder.guard("malloc", malloc.in_charge)
        self._python = recorder.guard("Python heap", process_memory.python_heap_reader)
        self._last: Record = {}
        self._read_at = self._cost = 0.0
        self._anon_when_read = self._estimates = 0
        self._beyond_malloc = 0  # Resident bytes that malloc did not count, when readings became slow.
        if self.resident.only_rises:
            recorder.note("resident", "Without /proc, resident memory was not measured: its peak so far stands in.")
            recorder.switch_off("child processes", "it needs /proc")
        if self.malloc is not None:
            recorder.write("environment", values={"malloc": self.malloc.name})
        elif recorder.is_on("malloc"):
            recorder.note(
                "malloc",
                "This allocator does not tell what is in use, so resident memory stands in for it, "
                "and free memory that the allocator keeps was not measured.",
            )

    @property
    def is_slow(self) -> bool:
        return self.is_paced and self._cost > _SLOW_SECONDS

    def native(self) -> int:
        """Bytes in use outside Python's small objects: the cheaper part of `live`."""
        if self.malloc is None or self.is_slow:
            return self.resident.read().anon - self._beyond_malloc
        began = thread_time()
        used = self.malloc.read()[0]
        pool = self.allocators.pool()
        native = used - (pool[2] - pool[0] if pool else 0)
        if thread_time() - began > _SLOW_SECONDS and self.is_paced:
            self._read()
        return native

    def python(self) -> int:
        """Bytes in Python's small objects, unless resident memory stands in for `native` and has them already."""
        if self._python is None or self.malloc is None:
            return 0
        return int(self._last["python_used"]) if self.is_slow else self._python()[0]

    def live(self) -> int:
        return self.native() + self.python()

    def sample(self, record: Record) -> None:
        if self.is_slow and (perf_counter() - self._read_at) * _SHARE_WHEN_SLOW < self._cost:
            record.update(self._estimate())
        else:
            self._read()
            record.update(self._last)
        self._recorder.guard("allocator statistics", self.allocators.sample, record)

    def _read(self) -> None:
        was_slow, began, reading = self.is_slow, thread_time(), {}
        if self.malloc is not None:
            reading["malloc_used"], reading["malloc_free"] = self.malloc.read()
        if self._python is not None:
            reading["python_used"], reading["python_reserved"] = self._python()
        self._last, self._anon_when_read = reading, self.resident.read().anon
        if not was_slow and self.malloc is not None:  # Fixed from then on, so that `native` never jumps.
            pool = self.allocators.pool()
            self._beyond_malloc = self._anon_when_read - reading["malloc_used"] + (pool[2] - pool[0] if pool else 0)
        self._read_at, self._cost = perf_counter(), thread_time() - began

    def _estimate(self) -> Record:
        if self.malloc is None:  # Resident memory stands in anyway.
            return self._last
        self._estimates += 1
        if self._estimates == _ESTIMATES_WORTH_A_NOTE:
            self._recorder.note(
                "slow allocator",
                f"Asking the allocator what is in use took {1000 * self._cost:.0f} ms in this heap, so it was asked "
                "seldom. Where that was too seldom for a trend, resident memory stands in for it.",
            )
        used = self._last["malloc_used"] + self.resident.read().anon - self._anon_when_read
        return {**self._last, "malloc_used": used, "stale": True}

    @staticmethod
    def tracemalloc_overhead() -> int:
        return _tracemalloc.get_tracemalloc_memory() if _tracemalloc.is_tracing() else 0
