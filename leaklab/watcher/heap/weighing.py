"""Weighs what would be freed, and frees nothing: no finalizer, callback or destructor runs.

It does on paper what Python would do. An object goes when as many references to it were dropped as
it has.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter
from collections.abc import Container
from itertools import chain, islice
from typing import Any

from leaklab.watcher.cpython import interrupts
from leaklab.watcher.heap import object_types, slots
from leaklab.watcher.heap.sizing import Sizer, shallow_size
from leaklab.watcher.tensorflow.object_kinds import ARRAY, ATOM, OPAQUE, OTHER_TENSOR, TENSOR

_SECONDS = 0.4  # Of processor time, for one weighing.
# Of a longer container, this many neighbours stand for all: neighbours share the most.
_MOST_MEMBERS = 20_000
_FEWEST_MEMBERS = 8  # Fewer cannot stand for the others.
_OUR_REFERENCES = 2  # A local variable, and the argument of `getrefcount`.
_DATA_KINDS = (ARRAY, ATOM, TENSOR, OTHER_TENSOR)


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


def freed_by_collecting(garbage: list[Any]) -> int:
    """Return the bytes of these dead objects, and of all that nothing else keeps alive. The list is used up."""
    simulation = _SimulatedFreeing(dead=set(map(id, garbage)))
    count = len(garbage)
    total = 0.0
    while garbage and not simulation.sizer.out_of_time():
        total += simulation.free_last_of(garbage)
    return round(total * count / max(count - len(garbage), 1))


def _referents(thing: Any) -> tuple[list[Any], float]:
    """Return what an object refers to, or some of that, and how many each stands for."""
    is_container = issubclass(type(thing), object_types.CONTAINERS)
    if not is_container or object_types.length_of(thing) <= _MOST_MEMBERS:
        return gc.get_referents(thing), 1
    filled = slots.filled(thing)
    if filled is not None:  # Its empty slots stand for nothing.
        first, number = filled
        return first[:_MOST_MEMBERS], number / max(len(first[:_MOST_MEMBERS]), 1)
    base = object_types.container_base(thing)
    if base is dict:
        some = list(chain.from_iterable(islice(dict.items(thing), _MOST_MEMBERS)))
    else:
        some = list(islice(base.__iter__(thing), _MOST_MEMBERS))
    return some, object_types.length_of(thing) / _MOST_MEMBERS


class _SimulatedFreeing:
    """Counts the references to each object that would have been dropped so far.

    `dead` has the ids of objects that go whatever refers to them, and that the caller frees one by one.
    """

    def __init__(self, dead: Container[int] = ()) -> None:
        self.sizer = Sizer(_SECONDS)
        self._dead = dead
        self._dropped: Counter[int] = Counter()

    def drop_last_of(self, members: list[Any]) -> float:
        """Take the last member off the list.

        Return the bytes that go with that reference, and all that follow.
        """
        return self._drop([members.pop()], 1.0)

    def free_last_of(self, dead: list[Any]) -> float:
        """Take the last dead object off the list. Return its bytes, and all that go with it."""
        size, referents, times = self._take_apart(dead.pop())
        return size + self._drop(referents, times)

    def _drop(self, references: list[Any], times: float) -> float:
        total = 0.0
        waiting = [(references, times)]  # References to drop, and how many each stands for.
        while waiting and not self.sizer.out_of_time():
            things, times = waiting[-1]
            if not things:
                waiting.pop()
                continue
            thing = things.pop()
            if id(thing) in self._dead:
                continue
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
