"""Pinned host memory, where a machine with a GPU keeps its batches, and other shared memory that the job takes.

It lies outside malloc, and the system counts it with mapped files although it can never be dropped.
"""

from __future__ import annotations

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.system import pages
from leaklab.watcher.core.probe import Probe
from leaklab.watcher.core.recorder import Recorder

_NOTICEABLE_BYTES = 1 * MB  # For a smaller change the mappings are not read, which takes some milliseconds.
_SECONDS_TO_BECOME_RESIDENT = 30.0  # A large region takes many seconds, and samples go on meanwhile.


class PinnedPool:
    """Tells the pinned bytes in use from those that TensorFlow's pool has only reserved.

    The pool doubles when it is full and shows no statistics. So a new region counts as spare, up to the size of what
    the pipelines hold, and comes into use as they grow.
    """

    def __init__(self) -> None:
        self.taken = 0
        self.spare = 0
        self._most_in_stages = 0

    def follow(self, taken: int, in_stages: int) -> None:
        """Take in the pool's size, and what the pipelines hold."""
        new_regions = taken - self.taken
        self.taken = taken
        gained = max(in_stages - self._most_in_stages, 0)
        self._most_in_stages += gained
        if new_regions > 0:
            beyond_the_old_regions = max(gained - self.spare, 0)
            self.spare = max(min(new_regions - beyond_the_old_regions, self._most_in_stages), 0)
        else:
            self.spare = min(max(self.spare - gained, 0), self.taken)


class PinnedMemory(Probe):
    """Counts the nameless shared mappings that became resident as they were made.

    One that is filled little by little is no new claim at each step, and a named file has been there before.
    """

    name = "pinned memory"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._pool = PinnedPool()
        self._resident = 0  # The shared bytes, as the mappings were last read.
        self._first_seen: dict[range, float] = {}  # The time, for each mapping that there was then.
        self._counted: set[range] = set()
        self._awaited: set[range] = set()  # They are new, and may be on their way to becoming resident.
        self._taken = 0

    def sample(self, sample: records.Sample) -> None:
        backing = pages.backing()
        has_changed = backing is not None and abs(backing.shared - self._resident) >= _NOTICEABLE_BYTES
        if backing is not None and has_changed:
            self._resident = backing.shared
            self._read_the_mappings()
        if has_changed or self._awaited:
            self._count_the_resident()
        pool = self._pool
        pool.follow(self._taken, sum(contents.bytes for contents in sample.stages.values()))
        sample.pinned = pool.taken - pool.spare
        sample.pinned_spare = pool.spare

    def _read_the_mappings(self) -> None:
        mappings = pages.nameless_shared_mappings()
        now = self._recorder.now()
        self._awaited = (self._awaited & mappings) | (mappings - self._first_seen.keys())
        self._counted &= mappings
        self._first_seen = {mapping: self._first_seen.get(mapping, now) for mapping in mappings}

    def _count_the_resident(self) -> None:
        self._counted |= pages.wholly_written(self._awaited)
        oldest = self._recorder.now() - _SECONDS_TO_BECOME_RESIDENT
        self._awaited = {each for each in self._awaited - self._counted if self._first_seen[each] > oldest}
        self._taken = min(sum(map(len, self._counted)), self._resident + _NOTICEABLE_BYTES)
