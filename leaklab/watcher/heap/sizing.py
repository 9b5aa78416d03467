"""The bytes that are first reached through an object. Large containers are sampled, so the time is bounded."""

from __future__ import annotations

import gc
import io
import itertools
import sys
from collections.abc import Mapping
from time import thread_time
from types import ModuleType
from typing import Any

from leaklab.watcher.cpython import interrupts
from leaklab.watcher.heap import object_types
from leaklab.watcher.tensorflow import objects


class Tally(dict[str, float]):
    """`bytes`, `arrays`, `tensors`, `viewed`, and a count for each kind of object. A Counter is five times as slow."""

    __slots__ = ()

    def __missing__(self, key: str) -> float:
        return 0

    def add(self, other: Mapping[str, float], times: float = 1) -> None:
        for key, value in other.items():
            self[key] += value * times


_SAMPLED_ABOVE = 48
_MOST_SAMPLES = 300
_DEEPEST_SAMPLE = 4
_ENOUGH_IF_ALIKE = 24
_LISTED_UP_TO = 30_000
_VISITS_PER_CONTAINER = 5_000
_VISITS_PER_OBJECT = 25_000
_GOLDEN = 0.6180339887


class Sizer:
    def __init__(self, seconds: float) -> None:
        self.kinds = object_types.Kinds()
        # A module's names are roots, and never part of what some object holds.
        self.seen = {id(vars(module)) for module in list(sys.modules.values()) if type(module) is ModuleType}
        self.visits = 0
        self.ran_out = False
        self._deadline = thread_time() + seconds
        self._traits: dict[type, str | None] = {}

    def out_of_time(self) -> bool:
        self.ran_out = self.ran_out or thread_time() > self._deadline
        return self.ran_out

    def measure(self, root: Any, depth: int = 0) -> Tally:
        """`root` is counted even if it has been marked as seen."""
        tally = Tally()
        seen, waiting, last = self.seen, [root], self.visits + _VISITS_PER_OBJECT
        while waiting and self.visits < last:
            self.visits += 1
            if self.visits % 256 == 0 and self.out_of_time():
                break
            try:
                further = self._count(waiting.pop(), tally, depth)
            except object_types.ODDITIES as error:
                interrupts.raise_if_the_programs(error)
                continue
            for inner in further:
                if id(inner) not in seen:
                    seen.add(id(inner))
                    waiting.append(inner)
        return tally

    def _count(self, thing: Any, tally: Tally, depth: int) -> list[Any]:
        """Add one object to the tally, and return those that it refers to."""
        cls = type(thing)
        kind = self.kinds[cls]
        if kind == "atom":
            tally["bytes"] += _aligned(thing.__sizeof__() if cls.__module__ == "builtins" else cls.__basicsize__)
            return []
        if kind == "array":
            return self._count_array(thing, tally, depth)
        if kind == "tensor":
            size = objects.tensor_bytes(thing)
            tally.add({"bytes": size + objects.TENSOR_OVERHEAD + cls.__basicsize__, "tensors": size, "tensor": 1})
            tally["may_pin"] += size > 64 or not size
            tally[objects.tensor_device(thing)] += size
            return []
        if kind == "opaque" or kind in object_types.SEALED:
            tally[kind] += 1
            return []
        tally["bytes"] += shallow_size(thing, kind)
        if kind in object_types.NOTABLE:
            tally[kind] += 1
        elif kind == "closure":
            return [*(thing.__closure__ or ()), thing.__defaults__, thing.__kwdefaults__]
        elif (
            kind == "container"
            and object_types.length_of(thing) > (_SAMPLED_ABOVE if depth else 4)
            and depth < _DEEPEST_SAMPLE
        ):
            tally.add(self._sample(thing, depth))
            return []
        elif trait := self._trait(cls, kind):
            tally[trait] += 1
        return gc.get_referents(thing)[:_LISTED_UP_TO]

    def _trait(self, cls: type, kind: str) -> str | None:
        if cls not in self._traits:
            finalises = any("__del__" in vars(base) for base in cls.__mro__)
            foreign = kind == "instance" and object_types.is_foreign(cls)
            self._traits[cls] = "finaliser" if finalises else "foreign" if foreign else None
        return self._traits[cls]

    def _count_array(self, array: Any, tally: Tally, depth: int) -> list[Any]:
        ndarray = sys.modules["numpy"].ndarray
        base, size = ndarray.base.__get__(array), ndarray.nbytes.__get__(array)
        tally["bytes"] += 128
        if base is None or self._is_a_bare_owner(base):
            tally.add({"bytes": size, "arrays": size, "array": 1})
            if depth < _DEEPEST_SAMPLE and ndarray.dtype.__get__(array).kind == "O":  # As pandas keeps text and lists.
                flat = ndarray.view(array, ndarray).flat
                stride = len(flat) // _LISTED_UP_TO + 1
                tally.add(self._sample(flat[::stride].tolist(), depth), stride)
            return []
        if self.kinds[type(base)] == "array" and id(base) not in self.seen:
            whole = ndarray.nbytes.__get__(base)
            tally["viewed"] += whole if whole > 4 * size else 0
        return [base]

    def _is_a_bare_owner(self, base: Any) -> bool:
        """A C object that only keeps a buffer alive, as under the results of Session.run. True once for each."""
        cls = type(base)
        if self.kinds[cls] != "instance" or gc.is_tracked(base) or cls.__module__ == "array" or id(base) in self.seen:
            return False
        self.seen.add(id(base))
        return True

    def _sample(self, container: Any, depth: int) -> Tally:
        """Measure some members and scale. The first few are not scaled: they bear all that the members share."""
        members, population = self._members(container)
        order = spread_order(len(members), _MOST_SAMPLES)
        last = self.visits + _VISITS_PER_CONTAINER // (1 + 3 * depth)
        measured: list[Tally] = []
        for index in order:
            if len(measured) >= 4 and (self.visits > last or self.out_of_time()):
                break
            if len(measured) == _ENOUGH_IF_ALIKE and all(one == measured[-1] for one in measured[4:]):
                break
            self.seen.add(id(members[index]))
            measured.append(self.measure(members[index], depth + 1))
        first = len(measured) if len(measured) == population else max(len(measured) // 4, 1)
        tally = Tally()
        scale = (population - first) / max(len(measured) - first, 1)
        for position, one in enumerate(measured):
            tally.add(one, 1 if position < first else scale)
        return tally

    def _members(self, container: Any) -> tuple[list[Any], int]:
        """The members that no other holder has claimed, or some of them, and how many there are."""
        base: Any = object_types.container_base(container)
        length = base.__len__(container)
        views = [dict.keys(container), dict.values(container)] if base is dict else [container]
        iterate: Any = iter if base is dict else base.__iter__
        if length <= _LISTED_UP_TO:
            listed = [member for view in views for member in list(iterate(view))]
            distinct = dict(zip(map(id, listed), listed, strict=True))
            members = [distinct[key] for key in itertools.filterfalse(self.seen.__contains__, distinct)]
            self.seen.update(distinct)
            return members, len(members)
        if base in (list, tuple):
            some = list(base.__getitem__(container, slice(None, None, length // _MOST_SAMPLES | 1)))
        else:
            some = [member for view in views for member in list(itertools.islice(iterate(view), _MOST_SAMPLES))]
        members = list({id(member): member for member in some if id(member) not in self.seen}.values())
        return members, length * len(views) * len(members) // max(len(some), 1)


def shallow_size(thing: Any, kind: str) -> int:
    """By the built-in types' own methods, and never by one that the program defines."""
    if kind == "container":
        base: Any = object_types.container_base(thing)
        return _aligned(base.__sizeof__(thing) + 16)
    cls = type(thing)
    if issubclass(cls, io.StringIO):  # It does not tell its size. Each character written takes a byte or more.
        return cls.__basicsize__ + io.StringIO.tell(thing)
    if cls.__module__ == "_io" or cls.__module__ == "array":
        return sys.getsizeof(thing)
    return _aligned(cls.__basicsize__ + (80 if cls.__dictoffset__ else 16))


def _aligned(size: int) -> int:
    return (size + 15) & ~15


def spread_order(count: int, most: int) -> list[int]:
    """Indices of which every prefix is spread evenly, without falling into step with a period in the data."""
    spread = dict.fromkeys(int(turn * _GOLDEN % 1 * count) for turn in range(min(count, most)))
    return list({**spread, **dict.fromkeys(range(count))} if count <= most else spread)
