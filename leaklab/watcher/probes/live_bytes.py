"""One reading of the bytes in use, from all the allocators together, at a bounded cost."""

from __future__ import annotations

from dataclasses import dataclass
from time import perf_counter, thread_time

from leaklab.recording import records
from leaklab.system import malloc, process_memory
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.probes.allocators import Allocators

# malloc walks every free chunk to answer, with the GIL held: a tenth of a second, in a heap with a million of them.
_SLOW_SECONDS = 0.010
_SHARE_WHEN_SLOW = 0.01  # Of the run's time, for readings that are slow.
_ESTIMATES_WORTH_A_NOTE = 10  # Fewer do not bend a trend.


@dataclass
class _Reading:
    """What malloc and Python's allocator said when both were last asked. None: it cannot be asked."""

    malloc_used: int | None = None
    malloc_free: int | None = None
    python_used: int | None = None
    python_reserved: int | None = None
    anon: int = 0  # The anonymous resident bytes at that time.


class LiveBytes(Probe):
    """Reads the allocators. Where that is slow, only samples do, and seldom: resident memory gives the change.

    Without `is_paced`, they are read however slow that is. That is for when no loop is being slowed: in a Lab, and
    after the last step.
    """

    name = "process memory"

    def __init__(self, recorder: Recorder, is_paced: bool = True) -> None:
        super().__init__(recorder)
        self.is_paced = is_paced
        self.resident = process_memory.ResidentMemory()
        self.allocators = Allocators(recorder)
        self.malloc = recorder.guard("malloc", malloc.in_charge)
        self._read_python_heap = recorder.guard("Python heap", process_memory.python_heap_reader)
        self._last = _Reading()
        self._next_slow_reading = 0.0  # The time before which a slow allocator is not asked again.
        self._cost = 0.0  # The processor seconds of the last reading.
        self._estimates = 0
        self._beyond_malloc = 0  # Resident bytes that malloc did not count, when readings became slow.
        self._record_what_can_be_read()

    @property
    def is_slow(self) -> bool:
        return self.is_paced and self._cost > _SLOW_SECONDS

    def live(self) -> int:
        """Return all the bytes in use."""
        return self.native() + self.python()

    def native(self) -> int:
        """Return the bytes in use outside Python's small objects: the cheaper part of `live`."""
        if self.malloc is None or self.is_slow:
            return self.resident.read().anon - self._beyond_malloc
        began = thread_time()
        used, _ = self.malloc.read()
        native = used - self.allocators.idle_pool_bytes()
        if thread_time() - began > _SLOW_SECONDS and self.is_paced:
            self._read()
        return native

    def python(self) -> int:
        """Return the bytes in Python's small objects, or 0 if `native` is resident memory and has them already."""
        if self._read_python_heap is None or self.malloc is None:
            return 0
        if self.is_slow:
            return self._last.python_used or 0
        used, _ = self._read_python_heap()
        return used

    def read_at_the_next_sample(self) -> None:
        """Have the next sample ask the allocators, however slow they are."""
        self._next_slow_reading = 0.0

    def sample(self, sample: records.Sample) -> None:
        must_wait = self.is_slow and perf_counter() < self._next_slow_reading
        if not must_wait:
            self._read()
        last = self._last
        sample.malloc_used = last.malloc_used
        sample.malloc_free = last.malloc_free
        sample.python_used = last.python_used
        sample.python_reserved = last.python_reserved
        if must_wait and last.malloc_used is not None:
            self._count_an_estimate()
            sample.malloc_used = last.malloc_used + self.resident.read().anon - last.anon
            sample.stale = True
        self._recorder.guard("allocator statistics", self.allocators.sample, sample)

    def _read(self) -> None:
        """Ask both allocators, and note how long that took."""
        was_slow = self.is_slow
        began = thread_time()
        reading = _Reading()
        if self.malloc is not None:
            reading.malloc_used, reading.malloc_free = self.malloc.read()
        if self._read_python_heap is not None:
            reading.python_used, reading.python_reserved = self._read_python_heap()
        reading.anon = self.resident.read().anon
        self._last = reading
        if not was_slow and reading.malloc_used is not None:  # Fixed from then on, so that `native` never jumps.
            self._beyond_malloc = reading.anon - reading.malloc_used + self.allocators.idle_pool_bytes()
        self._cost = thread_time() - began
        self._next_slow_reading = perf_counter() + self._cost / _SHARE_WHEN_SLOW

    def _count_an_estimate(self) -> None:
        self._estimates += 1
        if self._estimates == _ESTIMATES_WORTH_A_NOTE:
            self._recorder.note(
                "slow allocator",
                f"Asking the allocator what is in use took {1000 * self._cost:.0f} ms in this heap, so it was asked "
                "seldom. Where that was too seldom for a trend, resident memory stands in for it.",
            )

    def _record_what_can_be_read(self) -> None:
        recorder = self._recorder
        if self.resident.only_rises:
            recorder.note("resident", "Without /proc, resident memory was not measured: its peak so far stands in.")
            recorder.switch_off("child processes", "it needs /proc")
        if self.malloc is not None:
            recorder.add(records.Environment({"malloc": self.malloc.name}))
        elif recorder.is_on("malloc"):
            recorder.note(
                "malloc",
                "This allocator does not tell what is in use, so resident memory stands in for it, "
                "and free memory that the allocator keeps was not measured.",
            )
