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
    """Counts shared memory that became resident as it was mapped. It follows the probe of pipelines in a sample.

    Pages of an older mapping that are touched for the first time are no new claim, and nor are those of a named file.
    """

    name = "pinned memory"

    def __init__(self, recorder: Recorder) -> None:
        super().__init__(recorder)
        self._pool = PinnedPool()
        self._resident = 0  # As the mappings were last read.
        self._mapped = 0

    def sample(self, sample: records.Sample) -> None:
        pool = self._pool
        pool.follow(self._taken(), sum(contents.bytes for contents in sample.stages.values()))
        sample.pinned = pool.taken - pool.spare
        sample.pinned_spare = pool.spare

    def _taken(self) -> int:
        backing = pages.backing()
        if backing is None or abs(backing.shared - self._resident) < _NOTICEABLE_BYTES:
            return self._pool.taken
        mapped = pages.nameless_shared_bytes()
        new = max(min(backing.shared - self._resident, mapped - self._mapped), 0)
        self._resident = backing.shared
        self._mapped = mapped
        return min(self._pool.taken + new, backing.shared, mapped)
