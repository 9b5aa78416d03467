"""Walks the whole heap in several pauses, and compares each walk with the one before."""

from __future__ import annotations

import sys
from array import array
from collections import deque
from collections.abc import Iterator, Mapping
from itertools import chain, zip_longest
from time import thread_time
from typing import NamedTuple

from leaklab.recording.records import HeapWalk
from leaklab.watcher.heap.whole import starts
from leaklab.watcher.heap.whole.accumulation import LEAST_GAIN, Accumulation, Point
from leaklab.watcher.heap.whole.starts import Start, Starts
from leaklab.watcher.heap.whole.trails import Step, Trail
from leaklab.watcher.heap.whole.tree import Walker

# Of processor time. No root is begun after the first, and one that is not done by the second is cut short.
_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 0.7
_MOST_SEEN = 400_000  # Shared objects. They take 3 MB between pauses, and 40 MB in one.
_MOST_FOUND = 48  # By one walk. The next census keeps the first few that it would not reach by itself.
_FRAMEWORKS = ("tensorflow", "keras", "tf_keras")


class WholeHeap:
    """Knows the trails to the objects that gained most between the last two walks, or else to the heaviest.

    They are only suspects. The censuses that follow them tell which do grow.
    """

    def __init__(self) -> None:
        self.trails: list[Trail] = []
        self.last_walk: HeapWalk | None = None
        self._before: Mapping[int, float] = {}
        self._walk: _Walk | None = None

    def go_on(self, roots: Starts, is_a_fork: bool = False) -> bool:
        """Begin a walk, or go on with one, for the time of one pause. Return True if it needs another.

        A fork copies each page that it touches, so there the largest libraries are left out.
        """
        walk, self._walk = self._walk, None  # One that raises is given up.
        walk = walk or _Walk(roots.all(), self._before, is_a_fork)
        walk.go_on(roots)
        if walk.waiting:
            self._walk = walk
            return True
        self._before = walk.bytes
        self.last_walk = walk.record
        found = sorted(walk.found, key=lambda found: -found.point.gain)[:_MOST_FOUND]
        trails = list(_shortest_trails(found))
        # The heaviest suspects so far stay among the first, so that their histories go on.
        in_turns = chain.from_iterable(zip_longest(trails, self.trails))
        self.trails = list(dict.fromkeys(filter(None, in_turns)))[:_MOST_FOUND]
        return False


class _Found(NamedTuple):
    start: Start
    point: Point


class _Walk:
    """One pass over all roots. Between pauses it keeps only names and numbers, and so nothing of the program's."""

    def __init__(self, all_starts: list[Start], before: Mapping[int, float], is_a_fork: bool) -> None:
        self.waiting = deque(start for start in all_starts if not (is_a_fork and _is_a_frameworks(start)))
        self.record = HeapWalk(objects=0, is_whole=len(self.waiting) == len(all_starts))
        self.bytes: dict[int, float] = {}  # Of the heavy objects, by address.
        self.found: list[_Found] = []
        self._before = before
        self._seen = array("Q")

    def go_on(self, roots: Starts) -> None:
        began = thread_time()
        seen = set(self._seen)
        # A module's names are roots, and never part of what some object holds.
        seen.update(id(starts.namespace_of(module)) for module in list(sys.modules.values()))
        walker = Walker(seen, began + _LONGEST_PAUSE_SECONDS)
        while self.waiting:
            self._walk_from(self.waiting.popleft(), roots, walker, seen)
            if len(seen) > _MOST_SEEN:
                seen.clear()  # What was walked may be walked again, which only costs time.
                break
            if thread_time() >= began + _PAUSE_SECONDS:
                break
        self._seen = array("Q", seen)

    def _walk_from(self, start: Start, roots: Starts, walker: Walker, seen: set[int]) -> None:
        root = roots.root(start)
        is_a_scope = start.sort != starts.NAME
        if root is None or (id(root.value) in seen and not is_a_scope):
            return
        tree = walker.tree_of(root.value)
        if start.sort == starts.CALL:
            seen.remove(id(root.value))  # The dict is leaklab's, and its address will be another object's.
        self.record.objects += len(tree.sizes)
        self.record.is_whole = self.record.is_whole and not tree.is_cut
        if sum(tree.sizes) >= LEAST_GAIN:
            accumulation = Accumulation(tree, self._before)
            self.bytes.update(accumulation.bytes)
            self.found += [_Found(start, point) for point in accumulation.points(root.value, is_a_scope)]


def _is_a_frameworks(start: Start) -> bool:
    return start.sort == starts.MODULE and start.name.partition(".")[0] in _FRAMEWORKS


def _shortest_trails(found: list[_Found]) -> Iterator[Trail]:
    """Start each trail anew at the last object on it that some module has a name for, unless the user has one."""
    wanted = {address for _, point in found for address in point.addresses}
    globals_by_address: dict[int, Trail] = {}
    for module, namespace in starts.library_namespaces():
        if wanted.isdisjoint(map(id, namespace.values())):
            continue
        for name, value in list(namespace.items()):
            if id(value) in wanted and type(name) is str:
                globals_by_address.setdefault(id(value), Trail(Start(starts.MODULE, module), (Step(f".{name}"),)))
    for start, point in found:
        trail = Trail(start, point.steps)
        for index, address in enumerate(point.addresses):
            if address in globals_by_address and start.sort != starts.NAME:
                head = globals_by_address[address]
                trail = Trail(head.start, head.steps + point.steps[index + 1 :])
        yield trail
