"""Weighs the garbage among the steps.

Only then does it tell: once the program has returned, all that its functions held in cycles is garbage too.
"""

from __future__ import annotations

import gc
import sys

from leaklab.model.units import MB
from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.cpython.collector import collector_paused
from leaklab.watcher.heap import gc_scan, unreachable, weighing

_FIRST_STEP = 3  # The steps before it build what all later ones use.
_LEAST_GROWTH = 2 * MB  # Once memory is known to grow. It is less than a trend needs.
_LEAST_TOOTH = 32 * MB  # Without that. Collections may bring the level down again and again.
_NOTABLE_SHARE = 0.05  # Of the growth. Much of a dropped graph is in C, where no weighing sees it.
# Times the growth at the last weighing, at which the next is due.
_GAP_AFTER_GARBAGE = 2
_GAP_AFTER_NONE = 4
# As many objects are looked at as the heap has gained, and so many more for those that only replaced others.
_SPARE_OBJECTS = 5_000
_MOST_OBJECTS = 100_000  # They take up to 0.7 s, and 40 MB for that time.


class GarbageWatch:
    """Weighs at ever higher levels of memory. It frees nothing."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._lowest: int | None = None  # Live bytes, since the first steps.
        self._blocks_at_the_lowest = sys.getallocatedblocks()
        self._next_growth = _LEAST_GROWTH

    def sampled(self, step: int, live_bytes: int, grew: bool) -> None:
        """Weigh if this step's level calls for it. `grew` says that memory has risen more than once, and stayed."""
        if step < _FIRST_STEP:
            return
        if self._lowest is None or live_bytes < self._lowest - MB:
            self._lowest = live_bytes
            self._blocks_at_the_lowest = sys.getallocatedblocks()
        growth = live_bytes - self._lowest
        if growth < self._next_growth or not (grew or growth >= _LEAST_TOOTH):
            return
        gap = _GAP_AFTER_NONE
        if self.weigh() >= _NOTABLE_SHARE * growth:
            gap = _GAP_AFTER_GARBAGE
        self._next_growth = gap * growth

    def weigh(self) -> int:
        """Record the bytes that a collection would free, and return them."""
        # With the collector off, the garbage can outnumber the objects that are looked at.
        if gc_scan.too_many() or gc.get_count()[0] > _MOST_OBJECTS:
            return 0
        if not self._recorder.is_on("garbage and tensors"):
            return 0
        with collector_paused():
            return self._recorder.guard("experiments", self._weigh) or 0

    def _weigh(self) -> int:
        gained = max(sys.getallocatedblocks() - self._blocks_at_the_lowest, 0)
        garbage = unreachable.among_the_newest(min(gained + _SPARE_OBJECTS, _MOST_OBJECTS))
        count = len(garbage)
        freed = weighing.freed_by_collecting(garbage)
        self._recorder.add(records.Experiment("weigh-garbage", None, freed, count))
        return freed
