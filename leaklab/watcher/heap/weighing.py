"""Weighs what would be freed, and frees nothing: no finalizer, callback or destructor runs.

It does on paper what Python would do. An object goes when as many references to it were dropped as it has.
"""

from __future__ import annotations

import gc
import sys
from collections import Counter
from itertools import chain, islice
from typing import Any

from leaklab.watcher.cpython import interrupts
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.sizing import Sizer, shallow_size, spread_order

_SECONDS = 0.4
_MOST_MEMBERS = 20_000  # Of a longer container, this many neighbours stand for all: neighbours share the most.
_FEWEST_MEMBERS = 8


def freed_by_emptying(container: Any) -> int | None:
    """The bytes that nothing but this container keeps alive. None if too few of its members could be weighed."""
    scale = _Scale()
    members, times = _referents(container)
    count, total = len(members), 0.0
    while members and not scale.sizer.out_of_time():
        total += scale.drop_last_of(members)
    weighed = count - len(members)
    if members and weighed < _FEWEST_MEMBERS:
        return None
    return round(total * times * count / max(weighed, 1))


def freed_by_collecting() -> int:
    """The bytes of the garbage that was made since the last collection. No other thread may run meanwhile."""
    sizer, garbage = _young_garbage()
    sample = spread_order(len(garbage), _MOST_MEMBERS)
    measured = sum(sizer.measure(garbage[index])["bytes"] for index in sample)
    return round(measured * len(garbage) / max(len(sample), 1))


def _young_garbage() -> tuple[Sizer, list[Any]]:
    """With a sizer that has seen every young object, and all that the living ones refer to."""
    young = gc.get_objects(0)
    from_inside = Counter(map(id, gc.get_referents(*young)))
    counts = list(map(sys.getrefcount, young))
    ours = next(map(sys.getrefcount, [object()]))  # What a list and the call itself add.
    unreached = dict(zip(map(id, young), young, strict=True))
    seen = set(unreached)
    reached = [thing for thing, count in zip(young, counts, strict=True) if count - ours > from_inside[id(thing)]]
    while reached:
        reached = gc.get_referents(*(thing for thing in reached if unreached.pop(id(thing), None) is not None))
        seen.update(map(id, reached))
    sizer = Sizer(_SECONDS)
    sizer.seen |= seen
    return sizer, list(unreached.values())


def _referents(thing: Any) -> tuple[list[Any], float]:
    """What it refers to, or some of that, and how many each stands for."""
    if not issubclass(type(thing), object_types.CONTAINERS) or object_types.length_of(thing) <= _MOST_MEMBERS:
        return gc.get_referents(thing), 1
    base: Any = object_types.container_base(thing)
    if base is dict:
        some = list(chain.from_iterable(islice(dict.items(thing), _MOST_MEMBERS)))
    else:
        some = list(islice(base.__iter__(thing), _MOST_MEMBERS))
    return some, object_types.length_of(thing) / _MOST_MEMBERS


class _Scale:
    def __init__(self) -> None:
        self.sizer = Sizer(_SECONDS)
        self._dropped: Counter[int] = Counter()

    def drop_last_of(self, members: list[Any]) -> float:
        """The bytes that go with one reference, and with all that this frees in turn."""
        total, waiting = 0.0, [([members.pop()], 1.0)]
        while waiting and not self.sizer.out_of_time():
            things, times = waiting[-1]
            if not things:
                waiting.pop()
                continue
            thing = things.pop()
            self._dropped[id(thing)] += 1
            if sys.getrefcount(thing) - 2 <= self._dropped[id(thing)]:  # Ours are the variable and the call.
                size, inner, each = self._own(thing)
                total += size * times
                waiting.append((inner, times * each))
        return total

    def _own(self, thing: Any) -> tuple[float, list[Any], float]:
        """Its own bytes, what it refers to, and how many each of those stands for."""
        kind = self.sizer.kinds[type(thing)]
        try:
            if kind == "array" and (base := self._base_of(thing)) is not None:
                return shallow_size(thing, kind), [base], 1
            if kind in ("array", "atom", "tensor"):
                return self.sizer.measure(thing)["bytes"], [], 1
            if kind != "opaque" and kind not in object_types.SEALED:
                return shallow_size(thing, kind), *_referents(thing)
        except object_types.ODDITIES as error:
            interrupts.raise_if_the_programs(error)
        return 0, [], 1

    def _base_of(self, array: Any) -> Any:
        """The collector does not know that a view refers to its base."""
        base = sys.modules["numpy"].ndarray.base.__get__(array)
        return base if self.sizer.kinds[type(base)] in ("array", "atom", "tensor") else None
