"""Takes and records the censuses of a program that makes steps."""

from __future__ import annotations

from collections import Counter

from leaklab.recording import records
from leaklab.watcher.core.recorder import Recorder
from leaklab.watcher.heap import gc_scan
from leaklab.watcher.heap.census import CensusTaker

_MOST_TYPES = 30  # Of the commonest, and as many of those that have grown most.


class Censuses:
    """The guarded ways to look at the heap. Each is one pause of the program, so types are counted apart."""

    def __init__(self, recorder: Recorder, taker: CensusTaker) -> None:
        self._recorder = recorder
        self._taker = taker
        self._type_counts: dict[str, int] | None = None  # They wait for the next census.
        self._first_type_counts: Counter[str] = Counter()

    def take(self, thread: int, deep: bool) -> records.Census | None:
        """Take and record a census. `thread` is the one that makes the steps."""
        census = self._recorder.guard("census", self._taker.take, thread, deep)
        if census is None:
            return None
        if self._type_counts is not None:
            self._add_types(census, Counter(self._type_counts))
            self._type_counts = None
        self._recorder.add(census)
        return census

    def count_types(self) -> None:
        """Count all objects by their type, for the next census."""
        if self._recorder.is_on("object types") and self._taker.heap_is_small():
            self._type_counts = self._recorder.guard("object types", gc_scan.type_counts)

    def walk_the_whole_heap(self, thread: int) -> bool:
        """Go on seeking the holders that no census reaches. Return True if that needs another pause."""
        if not self._recorder.is_on("census"):
            return False
        return bool(self._recorder.guard("whole heap", self._taker.walk_the_whole_heap, thread))

    def _add_types(self, census: records.Census, counts: Counter[str]) -> None:
        self._first_type_counts = self._first_type_counts or counts
        census.types_grown = dict((counts - self._first_type_counts).most_common(_MOST_TYPES))
        census.types = dict(counts.most_common(_MOST_TYPES))
        for name in census.types_grown:
            census.types[name] = counts[name]
