"""Weighs what would be freed, and frees nothing: no finalizer, callback or destructor runs.

It does on paper what Python would do. An object goes when as many references to it were dropped as
it has.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter
from itertools import chain, islice
from typing import Any

from leaklab.watcher.cpython import interrupts
from leaklab.watcher.cpython.refcounts import references_to
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.sizing import Sizer, shallow_size, spread_order
from leaklab.watcher.tensorflow.object_kinds import ARRAY, ATOM, OPAQUE, TENSOR

_SECONDS = 0.4  # Of processor time, for one weighing.
# Of a longer container, this many neighbours stand for all: neighbours share the most.
_MOST_MEMBERS = 20_000
_FEWEST_MEMBERS = 8  # Fewer cannot stand for the others.
_OUR_REFERENCES = 2  # A local variable, and the argument of `getrefcount`.
_DATA_KINDS = (ARRAY, ATOM, TENSOR)


def freed_by_emptying(container: Any) -> int | None:
    """Return the bytes that nothing but this container keeps alive.

    None if too few members could be weighed.
    """
    simulation = _SimulatedFreeing()
    members, times = _referents(container)
    count = len(members)
    total = 0.0
    while members and not simulation.sizer.out_of_time():
        total += simulation.drop_last_of(members)
    weighed = count - len(members)
    if members and weighed < _FEWEST_MEMBERS:
        return None
    return round(total * times * count / max(weighed, 1))


def freed_by_collecting() -> int:
    """Return the bytes of the garbage that was made since the last collection.

    No other thread may run meanwhile.
    """
    sizer, garbage = _young_garbage()
    sample = spread_order(len(garbage), _MOST_MEMBERS)
    measured = sum(sizer.measure(garbage[index]).bytes for index in sample)
    return round(measured * len(garbage) / max(len(sample), 1))


def _young_garbage() -> tuple[Sizer, list[Any]]:
    """Return a sizer that has seen every young object and all that the living ones refer to, and the dead ones."""
    young = _young_objects()
    from_inside = Counter(map(id, gc.get_referents(*young)))
    counts = references_to(young)
    unreached = dict(zip(map(id, young), young))
    seen = set(unreached)
    reached = [thing for thing, count in zip(young, counts) if count > from_inside[id(thing)]]
    while reached:
        newly_alive = [thing for thing in reached if unreached.pop(id(thing), None) is not None]
        reached = gc.get_referents(*newly_alive)
        seen.update(map(id, reached))
    sizer = Sizer(_SECONDS)
    sizer.seen |= seen
    return sizer, list(unreached.values())


def _young_objects() -> list[Any]:
    if sys.version_info < (3, 8):  # It lists only all generations at once.
        return gc.get_objects()
    return gc.get_objects(0)


def _referents(thing: Any) -> tuple[list[Any], float]:
    """Return what an object refers to, or some of that, and how many each stands for."""
    is_container = issubclass(type(thing), object_types.CONTAINERS)
    if not is_container or object_types.length_of(thing) <= _MOST_MEMBERS:
        return gc.get_referents(thing), 1
    base = object_types.container_base(thing)
    if base is dict:
        some = list(chain.from_iterable(islice(dict.items(thing), _MOST_MEMBERS)))
    else:
        some = list(islice(base.__iter__(thing), _MOST_MEMBERS))
    return some, object_types.length_of(thing) / _MOST_MEMBERS


class _SimulatedFreeing:
    """Counts the references to each object that would have been dropped so far."""

    def __init__(self) -> None:
        self.sizer = Sizer(_SECONDS)
        self._dropped: Counter[int] = Counter()

    def drop_last_of(self, members: list[Any]) -> float:
        """Take the last member off the list.

        Return the bytes that go with that reference, and all that follow.
        """
        total = 0.0
        waiting = [([members.pop()], 1.0)]  # References to drop, and how many each stands for.
        while waiting and not self.sizer.out_of_time():
            things, times = waiting[-1]
            if not things:
                waiting.pop()
                continue
            thing = things.pop()
            self._dropped[id(thing)] += 1
            if sys.getrefcount(thing) - _OUR_REFERENCES <= self._dropped[id(thing)]:
                size, referents, times_each = self._take_apart(thing)
                total += size * times
                waiting.append((referents, times * times_each))
        return total

    def _take_apart(self, thing: Any) -> tuple[float, list[Any], float]:
        """Return an object's own bytes, what it refers to, and how many each of those stands for."""
        kind = self.sizer.kinds[type(thing)]
        try:
            if kind == ARRAY:  # The collector does not know that a view refers to its base.
                base = sys.modules["numpy"].ndarray.base.__get__(thing)
                if base is not None and self.sizer.kinds[type(base)] in _DATA_KINDS:
                    return shallow_size(thing, kind), [base], 1
            if kind in _DATA_KINDS:
                return self.sizer.measure(thing).bytes, [], 1
            if kind != OPAQUE and kind not in object_types.SEALED:
                referents, times = _referents(thing)
                return shallow_size(thing, kind), referents, times
        except object_types.ODD_OBJECT_ERRORS as error:
            interrupts.raise_if_the_programs(error)
        return 0, [], 1
