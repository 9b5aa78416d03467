"""Finds cycles that nothing refers to, by arithmetic on reference counts.

A collection would erase the evidence.

A local variable that holds one of the objects would make it look alive, so they are passed by list
and index.
"""

from __future__ import annotations

import gc
import itertools
import types
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from leaklab.recording.records import BackReference, Garbage
from leaklab.watcher.cpython.refcounts import references_to
from leaklab.watcher.heap import object_types
from leaklab.watcher.heap.sizing import Sizer
from leaklab.watcher.tensorflow.object_kinds import OPAQUE

_FEWEST_INSTANCES = 3  # Fewer do not add up to a leak.
_INSTANCES_TRIED = 12  # Of one class. They stand for all.
_FEWEST_DEAD = 2  # One may be an object that another thread was just passing on.
_LARGEST_CYCLE = 4000  # Objects. What leads to more is taken to be alive.
_NEAREST_SEARCHED = 30  # The objects of a cycle in which a reference back to its owner is sought.
_MOST_BACK_REFERENCES = 4


def find_garbage(instances: dict[type, list[Any]], sizer: Sizer) -> list[Garbage]:
    """Describe the garbage among these instances. The sites in it have the files' real names.

    The lists must be the only references that leaklab has to them. `sizer` must have seen what is
    known to be alive.
    """
    found = []
    explained: set[type] = set()
    # Classes with few instances go first, so that a cycle is named after its owner and not after
    # its parts.
    for cls in sorted(instances, key=lambda cls: len(instances[cls])):
        if cls in explained or len(instances[cls]) < _FEWEST_INSTANCES or sizer.out_of_time():
            continue
        garbage = _garbage_of(cls, instances, explained, sizer)
        if garbage is not None:
            found.append(garbage)
    return found


def _garbage_of(cls: type, instances: dict[type, list[Any]], explained: set[type], sizer: Sizer) -> Garbage | None:
    """Estimate the dead instances of one class from a few.

    The classes in their cycles are added to `explained`.
    """
    things = instances[cls]
    tried = range(0, len(things), len(things) // _INSTANCES_TRIED + 1)
    dead = 0
    instances_in_cycles = 0
    bytes_of_cycles = 0.0
    back_references: set[BackReference] = set()
    for index in tried:
        cycle = _garbage_from(things, index, instances, sizer)
        if cycle:
            dead += 1
            instances_in_cycles += sum(type(thing) is cls for thing in cycle)
            explained.update(map(type, cycle))
            back_references.update(_back_references(things[index], cycle))
            bytes_of_cycles += sizer.measure(things[index]).bytes
        del cycle  # It may hold the next instance.
    if dead < _FEWEST_DEAD:
        return None
    count = round(len(things) * dead / len(tried))
    return Garbage(
        type=cls.__name__,
        site=object_types.class_site(cls),
        count=count,
        bytes=round(bytes_of_cycles / instances_in_cycles * count),
        through=sorted(back_references)[:_MOST_BACK_REFERENCES],
    )


def _garbage_from(things: list[Any], index: int, listed: Collection[type], sizer: Sizer) -> list[Any]:
    """Return what `things[index]` leads to and nothing outside keeps.

    It is empty if that object is itself alive.

    Each instance of the `listed` classes has one reference from a list of leaklab's.
    """
    if id(things[index]) in sizer.seen:
        return []
    found = [things[index]]
    positions = {id(found[0]): 0}
    # For each object that was found, the positions of those that it refers to.
    edges: list[list[int]] = []
    while len(edges) < len(found):
        if len(found) > _LARGEST_CYCLE:
            return []
        edges.append(_follow(found[len(edges)], found, positions, sizer))

    alive = _reachable(_held_from_outside(found, edges, listed), edges)
    if 0 in alive:
        return []
    return [thing for position, thing in enumerate(found) if position not in alive]


def _follow(thing: Any, found: list[Any], positions: dict[int, int], sizer: Sizer) -> list[int]:
    """Return the positions in `found` of what an object refers to.

    Those that are new are added to it.
    """
    targets = []
    for referent in gc.get_referents(thing)[: _LARGEST_CYCLE + 1]:
        kind = sizer.kinds[type(referent)]
        if kind == OPAQUE or kind in object_types.SEALED:
            continue
        if not gc.is_tracked(referent) or id(referent) in sizer.seen:
            continue
        if id(referent) not in positions:
            positions[id(referent)] = len(found)
            found.append(referent)
        targets.append(positions[id(referent)])
    return targets


def _held_from_outside(found: list[Any], edges: list[list[int]], listed: Collection[type]) -> list[int]:
    """Return the positions of the objects that have more references than the edges and leaklab account for."""
    from_inside = Counter(itertools.chain.from_iterable(edges))
    held = []
    for position, count in enumerate(references_to(found)):
        if type(found[position]) in listed:
            count -= 1
        if count > from_inside[position]:
            held.append(position)
    return held


def _reachable(starts: list[int], edges: list[list[int]]) -> set[int]:
    reached = set(starts)
    waiting = list(starts)
    while waiting:
        further = [position for position in edges[waiting.pop()] if position not in reached]
        reached.update(further)
        waiting += further
    return reached


def _back_references(owner: Any, cycle: list[Any]) -> Iterator[BackReference]:
    """Yield the attributes of the user's objects that point back to the owner, directly or by a method or closure."""
    leads_back = {id(thing) for thing in cycle if type(thing) in (types.MethodType, types.FunctionType)}
    leads_back.add(id(owner))
    for thing in cycle[:_NEAREST_SEARCHED]:
        cls = type(thing)
        if object_types.class_site(cls) is None or not cls.__dictoffset__:
            continue
        for name, value in list(object.__getattribute__(thing, "__dict__").items()):
            if id(value) in leads_back:
                yield BackReference(cls.__name__, str(name))
