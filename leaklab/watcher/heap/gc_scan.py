"""Questions that need all the objects that the collector knows: types, live tensors and garbage in cycles."""

from __future__ import annotations

import gc
import inspect
import itertools
import sys
import types
import typing
import weakref
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from leaklab.recording.lines import Record
from leaklab.watcher.cpython import user_code
from leaklab.watcher.cpython.atomic import at_once, result_of
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.sizing import Sizer
from leaklab.watcher.tensorflow import objects

MOST_BLOCKS = 2_500_000  # About 700,000 tracked objects, which take 0.1 s to list and sort.

# Two thirds of the heap, and seldom of interest.
_UNCOUNTED = (
    *(tuple, types.FunctionType, types.CellType, types.BuiltinFunctionType, weakref.ReferenceType),
    *(inspect.Parameter, inspect.Signature, typing.ForwardRef, types.MappingProxyType, types.GetSetDescriptorType),
)
_CYCLES_TRIED = 12
_LARGEST_CYCLE = 4000


def too_many() -> bool:
    return sys.getallocatedblocks() > MOST_BLOCKS


def objects_where(wanted: Callable[[type], object]) -> list[Any]:
    """`wanted` must be written in C, so that no other thread runs while all objects are held.

    A thread that is filling a tuple fails with SystemError if it finds a second reference to it.
    """
    everything: list[Any] = []
    fill = map(everything.extend, itertools.starmap(gc.get_objects, [()]))
    chosen = itertools.compress(everything, map(wanted, map(type, everything)))
    empty = itertools.starmap(everything.clear, [()])
    return list(itertools.chain(filter(None, fill), chosen, filter(None, empty)))


def type_counts() -> dict[str, int]:
    """How many objects there are of each type. It holds only their types, so no thread's object outlives its turn."""
    every_object = itertools.chain.from_iterable(result_of(gc.get_objects))
    classes = at_once(map(type, every_object))
    by_id = dict(zip(map(id, classes), classes, strict=True))  # A metaclass may refuse to hash its classes.
    uncounted = set(map(id, _UNCOUNTED))
    counts: Counter[str] = Counter()
    for key, count in Counter(map(id, classes)).items():
        if key not in uncounted:
            counts[by_id[key].__name__] += count
    return dict(counts)


def live_tensors(tensors: list[Any]) -> dict[str, list[int]]:
    stride = len(tensors) // 5000 + 1
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for tensor in tensors[::stride]:
        total = totals[objects.tensor_device(tensor)]
        total[0] += stride
        total[1] += stride * objects.tensor_bytes(tensor)
    return dict(totals)


def user_classes() -> set[type]:
    modules = set(user_code.user_modules())
    found, waiting = set(), [object]
    seen = set()
    while waiting:
        for cls in type.__subclasses__(waiting.pop()):
            if id(cls) not in seen:
                seen.add(id(cls))
                waiting.append(cls)
                module = vars(cls).get("__module__")
                if type(module) is str and module in modules and type(cls).__hash__ is type.__hash__:
                    found.add(cls)
    return found


def garbage(instances: dict[type, list[Any]], sizer: Sizer) -> Iterator[Record]:
    """Cycles that nothing refers to, found by arithmetic on reference counts: a collection would erase the evidence.

    Classes with few instances go first, so that a cycle is named after its owner and not after its parts.
    """
    explained: set[type] = set()
    for cls, things in sorted(instances.items(), key=lambda item: len(item[1])):
        if cls in explained or len(things) < 3 or sizer.out_of_time():
            continue
        tried = range(0, len(things), len(things) // _CYCLES_TRIED + 1)
        dead, size, members = 0, 0.0, 0
        through: set[tuple[str, str]] = set()
        for index in tried:
            cycle = _unreachable_from(things, index, instances, sizer)
            if cycle:
                dead += 1
                members += sum(type(thing) is cls for thing in cycle)
                explained.update(map(type, cycle))
                through.update(_references_to(things[index], cycle))
                size += sizer.measure(things[index])["bytes"]
            del cycle
        if dead >= 2:  # One may be an object that another thread was just passing on.
            count = round(len(things) * dead / len(tried))
            yield {"class": cls, "count": count, "bytes": round(size / members * count), "through": sorted(through)[:4]}


def _unreachable_from(things: list[Any], index: int, listed: dict[type, list[Any]], sizer: Sizer) -> list[Any]:
    """What `things[index]` leads to and nothing outside keeps; empty if it is itself alive."""
    if id(things[index]) in sizer.seen:
        return []
    found = [things[index]]
    position = {id(found[0]): 0}
    edges: list[list[int]] = []
    while len(edges) < len(found):
        if len(found) > _LARGEST_CYCLE:
            return []
        edges.append(_follow(found[len(edges)], found, position, sizer))
    inside = Counter(itertools.chain.from_iterable(edges))
    counts = list(map(sys.getrefcount, found))
    ours = next(map(sys.getrefcount, [object()]))  # What a list and the call itself add.
    alive = [i for i, count in enumerate(counts) if count - ours - (type(found[i]) in listed) > inside[i]]
    reached = set(alive)
    while alive:
        further = [i for i in edges[alive.pop()] if i not in reached]
        reached.update(further)
        alive += further
    return [] if 0 in reached else [thing for i, thing in enumerate(found) if i not in reached]


def _follow(thing: Any, found: list[Any], position: dict[int, int], sizer: Sizer) -> list[int]:
    targets = []
    for inner in gc.get_referents(thing)[: _LARGEST_CYCLE + 1]:
        kind = sizer.kinds[type(inner)]
        if not gc.is_tracked(inner) or id(inner) in sizer.seen or kind == "opaque" or kind in object_types.SEALED:
            continue
        if id(inner) not in position:
            position[id(inner)] = len(found)
            found.append(inner)
        targets.append(position[id(inner)])
    return targets


def _references_to(owner: Any, cycle: list[Any]) -> Iterator[tuple[str, str]]:
    """The class and attribute of the references that point back to the owner, directly or by a method or closure."""
    back = {id(owner)} | {id(x) for x in cycle if type(x) in (types.MethodType, types.FunctionType)}
    for thing in cycle[:30]:
        if object_types.class_site(type(thing)) is not None and type(thing).__dictoffset__:
            for name, value in list(object.__getattribute__(thing, "__dict__").items()):
                if id(value) in back:
                    yield type(thing).__name__, str(name)
